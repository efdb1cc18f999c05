//! The holder's side of a forced release. The store renames the hold to a placeholder, which blocks
//! the name, and publishes a message. The holder checks its leases, reports the loss, and only then
//! releases the placeholder.

use super::environment::Environment;
use crate::{
    Millis,
    primitives::{MAX_PREFIX_LENGTH, get_revocation_channel},
};
use std::rc::Rc;

/// The longest time for which a hold goes unchecked before its client subscribes.
const MAX_SUBSCRIBE_DELAY: Millis = 500;

/// The subscription to forced releases. A brief lease ends before it is made.
#[derive(Default)]
pub(super) struct RevocationListener {
    /// Present while subscribed.
    channel: Option<Rc<str>>,
    /// When to subscribe; or to poll, while no message can arrive.
    deadline: Option<Millis>,
    is_confirmed: bool,
    due_check: Option<CheckReason>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CheckReason {
    Notification,
    Poll,
}

impl RevocationListener {
    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        self.deadline
    }

    /// Takes a message, or a confirmation before which one may have been missed. Returns whether
    /// `channel` is its own.
    pub(super) fn record_notification(&mut self, channel: &str) -> bool {
        let is_own = self.channel.as_deref() == Some(channel);
        if is_own {
            (self.is_confirmed, self.due_check) = (true, Some(CheckReason::Notification));
        }
        is_own
    }

    pub(super) fn take_due_check(&mut self) -> Option<CheckReason> {
        self.due_check.take()
    }

    pub(super) fn stop(&mut self, env: &mut Environment) {
        if let Some(channel) = std::mem::take(self).channel {
            env.set_subscription(&channel, &channel, false);
        }
    }

    /// Subscribes once a hold has gone unconfirmed for the delay, and polls while that does not work.
    pub(super) fn update(
        &mut self,
        env: &mut Environment,
        find_oldest_confirmation: impl FnOnce() -> Option<Millis>,
    ) {
        let (now, delay) = (env.now(), (env.config().timeout / 6).clamp(1, MAX_SUBSCRIBE_DELAY));
        if self.can_receive(env) {
            self.deadline = None;
            return;
        }
        if now < *self.deadline.get_or_insert(now + delay) {
            return;
        }
        self.deadline = Some(now + 2 * delay);
        if self.channel.is_some() {
            self.due_check.get_or_insert(CheckReason::Poll);
            return;
        }
        let subscribe_at = find_oldest_confirmation().unwrap_or(now) + delay;
        if now < subscribe_at {
            self.deadline = Some(subscribe_at);
        } else {
            let channel = self.channel.insert(get_revocation_channel(&env.config().prefix).into());
            env.set_subscription(channel, channel, true);
        }
    }

    /// On a cluster, the node with the subscription can be down while those with the leases are not.
    fn can_receive(&self, env: &Environment) -> bool {
        self.is_confirmed
            && env.get_capabilities().has_notifications
            && env.config().prefix.len() <= MAX_PREFIX_LENGTH
            && self.channel.as_ref().is_some_and(|channel| env.find_fault(channel, None).is_none())
    }
}
