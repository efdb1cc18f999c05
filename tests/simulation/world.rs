//! One run: an event queue and a virtual clock that advances to each event.

use crate::{
    checks::waiting::ContentionHistory,
    client::{Client, ClientId},
    contention::ContentionStep,
    faults::FaultStep,
    network::{Conn, Side},
    operations::ClientOperation,
    oracle::Oracle,
    plan::Plan,
    redis::{ConnId, Deployment, Micros, SECOND},
    trace::trace,
};
use fastrand::Rng;
use std::collections::BTreeMap;

/// A run with more events is retrying without a delay.
const MAX_EVENTS: u64 = 400_000;
/// The time after the last fault by which every call must have completed and every client must be idle.
const MAX_RECOVERY_TIME: Micros = 900 * SECOND;

pub(crate) enum Event {
    Turn(ClientId),
    /// The next segment of a stream arrives at this side.
    Arrive(ConnId, Side),
    ClientOperation(ClientId, ClientOperation),
    FaultStep(FaultStep),
    ContentionStep(ContentionStep),
}

/// An event's time, and a sequence number that orders simultaneous events.
pub(crate) type EventKey = (Micros, u64);

pub(crate) struct World {
    pub plan: Plan,
    pub random: Rng,
    pub now: Micros,
    pub deployment: Deployment,
    pub clients: Vec<Client>,
    pub conns: Vec<Conn>,
    pub oracle: Oracle,
    pub contention: ContentionHistory,
    /// When the last fault that has started ends.
    pub faults_end: Micros,
    /// When the current restart, failover or slot migration ends.
    pub server_fault_end: Micros,
    pub is_traced: bool,
    pub events: BTreeMap<EventKey, Event>,
    event_count: u64,
}

impl World {
    pub(crate) fn new(seed: u64, is_traced: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let plan = Plan::new(&mut random);
        Self {
            deployment: plan.create_deployment(&mut random),
            oracle: Oracle::new(plan.names.len()),
            contention: ContentionHistory::default(),
            faults_end: plan.fault_phase_duration,
            plan,
            random,
            now: 0,
            clients: Vec::new(),
            conns: Vec::new(),
            server_fault_end: 0,
            is_traced,
            events: BTreeMap::new(),
            event_count: 0,
        }
    }

    /// Panics at the first invariant violation.
    pub(crate) fn run(&mut self) {
        trace!(self, "{:?}", self.plan);
        for worker_index in 0..self.plan.worker_count {
            self.start_client(worker_index);
        }
        let call_times = self.schedule_workload();
        self.schedule_faults(&call_times);
        while self.advance() {
            self.observe_queues();
            self.send_replies();
            assert!(self.event_count < MAX_EVENTS, "busy loop: {MAX_EVENTS} events");
            if self.now > self.faults_end + MAX_RECOVERY_TIME {
                break;
            }
        }
        self.check_no_leaks();
    }

    fn advance(&mut self) -> bool {
        let next = self.events.first_key_value().map(|(&(time, _), _)| time);
        if let Some(due) =
            self.deployment.get_next_deadline().filter(|&due| next.is_none_or(|next| due < next))
        {
            self.now = self.now.max(due);
            self.deployment.handle_timeout(self.now);
            return true;
        }
        let Some(((time, _), event)) = self.events.pop_first() else { return false };
        self.now = time;
        match event {
            Event::Turn(client) => self.run_turn(client),
            Event::Arrive(conn, side) => self.handle_arrival(conn, side),
            Event::ClientOperation(client, operation) => {
                if matches!(operation, ClientOperation::Start(_)) {
                    self.replace_short_lived_client(client);
                }
                self.run_operation(client, operation);
            }
            Event::FaultStep(step) => self.run_fault_step(step),
            Event::ContentionStep(step) => self.run_contention_step(step),
        }
        true
    }

    pub(crate) fn schedule(&mut self, time: Micros, event: Event) -> EventKey {
        self.event_count += 1;
        let key = (time.max(self.now), self.event_count);
        self.events.insert(key, event);
        key
    }

    pub(crate) fn is_fault_phase(&self) -> bool {
        self.now < self.plan.fault_phase_duration
    }

    pub(crate) fn draw_bool(&mut self, probability: f32) -> bool {
        probability > 0.0 && self.random.f32() < probability
    }
}
