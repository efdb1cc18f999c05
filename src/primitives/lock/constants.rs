//! Shared with Lua by `build.rs`.

pub(crate) const LOCK_CHANNEL_PREFIX: &str = "redisson_lock__channel:";
/// What Redisson expects on that channel after a release.
pub(crate) const RELEASE_MESSAGE: &str = "0";
/// A token of at least 2⁵⁰ may be the whole reply. It is a current time in microseconds, which an
/// unrelated integer reply is unlikely to be.
pub(crate) const MIN_BARE_TOKEN: i64 = 0x4_0000_0000_0000;
