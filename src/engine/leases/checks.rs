//! Spreads a check of all holds over several turns. A request for each at once would raise the
//! peak memory by a fifth.

use super::index::HoldId;
use crate::Millis;

const MIN_BATCH_SIZE: usize = 1024;
const MAX_BATCH_COUNT: usize = 50;
/// How long an unanswered batch delays the next.
const BATCH_TIMEOUT: Millis = 50;

#[derive(Default)]
pub(super) struct CheckQueue {
    /// Last first.
    unchecked: Vec<HoldId>,
    batch_size: usize,
    /// The last hold of the previous batch, and when to stop waiting for its response.
    last_checked: Option<(HoldId, Millis)>,
}

impl CheckQueue {
    pub(super) fn new(mut holds: Vec<HoldId>) -> Self {
        holds.reverse();
        Self {
            batch_size: (holds.len() / MAX_BATCH_COUNT).max(MIN_BATCH_SIZE),
            unchecked: holds,
            last_checked: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unchecked.is_empty()
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        self.last_checked.map(|(_, deadline)| deadline)
    }

    /// The holds to check now: none until the previous batch is answered or has timed out.
    pub(super) fn take_batch(&mut self, now: Millis, has_request: impl Fn(HoldId) -> bool) -> Vec<HoldId> {
        if self.last_checked.is_some_and(|(id, deadline)| now < deadline && has_request(id)) {
            return Vec::new();
        }
        let mut batch = self.unchecked.split_off(self.unchecked.len().saturating_sub(self.batch_size));
        batch.reverse();
        self.last_checked = batch.last().filter(|_| !self.is_empty()).map(|&id| (id, now + BATCH_TIMEOUT));
        batch
    }
}
