//! The description of a primitive. It is constant data, as the hot path reads it.

use super::{Record, Script, reply::ScriptResult};
use crate::{
    Error, Millis,
    protocol::{BackendRequest, Kind, Operation, Outcome},
    resp::{CommandSink, Value},
};

/// The capacity of a name's local queue. An exclusive hold takes all of it.
pub(crate) const QUEUE_CAPACITY: u64 = 1 << 30;

/// One side of a read-write lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Shared,
    Exclusive,
}

/// Kinds that share a channel, and so a local queue, when they share a name. One of them identifies it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Family(pub Kind);

/// Returns the parts of a name's channel.
type GetChannel = fn(&str) -> [&str; 4];
/// A primitive's rules in `backend/store`.
type Apply = fn(&mut Record, Millis, &BackendRequest) -> Outcome;
/// Takes the name, the permits and the limit.
type CheckPermits = fn(&str, u32, u32) -> Result<(), Error>;

pub(crate) struct Primitive {
    pub family: Family,
    /// How much of its local queue an acquire needs before it is sent. 0 if the server orders the
    /// waiters, or only the server knows the capacity.
    pub weight: u64,
    pub side: Option<Side>,
    /// Whether a grant is a lease, which is renewed and released.
    pub is_leased: bool,
    /// Whether several leases on one name can be live at once.
    pub allows_several_holders: bool,
    /// Whether `Busy::holder` identifies the only hold that blocks an acquire.
    pub reports_blocking_holder: bool,
    /// Whether each waiter has its own channel: the name's channel, `:`, and its holder.
    pub has_waiter_channels: bool,
    /// Whether a hold can be handed over to a local waiter.
    pub supports_handover: bool,
    /// Whether requests differ in their number of permits.
    pub counts_permits: bool,
    /// Whether an acquire takes nothing, and so has nothing to undo.
    pub has_read_only_acquire: bool,
    /// Whether an acquire is recorded in a receipt, as it creates no hold.
    pub has_acquire_receipt: bool,
    /// Whether a refused acquire registers the waiter on the server.
    pub queues_on_server: bool,
    /// Whether its waiters use the queue of `queue.lua`.
    pub has_wait_queue: bool,
    pub max_renewal_interval: Millis,
    /// Why a quorum of servers cannot serve it, if it cannot.
    pub quorum_unsupported_reason: Option<&'static str>,
    /// Its number in a ticket, if it is leased. A number is never changed or reused.
    pub ticket_code: Option<u8>,
    /// A simpler kind that is equivalent in a store with a single client.
    pub single_client_kind: Option<Kind>,
    pub get_channel: GetChannel,
    /// The prefix of a second channel to which its waiters subscribe.
    pub extra_channel_prefix: Option<&'static str>,
    /// For queries other than `Ping`, which every kind has, and those of all leased kinds.
    pub supports_query: fn(&Operation) -> bool,
    /// Refuses an acquire that could never be granted.
    pub check_permits: Option<CheckPermits>,
    /// The state that a `TIMEOUT` message gives for that many permits, if there is no single holder to name.
    pub describe_busy: Option<fn(u32) -> String>,
    /// The error for a waiter that finds the name absent, with no evidence that it was completed.
    pub describe_lost_record: Option<fn(&str) -> Error>,
    pub redis: RedisRules,
    pub apply: Apply,
}

/// How a primitive's requests become script calls, and its results outcomes.
pub(crate) struct RedisRules {
    /// `None` for a release that is an `HDEL` and a `PUBLISH`.
    pub get_script: fn(&Operation) -> Option<&'static Script>,
    /// Writes the keys that follow the receipt, if there is one.
    pub write_keys: fn(&BackendRequest, &mut dyn CommandSink),
    /// Whether the key of the name's queue follows those.
    pub uses_queue: fn(&Operation) -> bool,
    /// Writes the arguments in the order of the Lua rule's parameters.
    pub write_arguments: fn(&BackendRequest, &mut dyn CommandSink),
    pub parse_result: fn(&BackendRequest, &ScriptResult<'_>) -> Option<Outcome>,
    /// Parses a reply that has no per-request results.
    pub parse_compact_reply: Option<fn(&BackendRequest, &Value) -> Option<Outcome>>,
    /// Whether a batch of such requests would block the server, so that each needs its own call.
    pub is_expensive: Option<fn(&BackendRequest) -> bool>,
    /// Whether it has keys other than its name and receipts.
    pub has_auxiliary_keys: bool,
    /// Whether the names `a` and `{a}` would share a queue or permits.
    pub has_ambiguous_keys: bool,
    /// The prefixes of its auxiliary keys, which `check_key` refuses as names.
    pub key_prefixes: &'static [&'static str],
}

impl Primitive {
    /// A primitive with every optional property off.
    pub(crate) const fn new(
        family: Family,
        get_channel: GetChannel,
        redis: RedisRules,
        apply: Apply,
    ) -> Self {
        Self {
            family,
            weight: 0,
            side: None,
            is_leased: false,
            allows_several_holders: false,
            reports_blocking_holder: false,
            has_waiter_channels: false,
            supports_handover: false,
            counts_permits: false,
            has_read_only_acquire: false,
            has_acquire_receipt: false,
            queues_on_server: false,
            has_wait_queue: false,
            max_renewal_interval: Millis::MAX,
            quorum_unsupported_reason: None,
            ticket_code: None,
            single_client_kind: None,
            get_channel,
            extra_channel_prefix: None,
            supports_query: |_| false,
            check_permits: None,
            describe_busy: None,
            describe_lost_record: None,
            redis,
            apply,
        }
    }
}

pub(crate) fn describe_missing_permits(permits: u32) -> String {
    match permits {
        1 => "has no permit to spare".into(),
        _ => format!("has fewer than {permits} permits to spare"),
    }
}
