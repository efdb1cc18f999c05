//! The nodes of a deployment, by index. The index of a retired node is reused, so that the table
//! stays small while servers change their addresses.

use super::effect::SubscriptionChange;
use crate::{
    Address, Millis, Servers,
    backend::redis::connection::{Node, NodeRole},
};
use std::{
    ops::{Index, IndexMut},
    slice,
};

const MAX_NODES: usize = 4096;

pub(crate) struct NodeTable {
    /// The configured endpoints come first.
    nodes: Vec<Node>,
    /// One for each of `nodes`.
    states: Vec<NodeState>,
    endpoint_count: usize,
    /// For discovered sentinels.
    sentinel_profile: u32,
    /// For all other discovered nodes.
    profile: u32,
    database: u32,
    pool_size: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NodeState {
    Listed,
    /// The topology no longer lists it.
    Retired,
    /// Retired and inactive, and nothing refers to its index.
    Reusable,
}

impl NodeTable {
    pub(crate) fn new(servers: &Servers, pool_size: u32) -> Self {
        let (role, database) = match servers.sentinel_name {
            Some(_) => (NodeRole::Sentinel, 0),
            None if servers.cluster => (NodeRole::ClusterNode, servers.database),
            None => (NodeRole::Standalone, servers.database),
        };
        let nodes = servers.endpoints.iter().enumerate().map(|(index, endpoint)| {
            Node::new(index, endpoint.address.clone(), role, endpoint.profile, database, pool_size)
        });
        Self {
            nodes: nodes.collect(),
            states: vec![NodeState::Listed; servers.endpoints.len()],
            endpoint_count: servers.endpoints.len(),
            sentinel_profile: servers.endpoints.first().map_or(servers.profile, |endpoint| endpoint.profile),
            profile: servers.profile,
            database: servers.database,
            pool_size,
        }
    }

    pub(crate) fn iter(&self) -> slice::Iter<'_, Node> {
        self.nodes.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> slice::IterMut<'_, Node> {
        self.nodes.iter_mut()
    }

    /// The number of configured endpoints, which have the lowest indexes.
    pub(super) fn count_endpoints(&self) -> usize {
        self.endpoint_count
    }

    /// The indexes of the sentinels or cluster nodes that are not retired, in increasing order.
    pub(super) fn list_discovery_nodes(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(|&index| {
            self.states[index] == NodeState::Listed && self.nodes[index].role() != NodeRole::SentinelPrimary
        })
    }

    /// The index of the node for a discovered server, or `None` if there are `MAX_NODES` already.
    pub(crate) fn register(&mut self, address: Address, role: NodeRole) -> Option<usize> {
        if let Some(index) = self.iter().position(|node| *node.address() == address && node.role() == role) {
            self.states[index] = NodeState::Listed;
            return Some(index);
        }
        let reusable_index = self.states.iter().position(|&state| state == NodeState::Reusable);
        let index = reusable_index.or(Some(self.nodes.len()).filter(|&count| count < MAX_NODES))?;
        let (profile, database) = match role {
            NodeRole::Sentinel => (self.sentinel_profile, 0),
            _ => (self.profile, self.database),
        };
        let node = Node::new(index, address, role, profile, database, self.pool_size);
        if reusable_index.is_some() {
            (self.nodes[index], self.states[index]) = (node, NodeState::Listed);
        } else {
            self.nodes.push(node);
            self.states.push(NodeState::Listed);
        }
        Some(index)
    }

    /// Retires the discovered nodes that `is_obsolete` selects. Configured endpoints are kept.
    pub(super) fn retire(&mut self, is_obsolete: &dyn Fn(usize, &Node) -> bool) {
        for index in self.endpoint_count..self.nodes.len() {
            if self.states[index] == NodeState::Listed && is_obsolete(index, &self.nodes[index]) {
                self.states[index] = NodeState::Retired;
            }
        }
    }

    /// Lets `register` reuse the indexes of the retired nodes that are inactive and not referenced.
    /// Call it before each batch of node events, as a retired node may have connected since the last.
    pub(crate) fn mark_reusable(&mut self, is_referenced: impl Fn(usize) -> bool) {
        for (index, state) in self.states.iter_mut().enumerate() {
            if *state != NodeState::Listed {
                let is_in_use = self.nodes[index].is_active() || is_referenced(index);
                *state = if is_in_use { NodeState::Retired } else { NodeState::Reusable };
            }
        }
    }

    pub(crate) fn move_subscription(&mut self, change: &SubscriptionChange) {
        for (index, is_subscribed) in [(change.from, false), (change.to, true)] {
            if let Some(index) = index.filter(|_| change.from != change.to) {
                self.nodes[index].set_subscription(&change.channel, is_subscribed);
            }
        }
    }

    pub(crate) fn record_failover(&mut self, now: Millis, from: usize, to: usize) {
        Node::record_failover(&mut self.nodes, from, to, now);
    }
}

impl Index<usize> for NodeTable {
    type Output = Node;

    fn index(&self, index: usize) -> &Node {
        &self.nodes[index]
    }
}

impl IndexMut<usize> for NodeTable {
    fn index_mut(&mut self, index: usize) -> &mut Node {
        &mut self.nodes[index]
    }
}
