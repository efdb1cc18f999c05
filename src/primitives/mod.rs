//! The synchronizers, one directory each. Acquiring, waiting, renewing and releasing are in `engine`.
//!
//! | File | Contents |
//! | --- | --- |
//! | `mod.rs` | Its [`Primitive`](shared::Primitive), which `registry.rs` maps its `Kind` to |
//! | `constants.rs` | Key names, channel names and limits. `build.rs` substitutes them into the Lua. |
//! | `redis.rs`, `script.lua` | Its keys, arguments and reply parser, and its rules on Redis |
//! | `store.rs` | The same rules over a [`Record`] |
//!
//! The directories import `shared`. The files beside this one dispatch to them through `registry`.

mod fair;
mod fenced;
mod latch;
mod lock;
mod permits;
mod read_write;
mod semaphore;
mod shared;

#[cfg(feature = "cli")]
pub(crate) mod classify;
mod encode;
mod kind;
mod names;
mod registry;
mod reply;
mod request;
mod routing;

pub(crate) use encode::{CallOptions, encode_batch};
pub(crate) use lock::redis::{encode_plain_release, encode_release_notification};
pub(crate) use names::{check_name, create_token_key, get_revocation_channel};
pub(crate) use reply::parse_batch;
pub use semaphore::MAX_LEASED_PERMITS;
pub(crate) use shared::{
    Family, QUEUE_CAPACITY, Record, Side, constants::MAX_PREFIX_LENGTH, queue::parse_notice,
};

#[cfg(test)]
mod tests;
