//! Checks for leaks: an idle engine retains nothing, and a server retains only counters.

use crate::{
    client::{ClientId, ClientState},
    plan::{Name, Topology, add_hash_tag},
    redis::{
        MS, SECOND, parse_number,
        store::{Bytes, Data},
    },
    world::World,
};
use leasehold::Kind;

impl World {
    pub(crate) fn check_no_leaks(&mut self) {
        for (id, client) in
            self.clients.iter().enumerate().filter(|(_, client)| client.state != ClientState::Terminated)
        {
            let engine = &client.engine;
            assert!(client.calls.is_empty(), "liveness: client {id} never completed {:?}", client.calls);
            assert!(engine.is_empty() && !engine.load().busy, "leak: client {id} keeps records");
            assert_eq!(engine.poll_timeout(), None, "leak: client {id} keeps a timer");
            let gauges = engine.stats().gauges;
            let gauge_values =
                [gauges.held, gauges.waiting, gauges.connections, gauges.subscriptions, gauges.unwritten];
            assert!(gauge_values == [0; 5] && client.links.is_empty(), "leak: client {id} shows {gauges:?}");
        }
        assert_eq!(self.deployment.count_connections(), 0, "leak: connections on the servers");
        if self.plan.topology != Topology::Memory {
            self.check_keys();
        }
    }

    fn check_keys(&mut self) {
        // Long enough for every lease and idempotency key to expire.
        let check_time = self.now + 180 * SECOND;
        for node in self.deployment.primaries.clone() {
            let mut keys = std::mem::take(&mut self.deployment.get_store_at(check_time, node).keys);
            keys.retain(|key, _| {
                !key.starts_with(b"leasehold:token") && !key.starts_with(b"redisson_lock_token:")
            });
            for &Name { text, kind, limit } in &self.plan.names {
                let mut take = |key: &str| keys.remove(key.as_bytes()).map(|entry| entry.data);
                if let (Kind::Semaphore | Kind::Permits, Some(Data::Text(free))) =
                    (kind, matches!(kind, Kind::Semaphore | Kind::Permits).then(|| take(text)).flatten())
                {
                    // Expired permits stay listed until the next call reclaims them.
                    let listed = match take(&(add_hash_tag(text) + ":timeout")) {
                        Some(Data::Sorted(permits)) => permits.len() as i64,
                        _ => 0,
                    };
                    take(&format!("leasehold_marker:{}", add_hash_tag(text)));
                    // The first member's score is minus the permits in all the others.
                    let listed = match take(&format!("leasehold_bulk:{}", add_hash_tag(text))) {
                        Some(Data::Sorted(leases)) => listed - leases[0].0 as i64,
                        _ => listed,
                    };
                    let total = parse_number::<i64>(&free).expect("a count") + listed;
                    let may_be_short = kind == Kind::Permits && !self.oracle.counters_are_exact;
                    assert!(
                        total == i64::from(limit) || (may_be_short && total < limit.into()),
                        "permit count: {text:?} ends with {total} of {limit}"
                    );
                }
            }
            let leaked_keys: Vec<_> = keys.keys().map(|key| key.escape_ascii().to_string()).collect();
            assert!(leaked_keys.is_empty(), "leak: node {node} keeps {leaked_keys:?}");
        }
    }

    /// The fields of a name's hash, on every node.
    fn get_hash_fields(&self, name: &str) -> impl Iterator<Item = &Bytes> {
        let hashes = self.deployment.nodes.iter().filter_map(|node| {
            match &node.store.keys.get(name.as_bytes())?.data {
                Data::Hash(fields) => Some(fields),
                _ => None,
            }
        });
        hashes.flatten().map(|(field, _)| field)
    }

    /// Checks that an engine with no records has left no hold that blocks other clients until it
    /// expires.
    pub(crate) fn check_no_orphans(&self, id: ClientId) {
        let client = &self.clients[id];
        if client.state != ClientState::Open || !client.engine.is_empty() {
            return;
        }
        // After a majority confirms a release, unreachable members are retried for one `timeout`. So
        // holds may remain on single members, but no hold on enough members to block the name.
        let allows_partial_holds = self.plan.topology == Topology::Quorum && self.plan.has_faults();
        for (name, Name { text, .. }) in self.plan.names.iter().enumerate() {
            // After a fault, the entry is left to expire.
            assert!(
                self.plan.has_faults() || self.list_queue(name).iter().all(|(waiter, _)| waiter.0 != id),
                "stale waiter: client {id} has no record of its entry in the queue of {text:?}"
            );
            // On a quorum, the placeholder of a refused attempt is left to expire.
            let may_have_placeholder =
                self.plan.topology == Topology::Quorum && !self.oracle.names[name].force_times.is_empty();
            let deadline =
                self.now + if may_have_placeholder { (self.plan.config.timeout + 1) * MS } else { 0 };
            let blocks = |only_field| {
                self.get_stored_expiry(text, id, only_field, self.plan.group_count.div_ceil(2)) > deadline
            };
            let is_orphaned = blocks(None)
                && (!allows_partial_holds || self.get_hash_fields(text).any(|field| blocks(Some(field))));
            assert!(
                !is_orphaned || client.orphan_exempt_names.contains(&name) || self.may_lose_release(id, name),
                "orphan: client {id} has no record of its hold on {text:?}"
            );
        }
    }
}
