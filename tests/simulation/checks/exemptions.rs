//! The conditions under which an injected fault permits a violation. `docs/simulation.md` lists them.

use crate::{
    client::ClientId,
    oracle::{Acquisition, DataLoss},
    plan::{Fault, NameId, NetworkFaultRates, Topology, add_hash_tag},
    redis::{MS, Micros, NodeId, SECOND, store::Bytes},
    world::World,
};
use leasehold::Replicas;

const REVOCATION_CHANNEL: &str = "redisson_lock__channel:leasehold:";

impl DataLoss {
    fn affects(&self, acquisition: &Acquisition) -> bool {
        acquisition.created_at <= self.time && self.names.contains(&acquisition.name)
    }
}

impl World {
    pub(super) fn may_be_dropped(&self, acquisition: &Acquisition) -> bool {
        self.is_forced(acquisition)
            || self.oracle.data_losses.iter().any(|data_loss| data_loss.affects(acquisition))
    }

    /// The end of the last fault between a holder and the servers of its name or its subscription.
    fn get_outage_end(&self, acquisition: &Acquisition) -> Option<Micros> {
        let client = &self.clients[acquisition.client];
        let keys = [self.plan.names[acquisition.name].text, REVOCATION_CHANNEL];
        let groups = keys.map(|key| self.deployment.get_group(key.as_bytes()));
        let node_outages = self.deployment.nodes.iter().enumerate().filter_map(|(id, node)| {
            let is_used = self.plan.topology == Topology::Quorum
                || node.group.is_none_or(|group| groups.contains(&group));
            let stream_fault_end = self.get_stream_fault_end(acquisition.client, id);
            is_used.then_some(node.paused_until.max(client.partitioned_until[id]).max(stream_fault_end))
        });
        node_outages.chain([self.oracle.names[acquisition.name].outage_end]).max().filter(|&end| end > 0)
    }

    /// Whether it was force-released at least `timeout` ago, and a fault kept its holder from
    /// acknowledging that.
    pub(super) fn is_forced_unacknowledged(&self, acquisition: &Acquisition) -> bool {
        let (config, client) = (&self.plan.config, &self.clients[acquisition.client]);
        let outage_end = self.get_outage_end(acquisition);
        // A dial that began in the outage may have to time out before the next one.
        let reconnect_time = (config.connect_timeout + config.timeout + 500) * MS;
        let was_unreachable = |since: Micros| {
            client.paused_until > since || outage_end.is_some_and(|end| end + reconnect_time > since)
        };
        let mut force_times = self.oracle.names[acquisition.name].force_times.iter();
        self.is_forced(acquisition)
            && self.plan.topology != Topology::Memory
            && force_times.any(|&time| time + config.timeout * MS <= self.now && was_unreachable(time))
    }

    /// Whether a restart lost the latch before `waiter` could have read a count above zero.
    pub(super) fn may_have_missed_latch(&self, waiter: &Acquisition) -> bool {
        let NetworkFaultRates { stall, reset, blackhole, .. } = self.plan.network_fault_rates;
        let may_be_delayed = stall + reset + blackhole > 0.0
            || self.plan.faults.iter().any(|fault| !matches!(fault, Fault::Server));
        let first_attempt_end = waiter.requested_at + 40 * self.plan.latency + 5 * MS;
        let first_data_loss = self.oracle.data_losses.first();
        !waiter.has_seen_latch
            && self.oracle.data_losses.iter().any(|data_loss| data_loss.names.contains(&waiter.name))
            && first_data_loss.is_some_and(|data_loss| {
                // A client's redials are up to 500 ms apart.
                let was_reconnecting = data_loss.previous_outage_end > 0
                    && data_loss.time <= data_loss.previous_outage_end + 500 * MS + 40 * self.plan.latency;
                may_be_delayed || was_reconnecting || data_loss.time <= first_attempt_end
            })
    }

    fn is_forced(&self, acquisition: &Acquisition) -> bool {
        let history = &self.oracle.names[acquisition.name];
        history.pending_force_count > 0
            || history.last_force_time.is_some_and(|time| acquisition.created_at <= time)
    }

    /// Whether clients may have excluded `replica` from WAIT: it lags by more than 1 s, or has just
    /// resumed.
    pub(crate) fn may_be_excluded(&self, replica: NodeId) -> bool {
        let node = &self.deployment.nodes[replica];
        let is_unresponsive = self.deployment.get_replicated_time(self.now, replica) + SECOND < self.now;
        let has_just_resumed =
            node.paused_until > 0 && (node.paused_until..=node.paused_until + node.lag).contains(&self.now);
        self.plan.config.replicas == Replicas::Default
            && self.plan.replica_count > 1
            && (is_unresponsive || has_just_resumed)
    }

    /// Whether any of `keys` belongs to `name`.
    fn contains_key_of(&self, keys: &[Bytes], name: NameId) -> bool {
        let text = self.plan.names[name].text;
        let tag = add_hash_tag(text);
        keys.iter().map(|key| String::from_utf8_lossy(key)).any(|key| {
            key == text || (!key.starts_with("leasehold:token") && key.split(':').any(|part| part == tag))
        })
    }

    pub(super) fn has_late_write(&self, client: ClientId, name: NameId) -> bool {
        // A late acquire that finds the lock held joins its queue, and the next release may grant it.
        let (keys, queue_suffix) =
            (&self.clients[client].late_written_keys, format!(":queue:{}", self.plan.names[name].text));
        self.contains_key_of(keys, name) || keys.iter().any(|key| key.ends_with(queue_suffix.as_bytes()))
    }

    /// Whether a release may have arrived before its acquire, or been rolled back by a failover, since
    /// no WAIT follows it.
    pub(super) fn may_lose_release(&self, client: ClientId, name: NameId) -> bool {
        self.has_late_write(client, name) || self.contains_key_of(&self.deployment.rolled_back_keys, name)
    }
}
