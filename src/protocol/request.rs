//! What the engine asks of a backend.

use super::{Holder, Kind, QueueMode, RECEIPT_TTL};
use std::{
    num::{NonZeroU8, NonZeroU32, NonZeroU64},
    rc::Rc,
};

/// One request to a store. Every request is idempotent, as it may be sent twice.
#[derive(Clone, Debug)]
pub(crate) struct BackendRequest {
    /// The key, prefix included.
    pub name: Rc<str>,
    pub kind: Kind,
    pub operation: Operation,
    pub holder: Holder,
    /// The time to live of what it writes: a hold or a receipt. A renewal with 0 only checks.
    pub ttl: u32,
    /// The permits that the hold is for.
    pub permits: u32,
    /// A semaphore's total, as the caller believes it to be.
    pub limit: u32,
    /// Whether an integer without our marker is taken over.
    pub adopt: bool,
    pub replica_timeout: u32,
    /// From the hold's grant. `None` before that, and after a resume.
    pub storage_hint: Option<StorageHint>,
}

/// How a primitive has stored a hold. The engine passes it back, and does not interpret it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StorageHint(pub NonZeroU8);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Acquire(AcquireArguments),
    Renew {
        /// Whether a missing hold is evidence that the server has lost its data.
        suspects_data_loss: bool,
    },
    /// Moves a detached hold to this holder.
    Resume {
        from: Holder,
    },
    /// Raises the token counter to `token`, if the hold exists.
    RaiseToken {
        token: u64,
    },
    /// Ends a hold, or undoes an acquire.
    Release {
        /// Whether to wake no waiter.
        quiet: bool,
        /// Whether the holder may be in the queue, or knows that others are.
        uses_queue: bool,
    },
    Inspect,
    /// Renames every hold to a placeholder that blocks the name for `placeholder_ttl` at most.
    ForceRelease {
        placeholder_ttl: u32,
    },
    /// Whether all the placeholders of a forced release are gone.
    CheckPlaceholders,
    Set(i64),
    Add(i64),
    Drain,
    /// Deletes a counter. A semaphore's holds become placeholders, as in `ForceRelease`.
    Delete {
        placeholder_ttl: u32,
    },
    Count,
    /// Deletes the receipt of the holder's earlier request.
    DeleteReceipt,
    Ping,
    Command(Rc<Command>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AcquireArguments {
    /// How long the caller has waited, rounded up; `None` if it will not wait.
    pub waited: Option<NonZeroU32>,
    /// Grants a reader even if writers are waiting.
    pub skip_writer_check: bool,
    /// Keeps a semaphore's waiter waiting even if the stored total no longer equals `limit`.
    pub accept_changed_limit: bool,
    /// Copies a live hold to a quorum member that has lost it. It grants nothing, so no guard applies.
    pub is_restore: bool,
    pub reservation: TokenReservation,
    pub queue_mode: QueueMode,
    /// The serial of the caller's own write hold, when it downgrades.
    pub writer: Option<NonZeroU64>,
}

/// How many tokens to reserve for handing a lock over to local waiters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TokenReservation {
    #[default]
    None = 0,
    /// Fewer than a script call takes microseconds, so the counter never outruns the clock.
    Few = 3,
    Many = 63,
}

/// A raw command that is safe to repeat, for the primary that serves `slot`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Command {
    pub slot: u16,
    pub args: Vec<Vec<u8>>,
}

impl BackendRequest {
    pub(crate) fn is_restore(&self) -> bool {
        matches!(self.operation, Operation::Acquire(AcquireArguments { is_restore: true, .. }))
    }

    /// A request that concerns no lease, with the ttl of a receipt.
    pub(crate) fn new(name: Rc<str>, kind: Kind, operation: Operation, holder: Holder) -> Self {
        Self {
            name,
            kind,
            operation,
            holder,
            ttl: RECEIPT_TTL,
            permits: 1,
            limit: 0,
            adopt: false,
            replica_timeout: 0,
            storage_hint: None,
        }
    }
}
