//! A model of Redis servers, with no I/O, that supports every command that the engine sends.

mod cluster;
mod lua;
mod replication;
mod sentinel;
mod session;
pub(crate) mod store;

use crate::support::resp::{bulk, encode, error};
pub(crate) use cluster::{Slots, get_slot};
use leasehold::resp::Value;
use lua::Script;
use replication::ReplicationBatch;
use session::Session;
use std::{collections::VecDeque, rc::Rc, str::FromStr};
use store::{Bytes, Store};

/// A simulation time or a duration.
pub(crate) type Micros = u64;
pub(crate) type ConnId = usize;
/// An index into `Deployment::nodes`. The node's port is this index plus 1.
pub(crate) type NodeId = usize;

pub(crate) const MS: Micros = 1_000;
pub(crate) const SECOND: Micros = 1_000_000;
/// The Unix time at which a run starts.
pub(crate) const EPOCH: Micros = 1_800_000_000 * SECOND;
pub(crate) const HOST: &str = "redis";

#[derive(Default)]
pub(crate) struct Node {
    /// Its replication group; `None` for a sentinel.
    pub group: Option<usize>,
    pub store: Store,
    pub scripts: Vec<Rc<Script>>,
    /// Its wall clock at the start of the run.
    pub epoch: Micros,
    boot_count: u32,
    /// `None` for a server that has been up for a day.
    started_at: Option<Micros>,
    pub down_since: Option<Micros>,
    loading_until: Micros,
    pub paused_until: Micros,
    /// Each group's primary, in this node's view.
    view: Vec<NodeId>,
    /// The primary that it is replicating, and since when.
    pub replication_source: Option<(NodeId, Micros)>,
    pub lag: Micros,
    /// `master_replid` and `master_replid2`.
    replication_ids: [Micros; 2],
    offset: u64,
    backlog: VecDeque<ReplicationBatch>,
    /// The keys of the writes that were in flight when its replication link broke.
    lost_keys: Vec<Bytes>,
}

pub(crate) enum Output {
    Data(Bytes),
    Close,
}

#[derive(Default)]
pub(crate) struct Deployment {
    pub nodes: Vec<Node>,
    /// Each group's current primary.
    pub primaries: Vec<NodeId>,
    /// The last primary that the sentinels or the cluster have marked as failed.
    pub failed_primary: Option<NodeId>,
    /// The keys of the writes that a failover has dropped.
    pub rolled_back_keys: Vec<Bytes>,
    /// The keys that the last `receive` wrote and did not delete.
    pub last_written_keys: Vec<Bytes>,
    /// The channels and texts of the messages that were delivered, until the caller takes them.
    pub messages: Vec<(Bytes, Bytes)>,
    /// The keys that were written or deleted, until the caller takes them.
    pub written_keys: Vec<Bytes>,
    pub slots: Option<Slots>,
    pub lacks_resp3: bool,
    pub outbox: Vec<(ConnId, Output)>,
    /// Every command, if they are being recorded.
    pub command_log: Option<Vec<Vec<Bytes>>>,
    sessions: Vec<Option<Session>>,
    /// The sessions that are in WAIT.
    blocked: Vec<ConnId>,
}

impl Deployment {
    pub(crate) fn new(group_count: usize, replica_count: usize, sentinel_count: usize) -> Self {
        let primaries: Vec<NodeId> = (0..group_count).collect();
        let create_node = |id| {
            let group = (id < group_count * (1 + replica_count)).then(|| id % group_count);
            let replication_source = group.filter(|_| id >= group_count).map(|primary| (primary, 0));
            let mut node = Node {
                group,
                replication_source,
                epoch: EPOCH,
                view: primaries.clone(),
                offset: 1,
                ..Node::default()
            };
            node.replication_ids[0] = 1 + (id % group_count) as u64;
            node.store.is_replica = replication_source.is_some();
            node
        };
        let nodes = (0..group_count * (1 + replica_count) + sentinel_count).map(create_node).collect();
        Self { nodes, primaries, ..Self::default() }
    }

    /// The keys of a node as they are at `now`.
    pub(crate) fn get_store_at(&mut self, now: Micros, node: NodeId) -> &mut Store {
        let node = &mut self.nodes[node];
        node.store.set_clock(node.epoch + now);
        &mut node.store
    }

    pub(crate) fn get_members(&self, group: usize) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(move |&node| self.nodes[node].group == Some(group))
    }

    /// The group that serves a key.
    pub(crate) fn get_group(&self, key: &[u8]) -> usize {
        self.slots.as_ref().map_or(0, |slots| slots.get_owner(get_slot(key)))
    }
}

fn create_map<const N: usize>(pairs: [(&str, &str); N]) -> Value {
    Value::List(pairs.into_iter().flat_map(|(key, text)| [bulk(key), bulk(text)]).collect())
}

pub(crate) fn parse_number<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
