//! When to query the topology of a Sentinel group or a cluster, and on which node.

use super::{effect::Effect, node_table::NodeTable};
use crate::{Code, Error, Millis, time::backoff};

/// How long a query may be unanswered before the next node is queried as well.
const QUERY_TIMEOUT: Millis = 250;
/// The minimum time from a successful reply to the next query.
const MIN_QUERY_INTERVAL: Millis = 100;

#[derive(Default)]
pub(super) struct Discovery {
    is_requested: bool,
    not_before: Millis,
    /// The node that was queried last.
    node_index: usize,
    /// The number of queries since the last successful reply.
    query_count: u32,
    /// The number of consecutive errors other than `Unavailable`.
    rejection_count: usize,
    last_error: Option<Error>,
}

impl Discovery {
    pub(super) fn get_last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    pub(super) fn request_refresh(&mut self) {
        self.is_requested = true;
    }

    /// Starts the search for the next node to query at `node_index`.
    pub(super) fn prefer_node(&mut self, node_index: usize) {
        self.node_index = node_index;
    }

    /// Clears any backoff, and records a query that is sent to `node_index` at once.
    pub(super) fn restart(&mut self, now: Millis, node_index: usize) {
        *self = Self { is_requested: true, ..Self::default() };
        self.record_query(now, node_index);
    }

    /// When the next query is due: on request, for an unrouted request, or once a primary is unresponsive.
    pub(super) fn get_deadline(
        &self,
        nodes: &NodeTable,
        primaries: &[usize],
        has_unrouted: bool,
    ) -> Option<Millis> {
        let deadline =
            if self.is_requested || has_unrouted { 0 } else { find_unresponsive_time(primaries, nodes)? };
        Some(deadline.max(self.not_before))
    }

    /// Selects the node for a query that is due, and records the query.
    pub(super) fn select_node(
        &mut self,
        now: Millis,
        nodes: &NodeTable,
        primaries: &[usize],
    ) -> Option<usize> {
        // During a failover one node's view may be stale, so the nodes are queried in rotation.
        let suspects_failover = find_unresponsive_time(primaries, nodes).is_some_and(|time| time <= now);
        let first_index = self.node_index + usize::from(self.query_count > 0 || suspects_failover);
        let indexes = nodes.list_discovery_nodes();
        let mut rotation = indexes.clone().filter(|&index| index >= first_index).chain(indexes);
        let responsive = rotation.clone().find(|&index| !nodes[index].is_unresponsive(now));
        let selected = responsive.filter(|_| self.query_count < 2).or_else(|| rotation.next());
        match selected {
            Some(index) => self.record_query(now, index),
            None => self.not_before = now + QUERY_TIMEOUT,
        }
        selected
    }

    fn record_query(&mut self, now: Millis, node_index: usize) {
        (self.node_index, self.not_before) = (node_index, now + QUERY_TIMEOUT);
        self.query_count = self.query_count.saturating_add(1);
    }

    /// Records the result of a query, and adds its effect on the requests.
    pub(super) fn record_result(
        &mut self,
        now: Millis,
        result: Result<Vec<Effect>, Error>,
        nodes: &NodeTable,
        random: &mut fastrand::Rng,
    ) -> Vec<Effect> {
        let error = match result {
            Ok(mut effects) => {
                *self = Self {
                    not_before: now + MIN_QUERY_INTERVAL,
                    node_index: self.node_index,
                    ..Self::default()
                };
                effects.push(Effect::Reroute);
                return effects;
            }
            Err(error) => error,
        };
        let node_count = nodes.list_discovery_nodes().count();
        let round_count = self.query_count / node_count.max(1) as u32;
        self.not_before = now + if round_count == 0 { 0 } else { backoff(round_count, random) };
        self.rejection_count = if error.code() == Code::Unavailable { 0 } else { self.rejection_count + 1 };
        self.last_error = Some(error.clone());
        // One node may be misconfigured. If all reject the query, a retry will not help.
        vec![if self.rejection_count >= node_count {
            Effect::RejectUnrouted(error)
        } else {
            Effect::PruneUnrouted
        }]
    }
}

/// When the first of `primaries` counts as unresponsive.
fn find_unresponsive_time(primaries: &[usize], nodes: &NodeTable) -> Option<Millis> {
    primaries.iter().filter_map(|&index| nodes[index].unresponsive_at()).min()
}
