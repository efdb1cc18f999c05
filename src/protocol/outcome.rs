//! How a request ends.

use super::{Kind, Position, StorageHint};
use crate::{Error, Millis, resp::Value};
use serde::Serialize;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// The next `reserved_tokens` tokens after `token` are the holder's to hand over with.
    Granted {
        token: u64,
        reserved_tokens: u32,
        storage_hint: Option<StorageHint>,
    },
    /// Boxed, as every queued response has the size of the largest variant.
    Busy(Box<Busy>),
    /// An acquire that waits for a record to be removed has found none.
    Absent(AbsenceStatus),
    /// The hold exists, and has `ttl` left: the result of `Renew`, `Resume` and `RaiseToken`.
    Extended {
        ttl: u32,
    },
    /// The hold is removed, and the notification has reached `listeners` subscribers.
    Released {
        listeners: u32,
    },
    /// The hold is not in the store.
    NotHeld,
    /// The result of a query.
    Output(Output),
    /// Not granted, although nobody else holds it. Retry after `pause`, or after a backoff.
    Deferred {
        error: Error,
        pause: Option<Millis>,
    },
    /// A concurrent grant has taken the same token. Undo this one, and retry at once.
    TokenConflict,
    Failed(Error),
    /// Abandoned by its submitter.
    Dropped,
}

impl Outcome {
    /// Whether the store has done what was asked.
    pub(crate) fn is_success(&self) -> bool {
        matches!(
            self,
            Self::Granted { .. }
                | Self::Absent(_)
                | Self::Extended { .. }
                | Self::Released { .. }
                | Self::Output(_)
        )
    }
}

/// The result of a call that grants nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// It has succeeded, and has no value.
    Empty,
    /// Whether it has changed anything.
    Boolean(bool),
    /// A count.
    Integer(i64),
    /// What an inspection found.
    Report(Box<Report>),
    /// A server's reply, whose strings are bytes.
    Reply(Box<Value>),
}

/// Someone else holds the name.
#[derive(Clone, Debug)]
pub(crate) struct Busy {
    /// The time until it may become free without a notification.
    pub remaining: Option<Millis>,
    pub trigger: RetryTrigger,
    pub holder: Option<Rc<str>>,
    /// For a record that the caller waits to see removed: when it was created, in the store's
    /// microseconds, or 0 if that is unknown.
    pub created_at: Option<u64>,
    /// Present if the caller is now in the store's queue.
    pub position: Option<Position>,
}

impl Busy {
    /// Busy until a notification, or for `remaining`.
    pub(crate) fn until_message(remaining: Option<Millis>) -> Self {
        Self { remaining, trigger: RetryTrigger::Message, holder: None, created_at: None, position: None }
    }
}

/// What tells a refused caller to retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RetryTrigger {
    Message,
    /// A message from a writer, after which readers have priority.
    Writer,
    /// No message will come, so the caller polls.
    Poll,
    /// As `Poll`: the lock is free, and is being left to a waiting writer.
    WaitingWriter,
    /// Others are in the store's queue, so the caller must join it.
    Queue,
}

/// What a store knows about a record that does not exist.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AbsenceStatus {
    /// In the store's microseconds: when the record was completed, or else created. 0 if unknown.
    pub time: u64,
    /// If false, another library has removed the record, or it was deleted.
    pub is_completed: bool,
}

/// What `inspect` finds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// Whether anyone holds it.
    pub held: bool,
    /// Who does.
    pub holders: Vec<HolderReport>,
    /// The time until it expires unless renewed, or 0.
    pub remaining: Millis,
    /// A fair lock's queue; for the others, the clients that listen for its release.
    pub waiters: u32,
    /// A semaphore's total.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permits: Option<i64>,
    /// A semaphore's free permits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available: Option<i64>,
}

/// One holder in a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HolderReport {
    /// Its id; empty if the key is another library's lock.
    pub owner: String,
    /// Its holds, or its permits.
    pub count: u32,
    /// Its side of a read-write lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Kind>,
}
