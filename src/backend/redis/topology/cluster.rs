//! Discovery of a cluster's slot map, from `CLUSTER SLOTS` and `MOVED`.

use super::{
    discovery::Discovery,
    effect::Effect,
    node_table::NodeTable,
    slot_map::{Shard, SlotMap},
};
use crate::{
    Address, Code, Error, Millis,
    backend::redis::{
        connection::{Node, NodeRole},
        request_table::{NodeEvent, TopologyQuery},
        slots::SLOT_COUNT,
    },
    error::Remedy,
    resp::Value,
};
use std::ops::RangeInclusive;

pub(crate) struct Cluster {
    slot_map: SlotMap,
    discovery: Discovery,
    /// Whether the configuration names a cluster. If not, it was detected from a server's replies.
    is_configured: bool,
}

impl Cluster {
    pub(super) fn new(is_configured: bool) -> Self {
        Self { slot_map: SlotMap::default(), discovery: Discovery::default(), is_configured }
    }

    pub(super) fn get_slot_map(&self) -> &SlotMap {
        &self.slot_map
    }

    pub(super) fn get_discovery(&self) -> &Discovery {
        &self.discovery
    }

    /// Whether `event` shows that the detection was wrong: the endpoint rejects `CLUSTER SLOTS`, and
    /// has never returned a slot map.
    pub(super) fn is_misdetected(&self, sender: usize, event: &NodeEvent, nodes: &NodeTable) -> bool {
        matches!(event, NodeEvent::QueryReply(TopologyQuery::Slots, Err(error)) if error.code() == Code::Server)
            && !self.is_configured
            && self.slot_map.get_primaries().is_empty()
            && sender == 0
            && nodes[sender].is_connected()
    }

    pub(super) fn handle_event(
        &mut self,
        now: Millis,
        sender: usize,
        event: NodeEvent,
        nodes: &mut NodeTable,
        random: &mut fastrand::Rng,
    ) -> Vec<Effect> {
        match event {
            NodeEvent::QueryReply(TopologyQuery::Slots, reply) => {
                let result = reply.and_then(|reply| self.update_slot_map(sender, &reply, nodes));
                return self.discovery.record_result(now, result, nodes, random);
            }
            NodeEvent::Moved(slot, address) => {
                if let Some(primary) = nodes.register(address, NodeRole::ClusterNode) {
                    self.slot_map.assign_slots(slot..=slot, primary);
                    // The other nodes may not know of the move yet.
                    self.discovery.prefer_node(primary);
                }
                self.discovery.request_refresh();
            }
            NodeEvent::TopologyStale => self.discovery.request_refresh(),
            _ => {}
        }
        Vec::new()
    }

    /// Starts a discovery query, which must be due.
    pub(super) fn start_discovery(&mut self, now: Millis, nodes: &NodeTable) -> Vec<Effect> {
        let selected = self.discovery.select_node(now, nodes, self.slot_map.get_primaries());
        Vec::from_iter(
            selected.map(|node_index| Effect::SendQuery { node_index, query: TopologyQuery::Slots }),
        )
    }

    /// Makes the next request query the slot map, as a client with no connection sees no replica join.
    pub(super) fn handle_idle(&mut self, nodes: &NodeTable) {
        if !nodes.iter().any(Node::is_connected) {
            self.slot_map.clear_slots();
        }
    }

    fn update_slot_map(
        &mut self,
        sender: usize,
        reply: &Value,
        nodes: &mut NodeTable,
    ) -> Result<Vec<Effect>, Error> {
        let sender_address = nodes[sender].address().clone();
        let create_error = |code, problem, remedy| {
            Error::new(code, format!("{sender_address} {problem}")).with_remedies(&[Remedy::new(remedy)])
        };
        let create_address_error = || {
            let remedy = "check its cluster-announce settings";
            create_error(Code::Protocol, "returned a slot map without usable addresses", remedy)
        };
        let Value::List(entries) = reply else {
            return Err(create_error(
                Code::Protocol,
                "returned no slot map",
                "check that it is a cluster node",
            ));
        };
        let (mut slot_map, mut effects) = (SlotMap::default(), Vec::new());
        for entry in entries.iter().take(SLOT_COUNT) {
            let range = parse_slot_range(entry, &sender_address).ok_or_else(create_address_error)?;
            let primary =
                nodes.register(range.primary, NodeRole::ClusterNode).ok_or_else(create_address_error)?;
            let first_slot = *range.slots.start();
            slot_map.assign_slots(range.slots, primary);
            if slot_map.get_primaries().contains(&primary) {
                continue;
            }
            if !self.slot_map.get_primaries().contains(&primary) || !nodes[primary].is_connected() {
                effects
                    .push(Effect::ExpectReplicas { node_index: primary, count: range.replicas.len() as u32 });
            }
            let replicas = (range.replicas.into_iter())
                .filter_map(|address| nodes.register(address, NodeRole::ClusterNode))
                .collect();
            slot_map.add_shard(primary, Shard { primary_id: range.primary_id.into(), first_slot, replicas });
        }
        if slot_map.get_primaries().is_empty() {
            return Err(create_error(
                Code::Unavailable,
                "has no slots assigned",
                "finish creating the cluster",
            ));
        }
        effects
            .extend(self.slot_map.find_failovers(&slot_map).map(|(from, to)| Effect::Failover { from, to }));
        nodes.retire(&|index, _| !slot_map.contains_node(index));
        self.slot_map = slot_map;
        Ok(effects)
    }
}

/// One entry of a `CLUSTER SLOTS` reply.
pub(super) struct SlotRange<'a> {
    pub slots: RangeInclusive<u16>,
    pub primary: Address,
    primary_id: &'a str,
    replicas: Vec<Address>,
}

pub(super) fn parse_slot_range<'a>(entry: &'a Value, sender: &Address) -> Option<SlotRange<'a>> {
    let [first_slot, last_slot, primary, replicas @ ..] = entry.items() else { return None };
    let parse_slot =
        |value: &Value| u16::try_from(value.int()?).ok().filter(|&slot| usize::from(slot) < SLOT_COUNT);
    let parse_address = |server: &Value| {
        let [host, port, ..] = server.items() else { return None };
        // An empty host means the sender's, and `?` an unknown one.
        let host = host.text().filter(|host| !host.is_empty()).unwrap_or(&sender.host);
        let port = u16::try_from(port.int()?).ok().filter(|&port| port > 0)?;
        (host != "?").then(|| Address { host: host.into(), port })
    };
    Some(SlotRange {
        slots: parse_slot(first_slot)?..=parse_slot(last_slot)?,
        primary: parse_address(primary)?,
        primary_id: primary.items().get(2).and_then(Value::text).unwrap_or(""),
        replicas: replicas.iter().filter_map(parse_address).collect(),
    })
}
