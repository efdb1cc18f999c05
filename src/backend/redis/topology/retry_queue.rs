//! The requests that are queued on no node.

use crate::{Millis, protocol::RequestId, time::earliest};

#[derive(Default)]
pub(crate) struct RetryQueue {
    /// Requests that wait for discovery, as their primary is not known.
    unrouted: Vec<RequestId>,
    /// Requests that wait for a backoff. All are retried at the earliest of their deadlines.
    delayed: Vec<RequestId>,
    deadline: Option<Millis>,
}

impl RetryQueue {
    pub(crate) fn count_requests(&self) -> usize {
        self.unrouted.len() + self.delayed.len()
    }

    pub(crate) fn has_unrouted(&self) -> bool {
        !self.unrouted.is_empty()
    }

    pub(crate) fn push_unrouted(&mut self, id: RequestId) {
        self.unrouted.push(id);
    }

    pub(crate) fn retain_unrouted(&mut self, mut predicate: impl FnMut(RequestId) -> bool) {
        self.unrouted.retain(|&id| predicate(id));
    }

    pub(crate) fn take_unrouted(&mut self) -> Vec<RequestId> {
        std::mem::take(&mut self.unrouted)
    }

    pub(crate) fn push_delayed(&mut self, id: RequestId, deadline: Millis) {
        self.deadline = earliest(self.deadline, Some(deadline));
        self.delayed.push(id);
    }

    #[must_use]
    pub(crate) fn take_due(&mut self, now: Millis) -> Vec<RequestId> {
        match self.deadline.take_if(|deadline| *deadline <= now) {
            Some(_) => std::mem::take(&mut self.delayed),
            None => Vec::new(),
        }
    }

    pub(crate) fn poll_timeout(&self) -> Option<Millis> {
        self.deadline
    }
}
