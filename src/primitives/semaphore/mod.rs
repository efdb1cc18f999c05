//! A semaphore whose permits are leased.

pub(super) mod constants;
mod errors;
mod redis;
mod store;

use super::shared::{
    Family, Primitive, constants::PERMITS_CHANNEL_PREFIX, describe_missing_permits, keys::add_hash_tag,
};
use crate::{
    Code, Error,
    error::Quoted,
    protocol::{Kind, Operation},
};

/// The maximum number of permits in one lease on a semaphore.
pub const MAX_LEASED_PERMITS: u32 = 10_000;

pub(super) const SEMAPHORE: Primitive = Primitive {
    is_leased: true,
    allows_several_holders: true,
    counts_permits: true,
    queues_on_server: true,
    has_wait_queue: true,
    quorum_unsupported_reason: Some(
        "majorities that differ would together admit more holders than there are permits",
    ),
    ticket_code: Some(5),
    supports_query: |operation| matches!(operation, Operation::Set(_) | Operation::Delete { .. }),
    check_permits: Some(check_permits),
    describe_busy: Some(describe_missing_permits),
    ..Primitive::new(Family(Kind::Semaphore), get_channel, redis::RULES, store::apply)
};

fn get_channel(name: &str) -> [&str; 4] {
    add_hash_tag(PERMITS_CHANNEL_PREFIX, name)
}

fn check_permits(name: &str, permits: u32, limit: u32) -> Result<(), Error> {
    let max_permits = limit.min(MAX_LEASED_PERMITS);
    if (1..=max_permits).contains(&permits) {
        return Ok(());
    }
    let message = format!(
        "a lease on the semaphore {} can be for 1 to {max_permits} permits, not {permits}",
        Quoted(name)
    );
    Err(Error::new(Code::InvalidArgument, message))
}

#[cfg(test)]
mod tests;
