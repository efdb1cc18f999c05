//! One write to a connection: which queued requests it carries, in which order, with which `WAIT`.

use super::{
    confirmation::{complete_unconfirmed, write_wait},
    health::Health,
    keyspace::KeyspaceCheck,
    queue::RequestQueue,
    routing::{plan_checks, write_check},
    scope::{NodeRole, NodeScope},
    socket::{Connection, ExpectedReply},
    status::ServerStatus,
};
use crate::{
    backend::redis::{
        batcher::{BatchTarget, MAX_BATCH_SIZE, group_by_slot, group_renewals},
        slots::SlotTags,
    },
    protocol::RequestId,
};

/// Limits the acquires that are written and unanswered, so that they cannot delay a renewal for long.
const MAX_IN_FLIGHT_ACQUIRES: usize = 4096;

/// Borrows the parts of a node for one write.
pub(super) struct Writer<'a> {
    /// The total of all the node's connections.
    pub in_flight_acquire_count: usize,
    pub has_shard_channels: bool,
    pub connection: &'a mut Connection,
    pub queue: &'a mut RequestQueue,
    pub status: &'a mut ServerStatus,
    pub health: &'a mut Health,
    pub keyspace: &'a mut KeyspaceCheck,
    pub slot_tags: &'a mut SlotTags,
}

impl Writer<'_> {
    pub(super) fn write(mut self, scope: &mut NodeScope<'_>) {
        self.write_queries(scope);
        // Releases go first, as an acquire of the same name may follow.
        let unreplicated = self.queue.take_unreplicated();
        self.write_requests(&unreplicated, scope);

        let replica_count = self.status.replicas().count_required(scope.config());
        match replica_count {
            Some(_) if !self.queue.try_acquire_permit() => return,
            Some(_) => {}
            None => self.queue.cancel_wait(),
        }
        let mut ids = self.queue.take_renewals();
        group_renewals(&mut ids, scope.requests);
        self.append_acquires(&mut ids, scope);
        if !ids.is_empty() {
            if self.status.is_info_expired(scope.now, scope.config()) {
                self.status.write_info(scope.now, self.connection);
            }
            self.status.record_write();
            self.write_requests(&ids, scope);
        }
        if let Some(replica_count) = replica_count {
            if write_wait(self.connection, &ids, replica_count, self.status, scope) {
                return;
            }
            self.queue.release_permit();
        }
        // Any that remain were abandoned, or needed only replicas that have since left.
        complete_unconfirmed(self.connection, self.status, scope);
    }

    fn write_queries(&mut self, scope: &NodeScope<'_>) {
        for (query, args) in self.queue.take_queries() {
            let args: Vec<&str> = args.iter().map(String::as_str).collect();
            self.connection.write_command(scope.now, &args, ExpectedReply::Query(query));
            self.connection.mark_used(scope.now);
        }
    }

    fn write_requests(&mut self, ids: &[RequestId], scope: &mut NodeScope<'_>) {
        let checked_ids = plan_checks(ids, self.keyspace, self.connection, scope);
        let mut target = BatchTarget {
            prefix: &scope.context.config.prefix,
            slot_tags: (scope.role == NodeRole::ClusterNode).then_some(self.slot_tags),
            has_shard_channels: self.has_shard_channels,
        };
        self.connection.write_requests(scope.now, ids, scope.requests, &mut target);
        checked_ids.into_iter().for_each(|id| write_check(id, self.connection, scope));
    }

    /// Appends the acquires that fit in `MAX_IN_FLIGHT_ACQUIRES`, and completes those that a guard refuses.
    fn append_acquires(&mut self, ids: &mut Vec<RequestId>, scope: &mut NodeScope<'_>) {
        let start = ids.len();
        // Responses that the engine has yet to take count as in flight: their leases are running.
        let capacity = MAX_IN_FLIGHT_ACQUIRES.saturating_sub(self.in_flight_acquire_count);
        let limit = capacity.saturating_sub(scope.requests.count_events()).max(capacity.min(MAX_BATCH_SIZE));
        while ids.len() - start < limit
            && let Some(id) = self.queue.pop_acquire()
        {
            let Some(pending) = scope.requests.get(id) else { continue };
            match self.status.check_grant(pending.request(), scope.now, &scope.address, scope.config()) {
                // With an older `INFO` the acquire is written, as only a write refreshes it.
                Some(outcome) if self.status.is_info_recent(scope.now) => {
                    self.health.record_success(scope);
                    scope.requests.complete(id, outcome);
                }
                _ => ids.push(id),
            }
        }
        if scope.role == NodeRole::ClusterNode {
            group_by_slot(&mut ids[start..], scope.requests);
        }
    }
}
