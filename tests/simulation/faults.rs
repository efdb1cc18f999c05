//! Injects faults into a whole client or server. `network` injects those of single streams.

use crate::{
    client::{ClientId, ClientState},
    operations::ClientOperation,
    oracle::DataLoss,
    plan::{Fault, NameId, ServerFault, Topology, choose, draw_duration},
    redis::{MS, Micros, NodeId, SECOND, get_slot, store::Bytes},
    trace::trace,
    world::{Event, World},
};
use leasehold::Replicas;

/// The minimum downtime of a server, which lets its clock pass the last token.
pub(crate) const MIN_DOWNTIME: Micros = 10 * MS;
/// A client counts replicas once per second, so its WAIT may not cover a replica that joined more
/// recently than this.
const REPLICA_DISCOVERY_TIME: Micros = 2 * SECOND;
const MIN_FREEZE: Micros = 3 * SECOND;

#[derive(Clone, Debug)]
pub(crate) enum FaultStep {
    Begin(Fault),
    Boot(NodeId),
    Resync {
        group: usize,
    },
    Promote {
        group: usize,
        new_primary: NodeId,
    },
    UpdateView {
        node: NodeId,
        group: usize,
    },
    MigrateKey {
        max_interval: Micros,
    },
    RepeatNotice {
        channel: Bytes,
        message: Bytes,
    },
    /// Starts the liveness probes once every fault has ended.
    StartProbes,
}

impl World {
    /// Schedules each fault shortly after one of the `call_times`, so that it affects a pending call or
    /// a lease.
    pub(crate) fn schedule_faults(&mut self, call_times: &[Micros]) {
        for fault in self.plan.faults.clone() {
            let max_delay = choose(&mut self.random, &[12 * self.plan.latency, self.plan.max_hold_time]);
            let time = choose(&mut self.random, call_times) + self.random.u64(..max_delay);
            self.faults_end = self.faults_end.max(time);
            self.schedule(time, Event::FaultStep(FaultStep::Begin(fault)));
        }
        self.schedule(self.plan.fault_phase_duration, Event::FaultStep(FaultStep::StartProbes));
    }

    fn schedule_step_after(&mut self, delay: Micros, step: FaultStep) {
        let time = self.now + delay;
        self.faults_end = self.faults_end.max(time);
        self.server_fault_end = self.server_fault_end.max(time);
        for history in self.oracle.names.iter_mut().filter(|history| history.is_affected) {
            history.outage_end = history.outage_end.max(time);
        }
        self.schedule(time, Event::FaultStep(step));
    }

    pub(crate) fn run_fault_step(&mut self, step: FaultStep) {
        trace!(self, "STEP {step:?}");
        // Random call times would rarely fall between the steps of a server fault.
        if !matches!(step, FaultStep::StartProbes) && self.random.u32(..3) == 0 {
            self.schedule_random_call();
        }
        match step {
            FaultStep::Begin(fault) => self.begin_fault(fault),
            FaultStep::Boot(node) => {
                let loading = if self.random.bool() { self.draw_outage() / 4 } else { 0 };
                self.deployment.boot(self.now, node, loading);
                let group = self.deployment.nodes[node].group.expect("only data nodes crash");
                self.deployment.update_view(self.now, node, group);
                self.schedule_step_after(loading, FaultStep::Resync { group });
            }
            FaultStep::Resync { group } => self.deployment.resync(self.now, group),
            FaultStep::Promote { group, new_primary } => self.promote(group, new_primary),
            FaultStep::UpdateView { node, group } => self.deployment.update_view(self.now, node, group),
            FaultStep::MigrateKey { max_interval } => {
                if !self.deployment.migrate(self.now, self.random.usize(..1 << 16)) {
                    let delay = self.random.u64(..=max_interval);
                    self.schedule_step_after(delay, step);
                }
            }
            FaultStep::RepeatNotice { channel, message } => {
                self.deployment.publish(self.plan.names[0].text.as_bytes(), channel, message);
                // It is not a new handover.
                self.deployment.messages.clear();
            }
            FaultStep::StartProbes => {
                // The maximum time that a client takes to close an unresponsive connection.
                let config = &self.plan.config;
                let detection_time =
                    config.timeout + config.connect_timeout + u64::from(config.replica_timeout);
                let probe_time = self.faults_end + (detection_time + 6_000) * MS;
                if self.now < probe_time {
                    self.schedule(probe_time, Event::FaultStep(step));
                } else {
                    self.start_probes();
                }
            }
        }
    }

    /// Pauses a client that has been handed a lock until that lease has expired, and repeats the notice
    /// when the client may be waiting again. A notice on another connection can be that late.
    pub(crate) fn maybe_repeat_notice(&mut self, client: ClientId, channel: &[u8], message: &[u8]) {
        if !self.is_fault_phase() || !self.draw_bool(self.plan.network_fault_rates.late_notice) {
            return;
        }
        let end = self.now + 2 * self.plan.ttl() + 2 * MS;
        trace!(self, "FAULT client {client} is paused until {end} us, and its notice is repeated");
        self.clients[client].paused_until = self.clients[client].paused_until.max(end);
        let other_worker = (self.clients[client].worker_index + 1) % self.plan.worker_count;
        let call_time = end - self.random.u64(..8 * self.plan.latency + MS);
        self.schedule(call_time, Event::ClientOperation(other_worker, ClientOperation::Start(0)));
        let time = end + self.random.u64(..8 * self.plan.latency + MS);
        self.faults_end = self.faults_end.max(time);
        self.schedule(
            time,
            Event::FaultStep(FaultStep::RepeatNotice { channel: channel.into(), message: message.into() }),
        );
    }

    fn begin_fault(&mut self, fault: Fault) {
        let worker_index = self.random.usize(..self.plan.worker_count);
        let (client, node) =
            (self.get_current_client(worker_index), self.random.usize(..self.deployment.nodes.len()));
        let end = self.now + self.draw_outage();
        trace!(self, "FAULT {fault:?}: client {client}, node {node}, until {}", end / MS);
        let extend = |until: &mut Micros| *until = end.max(*until);
        match fault {
            Fault::PauseClient => extend(&mut self.clients[client].paused_until),
            Fault::CloseClient | Fault::KillClient => {
                self.oracle.counters_are_exact = false;
                if let Fault::KillClient = fault {
                    self.kill(client);
                } else if self.clients[client].state == ClientState::Open {
                    self.run_operation(client, ClientOperation::Close);
                }
                self.start_client(worker_index);
            }
            Fault::Partition if self.random.bool() => {
                self.clients[client].partitioned_until.iter_mut().for_each(extend)
            }
            Fault::Partition => extend(&mut self.clients[client].partitioned_until[node]),
            Fault::PauseServer => extend(&mut self.deployment.nodes[node].paused_until),
            Fault::FreezeReplica => {
                let end = end + MIN_FREEZE;
                let replicas =
                    self.deployment.nodes.iter_mut().filter(|node| node.replication_source.is_some());
                if let Some(replica) = self.random.choice(replicas.collect::<Vec<_>>()) {
                    replica.paused_until = replica.paused_until.max(end);
                    self.faults_end = self.faults_end.max(end);
                }
            }
            Fault::FlushScripts => self.deployment.nodes.iter_mut().for_each(|node| node.scripts.clear()),
            _ if self.now <= self.server_fault_end => {}
            Fault::DropReplica => {
                if let Some(group) = self.deployment.nodes[node].group {
                    self.oracle.names.iter_mut().for_each(|history| history.is_affected = false);
                    self.deployment.detach_replica(node);
                    self.schedule_step_after(end - self.now, FaultStep::Resync { group });
                }
            }
            Fault::Server => {
                let name = choose(&mut self.random, &self.plan.names).text.as_bytes();
                let group = if self.plan.topology == Topology::Quorum {
                    node
                } else {
                    self.deployment.get_group(name)
                };
                for name in 0..self.plan.names.len() {
                    self.oracle.names[name].is_affected = self.is_served_by(name, group);
                }
                match self.plan.server_fault {
                    ServerFault::Restarts => self.restart(group, end - self.now),
                    ServerFault::Failovers => self.start_failover(group, end - self.now),
                    _ => self.start_migration(get_slot(name), group, end - self.now),
                }
            }
        }
    }

    fn is_served_by(&self, name: NameId, group: usize) -> bool {
        self.plan.topology == Topology::Quorum
            || self.deployment.get_group(self.plan.names[name].text.as_bytes()) == group
    }

    fn restart(&mut self, group: usize, downtime: Micros) {
        let (node, keeps_data) = (self.deployment.primaries[group], self.random.u32(..4) == 0);
        trace!(self, "FAULT node {node} crashes; keeps its data: {keeps_data}");
        if !keeps_data {
            let names = (0..self.plan.names.len()).filter(|&name| self.is_served_by(name, group)).collect();
            self.oracle.data_losses.push(DataLoss {
                time: self.now,
                names,
                previous_outage_end: self.server_fault_end,
            });
        }
        self.deployment.crash(self.now, node, keeps_data);
        self.schedule_step_after(MIN_DOWNTIME + downtime / 2, FaultStep::Boot(node));
    }

    /// Starts a failover. The old primary either crashes, or accepts writes until its view is updated.
    fn start_failover(&mut self, group: usize, downtime: Micros) {
        let old = self.deployment.primaries[group];
        let candidates: Vec<NodeId> =
            self.deployment.get_members(group).filter(|&node| node != old).collect();
        let get_join_time =
            |node: NodeId| self.deployment.nodes[node].replication_source.map(|(_, since)| since);
        let is_counted = |since, node| {
            since + REPLICA_DISCOVERY_TIME < self.deployment.get_replicated_time(self.now, node)
        };
        // With `Replicas::All`, a partitioned client that last saw this primary without replicas cannot
        // detect the failover.
        let may_stay_up = candidates.iter().all(|&node| get_join_time(node) == Some(0))
            || matches!(self.plan.config.replicas, Replicas::Count(_));
        if !candidates
            .iter()
            .all(|&node| get_join_time(node).is_some_and(|since| since == 0 || is_counted(since, node)))
        {
            return;
        }
        // Sentinels promote only a responsive replica.
        let is_frozen =
            |node: NodeId| self.now < self.deployment.nodes[node].paused_until || self.may_be_excluded(node);
        let is_strict = self.plan.config.replicas != Replicas::Default || candidates.len() == 1;
        let candidates: Vec<NodeId> =
            candidates.into_iter().filter(|&node| is_strict || !is_frozen(node)).collect();
        if candidates.is_empty() {
            return;
        }
        let (new_primary, election_duration) =
            (choose(&mut self.random, &candidates), MIN_DOWNTIME + draw_duration(&mut self.random, SECOND));
        self.deployment.failed_primary = Some(old);
        self.oracle.counters_are_exact = false;
        self.oracle.failover_count += 1;
        self.schedule_step_after(election_duration, FaultStep::Promote { group, new_primary });
        if !may_stay_up || self.random.bool() {
            trace!(self, "FAULT node {old} crashes");
            self.deployment.crash(self.now, old, true);
            self.schedule_step_after(election_duration + downtime + 1, FaultStep::Boot(old));
        }
    }

    fn promote(&mut self, group: usize, new_primary: NodeId) {
        self.deployment.promote(self.now, group, new_primary);
        for node in 0..self.deployment.nodes.len() {
            // Without sentinels or cluster nodes to confirm the primary, a failover must demote the old
            // one immediately.
            let delay = if self.plan.topology == Topology::Replicated { 0 } else { self.draw_outage() };
            match delay {
                0 => self.deployment.update_view(self.now, node, group),
                _ => self.schedule_step_after(delay, FaultStep::UpdateView { node, group }),
            }
        }
    }

    fn start_migration(&mut self, slot: usize, from: usize, duration: Micros) {
        let to = (from + self.random.usize(1..self.plan.group_count)) % self.plan.group_count;
        trace!(self, "FAULT slot {slot} starts to migrate from group {from} to {to}");
        self.deployment.slots.as_mut().expect("a cluster").migration = Some((slot, to));
        self.schedule_step_after(duration / 4, FaultStep::MigrateKey { max_interval: duration / 4 });
    }
}
