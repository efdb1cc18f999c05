//! One interface over the three kinds of deployment, and the transitions between them.

use super::{
    cluster::Cluster,
    discovery::Discovery,
    effect::Effect,
    node_table::NodeTable,
    primary_status::{PrimaryStatus, parse_cluster_status, parse_sentinel_status},
    sentinel::Sentinel,
};
use crate::{
    Error, Millis, Servers,
    backend::redis::request_table::{NodeEvent, TopologyQuery},
    resp::Value,
};

pub(crate) enum Layout {
    /// `primary` is `None` only if no endpoint is configured.
    Standalone {
        primary: Option<usize>,
    },
    Sentinel(Sentinel),
    Cluster(Cluster),
}

impl Layout {
    pub(crate) fn new(servers: &Servers) -> Self {
        match &servers.sentinel_name {
            Some(name) => Self::Sentinel(Sentinel::new(name)),
            None if servers.cluster => Self::Cluster(Cluster::new(true)),
            None => Self::Standalone { primary: (!servers.endpoints.is_empty()).then_some(0) },
        }
    }

    pub(crate) fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    pub(crate) fn has_discovery(&self) -> bool {
        self.get_discovery().is_some()
    }

    /// The index of the node that serves `slot`, if it is known.
    pub(crate) fn find_primary(&self, slot: u16) -> Option<usize> {
        match self {
            Self::Cluster(cluster) => cluster.get_slot_map().find_primary(slot),
            _ => self.get_primaries().first().copied(),
        }
    }

    pub(super) fn get_primaries(&self) -> &[usize] {
        match self {
            Self::Standalone { primary } => primary.as_slice(),
            Self::Sentinel(sentinel) => sentinel.get_primaries(),
            Self::Cluster(cluster) => cluster.get_slot_map().get_primaries(),
        }
    }

    fn get_discovery(&self) -> Option<&Discovery> {
        match self {
            Self::Standalone { .. } => None,
            Self::Sentinel(sentinel) => Some(sentinel.get_discovery()),
            Self::Cluster(cluster) => Some(cluster.get_discovery()),
        }
    }

    pub(super) fn get_discovery_error(&self) -> Option<&Error> {
        self.get_discovery()?.get_last_error()
    }

    pub(crate) fn get_discovery_deadline(&self, nodes: &NodeTable, has_unrouted: bool) -> Option<Millis> {
        self.get_discovery()?.get_deadline(nodes, self.get_primaries(), has_unrouted)
    }

    pub(crate) fn get_query_args(&self, query: TopologyQuery) -> Vec<&str> {
        let name = if let Self::Sentinel(sentinel) = self { sentinel.get_name() } else { "" };
        match query {
            TopologyQuery::Slots => vec!["CLUSTER", "SLOTS"],
            TopologyQuery::PrimaryStatus if self.is_cluster() => vec!["CLUSTER", "NODES"],
            TopologyQuery::PrimaryStatus => vec!["SENTINEL", "master", name],
            TopologyQuery::Primary => vec!["SENTINEL", "get-master-addr-by-name", name],
            TopologyQuery::Replicas => vec!["SENTINEL", "replicas", name],
            TopologyQuery::Sentinels => vec!["SENTINEL", "sentinels", name],
        }
    }

    /// Parses the reply to `TopologyQuery::PrimaryStatus`, for the node with the index `primary`.
    pub(super) fn parse_primary_status(
        &self,
        reply: &Value,
        primary: usize,
        nodes: &NodeTable,
    ) -> Option<PrimaryStatus> {
        match self {
            Self::Cluster(cluster) => {
                parse_cluster_status(reply, cluster.get_slot_map().find_primary_id(primary)?)
            }
            _ => parse_sentinel_status(reply, nodes[primary].address()),
        }
    }

    #[must_use]
    pub(crate) fn handle_event(
        &mut self,
        now: Millis,
        sender: usize,
        event: NodeEvent,
        nodes: &mut NodeTable,
        random: &mut fastrand::Rng,
    ) -> Vec<Effect> {
        match self {
            Self::Standalone { .. } if matches!(event, NodeEvent::ClusterDetected | NodeEvent::Moved(..)) => {
                *self = Self::Cluster(Cluster::new(false));
                vec![Effect::EnterClusterMode(sender), Effect::Reroute]
            }
            Self::Standalone { .. } => Vec::new(),
            Self::Cluster(cluster) if cluster.is_misdetected(sender, &event, nodes) => {
                *self = Self::Standalone { primary: Some(sender) };
                vec![Effect::LeaveClusterMode(sender), Effect::Reroute]
            }
            Self::Cluster(cluster) => cluster.handle_event(now, sender, event, nodes, random),
            Self::Sentinel(sentinel) => sentinel.handle_event(now, sender, event, nodes, random),
        }
    }

    /// Starts a discovery query if one is due.
    #[must_use]
    pub(crate) fn poll_discovery(
        &mut self,
        now: Millis,
        nodes: &NodeTable,
        has_unrouted: bool,
    ) -> Vec<Effect> {
        let is_due = self.get_discovery_deadline(nodes, has_unrouted).is_some_and(|deadline| deadline <= now);
        match self {
            Self::Sentinel(sentinel) if is_due => sentinel.start_discovery(now, nodes),
            Self::Cluster(cluster) if is_due => cluster.start_discovery(now, nodes),
            _ => Vec::new(),
        }
    }

    /// Forgets the routes that a client with no requests, subscriptions or leases cannot keep current.
    #[must_use]
    pub(crate) fn handle_idle(&mut self, nodes: &NodeTable) -> Vec<Effect> {
        match self {
            Self::Sentinel(sentinel) => return sentinel.handle_idle(nodes),
            Self::Cluster(cluster) => cluster.handle_idle(nodes),
            Self::Standalone { .. } => {}
        }
        Vec::new()
    }
}
