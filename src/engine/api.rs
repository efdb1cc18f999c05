//! What callers ask of the engine, and what they get back.

use crate::{
    Error, Millis,
    protocol::{Kind, Output},
};
use serde::Serialize;

/// The number of a call. A granted acquire's number goes on to name its lease.
pub type Id = u64;

/// The most calls and leases that one engine keeps at once.
pub const MAX_CALLS: usize = 2_000_000;

/// A call for a lease, for ownerless permits, or to pass a latch.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Which synchronizer.
    pub kind: Kind,
    /// Its name, without the client's prefix.
    pub name: &'a str,
    /// How long to wait: 0 for one attempt, [`Millis::MAX`] for ever. `None` is the default.
    pub wait: Option<Millis>,
    /// Whether finding it taken ends in [`Completion::Refused`] instead of an error. The default
    /// wait is then 0.
    pub optional: bool,
    /// Whether to spend `wait` only on reaching the server, and not on waiting for a holder.
    pub until_busy: bool,
    /// The length of the lease, if not the default.
    pub ttl: Option<u32>,
    /// Whether the lease renews itself.
    pub renew: bool,
    /// The longest that it may be held.
    pub max_hold: Option<u32>,
    /// An owner who may hold it already.
    pub owner: Option<&'a str>,
    /// How many permits to take.
    pub permits: u32,
    /// A semaphore's total.
    pub limit: u32,
    /// Whether to take over an integer that Redisson or release 0.1.0 created.
    pub adopt: bool,
    /// How long the replicas get, if not the default.
    pub replica_timeout: Option<u32>,
}

impl<'a> Request<'a> {
    /// A request with every default.
    pub fn new(kind: Kind, name: &'a str) -> Self {
        Self {
            kind,
            name,
            wait: None,
            optional: false,
            until_busy: false,
            ttl: None,
            renew: true,
            max_hold: None,
            owner: None,
            permits: 1,
            limit: 0,
            adopt: false,
            replica_timeout: None,
        }
    }
}

/// A call that takes one answer from the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// Whether the server answers at all.
    Ready,
    /// Who holds it. A semaphore that is not set up reports `limit` as its total.
    Inspect {
        /// The semaphore's total, as the caller believes it to be.
        limit: u32,
    },
    /// Frees it, whoever holds it, once the holders know or [`Config::timeout`](crate::Config::timeout)
    /// has passed; 1 if anyone held it.
    ForceRelease,
    /// Sets a counter that is not set (1 if so), or changes a semaphore's total.
    Set(i64),
    /// Adds permits, or counts a latch down by one; gives the new count.
    Add(i64),
    /// Takes all free permits; gives their number.
    Drain,
    /// Deletes a counter or a semaphore; 1 if there was one.
    Delete,
    /// A counter's value.
    Count,
}

/// The end of a call, or of a lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Completion {
    /// The lease is held, the permits are taken, or the latch is open.
    Granted {
        /// The call, and now the lease.
        id: Id,
        /// The fencing token; 0 where there is no lease.
        token: u64,
    },
    /// Someone else has it, and the request was `optional`.
    Refused(Id),
    /// A release, an extension or a query has succeeded.
    Done(Id, Output),
    /// The call has failed.
    Failed(Id, Error),
    /// The lease has ended without a release. This also answers a release that came too late.
    Lost(Id, Error),
    /// [`Engine::close`](crate::Engine::close) has finished.
    Closed,
}

/// A ticket that is being resumed.
#[derive(Clone, Debug, Serialize)]
pub struct Resumed {
    /// The call, which ends as an acquire does.
    pub id: Id,
    /// The lease's name, without the prefix.
    pub name: String,
    /// Its owner.
    pub owner: String,
}

/// The pending work, for a host that decides when to turn it and when to exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// A call or a lease is open, so the process should stay alive.
    pub busy: bool,
    /// A release or an undo is in flight, so the host should not exit yet.
    pub cleanup_pending: bool,
    /// The last turn's budget ran out. Turn again soon.
    pub backlog: bool,
    /// Replies are due, so a new call loses nothing by waiting for others to join it.
    pub in_flight: bool,
}
