//! The replies of a sentinel that monitors group 0.

use super::{Deployment, HOST, MS, Micros, NodeId, SECOND, bulk, create_map, store::Channel};
use leasehold::resp::Value;

impl Deployment {
    pub(super) fn execute_sentinel(&self, now: Micros, sentinel: NodeId, subcommand: &[u8]) -> Value {
        let primary = self.nodes[sentinel].view[0];
        let describe = |node: NodeId, role: &str| {
            let down = if self.nodes[node].down_since.is_some() { "s_down," } else { "" };
            let objectively_down =
                if node == primary && self.failed_primary == Some(node) { "o_down," } else { "" };
            create_map([
                ("ip", HOST),
                ("port", &(node + 1).to_string()),
                ("flags", &[down, objectively_down, role].concat()),
                ("last-ok-ping-reply", &((now - self.get_last_pong_time(now, node)) / MS).to_string()),
            ])
        };
        let describe_all = |group, excluded, role| {
            let nodes =
                (0..self.nodes.len()).filter(|&node| self.nodes[node].group == group && node != excluded);
            Value::List(nodes.map(|node| describe(node, role)).collect())
        };
        match subcommand {
            b"get-master-addr-by-name" => Value::List(vec![bulk(HOST), bulk((primary + 1).to_string())]),
            b"master" => describe(primary, "master"),
            b"replicas" => describe_all(Some(0), primary, "slave"),
            b"sentinels" => describe_all(None, sentinel, "sentinel"),
            _ => panic!("model: SENTINEL {} is not modelled", subcommand.escape_ascii()),
        }
    }

    /// Servers ping one another every second.
    pub(super) fn get_last_pong_time(&self, now: Micros, node: NodeId) -> Micros {
        self.nodes[node].down_since.unwrap_or(now) / SECOND * SECOND
    }

    pub(super) fn publish_switch(&mut self, sentinel: NodeId, from: NodeId, to: NodeId) {
        let channel = Channel { name: "+switch-master".into(), sharded: false };
        let message = format!("main {HOST} {} {HOST} {}", from + 1, to + 1);
        self.nodes[sentinel].store.published.push((channel, message.into()));
        self.deliver_messages(sentinel);
    }
}
