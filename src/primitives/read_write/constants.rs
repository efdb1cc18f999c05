//! Shared with Lua by `build.rs`.

pub(crate) const READ_WRITE_CHANNEL_PREFIX: &str = "redisson_rwlock:";
/// A waiting reader also subscribes to this channel, so that it is not counted as a waiting writer.
pub(crate) const READER_CHANNEL_PREFIX: &str = "leasehold_reader:";
/// The capacity of the wait queue. A writer costs all of it, and a reader 1.
pub(crate) const READ_WRITE_CAPACITY: u32 = 1_000_000_000;
/// Separates the reader from the hold's index in a timeout key.
pub(crate) const READER_TIMEOUT_INFIX: &str = ":rwlock_timeout:";
