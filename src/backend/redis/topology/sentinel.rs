//! Discovery of a Sentinel group's primary, replicas and sentinels.

use super::{
    discovery::Discovery,
    effect::{Effect, SubscriptionChange},
    node_table::NodeTable,
};
use crate::{
    Address, Code, Error, Millis,
    backend::redis::{
        connection::NodeRole,
        request_table::{NodeEvent, TopologyQuery},
    },
    error::{Quoted, Remedy},
    resp::Value,
};

const MAX_DISCOVERED_SENTINELS: usize = 16;
/// Peers are pinged every second, and may be marked as down slightly later than a replica is.
const MAX_PEER_REPLY_AGE: i64 = 1_500;

pub(crate) struct Sentinel {
    /// The name under which the sentinels know the primary.
    name: String,
    discovery: Discovery,
    /// Cleared while the client is idle, as it would then miss a `+switch-master` message.
    primary: Option<usize>,
    /// Kept while the client is idle, to detect a failover.
    last_primary: Option<usize>,
    /// The sentinel on which the client is subscribed to `+switch-master`.
    subscribed_sentinel: Option<usize>,
    /// Whether the sentinel that replied last reaches a majority of its group. If not, it may be
    /// partitioned together with the primary, and report healthy replicas as down.
    is_sender_in_majority: bool,
    /// The live replicas in the last reply.
    replicas: Vec<Address>,
}

impl Sentinel {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            discovery: Discovery::default(),
            primary: None,
            last_primary: None,
            subscribed_sentinel: None,
            is_sender_in_majority: false,
            replicas: Vec::new(),
        }
    }

    pub(super) fn get_name(&self) -> &str {
        &self.name
    }

    /// The primary, if it is known.
    pub(super) fn get_primaries(&self) -> &[usize] {
        self.primary.as_slice()
    }

    pub(super) fn get_discovery(&self) -> &Discovery {
        &self.discovery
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
            NodeEvent::QueryReply(TopologyQuery::Primary, reply) => {
                let result = reply.and_then(|reply| self.update_primary(sender, &reply, nodes));
                return self.discovery.record_result(now, result, nodes, random);
            }
            NodeEvent::PrimarySwitched(message) if message.split(' ').next() == Some(&self.name) => {
                self.discovery.restart(now, sender);
                return create_queries(sender);
            }
            NodeEvent::QueryReply(TopologyQuery::Sentinels, Ok(reply)) => {
                self.update_sentinels(sender, reply.items(), nodes);
            }
            NodeEvent::QueryReply(TopologyQuery::Replicas, Ok(reply)) => {
                let live_replicas =
                    reply.items().iter().filter(|replica| is_up(replica) || !self.is_sender_in_majority);
                self.replicas = live_replicas.filter_map(parse_server_address).collect();
            }
            NodeEvent::TopologyStale => self.discovery.request_refresh(),
            _ => {}
        }
        Vec::new()
    }

    /// Starts a discovery query, which must be due.
    pub(super) fn start_discovery(&mut self, now: Millis, nodes: &NodeTable) -> Vec<Effect> {
        self.discovery.select_node(now, nodes, self.primary.as_slice()).map_or_else(Vec::new, create_queries)
    }

    /// Unsubscribes once the primary's connections have closed, so that the sentinel's can close too.
    pub(super) fn handle_idle(&mut self, nodes: &NodeTable) -> Vec<Effect> {
        self.primary.take_if(|primary| !nodes[*primary].is_connected());
        if self.primary.is_none() && self.subscribed_sentinel.is_some() {
            return vec![self.move_subscription(None)];
        }
        Vec::new()
    }

    fn move_subscription(&mut self, to: Option<usize>) -> Effect {
        let from = std::mem::replace(&mut self.subscribed_sentinel, to);
        Effect::MoveSubscription(SubscriptionChange { channel: "+switch-master".into(), from, to })
    }

    fn update_sentinels(&mut self, sender: usize, peers: &[Value], nodes: &mut NodeTable) {
        let reachable_count = 1 + peers.iter().filter(|peer| is_reachable(peer)).count();
        self.is_sender_in_majority = 2 * reachable_count > 1 + peers.len();
        let has_capacity = |nodes: &NodeTable| {
            nodes.list_discovery_nodes().count() < nodes.count_endpoints() + MAX_DISCOVERED_SENTINELS
        };
        // A partitioned sender reports healthy peers as down, so those are kept while there is capacity.
        let keeps_down_peers = !self.is_sender_in_majority && has_capacity(nodes);
        let kept_addresses: Vec<Address> = peers
            .iter()
            .filter(|peer| keeps_down_peers || is_up(peer))
            .filter_map(parse_server_address)
            .collect();
        nodes.retire(&|index, node| {
            node.role() == NodeRole::Sentinel && index != sender && !kept_addresses.contains(node.address())
        });
        let live_addresses = peers.iter().filter(|peer| is_up(peer)).filter_map(parse_server_address);
        for address in live_addresses.take(MAX_DISCOVERED_SENTINELS) {
            if has_capacity(nodes) {
                nodes.register(address, NodeRole::Sentinel);
            }
        }
    }

    fn update_primary(
        &mut self,
        sender: usize,
        reply: &Value,
        nodes: &mut NodeTable,
    ) -> Result<Vec<Effect>, Error> {
        let address = if let [host, port] = reply.items() { parse_address(host, port) } else { None };
        let Some(primary) = address.and_then(|address| nodes.register(address, NodeRole::SentinelPrimary))
        else {
            return Err(self.describe_invalid_primary(nodes[sender].address(), reply));
        };
        let mut effects = Vec::new();
        if self.subscribed_sentinel.is_none_or(|index| nodes[index].is_failing()) {
            effects.push(self.move_subscription(Some(sender)));
        }
        if self.primary.replace(primary) != Some(primary) {
            let count = self.replicas.iter().filter(|&replica| replica != nodes[primary].address()).count();
            effects.push(Effect::ExpectReplicas { node_index: primary, count: count as u32 });
        }
        if let Some(former_primary) = self.last_primary.replace(primary).filter(|&last| last != primary) {
            effects.push(Effect::Failover { from: former_primary, to: primary });
            nodes.retire(&|index, _| index == former_primary);
        }
        Ok(effects)
    }

    fn describe_invalid_primary(&self, sender: &Address, reply: &Value) -> Error {
        let name = Quoted(&self.name);
        match reply {
            Value::Null => Error::new(
                Code::InvalidArgument,
                format!("the sentinel {sender} knows no primary named {name}"),
            )
            .with_remedies(&[Remedy::for_api("name", "check `name`")]),
            _ => Error::new(
                Code::Protocol,
                format!("the sentinel {sender} returned no usable address for {name}"),
            ),
        }
    }
}

/// The order matters: each reply is interpreted with the state that the previous one has set.
fn create_queries(node_index: usize) -> Vec<Effect> {
    [TopologyQuery::Sentinels, TopologyQuery::Replicas, TopologyQuery::Primary]
        .map(|query| Effect::SendQuery { node_index, query })
        .into()
}

fn is_up(server: &Value) -> bool {
    server.text_field("flags").is_some_and(|flags| !flags.contains("s_down"))
}

fn is_reachable(peer: &Value) -> bool {
    is_up(peer)
        && peer.text_field("flags").is_some_and(|flags| !flags.contains("disconnected"))
        && peer.field("last-ok-ping-reply").and_then(Value::int).is_none_or(|age| age < MAX_PEER_REPLY_AGE)
}

/// The address in a sentinel's description of a server.
pub(super) fn parse_server_address(server: &Value) -> Option<Address> {
    parse_address(server.field("ip")?, server.field("port")?)
}

fn parse_address(host: &Value, port: &Value) -> Option<Address> {
    Some(Address {
        host: host.text()?.into(),
        port: u16::try_from(port.int()?).ok().filter(|&port| port > 0)?,
    })
}
