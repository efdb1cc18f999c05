//! A count-down latch. An acquire waits for it to reach zero.

mod constants;
mod redis;
mod store;

use super::shared::{Family, Primitive};
use crate::{
    Code, Error,
    error::{Quoted, Remedy},
    protocol::{
        Kind,
        Operation::{Add, Count, Delete, Set},
    },
};

pub(super) const LATCH: Primitive = Primitive {
    has_read_only_acquire: true,
    quorum_unsupported_reason: Some("the servers' counts would drift apart; keep it on one server"),
    supports_query: |operation| matches!(operation, Set(_) | Add(_) | Delete { .. } | Count),
    describe_busy: Some(|_| "is not at zero".into()),
    describe_lost_record: Some(describe_lost_record),
    ..Primitive::new(Family(Kind::Latch), get_channel, redis::RULES, store::apply)
};

/// Redisson adds these braces even to a name that has a hash tag.
fn get_channel(name: &str) -> [&str; 4] {
    [constants::LATCH_CHANNEL_PREFIX, "{", name, "}"]
}

fn describe_lost_record(name: &str) -> Error {
    let message = format!(
        "the latch {} is gone, with no record that it reached zero: it was evicted, or lost in a restart or failover",
        Quoted(name)
    );
    Error::new(Code::Lost, message).with_remedies(&[Remedy::new("set it again and repeat its work")])
}

#[cfg(test)]
mod tests;
