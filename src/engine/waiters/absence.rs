//! Tells a record that was completed, such as a latch that has opened, from one that the store has
//! lost. Neither has a key.

use crate::{Millis, protocol::AbsenceStatus};

/// How long the message of a completion may lag behind the reply that found no key.
const MESSAGE_TIMEOUT: Millis = 500;

/// What the waiters of one record have observed, by the engine's epoch.
#[derive(Default)]
pub(super) struct AbsenceDetector {
    /// The start of the last attempt that found the record.
    present_epoch: u64,
    /// When that record was created, in the store's microseconds.
    created_at: u64,
    message_epoch: u64,
    /// 0 until a subscription is confirmed.
    subscribed_epoch: u64,
    absent_since: Option<Millis>,
}

pub(in crate::engine) enum Absence {
    Completed,
    /// A message may still come within this time.
    Undecided(Millis),
    Lost,
}

impl AbsenceDetector {
    pub(super) fn record_present(&mut self, epoch: u64, created_at: u64) {
        (self.present_epoch, self.created_at, self.absent_since) =
            (self.present_epoch.max(epoch), created_at, None);
    }

    pub(super) fn record_notification(&mut self, epoch: u64, is_message: bool) {
        *if is_message { &mut self.message_epoch } else { &mut self.subscribed_epoch } = epoch;
    }

    pub(super) fn classify(
        &mut self,
        now: Millis,
        status: AbsenceStatus,
        has_notifications: bool,
    ) -> Absence {
        let was_subscribed = has_notifications && (1..=self.present_epoch).contains(&self.subscribed_epoch);
        // A restart or failover can bring back the status of an earlier record.
        let is_current = status.time >= self.created_at.max(1);
        if self.message_epoch > self.present_epoch || (is_current && (status.is_completed || !was_subscribed))
        {
            return Absence::Completed;
        }
        match (*self.absent_since.get_or_insert(now) + MESSAGE_TIMEOUT).saturating_sub(now) {
            0 => Absence::Lost,
            remaining => Absence::Undecided(remaining),
        }
    }
}
