//! What one table needs from another. Effects are queued, and `Dispatcher` applies them in order,
//! so the record that an effect names may be gone by then.

use super::{
    api::Id,
    hold::{Grant, Hold},
    local_queues::{QueueId, QueueSlot},
};
use crate::{
    Error, Millis,
    protocol::{AbsenceStatus, Busy, Kind, Report, Response},
};
use std::rc::Rc;

pub(super) enum Effect {
    /// Sends an acquisition's next attempt.
    Attempt {
        id: Id,
        flags: RetryFlags,
    },
    /// Turns an acquisition into a lease. With `needs_check`, a forced release may have followed the grant.
    Grant {
        id: Id,
        grant: Grant,
        needs_check: bool,
    },
    /// A release has granted the lock to a waiter, after its attempt that was sent at `sent` and `epoch`.
    Inherit {
        id: Id,
        token: u64,
        reserved_tokens: u32,
        sent: Millis,
        epoch: u64,
    },
    /// Completes an acquisition that has no lease: ownerless permits, or a latch.
    Pass(Id),
    /// Ends an acquisition because someone else holds the name.
    Refuse(Id),
    Fail(Id, Error),
    /// Makes an acquisition wait, as its `attempt` was refused.
    Wait {
        id: Id,
        attempt: AttemptStart,
        busy: Busy,
    },
    /// Decides whether the record that an acquisition waits on was completed or lost.
    CheckAbsence {
        id: Id,
        epoch: u64,
        status: AbsenceStatus,
    },
    /// An acquisition retries on its own timer for now.
    Pause {
        id: Id,
        is_held_back: bool,
    },
    /// Refuses the queued calls that do not wait for a holder, if the name is known to be held.
    ReviewNonWaiting {
        queue: QueueId,
        is_busy_in_store: bool,
    },
    /// Removes a hold from the store.
    Release(Release),
    /// The release of an exclusive hold has notified `listeners` subscribers.
    Notified {
        name: Rc<str>,
        kind: Kind,
        listeners: u32,
    },
    /// Returns a slot's permits to its local queue.
    LeaveQueue {
        slot: QueueSlot,
        was_held: bool,
    },
    /// Completes the call `id`, which extends `lease`.
    FinishExtension {
        id: Id,
        lease: Id,
        result: Result<Response, Error>,
    },
    /// Completes the call `id`, after naming this client's own holders in `report`.
    FinishInspection {
        id: Id,
        name: Rc<str>,
        kind: Kind,
        report: Box<Report>,
    },
}

/// When an attempt was sent.
#[derive(Clone, Copy)]
pub(super) struct AttemptStart {
    pub sent: Millis,
    /// The attempt may have missed the notifications that were counted after this epoch.
    pub epoch: u64,
}

/// The arguments by which a repeated attempt differs from the first.
#[derive(Clone, Copy, Default)]
pub(super) struct RetryFlags {
    pub skip_writer_check: bool,
    pub accept_changed_limit: bool,
    /// Whether the store must look at the waiters in its queue, rather than only see that there is one.
    pub resolves_queue: bool,
}

impl RetryFlags {
    pub(super) const ALL: Self =
        Self { skip_writer_check: true, accept_changed_limit: true, resolves_queue: false };
}

pub(super) struct Release {
    pub hold: Hold,
    pub reason: ReleaseReason,
}

#[derive(Clone, Copy)]
pub(super) enum ReleaseReason {
    /// The caller of `release` awaits the result.
    Lease { id: Id, granted_at: Millis, valid_until: Millis },
    /// No caller awaits it, but the host should not exit before it is done.
    Cleanup,
    /// As `Cleanup`, and wakes no waiter.
    QuietCleanup,
    /// The lease was lost, and the key should have expired. Nothing waits for this.
    Expired,
}
