//! The backend for one standalone server, Sentinel group or cluster. It only passes events to the
//! types that own the state, and applies the effects that they return.

use super::{
    connection::{MAX_STARTUP_DELAY, Node, NodeRole, WriteContext},
    request_table::{NodeEvent, RequestTable, TopologyQuery},
    slots::{SlotTags, compute_slot},
    topology::{
        ChannelTable, Effect, Layout, NodeTable, PrimaryCheckTable, RetryQueue, compute_request_slot, explain,
    },
};
use crate::{
    Address, Error, Event, Feature, Gauges, Millis, Servers,
    protocol::{
        Backend, BackendEvent, BackendRequest, Capabilities, Context, Credentials, Kind, LinkId, Origin,
        Outcome, RequestId,
    },
    time::backoff,
};
use std::rc::Rc;

pub(crate) struct Deployment {
    requests: RequestTable,
    nodes: NodeTable,
    layout: Layout,
    primary_checks: PrimaryCheckTable,
    retry_queue: RetryQueue,
    channels: ChannelTable,
    slot_tags: SlotTags,
}

impl Deployment {
    pub(crate) fn new(servers: &Servers, pool_size: u32) -> Self {
        Self {
            requests: RequestTable::default(),
            nodes: NodeTable::new(servers, pool_size),
            layout: Layout::new(servers),
            primary_checks: PrimaryCheckTable::default(),
            retry_queue: RetryQueue::default(),
            channels: ChannelTable::default(),
            slot_tags: SlotTags::default(),
        }
    }

    /// Whether it has requests, subscriptions or leases, for which the topology must be kept current.
    fn is_active(&self, context: &Context) -> bool {
        !self.requests.is_empty() || !self.channels.is_empty() || context.has_leases()
    }

    fn find_primary(&self, slot: u16) -> Option<&Node> {
        Some(&self.nodes[self.layout.find_primary(slot)?])
    }

    fn route_request(&mut self, id: RequestId, context: &Context) {
        let Some(pending) = self.requests.get_mut(id) else { return };
        pending.clear_route();
        if self.layout.is_cluster() {
            match compute_request_slot(pending.request(), &context.config.prefix) {
                Ok(slot) => pending.set_slot(slot),
                Err(error) => return self.requests.complete(id, Outcome::Failed(error)),
            }
        }
        match self.layout.find_primary(pending.slot()) {
            Some(index) => self.nodes[index].enqueue(id, &mut self.requests),
            None => self.retry_queue.push_unrouted(id),
        }
    }

    /// Moves every unwritten request and every subscription to the current primary of its slot.
    fn reroute_all(&mut self, context: &Context) {
        let mut ids = self.retry_queue.take_unrouted();
        self.nodes.iter_mut().for_each(|node| ids.append(&mut node.take_unwritten()));
        for id in ids {
            let redirected = self.requests.get(id).filter(|pending| pending.is_asking());
            match redirected.and_then(|pending| pending.node_index()) {
                Some(index) => self.nodes[index].enqueue(id, &mut self.requests),
                None => self.route_request(id, context),
            }
        }
        for change in self.channels.reroute(|slot| self.layout.find_primary(slot)) {
            self.nodes.move_subscription(&change);
        }
    }

    /// Follows an `ASK` redirection once. Otherwise the first retry is immediate, and later ones back off.
    fn retry_request(
        &mut self,
        now: Millis,
        id: RequestId,
        redirect: Option<Address>,
        context: &mut Context,
    ) {
        let target = redirect.and_then(|address| self.nodes.register(address, NodeRole::ClusterNode));
        let Some(pending) = self.requests.get_mut(id) else { return };
        if let Some(index) = target.filter(|_| !pending.is_asking()) {
            pending.mark_asking();
            return self.nodes[index].enqueue(id, &mut self.requests);
        }
        match pending.increment_retry_count() {
            1 => self.route_request(id, context),
            retry_count => {
                let delay = backoff(retry_count - 2, &mut context.random)
                    .min(pending.request().get_max_retry_delay());
                self.retry_queue.push_delayed(id, now + delay);
            }
        }
    }

    fn handle_node_event(&mut self, now: Millis, sender: usize, event: NodeEvent, context: &mut Context) {
        match event {
            NodeEvent::Reroute { id, redirect } => self.retry_request(now, id, redirect, context),
            NodeEvent::QueryReply(TopologyQuery::PrimaryStatus, reply) => {
                self.primary_checks.handle_reply(sender, reply.ok().as_ref(), &self.layout, &self.nodes);
            }
            event => {
                let effects =
                    self.layout.handle_event(now, sender, event, &mut self.nodes, &mut context.random);
                self.apply_effects(now, effects, context);
            }
        }
    }

    fn apply_effects(&mut self, now: Millis, effects: Vec<Effect>, context: &mut Context) {
        for effect in effects {
            match effect {
                Effect::SendQuery { node_index, query } => {
                    self.nodes[node_index].send_query(query, &self.layout.get_query_args(query));
                }
                Effect::MoveSubscription(change) => self.nodes.move_subscription(&change),
                Effect::ExpectReplicas { node_index, count } => self.nodes[node_index].expect_replicas(count),
                Effect::ConfirmPrimary(index) => self.nodes[index].confirm_primary(now, context),
                Effect::EnterClusterMode(index) => self.nodes[index].enter_cluster_mode(),
                Effect::LeaveClusterMode(index) => {
                    self.nodes[index].leave_cluster_mode(now, &mut self.requests, context);
                }
                Effect::Failover { from, to } => self.handle_failover(now, from, to, context),
                Effect::Reroute => self.reroute_all(context),
                Effect::PruneUnrouted => self.retry_queue.retain_unrouted(|id| self.requests.contains(id)),
                Effect::RejectUnrouted(error) => {
                    self.retry_queue.retain_unrouted(|id| self.requests.reject(id, &error));
                }
            }
        }
    }

    /// Disconnects from the former primary, and tells the engine that leases may have been lost.
    fn handle_failover(&mut self, now: Millis, from: usize, to: usize, context: &mut Context) {
        self.nodes[from].disconnect(&mut self.requests, context);
        self.nodes.record_failover(now, from, to);
        self.requests.push_event(BackendEvent::ConnectionLost);
        context.counters.failovers += 1;
        context.emit(|| Event::Failover {
            from: self.nodes[from].address().to_string(),
            to: self.nodes[to].address().to_string(),
        });
    }

    /// Queues the discovery and primary status queries that are due.
    fn update_topology(&mut self, now: Millis, context: &mut Context) {
        let effects = if self.is_active(context) {
            self.layout.poll_discovery(now, &self.nodes, self.retry_queue.has_unrouted())
        } else {
            self.retry_queue.take_unrouted();
            self.layout.handle_idle(&self.nodes)
        };
        self.apply_effects(now, effects, context);
        let effects = self.primary_checks.update(now, &self.layout, &self.nodes);
        self.apply_effects(now, effects, context);
    }
}

impl Backend for Deployment {
    fn get_capabilities(&self, context: &Context) -> Capabilities {
        Capabilities {
            has_notifications: !context.lacks(Feature::PubSub),
            has_replication_check: true,
            is_shared: true,
            has_partial_grants: false,
            has_wait_queue: true,
            has_commands: true,
            max_startup_delay: MAX_STARTUP_DELAY,
        }
    }

    fn resolve_kind(&self, kind: Kind, _: &str) -> Result<Kind, Error> {
        Ok(kind)
    }

    fn submit(&mut self, _: Millis, request: BackendRequest, origin: Origin, context: &Context) -> RequestId {
        let id = self.requests.insert(request, origin);
        self.route_request(id, context);
        id
    }

    fn abandon(&mut self, id: RequestId) {
        self.requests.abandon(id);
    }

    fn set_subscription(&mut self, channel: &Rc<str>, name: &str, is_subscribed: bool) {
        let change = if is_subscribed {
            let slot = compute_slot(name);
            self.channels.insert(channel, slot, self.layout.find_primary(slot))
        } else {
            self.channels.remove(channel)
        };
        self.nodes.move_subscription(&change);
    }

    fn has_ordered_delivery(&self, name: &str) -> bool {
        self.find_primary(compute_slot(name)).is_some_and(Node::has_single_connection)
    }

    fn count_messages_per_release(&self) -> u32 {
        // A release on a cluster is published to both the plain and the sharded channel.
        if self.layout.is_cluster() { 2 } else { 1 }
    }

    fn advance(&mut self, now: Millis, context: &mut Context) {
        self.nodes.iter_mut().for_each(|node| node.handle_timeout(now, &mut self.requests, context));
        self.nodes.mark_reusable(|index| {
            self.requests.has_events_from(index) || self.primary_checks.refers_to(index)
        });
        let mut has_moved_slots = false;
        while let Some((sender, event)) = self.requests.poll_node_event() {
            has_moved_slots |= matches!(event, NodeEvent::Moved(..));
            self.handle_node_event(now, sender, event, context);
        }
        if has_moved_slots {
            self.reroute_all(context);
        }
        for id in self.retry_queue.take_due(now) {
            self.route_request(id, context);
        }
    }

    fn flush(&mut self, now: Millis, context: &mut Context) {
        if self.layout.has_discovery() {
            self.update_topology(now, context);
        }
        let mut write_context = WriteContext::new(now, &mut self.requests, &mut self.slot_tags, context);
        self.nodes.iter_mut().for_each(|node| node.flush(&mut write_context));
    }

    fn poll_event(&mut self) -> Option<BackendEvent> {
        self.requests.poll_event()
    }

    fn has_events(&self) -> bool {
        self.requests.has_events()
    }

    fn poll_timeout(&self, context: &Context) -> Option<Millis> {
        let discovery_deadline = (self.layout)
            .get_discovery_deadline(&self.nodes, self.retry_queue.has_unrouted())
            .filter(|_| self.is_active(context));
        let deadlines =
            [discovery_deadline, self.primary_checks.poll_timeout(), self.retry_queue.poll_timeout()];
        self.nodes.iter().map(|node| node.poll_timeout(context)).chain(deadlines).flatten().min()
    }

    fn explain_delay(&self, now: Millis, id: RequestId, context: &Context) -> Option<Error> {
        let pending = self.requests.get(id)?;
        Some(explain::explain_delay(now, pending, self.requests.len(), &self.layout, &self.nodes, context))
    }

    fn find_fault(&self, now: Millis, name: &str, id: Option<RequestId>, context: &Context) -> Option<Error> {
        let primary = self.find_primary(compute_slot(name));
        let is_unresponsive = primary.is_none_or(|node| node.is_unresponsive(now));
        if let Some(id) = id
            && self.requests.get(id).is_some_and(|pending| is_unresponsive || explain::has_fault(pending))
        {
            return self.explain_delay(now, id, context);
        }
        is_unresponsive.then(|| explain::explain_unwritten(primary, &self.layout, &self.nodes, context))
    }

    fn is_failing(&self) -> bool {
        self.find_primary(0).is_some_and(Node::is_failing)
    }

    fn get_server_id(&self) -> Option<&str> {
        self.find_primary(0)?.run_id()
    }

    fn discount_clock_jump(&mut self, now: Millis, duration: Millis) {
        self.nodes.iter_mut().for_each(|node| node.discount_clock_jump(now, duration));
    }

    fn handle_open(&mut self, now: Millis, link: LinkId, credentials: Credentials<'_>) {
        self.nodes.iter_mut().for_each(|node| node.handle_open(now, link, credentials));
    }

    fn handle_data(&mut self, now: Millis, link: LinkId, bytes: &[u8], context: &mut Context) {
        self.nodes
            .iter_mut()
            .for_each(|node| node.handle_data(now, link, bytes, &mut self.requests, context));
    }

    fn handle_closed(&mut self, now: Millis, link: LinkId, cause: Option<&str>, context: &mut Context) {
        self.nodes
            .iter_mut()
            .for_each(|node| node.handle_closed(now, link, cause, &mut self.requests, context));
    }

    fn disconnect(&mut self, context: &mut Context) {
        self.nodes.iter_mut().for_each(|node| node.disconnect(&mut self.requests, context));
    }

    fn has_replies_due(&self) -> bool {
        self.nodes.iter().any(Node::has_replies_due)
    }

    fn add_gauges(&self, gauges: &mut Gauges) {
        gauges.unwritten += self.retry_queue.count_requests() as u32;
        for node in self.nodes.iter() {
            node.add_gauges(gauges);
            gauges.unwritten += node.count_unwritten() as u32;
        }
    }

    fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }
}
