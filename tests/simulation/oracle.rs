//! The calls, leases and faults that the checks compare the engines' output with.

use crate::{
    client::ClientId,
    counters::Counters,
    plan::NameId,
    queue_observer::{QueueHistory, WaiterId},
    redis::Micros,
};
use leasehold::{Kind, Millis};

/// An acquire call and, once granted, its result.
#[derive(Clone, Debug)]
pub(crate) struct Acquisition {
    pub client: ClientId,
    pub name: NameId,
    pub kind: Kind,
    pub owner: String,
    pub permits: u32,
    pub is_probe: bool,
    /// Whether this waiter is known to have read a latch count above zero.
    pub has_seen_latch: bool,
    pub token: u64,
    pub requested_at: Micros,
    pub granted_at: Micros,
    /// A lower bound on when the server created the hold.
    pub created_at: Micros,
}

#[derive(Debug)]
pub(crate) struct Lease {
    pub acquisition: Acquisition,
    /// The expiry on the client's clock, as of the last turn.
    pub expiry: Millis,
}

#[derive(Debug)]
pub(crate) enum CallType {
    Acquire(Acquisition),
    Resume(String, Acquisition),
    Release(Lease, TurnState),
    Extend,
    Query,
    Add,
    Force(NameId),
    Close,
}

/// Whether the engine has had a turn since a call.
#[derive(Debug)]
pub(crate) enum TurnState {
    BeforeTurn,
    AfterTurn,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub call_type: CallType,
    pub started_at: Micros,
    pub timeout: Option<Millis>,
}

/// A restart that lost a node's data.
pub(crate) struct DataLoss {
    pub time: Micros,
    /// The names that the node served.
    pub names: Vec<NameId>,
    /// When the previous restart ended; 0 if there was none.
    pub previous_outage_end: Micros,
}

#[derive(Clone, Default)]
pub(crate) struct NameHistory {
    pub call_count: u32,
    pub grants: Vec<Acquisition>,
    /// Ownerless permits granted; and permits returned, or count-downs made.
    pub taken: u32,
    pub added: u32,
    /// The forced releases that may still execute, and the time of the last completion.
    pub pending_force_count: u32,
    pub last_force_time: Option<Micros>,
    /// When each forced release was called.
    pub force_times: Vec<Micros>,
    /// Whether the last restart, failover or slot migration was on its server, and when such a fault ends.
    pub is_affected: bool,
    pub outage_end: Micros,
    pub queue: QueueHistory,
}

#[derive(Default)]
pub(crate) struct Oracle {
    pub names: Vec<NameHistory>,
    pub data_losses: Vec<DataLoss>,
    pub failover_count: u32,
    /// Whether every counter update is known to have been applied and not rolled back.
    pub counters_are_exact: bool,
    pub used_tickets: Vec<String>,
    /// The grants that releases have announced, with their tokens.
    pub handovers: Vec<(WaiterId, u64)>,
    pub counters: Counters,
}

impl Acquisition {
    pub(crate) fn new(client: ClientId, requested_at: Micros) -> Self {
        let (kind, owner) = (Kind::Lock, String::new());
        Self {
            client,
            name: 0,
            kind,
            owner,
            permits: 1,
            is_probe: false,
            has_seen_latch: false,
            token: 0,
            requested_at,
            granted_at: 0,
            created_at: requested_at,
        }
    }
}

impl Oracle {
    pub(crate) fn new(name_count: usize) -> Self {
        Self { names: vec![NameHistory::default(); name_count], counters_are_exact: true, ..Self::default() }
    }
}
