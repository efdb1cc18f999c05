//! How the layout and the node table follow changes of membership.

use super::{Effect, Layout, NodeTable};
use crate::{
    Address, Servers,
    backend::redis::{
        connection::NodeRole,
        request_table::{NodeEvent, TopologyQuery},
    },
    resp::Value,
};

const HOST: &str = "redis";

struct Fixture {
    layout: Layout,
    nodes: NodeTable,
}

impl Fixture {
    fn new(servers: &Servers) -> Self {
        Self { layout: Layout::new(servers), nodes: NodeTable::new(servers, 1) }
    }

    /// Delivers a valid reply from the endpoint. Returns the former and the new port of each failover.
    fn handle_reply(&mut self, query: TopologyQuery, reply: Value) -> Vec<(u16, u16)> {
        let (event, mut random) = (NodeEvent::QueryReply(query, Ok(reply)), fastrand::Rng::with_seed(1));
        let effects = self.layout.handle_event(0, 0, event, &mut self.nodes, &mut random);
        assert_eq!(self.layout.get_discovery_error(), None);
        self.nodes.mark_reusable(|_| false);
        let get_ports = |effect: &Effect| match *effect {
            Effect::Failover { from, to } => Some((self.get_port(from), self.get_port(to))),
            _ => None,
        };
        effects.iter().filter_map(get_ports).collect()
    }

    fn get_port(&self, node_index: usize) -> u16 {
        self.nodes[node_index].address().port
    }

    fn count_nodes(&self) -> usize {
        self.nodes.iter().len()
    }
}

fn create_text(text: &str) -> Value {
    Value::Bytes(text.into())
}

fn create_cluster() -> Fixture {
    Fixture::new(&Servers { cluster: true, ..Servers::standalone(HOST, 1) })
}

/// Each shard is its first slot, its last slot, and the ports of its primary and replicas.
fn create_slot_map(shards: &[&[i64]]) -> Value {
    let create_range = |shard: &&[i64]| {
        let (slots, ports) = shard.split_at(2);
        let nodes = ports.iter().map(|&port| Value::List(vec![create_text(HOST), Value::Int(port)]));
        Value::List(slots.iter().copied().map(Value::Int).chain(nodes).collect())
    };
    Value::List(shards.iter().map(create_range).collect())
}

fn collect_failovers(before: &[&[i64]], after: &[&[i64]]) -> Vec<(u16, u16)> {
    let mut cluster = create_cluster();
    [before, after].map(|shards| cluster.handle_reply(TopologyQuery::Slots, create_slot_map(shards))).concat()
}

#[test]
fn a_removed_shard_is_not_paired_with_another_shards_successor() {
    let before: &[&[i64]] = &[&[0, 99, 1, 11], &[100, 199, 2, 12], &[200, 16_383, 3]];
    assert_eq!(collect_failovers(before, &[&[0, 199, 12], &[200, 16_383, 3]]), [(2, 12)]);
}

#[test]
fn an_added_shard_is_not_reported_as_a_successor() {
    let before: &[&[i64]] = &[&[0, 99, 1], &[100, 16_383, 2]];
    assert_eq!(collect_failovers(before, &[&[0, 9, 4], &[10, 99, 1], &[100, 16_383, 12]]), [(2, 12)]);
}

#[test]
fn cluster_nodes_are_reused_under_address_churn() {
    let mut cluster = create_cluster();
    for port in 2..6_000 {
        cluster.handle_reply(TopologyQuery::Slots, create_slot_map(&[&[0, 16_383, port, port + 1]]));
    }
    assert!(cluster.count_nodes() <= 4, "{} nodes", cluster.count_nodes());
    assert_eq!(cluster.get_port(cluster.layout.get_primaries()[0]), 5_999);
    assert_eq!(cluster.get_port(0), 1);
}

#[test]
fn sentinels_and_primaries_are_reused_under_address_churn() {
    let mut group =
        Fixture::new(&Servers { sentinel_name: Some("locks".into()), ..Servers::standalone(HOST, 1) });
    for port in 2..6_000_u16 {
        let peer = ["ip", HOST, "port", &port.to_string(), "flags", "sentinel"].map(create_text);
        group.handle_reply(TopologyQuery::Sentinels, Value::List(vec![Value::List(peer.into())]));
        group.handle_reply(
            TopologyQuery::Primary,
            Value::List(vec![create_text(HOST), Value::Int(port.into())]),
        );
        let sentinel_ports: Vec<_> =
            group.nodes.list_discovery_nodes().map(|index| group.get_port(index)).collect();
        assert_eq!(sentinel_ports, [1, port]);
    }
    assert!(group.count_nodes() <= 5, "{} nodes", group.count_nodes());
}

#[test]
fn a_retired_node_is_not_reused_while_it_is_referenced() {
    let Fixture { mut nodes, .. } = create_cluster();
    let register = |nodes: &mut NodeTable, port| {
        nodes.register(Address { host: HOST.into(), port }, NodeRole::ClusterNode)
    };
    assert_eq!(register(&mut nodes, 2), Some(1));
    nodes.retire(&|_, _| true);
    nodes.mark_reusable(|index| index == 1);
    assert_eq!(register(&mut nodes, 3), Some(2));
    nodes.mark_reusable(|_| false);
    assert_eq!(register(&mut nodes, 4), Some(1));
}
