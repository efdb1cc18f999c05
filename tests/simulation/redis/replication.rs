//! Asynchronous replication, and the steps of a restart or a failover.

use super::{
    Deployment, Micros, Node, NodeId,
    store::{Bytes, Entry},
};

/// The values of the keys that one command wrote, in flight to a replica.
pub(super) struct ReplicationBatch {
    arrival: Micros,
    offset: u64,
    changes: Vec<(Bytes, Option<Entry>)>,
}

impl Deployment {
    pub(crate) fn get_replicas(&self, primary: NodeId) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(move |&node| {
            self.nodes[node].replication_source.is_some_and(|(other, _)| other == primary)
        })
    }

    /// Sends a node's latest writes to its replicas. Returns its new offset, if there were any.
    pub(super) fn replicate(&mut self, now: Micros, node: NodeId) -> Option<u64> {
        let written = std::mem::take(&mut self.nodes[node].store.written);
        written.first()?;
        if !self.primaries.contains(&node) {
            self.rolled_back_keys.extend_from_slice(&written);
        }
        self.nodes[node].offset += 1;
        let offset = self.nodes[node].offset;
        for replica in self.get_replicas(node).collect::<Vec<_>>() {
            let keys = &self.nodes[node].store.keys;
            let changes = written.iter().map(|key| (key.clone(), keys.get(key).cloned())).collect();
            let replica = &mut self.nodes[replica];
            replica.backlog.push_back(ReplicationBatch { arrival: now + replica.lag, offset, changes });
        }
        self.written_keys.extend(written);
        Some(offset)
    }

    /// A replica has every write that was made before this time.
    pub(crate) fn get_replicated_time(&self, now: Micros, replica: NodeId) -> Micros {
        let replica = &self.nodes[replica];
        replica.backlog.front().map_or(now, |batch| batch.arrival - replica.lag)
    }

    pub(super) fn get_next_arrival_time(&self) -> Option<Micros> {
        self.nodes.iter().filter_map(|node| Some(node.backlog.front()?.arrival.max(node.paused_until))).min()
    }

    pub(super) fn apply_backlogs(&mut self, now: Micros) {
        for node in self.nodes.iter_mut().filter(|node| node.paused_until <= now) {
            while let Some(batch) = node.backlog.pop_front_if(|batch| batch.arrival <= now) {
                node.offset = batch.offset;
                for (key, entry) in batch.changes {
                    match entry {
                        Some(entry) => node.store.keys.insert(key, entry),
                        None => node.store.keys.remove(&key),
                    };
                }
            }
        }
    }

    /// Breaks a replica's link, which loses the writes in flight.
    pub(crate) fn detach_replica(&mut self, replica: NodeId) {
        let Node { replication_source, backlog, lost_keys, .. } = &mut self.nodes[replica];
        *replication_source = None;
        lost_keys.extend(backlog.drain(..).flat_map(|batch| batch.changes).map(|(key, _)| key));
    }

    /// Runs a full resynchronization of each running, disconnected replica in `group`.
    pub(crate) fn resync(&mut self, now: Micros, group: usize) {
        let primary = self.primaries[group];
        for replica in self.get_members(group).collect::<Vec<_>>() {
            let is_up = [primary, replica].iter().all(|&node| self.nodes[node].down_since.is_none());
            if is_up
                && self.nodes[replica].store.is_replica
                && self.nodes[replica].replication_source.is_none()
            {
                let (keys, offset) = (self.nodes[primary].store.keys.clone(), self.nodes[primary].offset);
                self.nodes[replica].replication_ids = [self.nodes[primary].replication_ids[0], 0];
                let replica = &mut self.nodes[replica];
                replica.lost_keys.clear();
                (replica.store.keys, replica.offset, replica.replication_source) =
                    (keys, offset, Some((primary, now)));
            }
        }
    }

    fn break_replication_links(&mut self, node: NodeId) {
        self.get_replicas(node)
            .chain([node])
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|node| self.detach_replica(node));
    }

    pub(crate) fn crash(&mut self, now: Micros, node: NodeId, keeps_data: bool) {
        self.disconnect_clients(node, true);
        self.break_replication_links(node);
        let server = &mut self.nodes[node];
        server.down_since = Some(now);
        server.scripts.clear();
        if !keeps_data {
            server.store.keys.clear();
        }
    }

    pub(crate) fn boot(&mut self, now: Micros, node: NodeId, loading: Micros) {
        let server = &mut self.nodes[node];
        (server.down_since, server.started_at, server.loading_until) = (None, Some(now), now + loading);
        server.boot_count += 1;
        server.replication_ids = [now, 0];
    }

    /// Makes a replica its group's primary. Other nodes keep their view until [`Self::update_view`].
    pub(crate) fn promote(&mut self, now: Micros, group: usize, new_primary: NodeId) {
        self.detach_replica(new_primary);
        self.rolled_back_keys.append(&mut self.nodes[new_primary].lost_keys);
        self.nodes[new_primary].replication_ids = [now, self.nodes[new_primary].replication_ids[0]];
        self.primaries[group] = new_primary;
        self.nodes[new_primary].view[group] = new_primary;
        self.nodes[new_primary].store.is_replica = false;
    }

    pub(crate) fn update_view(&mut self, now: Micros, node: NodeId, group: usize) {
        let primary = self.primaries[group];
        let before = std::mem::replace(&mut self.nodes[node].view[group], primary);
        match self.nodes[node].group {
            _ if before == primary => {}
            None => self.publish_switch(node, before, primary),
            Some(own) if own == group => {
                self.nodes[node].store.is_replica = true;
                self.disconnect_clients(node, false);
                self.break_replication_links(node);
                self.resync(now, group);
            }
            Some(_) => {}
        }
    }
}
