//! What the topology's types ask the deployment to do. A `usize` is an index in the node table.

use crate::{Error, backend::redis::request_table::TopologyQuery};
use std::rc::Rc;

pub(crate) enum Effect {
    SendQuery {
        node_index: usize,
        query: TopologyQuery,
    },
    MoveSubscription(SubscriptionChange),
    /// The topology lists `count` replicas for this primary.
    ExpectReplicas {
        node_index: usize,
        count: u32,
    },
    /// The observers agree that this node is still the primary.
    ConfirmPrimary(usize),
    EnterClusterMode(usize),
    LeaveClusterMode(usize),
    Failover {
        from: usize,
        to: usize,
    },
    /// Route the unwritten requests and the subscriptions again.
    Reroute,
    /// Discovery has failed and will be retried. Forget the unrouted requests that have completed.
    PruneUnrouted,
    /// Every discovery node has rejected the query. Fail the unrouted requests.
    RejectUnrouted(Error),
}

/// Unsubscribes the node `from`, and subscribes the node `to`, unless they are the same.
pub(crate) struct SubscriptionChange {
    pub channel: Rc<str>,
    pub from: Option<usize>,
    pub to: Option<usize>,
}
