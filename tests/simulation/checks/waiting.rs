//! Checks the order and the delays of grants in the contention phase. `docs/simulation.md` derives
//! the bounds.

use crate::{
    client::{ClientId, MAX_TURN_DELAY},
    contention::{CONTENDED_NAME, ContentionStep},
    oracle::Acquisition,
    plan::{ServerFault, Topology},
    queue_observer::{WAITER_TTL, WaiterId},
    redis::{MS, Micros},
    world::World,
};
use leasehold::{Id, Kind};

/// From a notice or a cancellation until its request has run: an attempt in flight, and the new
/// request, each of which may have to send its script again.
const REQUEST_ROUND_TRIPS: u64 = 4;
/// A client passes a lock between its own calls for this long, and [`LOCAL_RUN_ROUND_TRIPS`].
const MAX_LOCAL_RUN: Micros = 5 * MS;
const LOCAL_RUN_ROUND_TRIPS: u64 = 4;
/// A release grants the lock to a waiter only this soon after that waiter's last request.
const MAX_HANDOVER_DELAY: Micros = 100 * MS;
/// The shortest interval between the attempts of a waiter that is not the head.
const MIN_FOLLOWER_INTERVAL: Micros = 250 * MS;
/// The backoff after a client's first failed handshakes.
const MAX_REDIAL_DELAY: Micros = 20 * MS;
/// The sum of the backoffs after each of three discovery nodes has refused HELLO.
const MAX_DISCOVERY_DELAY: Micros = 70 * MS;
/// The sum of the backoffs after four refusals by a former primary.
const MAX_REROUTE_DELAY: Micros = 150 * MS;

#[derive(Debug)]
struct Waiter {
    id: WaiterId,
    kind: Kind,
    requested_at: Micros,
    /// Since when no earlier call of its client has waited for the name or held it.
    first_since: Option<Micros>,
    /// When it first joined the queue, which is its rank.
    joined_at: Option<Micros>,
    /// When it last joined. It can be removed once, if its subscription arrives after its request to join.
    queued_since: Option<Micros>,
    /// When a later call was first granted a share of the name that need not exclude this one.
    overtaken_at: Option<Micros>,
    was_suspended: bool,
}

/// A waiter that has been killed or frozen.
struct Suspension {
    client: ClientId,
    start: Micros,
    end: Micros,
    /// The expiry of a hold that it has on the server.
    hold_end: Micros,
}

struct LastGrant {
    client: ClientId,
    token: u64,
    /// The time of the first of the consecutive local handovers that led to it.
    run_start: Option<Micros>,
}

#[derive(Default)]
pub(crate) struct ContentionHistory {
    waiters: Vec<Waiter>,
    holders: Vec<WaiterId>,
    suspensions: Vec<Suspension>,
    /// The last release or cancellation.
    released_at: Micros,
    last_grant: Option<LastGrant>,
}

impl ContentionHistory {
    pub(crate) fn add_waiter(&mut self, call: Id, acquisition: &Acquisition) {
        let &Acquisition { client, kind, requested_at, .. } = acquisition;
        self.waiters.push(Waiter {
            id: (client, call),
            kind,
            requested_at,
            first_since: None,
            joined_at: None,
            queued_since: None,
            overtaken_at: None,
            was_suspended: false,
        });
        self.update_first_waiter(client, requested_at);
    }

    pub(crate) fn is_waiting(&self, id: WaiterId) -> bool {
        self.waiters.iter().any(|waiter| waiter.id == id)
    }

    pub(crate) fn record_join(&mut self, id: WaiterId, now: Micros) {
        if let Some(waiter) = self.waiters.iter_mut().find(|waiter| waiter.id == id) {
            waiter.joined_at.get_or_insert(now);
            waiter.queued_since.get_or_insert(now);
        }
    }

    pub(crate) fn record_missed_notice(&mut self, id: WaiterId) {
        if let Some(waiter) = self.waiters.iter_mut().find(|waiter| waiter.id == id) {
            waiter.queued_since = None;
        }
    }

    pub(crate) fn record_release(&mut self, id: WaiterId, now: Micros) {
        self.holders.retain(|&holder| holder != id);
        self.released_at = now;
        self.update_first_waiter(id.0, now);
    }

    fn update_first_waiter(&mut self, client: ClientId, now: Micros) {
        if self.holders.iter().all(|holder| holder.0 != client)
            && let Some(waiter) = self.waiters.iter_mut().find(|waiter| waiter.id.0 == client)
        {
            waiter.first_since.get_or_insert(now);
        }
    }

    fn remove_waiter(&mut self, id: WaiterId) -> Waiter {
        let index = self.waiters.iter().position(|waiter| waiter.id == id).expect("a waiter");
        self.waiters.remove(index)
    }
}

fn may_share(first: Kind, second: Kind) -> bool {
    first == second && matches!(first, Kind::Read | Kind::Semaphore | Kind::Permits)
}

impl World {
    fn has_wait_queue(&self) -> bool {
        self.plan.topology != Topology::Quorum
    }

    /// The longest time from a call or a notice until its request has an answer, WAIT included.
    fn get_round_trip(&self, latency: Micros) -> Micros {
        let replicas = self.deployment.nodes.iter().filter(|node| node.replication_source.is_some());
        2 * latency + MAX_TURN_DELAY + replicas.map(|node| node.lag).max().unwrap_or(0)
    }

    /// The longest time from a call of a client with no connection until it is in the queue.
    fn get_join_time(&self, latency: Micros) -> Micros {
        // Dial, handshake, attempt, and subscribe with join; each of the two scripts may have to be sent again.
        let mut round_trip_count = 6;
        let has_discovery = matches!(self.plan.topology, Topology::Sentinel | Topology::Cluster);
        if has_discovery {
            // Dial, handshake and query of a discovery node.
            round_trip_count += 3;
        }
        let mut backoff = 0;
        if self.deployment.lacks_resp3 {
            // Each node may refuse a handshake first, and a subscription needs a second connection and join.
            round_trip_count += 2 * self.deployment.nodes.len() as u64 + 4;
            backoff += if has_discovery { MAX_DISCOVERY_DELAY } else { MAX_REDIAL_DELAY };
        }
        if matches!(self.plan.server_fault, ServerFault::Failovers | ServerFault::SlotMigrations) {
            // An idle client learns of the new server only now, from a refusal on each pooled connection.
            round_trip_count += u64::from(self.plan.config.pool_size);
            backoff += MAX_REROUTE_DELAY;
        }
        round_trip_count * self.get_round_trip(latency) + backoff
    }

    pub(crate) fn check_waiting(&mut self, id: WaiterId, token: u64) {
        if self.has_wait_queue() {
            self.oracle.counters.ordered_grants += 1;
            self.check_delay();
        }
        let granted = self.contention.remove_waiter(id);
        let is_local_handover = self.check_local_run(&granted, token);
        if self.has_wait_queue() {
            self.check_order(&granted, is_local_handover);
            self.check_removed(id);
        }
        self.contention.holders.push(id);
    }

    /// Returns whether `granted` has the next token of its client's previous hold.
    fn check_local_run(&mut self, granted: &Waiter, token: u64) -> bool {
        let client = granted.id.0;
        let previous = self.contention.last_grant.take().filter(|last| {
            (last.client, last.token + 1) == (client, token) && !may_share(granted.kind, granted.kind)
        });
        let run_start = previous.map(|last| last.run_start.unwrap_or(self.now));
        self.contention.last_grant = Some(LastGrant { client, token, run_start });
        let Some(run_start) = run_start else { return false };
        self.oracle.counters.local_handovers += 1;
        // The engine measures the run and each round trip in whole milliseconds.
        let round_trip = self.get_round_trip(self.clients[client].latency) + MS;
        let max_run = MAX_LOCAL_RUN + MS + LOCAL_RUN_ROUND_TRIPS * round_trip;
        assert!(
            self.now - run_start <= max_run || !self.has_wait_queue(),
            "bounded waiting: client {client} has handed the lock over locally since {run_start} us"
        );
        true
    }

    /// Checks that `granted` has overtaken no waiter that was, or should have been, in the queue before it.
    fn check_order(&mut self, granted: &Waiter, is_local_handover: bool) {
        if let Some(overtaken_at) = granted.overtaken_at.filter(|_| !granted.was_suspended) {
            let round_trip = self.get_round_trip(self.clients[granted.id.0].latency);
            assert!(
                self.now <= overtaken_at + REQUEST_ROUND_TRIPS * round_trip,
                "bounded waiting: {granted:?} had to wait for a later call"
            );
        }
        let arrival = granted.joined_at.unwrap_or(granted.requested_at);
        for index in 0..self.contention.waiters.len() {
            let waiter = &self.contention.waiters[index];
            let is_shared = may_share(waiter.kind, granted.kind);
            let join_time = self.get_join_time(self.clients[waiter.id.0].latency);
            let join_deadline = waiter.first_since.map(|time| time + join_time);
            let is_ahead = if waiter.id.0 == granted.id.0 && !is_shared && granted.kind != Kind::Fair {
                waiter.id < granted.id
            } else {
                !is_local_handover
                    && waiter.queued_since.into_iter().chain(join_deadline).any(|time| time < arrival)
            };
            if is_ahead && !waiter.was_suspended {
                assert!(is_shared, "bounded waiting: {granted:?} has overtaken {waiter:?}");
                self.contention.waiters[index].overtaken_at.get_or_insert(self.now);
            }
        }
    }

    /// Checks, at a grant, for how long the name has been free while a running client waited.
    fn check_delay(&self) {
        let ContentionHistory { waiters, holders, suspensions, released_at, .. } = &self.contention;
        let running = waiters.iter().find(|waiter| !waiter.was_suspended);
        let Some(waiter) = running.filter(|_| holders.is_empty()) else { return };
        let join_time = self.get_join_time(self.plan.latency);
        let hold_ends = suspensions.iter().map(|suspension| suspension.hold_end + MIN_FOLLOWER_INTERVAL);
        let free_since = hold_ends.chain([*released_at, waiter.requested_at]).max().unwrap_or(0);
        let blocking =
            suspensions.iter().filter(|suspension| free_since <= suspension.start + WAITER_TTL + join_time);
        let blocked_until = blocking.map(|suspension| {
            // A follower's clock may be 1% slow.
            free_since.max(suspension.start) + WAITER_TTL + WAITER_TTL / 100 + MIN_FOLLOWER_INTERVAL
        });
        let request_time = REQUEST_ROUND_TRIPS * self.get_round_trip(self.plan.latency);
        let deadline = blocked_until.max().unwrap_or(free_since) + join_time + request_time;
        assert!(
            self.now <= deadline,
            "idle name: free since {free_since} us and granted {} us late, with {waiter:?}",
            self.now - deadline
        );
    }

    pub(crate) fn record_cancellation(&mut self, id: WaiterId) {
        self.contention.remove_waiter(id);
        // It may have been granted the name.
        self.contention.released_at = self.now;
        let delay = REQUEST_ROUND_TRIPS * self.get_round_trip(self.clients[id.0].latency);
        self.schedule_contention_step(delay, ContentionStep::CheckRemoved(id));
    }

    pub(crate) fn check_removed(&self, id: WaiterId) {
        let is_queued = self.list_queue(CONTENDED_NAME).iter().any(|&(waiter, _)| waiter == id);
        assert!(!is_queued, "stale waiter: {id:?} has stopped waiting and is still in the queue");
    }

    pub(crate) fn record_suspension(&mut self, id: WaiterId, end: Micros) {
        let waiter = self.contention.waiters.iter_mut().find(|waiter| waiter.id == id).expect("a waiter");
        waiter.was_suspended = true;
        self.contention.suspensions.push(Suspension { client: id.0, start: self.now, end, hold_end: 0 });
    }

    /// Checks that a killed or frozen waiter gets a hold only just after its last request.
    pub(crate) fn check_suspended_holders(&mut self) {
        for index in 0..self.contention.suspensions.len() {
            let Suspension { client, start, end, hold_end } = self.contention.suspensions[index];
            if self.now >= end || !self.has_wait_queue() {
                continue;
            }
            let expiry = self.get_stored_expiry(self.plan.names[CONTENDED_NAME].text, client, None, 1);
            if expiry > hold_end.max(self.now) {
                let round_trip = self.get_round_trip(self.clients[client].latency);
                assert!(
                    self.now <= start + round_trip + MAX_HANDOVER_DELAY + MS,
                    "idle name: client {client}, which stopped at {start} us, has been granted the name"
                );
                self.contention.suspensions[index].hold_end = expiry;
            }
        }
    }
}
