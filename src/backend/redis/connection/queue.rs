//! The requests that a node has yet to write, and their wait for a pooled connection.
//!
//! A `WAIT` blocks its connection, so a write that needs one first takes a permit. With none free,
//! the requests of each turn join the semaphore's queue as a group. The first group asks for one
//! permit and the others for none, so all wake together and share one write and one `WAIT`.

use crate::{
    backend::redis::request_table::{RequestTable, TopologyQuery},
    protocol::RequestId,
    semaphore::{Semaphore, Waiters},
};
use std::collections::VecDeque;

#[derive(Debug)]
pub(super) struct RequestQueue {
    node_index: usize,
    queries: Vec<(TopologyQuery, Vec<String>)>,
    /// Releases, and all other requests that need no `WAIT`.
    unreplicated: VecDeque<RequestId>,
    /// Requests that are not in `waiters`. They are newer than those that are.
    ready: WriteGroup,
    /// One permit fewer than the pool has connections, so that one stays free for releases.
    permits: Semaphore,
    waiters: Waiters<WriteGroup>,
    /// The number of requests in `waiters`.
    waiting_count: usize,
}

/// Requests whose success must reach the replicas.
#[derive(Debug, Default)]
struct WriteGroup {
    renewals: VecDeque<RequestId>,
    acquires: VecDeque<RequestId>,
}

impl WriteGroup {
    fn len(&self) -> usize {
        self.renewals.len() + self.acquires.len()
    }

    fn append(&mut self, mut newer: Self) {
        self.renewals.append(&mut newer.renewals);
        self.acquires.append(&mut newer.acquires);
    }
}

impl RequestQueue {
    pub(super) fn new(node_index: usize, pool_size: u32) -> Self {
        Self {
            node_index,
            queries: Vec::new(),
            unreplicated: VecDeque::new(),
            ready: WriteGroup::default(),
            permits: Semaphore::new(u64::from(pool_size.max(2)) - 1),
            waiters: Waiters::default(),
            waiting_count: 0,
        }
    }

    pub(super) fn count_requests(&self) -> usize {
        self.unreplicated.len() + self.ready.len() + self.waiting_count
    }

    /// The number of requests that cannot be written until a `WAIT` ends.
    pub(super) fn count_blocked(&self) -> usize {
        if self.has_permit() { 0 } else { self.ready.len() + self.waiting_count }
    }

    /// Whether a free connection could be given anything to write.
    pub(super) fn has_writable(&self) -> bool {
        !self.queries.is_empty() || self.count_requests() > self.count_blocked()
    }

    pub(super) fn has_query(&self, query: TopologyQuery) -> bool {
        self.queries.iter().any(|(queued, _)| *queued == query)
    }

    pub(super) fn push_query(&mut self, query: TopologyQuery, args: &[&str]) {
        self.queries.push((query, args.iter().map(|&arg| arg.into()).collect()));
    }

    pub(super) fn take_queries(&mut self) -> Vec<(TopologyQuery, Vec<String>)> {
        std::mem::take(&mut self.queries)
    }

    pub(super) fn push(&mut self, id: RequestId, requests: &mut RequestTable) {
        if let Some(queue) = self.select_queue(id, requests) {
            queue.push_back(id);
        }
    }

    /// Puts `ids` before all other requests, in their order.
    pub(super) fn push_front(&mut self, ids: &[RequestId], requests: &mut RequestTable) {
        for &id in ids.iter().rev() {
            self.cancel_wait();
            if let Some(queue) = self.select_queue(id, requests) {
                queue.push_front(id);
            }
        }
    }

    fn select_queue(
        &mut self,
        id: RequestId,
        requests: &mut RequestTable,
    ) -> Option<&mut VecDeque<RequestId>> {
        let pending = requests.get_mut(id)?;
        pending.set_node_index(self.node_index);
        Some(if pending.is_acquire() {
            &mut self.ready.acquires
        } else if pending.request().needs_replicas() {
            &mut self.ready.renewals
        } else {
            &mut self.unreplicated
        })
    }

    pub(super) fn take_all(&mut self) -> Vec<RequestId> {
        self.cancel_wait();
        let WriteGroup { renewals, acquires } = &mut self.ready;
        renewals.drain(..).chain(self.unreplicated.drain(..)).chain(acquires.drain(..)).collect()
    }

    pub(super) fn take_unreplicated(&mut self) -> Vec<RequestId> {
        std::mem::take(&mut self.unreplicated).into()
    }

    /// Call after `try_acquire_permit` or `cancel_wait`.
    pub(super) fn take_renewals(&mut self) -> Vec<RequestId> {
        std::mem::take(&mut self.ready.renewals).into()
    }

    /// Call after `try_acquire_permit` or `cancel_wait`.
    pub(super) fn pop_acquire(&mut self) -> Option<RequestId> {
        self.ready.acquires.pop_front()
    }

    /// Removes the requests that have completed, and returns the renewals that remain.
    pub(super) fn remove_completed(&mut self, requests: &RequestTable) -> &VecDeque<RequestId> {
        self.cancel_wait();
        for queue in [&mut self.ready.renewals, &mut self.ready.acquires, &mut self.unreplicated] {
            queue.retain(|&id| requests.contains(id));
        }
        &self.ready.renewals
    }

    fn has_permit(&self) -> bool {
        self.permits.available() > 0 || self.waiters.has_woken()
    }

    /// Takes the permit for one `WAIT`. On success, every request that has waited is ready.
    #[must_use]
    pub(super) fn try_acquire_permit(&mut self) -> bool {
        self.restore_woken() || self.permits.try_acquire(1)
    }

    pub(super) fn release_permit(&mut self) {
        self.permits.release(&mut self.waiters, 1);
    }

    /// Moves the ready requests to the semaphore's queue if no permit is free.
    pub(super) fn wait_for_permit(&mut self) {
        if !self.has_permit() && self.ready.len() > 0 {
            let permit_count = u64::from(!self.permits.has_waiters());
            self.waiting_count += self.ready.len();
            self.permits.enqueue(&mut self.waiters, permit_count, std::mem::take(&mut self.ready));
        }
    }

    /// Makes every waiting request ready, without a permit.
    pub(super) fn cancel_wait(&mut self) {
        let first_id = self.permits.first(&self.waiters).map(|(id, _)| id);
        if let Some(first) = first_id.and_then(|id| self.permits.cancel(&mut self.waiters, id)) {
            self.restore_groups(first);
        } else if self.restore_woken() {
            self.release_permit();
        }
    }

    /// Returns whether the waiting groups have been woken, and so have brought a permit.
    fn restore_woken(&mut self) -> bool {
        let Some(first) = self.waiters.poll_woken() else { return false };
        self.restore_groups(first);
        true
    }

    /// Puts `first`, and the groups that its removal has woken, before the ready requests.
    fn restore_groups(&mut self, first: WriteGroup) {
        let newest = std::mem::replace(&mut self.ready, first);
        while let Some(group) = self.waiters.poll_woken() {
            self.ready.append(group);
        }
        self.ready.append(newest);
        self.waiting_count = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{AcquireArguments, BackendRequest, Holder, Kind, Operation, Origin};

    const RENEW: Operation = Operation::Renew { suspects_data_loss: false };

    /// A queue whose only permit is taken, and in which three turns' requests wait.
    fn create_blocked_queue() -> (RequestQueue, Vec<RequestId>, Vec<RequestId>) {
        let (mut queue, mut requests) = (RequestQueue::new(0, 2), RequestTable::default());
        let (mut renewals, mut acquires) = (Vec::new(), Vec::new());
        assert!(queue.try_acquire_permit());
        for _ in 0..3 {
            let acquire = Operation::Acquire(AcquireArguments::default());
            for (operation, ids) in [(acquire, &mut acquires), (RENEW, &mut renewals)] {
                let request = BackendRequest::new("job".into(), Kind::Lock, operation, Holder::default());
                let id = requests.insert(request, Origin::Lease(0));
                queue.push(id, &mut requests);
                ids.push(id);
            }
            queue.wait_for_permit();
        }
        (queue, renewals, acquires)
    }

    #[test]
    fn one_permit_wakes_every_waiting_request_in_order() {
        let (mut queue, renewals, acquires) = create_blocked_queue();
        assert!(!queue.try_acquire_permit() && !queue.has_writable());
        assert_eq!((queue.count_blocked(), queue.take_renewals()), (6, Vec::new()));
        queue.release_permit();
        assert!(queue.has_writable() && queue.try_acquire_permit());
        assert_eq!(queue.take_renewals(), renewals);
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| queue.pop_acquire())), acquires);
        assert!(!queue.try_acquire_permit());
    }

    #[test]
    fn cancelling_the_wait_keeps_the_order_and_the_permit_count() {
        for is_woken in [false, true] {
            let (mut queue, renewals, acquires) = create_blocked_queue();
            if is_woken {
                queue.release_permit();
            }
            assert_eq!(queue.take_all(), [renewals, acquires].concat());
            assert_eq!(queue.count_requests(), 0);
            assert_eq!([queue.try_acquire_permit(), queue.try_acquire_permit()], [is_woken, false]);
        }
    }
}
