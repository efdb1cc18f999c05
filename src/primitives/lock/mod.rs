//! An exclusive lock. The fenced and fair locks extend it.

pub(super) mod constants;
pub(super) mod redis;
mod store;

use super::shared::{Family, Primitive, QUEUE_CAPACITY};
use crate::protocol::Kind;

pub(super) const LOCK: Primitive = Primitive {
    weight: QUEUE_CAPACITY,
    is_leased: true,
    has_wait_queue: true,
    reports_blocking_holder: true,
    supports_handover: true,
    ticket_code: Some(0),
    ..Primitive::new(Family(Kind::Lock), redis::get_channel, redis::RULES, store::apply)
};

#[cfg(test)]
mod tests;
