//! A client process: an engine, its host, and a clock that drifts.

use crate::{
    network::{Segment, Side},
    oracle::{Call, CallType, Lease, TurnState},
    plan::{NameId, choose},
    redis::{ConnId, MS, Micros, store::Bytes},
    support::host::Host,
    trace::trace,
    world::{Event, EventKey, World},
};
use leasehold::{Address, Completion, Engine, Id, LinkId, Millis};
use std::collections::BTreeMap;

pub(crate) type ClientId = usize;

const MILLION: u64 = 1_000_000;
/// In parts per million. The engine tolerates 1%.
const MAX_DRIFT_PPM: u64 = 9_000;
const MAX_IDLE_TURNS: u32 = 50;
/// From an input to the turn that handles it.
pub(crate) const MAX_TURN_DELAY: Micros = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClientState {
    Open,
    Closing,
    /// Closed or killed.
    Terminated,
}

pub(crate) struct Client {
    pub engine: Engine,
    /// The engine's id, with which its holders start.
    pub holder_prefix: String,
    /// The longest one-way delay of its streams.
    pub latency: Micros,
    /// A terminated client is replaced by a new one with the same index.
    pub worker_index: usize,
    pub state: ClientState,
    pub links: BTreeMap<LinkId, ConnId>,
    pub calls: BTreeMap<Id, Call>,
    pub leases: BTreeMap<Id, Lease>,
    pub paused_until: Micros,
    /// Indexed by `NodeId`.
    pub partitioned_until: Vec<Micros>,
    /// The keys set by requests that reached a server after this client closed their connection. Such a
    /// request can execute after its own rollback.
    pub late_written_keys: Vec<Bytes>,
    /// The names on which it has detached a lease or, in a run with faults, extended one beyond the
    /// retry period of a release.
    pub orphan_exempt_names: Vec<NameId>,
    clock_offset: Micros,
    clock_rate: u64,
    next_turn: Option<EventKey>,
    /// Turns since the last that had input or output.
    idle_turns: u32,
}

impl Client {
    pub(crate) fn read_clock(&self, now: Micros) -> Millis {
        (self.clock_offset + now * self.clock_rate / MILLION) / MS
    }

    /// The simulation time at which the client's clock first reaches `reading`.
    pub(crate) fn to_simulation_time(&self, reading: Millis) -> Micros {
        (reading.saturating_mul(MS).saturating_sub(self.clock_offset).saturating_mul(MILLION))
            .div_ceil(self.clock_rate)
    }
}

/// One client's [`Host`]: its drifting clock, and the simulated network.
struct ClientHost<'a> {
    world: &'a mut World,
    id: ClientId,
}

impl Host for ClientHost<'_> {
    fn engine(&mut self) -> &mut Engine {
        &mut self.world.clients[self.id].engine
    }

    fn now(&self) -> Millis {
        self.world.clients[self.id].read_clock(self.world.now)
    }

    fn dial(&mut self, link: LinkId, address: Address) {
        self.world.dial(self.id, link, &address);
    }

    fn send(&mut self, link: LinkId, bytes: Vec<u8>) {
        let conn =
            *self.world.clients[self.id].links.get(&link).expect("protocol: write to a closed connection");
        self.world.write(conn, Side::Server, bytes);
    }

    fn close(&mut self, link: LinkId) {
        if let Some(conn) = self.world.clients[self.id].links.remove(&link) {
            trace!(self.world, "client {} closes conn {conn}", self.id);
            self.world.end_stream_faults(conn);
            self.world.transmit(conn, Side::Server, Segment::Close);
        }
    }

    fn handle_completion(&mut self, completion: Completion) {
        trace!(self.world, "client {} receives {completion:?}", self.id);
        self.world.check_completion(self.id, completion);
    }
}

impl World {
    pub(crate) fn start_client(&mut self, worker_index: usize) {
        let node_count = self.deployment.nodes.len();
        let engine = Engine::new(self.plan.config.clone(), self.random.u64(..));
        let latency_divisor =
            if self.plan.is_contended { choose(&mut self.random, &[1, 1, 4, 16]) } else { 1 };
        self.clients.push(Client {
            holder_prefix: engine.default_owner(0).split(':').next().expect("a client's id").into(),
            engine,
            latency: self.plan.latency / latency_divisor,
            worker_index,
            state: ClientState::Open,
            links: BTreeMap::new(),
            calls: BTreeMap::new(),
            leases: BTreeMap::new(),
            paused_until: 0,
            partitioned_until: vec![0; node_count],
            late_written_keys: Vec::new(),
            orphan_exempt_names: Vec::new(),
            clock_offset: choose(&mut self.random, &[0, 1 << 40]) + self.random.u64(..MS),
            clock_rate: choose(
                &mut self.random,
                &[MILLION - MAX_DRIFT_PPM, MILLION, MILLION + MAX_DRIFT_PPM],
            ),
            next_turn: None,
            idle_turns: 0,
        });
    }

    /// Starts a new client if the worker uses one per call, as a Cloudflare Worker request does. The
    /// previous client completes its calls and is never closed.
    pub(crate) fn replace_short_lived_client(&mut self, id: ClientId) {
        let worker_index = self.clients[id].worker_index;
        if worker_index < self.plan.short_lived_worker_count {
            self.start_client(worker_index);
        }
    }

    pub(crate) fn get_current_client(&self, worker_index: usize) -> ClientId {
        self.clients
            .iter()
            .rposition(|client| client.worker_index == worker_index)
            .expect("every worker has a client")
    }

    /// Schedules a turn after a random delay, so that calls and cancellations can fall between an input
    /// and its turn.
    pub(crate) fn schedule_turn(&mut self, id: ClientId) {
        self.clients[id].idle_turns = 0;
        let delay = choose(&mut self.random, &[0, 0, 20, MAX_TURN_DELAY]);
        self.schedule_turn_by(id, self.now + delay);
    }

    fn schedule_turn_by(&mut self, id: ClientId, time: Micros) {
        match self.clients[id].next_turn {
            Some((scheduled_time, _)) if scheduled_time <= time => return,
            Some(key) => drop(self.events.remove(&key)),
            None => {}
        }
        self.clients[id].next_turn = Some(self.schedule(time, Event::Turn(id)));
    }

    pub(crate) fn run_turn(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        client.next_turn = None;
        let (now, resume_time) = (client.read_clock(self.now), client.paused_until);
        if client.state == ClientState::Terminated {
            return;
        } else if self.now < resume_time {
            return self.schedule_turn_by(id, resume_time);
        }
        // A release's timeout starts in the turn that chooses between a handover and a server request.
        for call in client.calls.values_mut() {
            if let CallType::Release(_, turn_state @ TurnState::BeforeTurn) = &mut call.call_type {
                (*turn_state, call.started_at) = (TurnState::AfterTurn, self.now);
            }
        }
        client.idle_turns += 1;
        if (ClientHost { world: self, id }).run_turn() {
            self.clients[id].idle_turns = 0;
        }
        self.check_leases(id);
        self.check_no_orphans(id);
        self.maybe_interrupt_calls(id);
        let Some(due) = (ClientHost { world: self, id }).get_next_turn_time() else { return };
        let client = &mut self.clients[id];
        if due > now {
            client.idle_turns = 0;
        }
        assert!(
            client.idle_turns < MAX_IDLE_TURNS,
            "busy loop: client {id} requests turns that produce no output"
        );
        let time = client.to_simulation_time(due);
        self.schedule_turn_by(id, time);
    }

    /// Whether the client has no request in flight and no input to handle.
    pub(crate) fn is_idle(&self, id: ClientId) -> bool {
        let client = &self.clients[id];
        client.next_turn.is_none_or(|(time, _)| time > self.now + MAX_TURN_DELAY)
            && client
                .links
                .values()
                .all(|&conn| self.conns[conn].is_empty() && !self.deployment.is_blocked(conn))
    }

    /// Terminates a client without closing its engine.
    pub(crate) fn kill(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        client.state = ClientState::Terminated;
        client.calls.clear();
        client.leases.clear();
        for conn in std::mem::take(&mut client.links).into_values() {
            self.transmit(conn, Side::Server, Segment::Close);
        }
    }
}
