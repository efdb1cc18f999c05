//! One server. [`Node`] passes each input to its parts, and closes a connection when one reports a fault.

use super::{
    handshake::Handshake,
    health::Health,
    pool::{Expiry, KeepAlive, Pool, create_close_error},
    queue::RequestQueue,
    reader::Reader,
    scope::{Fault, NodeRole, NodeScope},
    socket::{Connection, ConnectionRole, ConnectionState},
    status::ServerStatus,
    subscriptions::Subscriptions,
    writer::Writer,
};
use crate::{
    Address, Code, Error, Gauges, Millis,
    backend::redis::{
        request_table::{NodeEvent, RequestTable, TopologyQuery},
        slots::SlotTags,
    },
    protocol::{BackendEvent, Context, Credentials, LinkId, Outcome, RequestId},
    time::earliest,
};
use std::rc::Rc;

#[derive(Debug)]
pub(crate) struct Node {
    index: usize,
    address: Rc<Address>,
    role: NodeRole,
    pool: Pool,
    health: Health,
    queue: RequestQueue,
    handshake: Handshake,
    subscriptions: Subscriptions,
    status: ServerStatus,
    /// A reusable buffer for the outcomes of one reply.
    outcomes: Vec<(RequestId, Outcome)>,
}

/// What [`Node::flush`] borrows from its deployment.
pub(crate) struct WriteContext<'a> {
    now: Millis,
    requests: &'a mut RequestTable,
    slot_tags: &'a mut SlotTags,
    context: &'a mut Context,
}

impl<'a> WriteContext<'a> {
    pub(crate) fn new(
        now: Millis,
        requests: &'a mut RequestTable,
        slot_tags: &'a mut SlotTags,
        context: &'a mut Context,
    ) -> Self {
        Self { now, requests, slot_tags, context }
    }
}

// Getters.
impl Node {
    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn role(&self) -> NodeRole {
        self.role
    }

    pub(crate) fn is_connected(&self) -> bool {
        !self.pool.is_empty()
    }

    /// Whether one unblocked connection carries both its commands and its subscriptions.
    pub(crate) fn has_single_connection(&self) -> bool {
        let can_order = |connection: &Connection| {
            connection.is_ready() && connection.carries_commands() && !connection.is_blocked()
        };
        self.pool.len() == 1 && self.handshake.has_resp3() && can_order(&self.pool[0])
    }

    /// Whether it has a connection, an unwritten request or a subscription.
    pub(crate) fn is_active(&self) -> bool {
        self.is_connected() || self.count_unwritten() > 0 || self.subscriptions.count_channels() > 0
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.health.is_failing()
    }

    /// Why the last connection failed, if the server has run no command since.
    pub(crate) fn last_error(&self) -> Option<&Error> {
        self.health.last_error()
    }

    /// Whether it is failing for lack of a reply, as opposed to an error reply.
    pub(crate) fn is_unreachable(&self) -> bool {
        self.last_error().is_some_and(|error| error.code() == Code::Unavailable)
    }

    /// When it will have been silent for long enough to suspect a failover.
    pub(crate) fn unresponsive_at(&self) -> Option<Millis> {
        if self.is_failing() && self.is_active() { Some(0) } else { self.pool.unresponsive_at() }
    }

    pub(crate) fn is_unresponsive(&self, now: Millis) -> bool {
        self.is_failing() || self.pool.unresponsive_at().is_some_and(|time| time <= now)
    }

    pub(crate) fn has_replies_due(&self) -> bool {
        self.pool.iter().any(|connection| connection.count_pending_replies() > 0)
    }

    pub(crate) fn run_id(&self) -> Option<&str> {
        self.status.guards().process_id()
    }

    /// Since when it has needed observers to confirm that it is the primary.
    pub(crate) fn unconfirmed_since(&self) -> Option<Millis> {
        self.status.replicas().unconfirmed_since().filter(|_| self.is_connected())
    }

    pub(crate) fn needs_new_ping(&self) -> bool {
        self.status.replicas().needs_new_ping()
    }

    pub(crate) fn count_unwritten(&self) -> usize {
        self.queue.count_requests()
    }

    pub(crate) fn add_gauges(&self, gauges: &mut Gauges) {
        gauges.subscriptions += self.subscriptions.count_channels() as u32;
        gauges.pool_queue += self.queue.count_blocked() as u32;
    }

    /// The error for a write that no replica has acknowledged yet.
    pub(crate) fn explain_unconfirmed(&self, context: &Context) -> Error {
        let replicas = self.status.replicas();
        replicas.create_shortfall_error(
            &self.address,
            0,
            replicas.count_required(&context.config).unwrap_or(0),
        )
    }

    /// Why a queued request has not been written.
    pub(crate) fn explain_unwritten(&self, context: &Context) -> Error {
        let is_open = |connection: &Connection| connection.state() != ConnectionState::Dialling;
        let reason = match self.pool.iter().find(|connection| connection.is_ready()) {
            Some(connection) if connection.is_blocked() => return self.explain_unconfirmed(context),
            Some(_) => "earlier commands are still unanswered by",
            None if self.pool.iter().any(is_open) => "the handshake is unanswered by",
            None => "no connection is open yet to",
        };
        let last_error = self.last_error().cloned();
        last_error.unwrap_or_else(|| Error::new(Code::Unavailable, format!("{reason} {}", self.address)))
    }
}

// Commands from the deployment.
impl Node {
    pub(crate) fn new(
        index: usize,
        address: Address,
        role: NodeRole,
        profile: u32,
        database: u32,
        pool_size: u32,
    ) -> Self {
        Self {
            index,
            address: Rc::new(address),
            role,
            pool: Pool::new(profile),
            health: Health::default(),
            queue: RequestQueue::new(index, pool_size),
            handshake: Handshake::new(database),
            subscriptions: Subscriptions::default(),
            status: ServerStatus::default(),
            outcomes: Vec::new(),
        }
    }

    pub(crate) fn enter_cluster_mode(&mut self) {
        self.role = NodeRole::ClusterNode;
    }

    /// Makes it a single endpoint again, as it has rejected `CLUSTER SLOTS`.
    pub(crate) fn leave_cluster_mode(
        &mut self,
        now: Millis,
        requests: &mut RequestTable,
        context: &mut Context,
    ) {
        self.disconnect(requests, context);
        self.role = NodeRole::Standalone;
        self.handshake.record_missing_slot_map(now);
    }

    pub(crate) fn enqueue(&mut self, id: RequestId, requests: &mut RequestTable) {
        self.queue.push(id, requests);
    }

    pub(crate) fn take_unwritten(&mut self) -> Vec<RequestId> {
        self.queue.take_all()
    }

    /// Does nothing if `query` is queued or unanswered already.
    pub(crate) fn send_query(&mut self, query: TopologyQuery, args: &[&str]) {
        if !self.queue.has_query(query)
            && !self.pool.iter().flat_map(Connection::list_queries).any(|sent| sent == query)
        {
            self.queue.push_query(query, args);
        }
    }

    pub(crate) fn set_subscription(&mut self, channel: &Rc<str>, is_subscribed: bool) {
        self.subscriptions.set(channel, is_subscribed, self.pool.has_ready_subscriber());
    }

    pub(crate) fn expect_replicas(&mut self, count: u32) {
        self.status.replicas_mut().expect_at_least(count);
    }

    pub(crate) fn confirm_primary(&mut self, now: Millis, context: &mut Context) {
        self.status.replicas_mut().accept_online(now, &self.address, context);
    }

    /// Makes `nodes[to]` check that it is not the primary which `nodes[from]` replaced.
    pub(crate) fn record_failover(nodes: &mut [Self], from: usize, to: usize, now: Millis) {
        let detector = nodes[from].status.create_successor_detector();
        let Self { pool, status, .. } = &mut nodes[to];
        status.set_stale_primary_detector(detector);
        // The handshake may be old, if the connection was opened for discovery.
        for connection in pool.iter_mut() {
            if connection.state() != ConnectionState::Dialling && connection.carries_commands() {
                status.write_info(now, connection);
            }
        }
    }

    pub(crate) fn discount_clock_jump(&mut self, now: Millis, duration: Millis) {
        self.status.guards_mut().discount_clock_jump(now, duration);
    }

    /// Closes every connection, and requeues the requests that were on them.
    pub(crate) fn disconnect(&mut self, requests: &mut RequestTable, context: &mut Context) {
        self.queue.take_queries();
        for index in (0..self.pool.len()).rev() {
            self.close_connection(index, None, requests, context);
        }
    }

    fn create_scope<'a>(
        &self,
        now: Millis,
        requests: &'a mut RequestTable,
        context: &'a mut Context,
    ) -> NodeScope<'a> {
        NodeScope {
            now,
            index: self.index,
            role: self.role,
            address: self.address.clone(),
            requests,
            context,
        }
    }
}

// Writing and timers.
impl Node {
    /// Writes all that can be written, and dials if another connection would allow more.
    pub(crate) fn flush(&mut self, write: &mut WriteContext<'_>) {
        let scope = &mut self.create_scope(write.now, write.requests, write.context);
        self.expire_fallbacks(scope);
        if self.subscriptions.needs_connection() {
            self.write_subscriptions(scope);
        }
        for index in 0..self.pool.len() {
            if self.pool[index].is_probe_scheduled() {
                self.pool[index].write_probe(scope.now, scope.context);
            }
            if self.pool[index].accepts_requests() {
                let writer = Writer {
                    in_flight_acquire_count: self.pool.count_in_flight_acquires(),
                    has_shard_channels: self.subscriptions.has_shard_channels(self.role),
                    connection: &mut self.pool[index],
                    queue: &mut self.queue,
                    status: &mut self.status,
                    health: &mut self.health,
                    keyspace: self.handshake.keyspace_mut(),
                    slot_tags: write.slot_tags,
                };
                writer.write(scope);
            }
        }
        self.queue.wait_for_permit();
        if self.queue.has_writable() && !self.pool.has_unblocked_connection() {
            self.dial(ConnectionRole::Commands, scope);
        }
        self.pool.iter_mut().for_each(|connection| connection.send(scope.context));
    }

    /// A fallback needs no timer, as it matters only when there is something to write.
    fn expire_fallbacks(&mut self, scope: &mut NodeScope<'_>) {
        self.health.expire_backoff(scope.now);
        scope.context.expire_polling(scope.now);
        self.status.replicas_mut().expire_fallback(scope.now);
        if self.subscriptions.expire_fallbacks(scope.now) && self.pool.has_ready_subscriber() {
            self.subscriptions.resubscribe();
        }
        if self.pool.is_empty() {
            self.handshake.expire_fallbacks(scope.now);
        }
    }

    fn write_subscriptions(&mut self, scope: &mut NodeScope<'_>) {
        let has_resp3 = self.handshake.has_resp3();
        if let Some(index) = self.pool.iter().position(Connection::carries_subscriptions) {
            self.subscriptions.write_changes(&mut self.pool[index], scope);
        } else if has_resp3 && let Some(index) = self.pool.iter().position(Connection::is_ready) {
            self.pool[index].enable_subscriptions();
            self.subscriptions.restore_all();
            self.subscriptions.write_changes(&mut self.pool[index], scope);
        } else if scope.context.count_connections() + 1 < scope.config().max_connections {
            // Waiters also have timers, so a subscription never takes the host's last connection.
            self.dial(
                if has_resp3 { ConnectionRole::Commands } else { ConnectionRole::Subscriptions },
                scope,
            );
        }
    }

    fn dial(&mut self, role: ConnectionRole, scope: &mut NodeScope<'_>) {
        if self.health.retry_at().is_none() {
            self.pool.dial(role, scope);
        }
    }

    fn get_keep_alive(&self, context: &Context) -> KeepAlive {
        KeepAlive {
            oldest: context.has_leases() && self.role != NodeRole::Sentinel,
            subscriber: self.subscriptions.count_channels() > 0,
        }
    }

    fn schedule_replica_check(&self, context: &Context) -> Option<Millis> {
        self.status.schedule_replica_check(self.pool.iter().next()?, self.role, &context.config)
    }

    pub(crate) fn poll_timeout(&self, context: &Context) -> Option<Millis> {
        let deadline = self.pool.poll_timeout(self.get_keep_alive(context), context);
        earliest(earliest(deadline, self.schedule_replica_check(context)), self.health.retry_at())
    }

    pub(crate) fn handle_timeout(&mut self, now: Millis, requests: &mut RequestTable, context: &mut Context) {
        let keep_alive = self.get_keep_alive(context);
        let scope = &mut self.create_scope(now, requests, context);
        for index in (0..self.pool.len()).rev() {
            match self.pool.check_deadline(index, keep_alive, scope) {
                Some(Expiry::TimedOut(error)) => self.fail_connection(index, &error, scope),
                Some(Expiry::Idle) => self.close_connection(index, None, scope.requests, scope.context),
                None => {}
            }
        }
        if self.schedule_replica_check(scope.context).is_some_and(|time| time <= now) {
            self.status.write_info(now, &mut self.pool[0]);
        }
    }
}

// Inputs from the host. Each ignores a connection of another node.
impl Node {
    pub(crate) fn handle_open(&mut self, now: Millis, id: LinkId, credentials: Credentials<'_>) {
        let Some(index) = self.pool.find_index(id) else { return };
        let connection = &mut self.pool[index];
        if connection.state() == ConnectionState::Dialling
            && self.handshake.write(now, connection, credentials, self.role, self.health.is_failing())
        {
            self.status.record_info_request(now);
        }
    }

    pub(crate) fn handle_closed(
        &mut self,
        now: Millis,
        id: LinkId,
        cause: Option<&str>,
        requests: &mut RequestTable,
        context: &mut Context,
    ) {
        let Some(index) = self.pool.find_index(id) else { return };
        let error = create_close_error(&self.pool[index], &self.address, cause);
        self.fail_connection(index, &error, &mut self.create_scope(now, requests, context));
    }

    pub(crate) fn handle_data(
        &mut self,
        now: Millis,
        id: LinkId,
        bytes: &[u8],
        requests: &mut RequestTable,
        context: &mut Context,
    ) {
        let Some(index) = self.pool.find_index(id) else { return };
        let scope = &mut self.create_scope(now, requests, context);
        let reader = Reader {
            connection: &mut self.pool[index],
            queue: &mut self.queue,
            status: &mut self.status,
            health: &mut self.health,
            handshake: &mut self.handshake,
            subscriptions: &mut self.subscriptions,
            outcomes: &mut self.outcomes,
        };
        match reader.read(bytes, scope) {
            Ok(()) => {
                let mut ids = self.pool[index].take_resendable();
                ids.retain(|&id| scope.requests.mark_for_retry(id, None));
                self.queue.push_front(&ids, scope.requests);
            }
            Err(fault) => self.handle_fault(index, fault, scope),
        }
        if self.status.guards_mut().take_restart() {
            self.close_outdated(id, scope);
        }
    }
}

// Closing connections.
impl Node {
    fn handle_fault(&mut self, index: usize, fault: Fault, scope: &mut NodeScope<'_>) {
        match fault {
            Fault::Transient(error) => self.fail_connection(index, &error, scope),
            Fault::Fatal(error) => {
                self.fail_connection(index, &error, scope);
                for id in self.queue.take_all() {
                    if scope.requests.reject(id, &error) {
                        self.queue.push(id, scope.requests);
                    }
                }
            }
            Fault::WrongHandshake => {
                let error = scope.create_error(Code::Unavailable, "requires another handshake");
                self.close_connection(index, Some(&error), scope.requests, scope.context);
            }
        }
    }

    /// Closes the other connections, as `current` has found a new process at this address. Replies
    /// from the old process must not be checked against the new one's replicas, and the new one
    /// cannot count a subscriber on the old.
    fn close_outdated(&mut self, current: LinkId, scope: &mut NodeScope<'_>) {
        let error = scope.create_error(Code::Unavailable, "has restarted or failed over");
        let is_outdated = |connection: &Connection| connection.id() != current;
        while let Some(index) = self.pool.iter().position(is_outdated) {
            self.fail_connection(index, &error, scope);
        }
    }

    /// Closes a connection, and starts the backoff before the next dial.
    fn fail_connection(&mut self, index: usize, error: &Error, scope: &mut NodeScope<'_>) {
        if self.pool[index].is_ready() && self.role != NodeRole::Sentinel {
            scope.requests.push_event(BackendEvent::ConnectionLost);
        }
        self.close_connection(index, Some(error), scope.requests, scope.context);
        let renewals = self.queue.remove_completed(scope.requests);
        let max_delay =
            renewals.front().map_or(Millis::MAX, |&id| scope.requests[id].request().get_max_retry_delay());
        self.health.record_failure(error, max_delay, scope);
        if self.pool.is_empty() {
            renewals.iter().for_each(|&id| scope.requests.report_retry(id, error));
        }
        for (query, _) in self.queue.take_queries() {
            scope.push_event(NodeEvent::QueryReply(query, Err(error.clone())));
        }
        scope.push_event(NodeEvent::TopologyStale);
    }

    /// Closes a connection, and requeues its requests. With an `error`, its queries fail.
    fn close_connection(
        &mut self,
        index: usize,
        error: Option<&Error>,
        requests: &mut RequestTable,
        context: &mut Context,
    ) {
        let connection = self.pool.close(index, context);
        let mut ids = connection.list_requests();
        ids.retain(|&id| requests.mark_interrupted(id, error));
        self.queue.push_front(&ids, requests);
        if connection.is_blocked() {
            self.queue.release_permit();
        }
        if let Some(error) = error {
            for query in connection.list_queries() {
                requests.push_node_event(self.index, NodeEvent::QueryReply(query, Err(error.clone())));
            }
        }
        if connection.carries_subscriptions() {
            self.subscriptions.discard_changes();
        }
    }
}
