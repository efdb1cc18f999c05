//! Schedules random calls during the fault phase, and liveness probes after it.

use crate::{
    client::{ClientId, ClientState},
    contention::ContentionStep,
    operations::ClientOperation,
    oracle::{Acquisition, Call, CallType},
    plan::{Fault, Name, Topology, add_hash_tag, draw_duration},
    redis::{
        Micros,
        store::{Data, Entry},
    },
    world::{Event, World},
};
use leasehold::{Id, Kind, Query};

impl World {
    /// Returns the times of the calls.
    pub(crate) fn schedule_workload(&mut self) -> Vec<Micros> {
        self.initialize_counters();
        let (mut time, mut times) = (0, Vec::new());
        for _ in 0..self.plan.call_count {
            // Calls come in bursts, so that they share batches and race.
            time = match self.random.u32(..if self.plan.is_contended { 12 } else { 3 }) {
                0 => self.random.u64(..self.plan.fault_phase_duration),
                1..6 if self.plan.is_contended => {
                    time + draw_duration(&mut self.random, 4 * self.plan.latency + self.plan.max_hold_time)
                }
                1 => time + draw_duration(&mut self.random, 4 * self.plan.latency),
                _ => time,
            };
            let (worker_index, name) =
                (self.random.usize(..self.plan.worker_count), self.random.usize(..self.plan.names.len()));
            self.schedule(time, Event::ClientOperation(worker_index, ClientOperation::Start(name)));
            times.push(time);
        }
        times
    }

    fn initialize_counters(&mut self) {
        for (name, Name { text, kind, limit }) in self.plan.names.clone().into_iter().enumerate() {
            if !matches!(kind, Kind::Permits | Kind::Latch) {
                continue;
            } else if self.plan.topology == Topology::Memory {
                self.query(0, name, kind, Query::Set(limit.into()), CallType::Query);
            }
            for node in
                self.deployment.get_members(self.deployment.get_group(text.as_bytes())).collect::<Vec<_>>()
            {
                let entry = Entry { data: Data::Text(limit.to_string().into()), expiry_ms: None };
                self.deployment.nodes[node].store.keys.insert(text.into(), entry);
                let field = if kind == Kind::Latch { "latch" } else { "permits" };
                let data =
                    Data::Hash(vec![(field.into(), limit.to_string().into()), ("since".into(), "1".into())]);
                let marker = format!("leasehold_marker:{}", add_hash_tag(text));
                self.deployment.nodes[node].store.keys.insert(marker.into(), Entry { data, expiry_ms: None });
            }
        }
    }

    pub(crate) fn schedule_random_call(&mut self) {
        let (worker_index, name) =
            (self.random.usize(..self.plan.worker_count), self.random.usize(..self.plan.names.len()));
        self.schedule_within(4 * self.plan.latency, worker_index, ClientOperation::Start(name));
    }

    pub(crate) fn start_probes(&mut self) {
        // That phase's calls are probes too.
        if self.plan.contention_call_count > 0 {
            return self.schedule_contention_step(0, ContentionStep::AwaitIdle);
        }
        for name in 0..self.plan.names.len() {
            let Name { kind, limit, .. } = self.plan.names[name];
            for worker_index in 0..self.plan.worker_count {
                if kind != Kind::Permits || self.oracle.counters_are_exact {
                    self.schedule_within(
                        self.plan.latency,
                        self.get_current_client(worker_index),
                        ClientOperation::Probe(name),
                    );
                }
            }
            for _ in 0..if kind == Kind::Latch { limit } else { 0 } {
                self.schedule_within(
                    self.plan.ttl(),
                    self.get_current_client(0),
                    ClientOperation::Add(name, 1),
                );
            }
        }
    }

    pub(crate) fn schedule_within(
        &mut self,
        max_delay: Micros,
        client: ClientId,
        operation: ClientOperation,
    ) {
        let time = self.now + draw_duration(&mut self.random, max_delay);
        self.schedule(time, Event::ClientOperation(client, operation));
    }

    /// Randomly cancels a call or closes the client right after a turn, in states that random timing
    /// rarely reaches.
    pub(crate) fn maybe_interrupt_calls(&mut self, id: ClientId) {
        self.record_latch_waiter(id);
        self.maybe_close_now(id);
        if self.is_fault_phase() && self.draw_bool(self.plan.operation_rates.cancel / 8.0) {
            let calls: Vec<Id> = self.clients[id].calls.keys().copied().collect();
            if let Some(call) = self.random.choice(calls) {
                self.schedule(self.now, Event::ClientOperation(id, ClientOperation::Cancel(call)));
            }
        }
    }

    /// If a client's first and only call waits for a latch, a subscription shows that it was refused.
    fn record_latch_waiter(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        if client.calls.len() == 1
            && self.plan.names.len() == 1
            // A sentinel's channel counts as a subscription too.
            && self.plan.topology != Topology::Sentinel
            && let Some(Call { call_type: CallType::Acquire(acquisition), .. }) = client.calls.get_mut(&1)
            && acquisition.kind == Kind::Latch
        {
            acquisition.has_seen_latch |= client.engine.stats().gauges.subscriptions > 0;
        }
    }

    /// In a run that closes clients, closes one at whichever step its pending calls have reached.
    fn maybe_close_now(&mut self, id: ClientId) {
        let client = &self.clients[id];
        let is_candidate = client.state == ClientState::Open
            && !client.calls.is_empty()
            && self.get_current_client(client.worker_index) == id;
        let closes_clients = self.plan.faults.iter().any(|fault| matches!(fault, Fault::CloseClient));
        if is_candidate && closes_clients && self.is_fault_phase() && self.draw_bool(0.05) {
            self.oracle.counters_are_exact = false;
            self.run_operation(id, ClientOperation::Close);
            self.start_client(self.clients[id].worker_index);
        }
    }

    /// Schedules the operations on a new grant.
    pub(crate) fn schedule_lease_operations(&mut self, id: ClientId, lease: Id, acquisition: &Acquisition) {
        let max_hold = self.plan.max_hold_time;
        match acquisition.kind {
            Kind::Latch => return,
            Kind::Permits => {
                return self.schedule_within(
                    max_hold,
                    id,
                    ClientOperation::Add(acquisition.name, acquisition.permits),
                );
            }
            _ => self.schedule_within(max_hold, id, ClientOperation::Release(lease)),
        }
        let operation_rates = &self.plan.operation_rates;
        let operations = [
            (operation_rates.reenter, ClientOperation::Reenter(lease)),
            (operation_rates.extend, ClientOperation::Extend(lease)),
            (operation_rates.detach, ClientOperation::Detach(lease)),
            (0.1, ClientOperation::Release(lease)),
        ];
        for (probability, operation) in operations {
            if !acquisition.is_probe && self.draw_bool(probability) {
                self.schedule_within(max_hold, id, operation);
            }
        }
    }
}
