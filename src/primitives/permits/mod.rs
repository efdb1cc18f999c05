//! A count of permits that have no owner and no lease.

mod redis;
mod store;

use super::shared::{
    Family, Primitive, constants::PERMITS_CHANNEL_PREFIX, describe_missing_permits, keys::add_hash_tag,
};
use crate::protocol::{
    Kind,
    Operation::{Add, Count, Delete, Drain, Set},
};

pub(super) const PERMITS: Primitive = Primitive {
    counts_permits: true,
    has_acquire_receipt: true,
    queues_on_server: true,
    has_wait_queue: true,
    quorum_unsupported_reason: Some("the servers' counts would drift apart; keep it on one server"),
    supports_query: |operation| matches!(operation, Set(_) | Add(_) | Drain | Delete { .. } | Count),
    describe_busy: Some(describe_missing_permits),
    ..Primitive::new(Family(Kind::Semaphore), get_channel, redis::RULES, store::apply)
};

fn get_channel(name: &str) -> [&str; 4] {
    add_hash_tag(PERMITS_CHANNEL_PREFIX, name)
}

#[cfg(test)]
mod tests;
