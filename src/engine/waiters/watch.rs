//! One name's channels, its waiters, and what their attempts have observed.

use super::{
    super::{api::Id, environment::Environment},
    absence::{Absence, AbsenceDetector},
    channels::Channels,
    fairness::FairnessBackoff,
    registration::HEARTBEAT_INTERVAL,
};
use crate::{
    Millis,
    primitives::Family,
    protocol::{AbsenceStatus, Busy, Kind, RetryTrigger},
    semaphore::{Semaphore, WaiterId, Waiters},
    time::{Timer, Timers, backoff},
};
use slotmap::Key;
use std::{ops::Range, rc::Rc};

/// The longest wait between attempts, in case a message is missed.
pub(super) const MAX_RETRY_INTERVAL: Range<Millis> = 2_500..3_500;
/// How many waiters of one name join the store's queue at once. It bounds their heartbeats.
pub(super) const MAX_REGISTERED: usize = 64;
/// How long an unused watch is kept, as a contended name is soon needed again.
const IDLE_WATCH_TTL: Millis = 50;
/// How long readers leave a free lock to a writer that seems to be waiting.
const WRITER_GRACE: Millis = 100;

slotmap::new_key_type! {
    pub(super) struct WatchId;
}

pub(super) type WatchKey = (Family, Rc<str>);

/// An entry in a watch's local order.
pub(super) struct LocalWaiter {
    pub call: Id,
    /// Its holder's serial, by which waiters are kept in order of arrival.
    pub serial: u64,
}

struct Refusal {
    busy: Busy,
    received_at: Millis,
    /// When the consecutive refusals with `busy.trigger` began.
    trigger_since: Millis,
}

pub(super) struct Watch {
    key: WatchKey,
    channels: Channels,
    /// The members that are in `WaiterTable::registrations`.
    registered: Vec<Id>,
    /// When it may be removed if it has no member.
    idle_deadline: Millis,
    /// The local order. It has no permits but those that wake a waiter.
    queue: Semaphore,
    /// Where `queue` starts its search for an insertion point.
    cursor: Option<WaiterId>,
    member_count: u32,
    /// The epoch of the last notification.
    notified_epoch: u64,
    last_refusal: Option<Refusal>,
    poll_count: u32,
    fairness: FairnessBackoff,
    absence: Option<Box<AbsenceDetector>>,
    timer: Option<Timer>,
}

impl Watch {
    pub(super) fn new(kind: Kind, name: &Rc<str>, channel: Rc<str>) -> Self {
        Self {
            key: (kind.family(), name.clone()),
            channels: Channels::new(channel),
            registered: Vec::new(),
            idle_deadline: 0,
            queue: Semaphore::new(0),
            cursor: None,
            member_count: 0,
            notified_epoch: 0,
            last_refusal: None,
            poll_count: 0,
            fairness: FairnessBackoff::default(),
            absence: None,
            timer: None,
        }
    }

    pub(super) fn key(&self) -> &WatchKey {
        &self.key
    }

    // Members and the local order.

    pub(super) fn has_members(&self) -> bool {
        self.member_count > 0
    }

    pub(super) fn add_member(&mut self) {
        self.member_count += 1;
    }

    /// Returns whether the member was in the local order, where `waiter` is its entry.
    pub(super) fn remove_member(
        &mut self,
        waiters: &mut Waiters<LocalWaiter>,
        waiter: Option<WaiterId>,
    ) -> bool {
        self.member_count -= 1;
        waiter.is_some_and(|waiter| self.queue.cancel(waiters, waiter).is_some())
    }

    pub(super) fn registered_calls(&self) -> &[Id] {
        &self.registered
    }

    pub(super) fn register_call(&mut self, call: Id) {
        self.registered.push(call);
    }

    pub(super) fn unregister_call(&mut self, call: Id) {
        self.registered.retain(|&other| other != call);
    }

    pub(super) fn has_local_waiters(&self) -> bool {
        self.queue.has_waiters()
    }

    pub(super) fn enqueue_waiter(
        &mut self,
        waiters: &mut Waiters<LocalWaiter>,
        waiter: LocalWaiter,
    ) -> WaiterId {
        self.queue.enqueue_ranked(waiters, 1, waiter, |waiter| waiter.serial, &mut self.cursor)
    }

    /// Wakes up to `count` of the waiters in the local order.
    pub(super) fn wake_waiters(&mut self, waiters: &mut Waiters<LocalWaiter>, count: usize) {
        for _ in 0..count.min(MAX_REGISTERED.saturating_sub(self.registered.len())) {
            if self.queue.has_waiters() {
                self.queue.release(waiters, 1);
            }
        }
    }

    // Subscriptions and notifications.

    pub(super) fn channels(&self) -> &Channels {
        &self.channels
    }

    /// Listens on the name's channel as a waiter of `kind`, or stops.
    pub(super) fn listen(&mut self, env: &mut Environment, kind: Option<Kind>) {
        self.channels.listen(env, &self.key.1, kind);
    }

    pub(super) fn listen_outside_queue(&mut self, env: &mut Environment, kind: Kind) {
        self.channels.listen_outside_queue(env, &self.key.1, kind);
    }

    /// Returns the channel if it was not subscribed to before.
    pub(super) fn subscribe_to_notices(&mut self, env: &mut Environment, kind: Kind) -> Option<Rc<str>> {
        self.channels.subscribe_to_notices(env, &self.key.1, kind)
    }

    /// Returns the channel for notices, if it was subscribed to.
    pub(super) fn unsubscribe_from_notices(&mut self, env: &mut Environment) -> Option<Rc<str>> {
        self.channels.unsubscribe_from_notices(env, &self.key.1)
    }

    /// Takes the confirmation of a subscription. Returns whether `channel` is the one for notices.
    pub(super) fn confirm_notices(&mut self, env: &mut Environment, channel: &str) -> bool {
        let was_awaited = self.channels.is_awaiting_confirmation();
        let is_for_notices = self.channels.confirm_notices(channel);
        if is_for_notices && was_awaited {
            self.notified_epoch = env.advance_epoch();
        }
        is_for_notices
    }

    /// Takes a message on the name's channel, or the confirmation of that subscription.
    pub(super) fn record_notification(&mut self, env: &mut Environment, is_message: bool) {
        if is_message {
            self.fairness.record_message(env.now());
            self.poll_count = 0;
        }
        self.notified_epoch = env.advance_epoch();
        if let Some(detector) = &mut self.absence {
            detector.record_notification(self.notified_epoch, is_message);
        }
    }

    pub(super) fn is_notified_after(&self, epoch: u64) -> bool {
        self.notified_epoch > epoch
    }

    // Refusals and retries.

    /// The last refusal, and when it was received.
    pub(super) fn get_last_refusal(&self) -> Option<(&Busy, Millis)> {
        self.last_refusal.as_ref().map(|refusal| (&refusal.busy, refusal.received_at))
    }

    /// Takes the refusal of a waiter that is in the store's queue.
    pub(super) fn record_queued_refusal(&mut self, now: Millis, busy: Busy) {
        self.last_refusal = Some(Refusal { busy, received_at: now, trigger_since: now });
    }

    /// Takes the refusal of an attempt that was sent at `epoch` by a waiter in the local order.
    pub(super) fn record_local_refusal(&mut self, now: Millis, epoch: u64, busy: Busy) {
        if let Some(created_at) = busy.created_at {
            self.absence.get_or_insert_default().record_present(epoch, created_at);
        }
        let previous = self.last_refusal.as_ref().filter(|previous| previous.busy.trigger == busy.trigger);
        let trigger_since = previous.map_or(now, |previous| previous.trigger_since);
        self.last_refusal = Some(Refusal { busy, received_at: now, trigger_since });
        self.fairness.record_other_holder();
    }

    /// Forgets the last refusal, and resets the polling backoff.
    pub(super) fn reset_retries(&mut self) {
        (self.last_refusal, self.poll_count) = (None, 0);
    }

    /// Chooses when the local order retries after `busy` if no notification comes.
    pub(super) fn choose_retry_time(&mut self, env: &mut Environment, kind: Kind, busy: &Busy) -> Millis {
        let mut interval = env.random().u64(MAX_RETRY_INTERVAL);
        if !self.expects_notification(env, busy.trigger) {
            interval = backoff(self.poll_count, env.random());
            self.poll_count += 1;
        }
        if kind.queues_on_server() {
            // Each attempt renews the registration.
            interval = interval.min(env.random().u64(HEARTBEAT_INTERVAL));
        }
        env.now() + busy.remaining.map_or(interval, |remaining| interval.min(remaining + 1)).max(1)
    }

    fn expects_notification(&self, env: &Environment, trigger: RetryTrigger) -> bool {
        match trigger {
            RetryTrigger::Message | RetryTrigger::Writer => {
                self.channels.is_listening() && env.get_capabilities().has_notifications
            }
            // The confirmation of the subscription to notices will wake the waiter.
            RetryTrigger::Queue => self.channels.is_awaiting_confirmation(),
            _ => false,
        }
    }

    /// Whether a reader's next attempt may ignore a writer that seems to be waiting.
    pub(super) fn may_skip_writer_check(&self, now: Millis) -> bool {
        self.last_refusal.as_ref().is_some_and(|refusal| match refusal.busy.trigger {
            RetryTrigger::Writer => true,
            RetryTrigger::WaitingWriter => now >= refusal.trigger_since + WRITER_GRACE,
            _ => false,
        })
    }

    pub(super) fn classify_absence(&mut self, env: &Environment, status: AbsenceStatus) -> Absence {
        let detector = self.absence.get_or_insert_default();
        detector.classify(env.now(), status, env.get_capabilities().has_notifications)
    }

    // The fairness backoff.

    pub(super) fn get_backoff_end(&self, env: &Environment) -> Option<Millis> {
        self.fairness
            .get_end(env.now(), env.round_trip(), env.backend().0.count_messages_per_release())
            .filter(|_| !self.channels.has_extra_channel())
    }

    pub(super) fn record_yield(&mut self, now: Millis) {
        self.fairness.record_yield(now);
    }

    pub(super) fn record_grant(&mut self, now: Millis) {
        self.fairness.record_grant(now);
    }

    pub(super) fn record_release_sent(&mut self, env: &Environment) {
        let own_count =
            if self.channels.is_listening() { env.backend().0.count_messages_per_release() } else { 0 };
        self.fairness.record_release_sent(own_count);
    }

    pub(super) fn record_released(&mut self, now: Millis, listeners: u32) {
        self.fairness.record_released(now, listeners);
    }

    // The timer.

    pub(super) fn get_timer_time(&self, timers: &Timers) -> Option<Millis> {
        timers.get_time(self.timer)
    }

    /// Sets, moves or clears the timer of this watch, whose key in `timers` is `id`.
    pub(super) fn set_timer(&mut self, timers: &mut Timers, id: WatchId, time: Option<Millis>) {
        timers.set(id.data().as_ffi(), &mut self.timer, time);
    }

    pub(super) fn idle_deadline(&self) -> Millis {
        self.idle_deadline
    }

    pub(super) fn extend_idle_deadline(&mut self, env: &Environment) {
        self.idle_deadline = env.now() + IDLE_WATCH_TTL + 2 * env.round_trip();
    }
}
