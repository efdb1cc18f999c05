//! An exclusive lock that shares its tokens with Redisson's counter. In a store it is a plain lock.

mod redis;

use super::{lock::LOCK, shared::Primitive};

pub(super) const FENCED: Primitive = Primitive {
    reports_blocking_holder: false,
    supports_handover: false,
    quorum_unsupported_reason: Some(
        "each server would have its own counter; lock() gives tokens that rise on a quorum",
    ),
    ticket_code: Some(1),
    redis: redis::RULES,
    ..LOCK
};

#[cfg(test)]
mod tests;
