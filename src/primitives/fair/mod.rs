//! An exclusive lock that is granted in order of arrival.

pub(super) mod redis;

use super::{lock::LOCK, shared::Primitive};
use crate::protocol::Kind;

pub(super) const FAIR: Primitive = Primitive {
    weight: 0,
    reports_blocking_holder: false,
    has_waiter_channels: true,
    supports_handover: false,
    has_wait_queue: false,
    quorum_unsupported_reason: Some("each server would see its own order of arrival; use a plain lock"),
    ticket_code: Some(2),
    // A single client's local queue is already in order of arrival.
    single_client_kind: Some(Kind::Lock),
    redis: redis::RULES,
    ..LOCK
};

#[cfg(test)]
mod tests;
