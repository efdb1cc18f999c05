//! What several primitives use. The `.lua` files here are included by their scripts.

pub(super) mod arguments;
pub(super) mod constants;
pub(super) mod keys;
mod primitive;
pub(super) mod queue;
mod record;
pub(super) mod reply;
pub(super) mod scripts;
pub(super) mod store;

pub(crate) use primitive::{Family, QUEUE_CAPACITY, Side};
pub(super) use primitive::{Primitive, RedisRules, describe_missing_permits};
pub(super) use record::Hold;
pub(crate) use record::Record;
pub(crate) use scripts::Script;
