//! Names and numbers that several primitives use, in Rust and in Lua. `build.rs` reads them.

/// The token counter, after the client's `prefix`.
pub(crate) const TOKEN_KEY: &str = "leasehold:token";
pub(crate) const RECEIPT_KEY_PREFIX: &str = "leasehold_receipt";
pub(crate) const MARKER_KEY_PREFIX: &str = "leasehold_marker";
pub(crate) const RESERVATION_KEY_PREFIX: &str = "leasehold_next";

/// For semaphores and permits.
pub(crate) const PERMITS_CHANNEL_PREFIX: &str = "redisson_sc:";
pub(crate) const REVOCATION_CHANNEL_PREFIX: &str = "redisson_lock__channel:leasehold:";
/// The longest `prefix` on whose revocation channel the scripts publish.
pub(crate) const MAX_PREFIX_LENGTH: usize = 128;

/// The field of a read-write lock's hash whose value is `read` or `write`.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "used by Lua and the key classifier"))]
pub(crate) const MODE_FIELD: &str = "mode";
/// Ends a writer's field in a read-write lock's hash.
pub(crate) const WRITER_SUFFIX: &str = ":write";

/// The number of a script's arguments that precede those of its requests.
pub(crate) const HEADER_LENGTH: usize = 5;
/// The server has sharded pub/sub.
pub(crate) const SHARDED_FLAG: i64 = 1;
pub(crate) const ADOPT_FLAG: i64 = 2;
/// The first request is an acquire whose caller will join the queue if it is refused.
pub(crate) const WILL_JOIN_FLAG: i64 = 4;

// The first element of a result that is a list. A primitive's own codes start at 100.
/// Followed by the remaining ttl, a retry trigger, and optionally the holder.
pub(crate) const BUSY: i64 = 1;
pub(crate) const NOT_HELD: i64 = 2;
pub(crate) const CONFLICT: i64 = 3;
/// Followed by the remaining ttl, the waiter count, the holders, and optionally the total and free permits.
pub(crate) const REPORT: i64 = 5;
pub(crate) const UNMARKED: i64 = 6;

/// Followed by the remaining ttl, a retry trigger, the holder or an empty string, and the waiter's rank,
/// timestamp, and whether it is the head: 1, 0, or -1 if that is unknown.
pub(crate) const QUEUED: i64 = 7;

/// Between the token counter's key and a name, in the key of the name's queue.
pub(crate) const QUEUE_KEY_INFIX: &str = ":queue:";
/// After a name's channel. A subscriber to this channel too is a waiter that uses the queue.
pub(crate) const OWN_CHANNEL_SUFFIX: &str = ":leasehold";

// The variants of `QueueMode`.
pub(crate) const QUEUE_BYPASS: &str = "bypass";
pub(crate) const QUEUE_RESOLVE: &str = "resolve";
pub(crate) const QUEUE_JOIN: &str = "join";
pub(crate) const QUEUE_JOIN_OR_YIELD: &str = "yield";
pub(crate) const QUEUE_REFRESH: &str = "refresh";

// The variants of `Notice`.
pub(crate) const NOTICE_WAKE: &str = "wake";
pub(crate) const NOTICE_NEXT: &str = "next";
pub(crate) const NOTICE_GRANTED: &str = "granted";

// The variants of `RetryTrigger`.
pub(crate) const RETRY_ON_MESSAGE: i64 = 0;
pub(crate) const RETRY_AFTER_WRITER: i64 = 1;
pub(crate) const RETRY_BY_POLLING: i64 = 2;
pub(crate) const RETRY_AFTER_WAITING_WRITER: i64 = 3;
pub(crate) const RETRY_IN_QUEUE: i64 = 4;
