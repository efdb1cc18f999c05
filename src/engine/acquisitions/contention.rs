//! What the acquisitions of one name have learned. It exists once one has been refused or has failed.

use super::super::api::Id;
use crate::{Error, Millis};

#[derive(Default)]
pub(super) struct ContentionState {
    /// Until when the name is known to have been held.
    held_until: Millis,
    /// Why the last wait timed out, and when. It explains the timeouts of the calls queued behind.
    last_fault: Option<(Error, Millis)>,
    /// An error that the calls up to this id, which were queued behind it, would only repeat.
    shared_failure: Option<(Error, Id)>,
    /// When the restart guard will stop holding back grants.
    hold_back_end: Millis,
    /// The calls that wait for that, in order.
    held_back: Vec<Id>,
    /// The epoch at which this client last force-released the name.
    revocation_epoch: u64,
}

impl ContentionState {
    pub(super) fn record_held(&mut self, now: Millis) {
        self.held_until = now + 1;
    }

    pub(super) fn was_held_since(&self, since: Millis) -> bool {
        self.held_until > since
    }

    pub(super) fn record_fault(&mut self, now: Millis, error: Error) {
        self.last_fault = Some((error, now));
    }

    pub(super) fn get_fault_since(&self, since: Millis) -> Option<&Error> {
        self.last_fault.as_ref().filter(|(_, time)| *time >= since).map(|(error, _)| error)
    }

    pub(super) fn record_failure(&mut self, error: Error, last_id: Id) {
        self.shared_failure = Some((error, last_id));
    }

    pub(super) fn get_failure(&self, id: Id) -> Option<&Error> {
        self.shared_failure.as_ref().filter(|(_, last_id)| id <= *last_id).map(|(error, _)| error)
    }

    pub(super) fn hold_back_end(&self) -> Millis {
        self.hold_back_end
    }

    pub(super) fn set_hold_back_end(&mut self, end: Millis) {
        self.hold_back_end = end;
    }

    pub(super) fn add_held_back(&mut self, id: Id) {
        self.held_back.insert(self.held_back.partition_point(|&other| other < id), id);
    }

    pub(super) fn take_held_back(&mut self) -> Vec<Id> {
        std::mem::take(&mut self.held_back)
    }

    pub(super) fn revocation_epoch(&self) -> u64 {
        self.revocation_epoch
    }

    pub(super) fn record_revocation(&mut self, epoch: u64) {
        self.revocation_epoch = epoch;
    }
}
