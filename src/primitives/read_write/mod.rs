//! A read-write lock. Each side is a kind.

mod constants;
mod redis;
mod store;

use super::shared::{Family, Primitive, QUEUE_CAPACITY, Side, keys::add_hash_tag};
use crate::protocol::Kind;

pub(super) const READ: Primitive = Primitive {
    weight: store::READER_WEIGHT,
    side: Some(Side::Shared),
    is_leased: true,
    has_wait_queue: true,
    allows_several_holders: true,
    // A Java reader's renewal sets the ttl of the hash, which all readers share, to its own 30 s.
    max_renewal_interval: 10_000,
    ticket_code: Some(3),
    extra_channel_prefix: Some(constants::READER_CHANNEL_PREFIX),
    ..Primitive::new(Family(Kind::Read), get_channel, redis::READ_RULES, store::apply_read)
};

pub(super) const WRITE: Primitive = Primitive {
    weight: QUEUE_CAPACITY,
    side: Some(Side::Exclusive),
    is_leased: true,
    has_wait_queue: true,
    ticket_code: Some(4),
    ..Primitive::new(Family(Kind::Read), get_channel, redis::WRITE_RULES, store::apply_write)
};

fn get_channel(name: &str) -> [&str; 4] {
    add_hash_tag(constants::READ_WRITE_CHANNEL_PREFIX, name)
}

#[cfg(test)]
mod tests;
