//! Fairness between clients, where the store has no queue, as on a quorum.
//!
//! A release reports how many clients it notified. The releaser then skips that many releases, so
//! the others go first. If none of them takes the lock within a grace period, it contends again.

use crate::Millis;

const MIN_GRACE: Millis = 2;
/// The grace period doubles while it goes unused, to reach a distant waiter.
const MAX_DOUBLINGS: u32 = 6;
/// After an unused grace period there is none for this many times as long, so that a subscriber
/// that never acquires costs little.
const COOLDOWN_FACTOR: Millis = 4;

#[derive(Debug, Default)]
pub(super) struct FairnessBackoff {
    /// Messages received since our last release was sent.
    received_count: u32,
    expected_count: u32,
    /// How many of them our own release causes.
    own_count: u32,
    last_release: Millis,
    listener_count: u32,
    /// Since when we have been yielding with no sign of another client.
    idle_since: Option<Millis>,
    doublings: u32,
    cooldown_end: Millis,
}

impl FairnessBackoff {
    pub(super) fn record_release_sent(&mut self, own_count: u32) {
        (self.received_count, self.expected_count, self.own_count) = (0, 0, own_count);
    }

    pub(super) fn record_released(&mut self, now: Millis, listeners: u32) {
        let others = listeners.saturating_sub(self.own_count);
        let has_new_listener = others > std::mem::replace(&mut self.listener_count, others);
        if others > 0 && (has_new_listener || now >= self.cooldown_end) {
            (self.expected_count, self.last_release) = (listeners, now);
        }
    }

    pub(super) fn record_message(&mut self, now: Millis) {
        self.received_count = self.received_count.saturating_add(1);
        self.last_release = now;
        if self.received_count > self.own_count {
            self.record_other_holder();
        }
    }

    pub(super) fn record_other_holder(&mut self) {
        (self.idle_since, self.doublings, self.cooldown_end) = (None, 0, 0);
    }

    pub(super) fn record_yield(&mut self, now: Millis) {
        self.idle_since.get_or_insert(now);
    }

    pub(super) fn record_grant(&mut self, now: Millis) {
        if let Some(since) = self.idle_since.take() {
            self.cooldown_end = now + COOLDOWN_FACTOR * (now - since);
            self.doublings = (self.doublings + 1).min(MAX_DOUBLINGS);
        }
        self.expected_count = 0;
    }

    /// When to contend again, if that is later than `now`.
    pub(super) fn get_end(
        &self,
        now: Millis,
        round_trip: Millis,
        messages_per_release: u32,
    ) -> Option<Millis> {
        let missing_count = self.expected_count.saturating_sub(self.received_count.max(self.own_count));
        let clients_ahead = missing_count.div_ceil(messages_per_release).min(64);
        let grace =
            (MIN_GRACE << self.doublings) + (MIN_GRACE + 2 * round_trip) * Millis::from(clients_ahead);
        Some(self.last_release + grace).filter(|&end| clients_ahead > 0 && end > now)
    }
}
