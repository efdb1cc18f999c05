//! Constants that the Lua scripts also use. `build.rs` reads them.

/// How long a store keeps the result of a change that has no holder, to recognize a resent request.
pub(crate) const RECEIPT_TTL: u32 = 120_000;

/// The smallest serial of a placeholder: 2⁴⁸ − 2³².
pub(crate) const PLACEHOLDER_BASE: u64 = 0xffff_0000_0000;

/// How long a store keeps a waiter in a queue after the waiter's last request.
pub(crate) const WAITER_TTL: u64 = 3_000;
/// A release grants the lock to a waiter only if the waiter's last request is this recent.
pub(crate) const MAX_HANDOVER_DELAY: u64 = 100;
