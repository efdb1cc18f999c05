//! Checking that a primary whose replicas have disconnected or stopped responding is still the primary.
//!
//! A partitioned or deposed primary also loses its replicas. So its replica count is lowered only
//! when a majority of the sentinels, or of the cluster's primaries, have reached it since, and no
//! observer reports a failover.

use super::{effect::Effect, layout::Layout, node_table::NodeTable, primary_status::PrimaryStatus};
use crate::{Millis, backend::redis::request_table::TopologyQuery, resp::Value};

const QUERY_INTERVAL: Millis = 200;
/// Slightly more than the interval between a sentinel's pings.
const MAX_PING_REPLY_AGE: Millis = 1_200;

/// One check for each primary that needs confirmation.
#[derive(Default)]
pub(crate) struct PrimaryCheckTable {
    checks: Vec<PrimaryCheck>,
}

struct PrimaryCheck {
    subject: Subject,
    observers: Vec<Observer>,
    /// How many of the voting observers must confirm the primary.
    required_count: usize,
    next_query_at: Millis,
}

/// What a check is about. If it changes, the check starts again.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Subject {
    primary: usize,
    unconfirmed_since: Millis,
    /// Whether only a ping reply from after `unconfirmed_since` confirms the primary.
    needs_new_ping: bool,
}

struct Observer {
    node_index: usize,
    /// Whether its confirmation counts. Every observer's `Deposed` does.
    is_voter: bool,
    /// When the query that it has yet to answer was queued.
    queried_at: Option<Millis>,
    /// In a cluster: the `pong_time` in its first reply.
    first_pong_time: Option<u64>,
    result: CheckResult,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CheckResult {
    Unknown,
    Confirmed,
    Deposed,
}

impl PrimaryCheckTable {
    pub(crate) fn refers_to(&self, node_index: usize) -> bool {
        self.checks.iter().any(|check| check.refers_to(node_index))
    }

    pub(crate) fn poll_timeout(&self) -> Option<Millis> {
        self.checks.iter().map(|check| check.next_query_at).min()
    }

    /// Starts and ends checks as the primaries require, and returns their queries and confirmations.
    #[must_use]
    pub(crate) fn update(&mut self, now: Millis, layout: &Layout, nodes: &NodeTable) -> Vec<Effect> {
        let subjects = layout.get_primaries().iter().filter_map(|&primary| {
            let node = &nodes[primary];
            Some(Subject {
                primary,
                unconfirmed_since: node.unconfirmed_since()?,
                needs_new_ping: node.needs_new_ping(),
            })
        });
        self.checks.retain(|check| subjects.clone().any(|subject| subject == check.subject));
        for subject in subjects {
            if !self.checks.iter().any(|check| check.subject == subject) {
                self.checks.push(PrimaryCheck::new(now, subject, layout, nodes));
            }
        }
        let mut effects = Vec::new();
        self.checks.iter_mut().for_each(|check| check.advance(now, nodes, &mut effects));
        effects
    }

    /// Records the reply of the node `sender` to a status query. `reply` is `None` if the query failed.
    pub(crate) fn handle_reply(
        &mut self,
        sender: usize,
        reply: Option<&Value>,
        layout: &Layout,
        nodes: &NodeTable,
    ) {
        for check in &mut self.checks {
            let status =
                reply.and_then(|reply| layout.parse_primary_status(reply, check.subject.primary, nodes));
            check.record_status(sender, status);
        }
    }
}

impl PrimaryCheck {
    fn new(now: Millis, subject: Subject, layout: &Layout, nodes: &NodeTable) -> Self {
        let is_cluster = layout.is_cluster();
        let is_observer = |&index: &usize| {
            !is_cluster || (index != subject.primary && layout.get_primaries().contains(&index))
        };
        // A discovered sentinel has no vote: it may be unreachable, or an endpoint under another address.
        let create_observer = |index| Observer::new(index, is_cluster || index < nodes.count_endpoints());
        let observers: Vec<_> =
            nodes.list_discovery_nodes().filter(is_observer).map(create_observer).collect();
        // In a cluster, the primary's own vote completes the majority.
        let required_count =
            if is_cluster { observers.len().div_ceil(2) } else { nodes.count_endpoints() / 2 + 1 };
        Self { subject, observers, required_count, next_query_at: now }
    }

    fn refers_to(&self, node_index: usize) -> bool {
        self.subject.primary == node_index
            || self.observers.iter().any(|observer| observer.node_index == node_index)
    }

    fn advance(&mut self, now: Millis, nodes: &NodeTable, effects: &mut Vec<Effect>) {
        if self.is_confirmed(now, nodes) {
            effects.push(Effect::ConfirmPrimary(self.subject.primary));
        } else if self.next_query_at <= now {
            effects.extend(self.observers.iter_mut().map(|observer| observer.start_query(now)));
        } else {
            return;
        }
        self.next_query_at = now + QUERY_INTERVAL;
    }

    fn is_confirmed(&self, now: Millis, nodes: &NodeTable) -> bool {
        self.observers.iter().filter(|observer| observer.confirms_primary()).count() >= self.required_count
            && !self.observers.iter().any(|observer| observer.may_report_failover(now, nodes))
    }

    fn record_status(&mut self, sender: usize, status: Option<PrimaryStatus>) {
        if let Some(observer) = self.observers.iter_mut().find(|observer| observer.node_index == sender) {
            observer.record_status(status, self.subject);
        }
    }
}

impl Observer {
    fn new(node_index: usize, is_voter: bool) -> Self {
        Self { node_index, is_voter, queried_at: None, first_pong_time: None, result: CheckResult::Unknown }
    }

    fn confirms_primary(&self) -> bool {
        self.is_voter && self.result == CheckResult::Confirmed
    }

    /// Whether it has reported a failover, or is responsive and has yet to reply.
    fn may_report_failover(&self, now: Millis, nodes: &NodeTable) -> bool {
        self.result == CheckResult::Deposed
            || (self.queried_at.is_some() && !nodes[self.node_index].is_unresponsive(now))
    }

    fn start_query(&mut self, now: Millis) -> Effect {
        self.queried_at.get_or_insert(now);
        Effect::SendQuery { node_index: self.node_index, query: TopologyQuery::PrimaryStatus }
    }

    fn record_status(&mut self, status: Option<PrimaryStatus>, subject: Subject) {
        let Some(queried_at) = self.queried_at.take() else { return };
        let is_confirmed = match status {
            Some(PrimaryStatus::Deposed) => return self.result = CheckResult::Deposed,
            Some(PrimaryStatus::Pinged { reply_age }) if subject.needs_new_ping => {
                reply_age < queried_at - subject.unconfirmed_since
            }
            Some(PrimaryStatus::Pinged { reply_age }) => reply_age < MAX_PING_REPLY_AGE,
            Some(PrimaryStatus::Gossiped { pong_time, is_reachable }) => {
                let has_new_pong = pong_time > *self.first_pong_time.get_or_insert(pong_time);
                is_reachable && (has_new_pong || !subject.needs_new_ping)
            }
            None => false,
        };
        self.result = if is_confirmed { CheckResult::Confirmed } else { CheckResult::Unknown };
    }
}
