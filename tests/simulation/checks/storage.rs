//! Compares each client's leases with the servers' keys. This detects an unsafe lease even if no other
//! client tries to acquire it.

use crate::{
    client::ClientId,
    oracle::Acquisition,
    plan::{ServerFault, Topology, add_hash_tag},
    redis::{
        MS, Micros, NodeId,
        store::{Bytes, Data, Entry},
    },
    world::World,
};

impl World {
    /// The simulation time at which `client`'s hold on `name` expires, according to the keys of
    /// `nodes`. If `only_field` is set, only that hash field counts.
    fn get_expiry_on_nodes(
        &self,
        nodes: &[NodeId],
        name: &str,
        client: ClientId,
        only_field: Option<&Bytes>,
    ) -> Micros {
        let find =
            |key: &[u8]| nodes.iter().find_map(|&node| self.deployment.nodes[node].store.keys.get(key));
        let client_id = &self.clients[client].holder_prefix;
        let expiry_ms = match find(name.as_bytes()) {
            Some(Entry { data: Data::Hash(fields), expiry_ms }) => {
                let own_fields = fields.iter().filter(|(field, _)| {
                    field.starts_with(client_id.as_bytes())
                        && only_field.is_none_or(|only_field| only_field == field)
                });
                let expiries = own_fields.map(|(field, _)| {
                    if fields[0].0 != b"mode" || field.ends_with(b":write") {
                        return *expiry_ms;
                    }
                    let marker = [add_hash_tag(name).as_bytes(), b":", field, b":rwlock_timeout:1"].concat();
                    find(&marker)?.expiry_ms.min(*expiry_ms)
                });
                expiries.max().flatten()
            }
            _ => [add_hash_tag(name) + ":timeout", format!("leasehold_bulk:{}", add_hash_tag(name))]
                .iter()
                .filter_map(|key| {
                    let Data::Sorted(permits) = &find(key.as_bytes())?.data else { return None };
                    let id_prefix = u64::from_str_radix(client_id, 16).expect("a client's id").to_be_bytes();
                    permits
                        .iter()
                        .filter(|(_, id)| id.starts_with(&id_prefix))
                        .map(|&(expiry, _)| expiry as i64)
                        .max()
                })
                .max(),
        };
        expiry_ms
            .map_or(0, |expiry| (expiry as u64 * MS).saturating_sub(self.deployment.nodes[nodes[0]].epoch))
    }

    /// `get_expiry_on_nodes` for the primaries. On a quorum, the time until which at least
    /// `member_count` members have the hold.
    pub(super) fn get_stored_expiry(
        &self,
        name: &str,
        client: ClientId,
        only_field: Option<&Bytes>,
        member_count: usize,
    ) -> Micros {
        let primaries = &self.deployment.primaries;
        if self.plan.topology != Topology::Quorum {
            return self.get_expiry_on_nodes(primaries, name, client, only_field);
        }
        let mut expiries: Vec<_> = primaries
            .iter()
            .map(|&node| self.get_expiry_on_nodes(&[node], name, client, only_field))
            .collect();
        expiries.sort_unstable();
        expiries[expiries.len() - member_count]
    }

    /// Checks that the primary and its replicas store the lease at least until `until`, its local
    /// expiry.
    pub(crate) fn check_stored(&self, acquisition: &Acquisition, until: Micros) {
        if self.plan.topology == Topology::Memory || self.may_be_dropped(acquisition) {
            return;
        }
        let name = self.plan.names[acquisition.name].text;
        let expiry = self.get_stored_expiry(name, acquisition.client, None, self.plan.group_count / 2 + 1);
        assert!(
            expiry >= until,
            "stored: {acquisition:?} is valid until {until} us, but stored until {expiry} us"
        );

        let primary = self.deployment.primaries[self.deployment.get_group(name.as_bytes())];
        let is_original_replica =
            |&node: &NodeId| self.deployment.nodes[node].replication_source == Some((primary, 0));
        let replicas: Vec<NodeId> =
            self.deployment.get_replicas(primary).filter(is_original_replica).collect();
        // Clients do not yet count a replica that has just rejoined, and WAIT does not cover a migrated
        // key.
        if replicas.len() == self.plan.replica_count && self.plan.server_fault != ServerFault::SlotMigrations
        {
            let has_lease = |&replica: &NodeId| {
                self.get_expiry_on_nodes(&[replica], name, acquisition.client, None) >= until
            };
            // One of two replicas may be excluded if the other has the lease.
            let is_tolerated =
                |&replica: &NodeId| self.may_be_excluded(replica) && replicas.iter().any(has_lease);
            for &replica in replicas.iter().filter(|replica| !is_tolerated(replica)) {
                let expiry = self.get_expiry_on_nodes(&[replica], name, acquisition.client, None);
                assert!(
                    expiry >= until,
                    "replicated: {acquisition:?} is valid until {until} us, but node {replica} stores it until {expiry} us"
                );
            }
        }
    }
}
