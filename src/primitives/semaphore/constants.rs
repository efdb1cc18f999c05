//! Shared with Lua by `build.rs`.

pub(crate) const TAKEN_KEY_SUFFIX: &str = ":timeout";
pub(crate) const BULK_KEY_PREFIX: &str = "leasehold_bulk";

/// A lease of up to this many permits always has Redisson's member per permit.
pub(crate) const MAX_SMALL_LEASE: u32 = 16;
/// So has every lease on a semaphore of up to this total.
pub(crate) const MAX_SMALL_TOTAL: u32 = 1000;
/// The maximum permits of a lease with a member per permit. A call takes 1 to 2 µs for each.
pub(crate) const MAX_SHARED_LEASE: u32 = 1000;

/// A result code, followed by the stored total.
pub(crate) const TOTAL_MISMATCH: i64 = 100;
/// A result code: the lease exceeds `MAX_SHARED_LEASE`, and needs a member per permit.
pub(crate) const LEASE_TOO_LARGE: i64 = 101;
