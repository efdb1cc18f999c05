//! A store's queue of waiters for one name.

/// What an acquire does about the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum QueueMode {
    /// Ignores it. For a client that can receive no notice, and for a store that has no queue.
    #[default]
    Bypass,
    /// Is refused if the queue exists. The store may do this without reading the queue.
    Check,
    /// Is refused if a live waiter is ahead.
    Resolve,
    /// As `Resolve`, and then joins the queue. A subscription to the client's channel must precede it.
    Join {
        /// The rank that it was given earlier, or 0 for the end of the queue.
        rank: u64,
        /// Whether it can afford to leave a free name to other libraries' clients for a while.
        may_yield: bool,
    },
    /// As `Join`, for a waiter that needs to know nothing but that it must go on waiting.
    Refresh { rank: u64 },
}

/// A waiter's entry in the queue, as the reply to its last request gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// Lower ranks are served first.
    pub rank: u64,
    /// The store's time at that request.
    pub timestamp: u64,
    /// `None` after a `Refresh`. Always true for a fair lock, whose every waiter listens as a head does.
    pub is_head: Option<bool>,
    /// False if a grant must be confirmed by replicas, which only a request can wait for.
    pub accepts_handover: bool,
}

/// What the store tells one waiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    /// Make an attempt.
    Wake,
    /// It is now the head of the queue.
    Next,
    /// It holds the lock, which a release granted after the request that got `timestamp`.
    Granted { token: u64, reserved_tokens: u32, timestamp: u64 },
}
