//! The acquisitions that wait for a release. A watch is one name's channels and its waiters.
//!
//! Where the store has a queue, a waiter joins it and is then woken by a notice of its own. The other
//! waiters are in the watch's local order: a message or the watch's timer wakes the first of them, and
//! each that is granted wakes two more.

mod absence;
mod channels;
mod fairness;
mod registration;
mod registrations;
mod watch;
mod watch_index;

use super::{
    api::Id,
    effect::{AttemptStart, RetryFlags},
    environment::Environment,
    hold::Hold,
};
use crate::{
    IdMap, Millis,
    primitives::{QUEUE_CAPACITY, Side},
    protocol::{AbsenceStatus, Busy, Kind, Notice, Position, QueueMode, RetryTrigger},
    semaphore::{WaiterId, Waiters},
    time::{Timers, earliest},
};
pub(super) use absence::Absence;
use foldhash::fast::FixedState;
use registration::MIN_WAIT_TO_YIELD;
use registrations::Registrations;
use slotmap::{KeyData, SlotMap};
use std::rc::Rc;
use watch::{LocalWaiter, MAX_REGISTERED, MAX_RETRY_INTERVAL, Watch, WatchId};
use watch_index::WatchIndex;

pub(super) struct WaiterTable {
    watches: SlotMap<WatchId, Watch>,
    index: WatchIndex,
    members: IdMap<Member>,
    waiters: Waiters<LocalWaiter>,
    timers: Timers,
    registrations: Registrations,
}

struct Member {
    watch: WatchId,
    /// Its entry in the local order. `None` during an attempt or a pause, and while it is registered.
    waiter: Option<WaiterId>,
    has_waited: bool,
}

impl WaiterTable {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self {
            watches: SlotMap::with_key(),
            index: WatchIndex::new(hasher),
            members: IdMap::default(),
            waiters: Waiters::default(),
            timers: Timers::default(),
            registrations: Registrations::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.watches.is_empty()
            && self.members.is_empty()
            && self.waiters.is_empty()
            && self.registrations.is_empty()
    }

    pub(super) fn has_wakeups(&self) -> bool {
        self.waiters.has_woken() || self.registrations.has_wakeups()
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        earliest(self.timers.get_next(), self.registrations.poll_timeout())
    }

    fn find_watch(&self, hold: &Hold) -> Option<WatchId> {
        if !self.index.has_names() || hold.kind().has_waiter_channels() {
            return None;
        }
        self.index.find_by_name(hold.kind(), hold.name())
    }

    /// Whether calls wait for the name of `hold`, or did until recently.
    pub(super) fn is_watched(&self, hold: &Hold) -> bool {
        self.find_watch(hold).is_some()
    }

    pub(super) fn get_last_refusal(&self, hold: &Hold) -> Option<(&Busy, Millis)> {
        self.watches[self.find_watch(hold)?].get_last_refusal()
    }

    fn create_watch(&mut self, kind: Kind, name: &Rc<str>, channel: Rc<str>) -> WatchId {
        self.watches.insert(Watch::new(kind, name, channel))
    }

    fn find_or_create_watch(&mut self, kind: Kind, name: &Rc<str>) -> WatchId {
        self.index.find_by_name(kind, name).unwrap_or_else(|| {
            let id = self.create_watch(kind, name, kind.get_channel(name).concat().into());
            let watch = &self.watches[id];
            self.index.insert_name(watch.key(), id);
            self.index.claim_channel(watch.channels().main(), id);
            id
        })
    }

    fn remove_watch(&mut self, env: &mut Environment, id: WatchId) {
        self.listen(env, id, None);
        self.set_timer(id, None);
        let Some(mut watch) = self.watches.remove(id) else { return };
        if let Some(channel) = watch.unsubscribe_from_notices(env) {
            self.index.remove_channel(&channel, id);
        }
        self.index.remove_channel(watch.channels().main(), id);
        self.index.remove_name(watch.key(), id);
    }

    /// Makes the call `id` a member of its watch.
    fn join(&mut self, id: Id, hold: &Hold) -> WatchId {
        let (kind, name) = (hold.kind(), hold.name());
        self.members.get(&id).map(|member| member.watch).unwrap_or_else(|| {
            let watch = match kind.has_waiter_channels() {
                true => self.create_watch(
                    kind,
                    name,
                    format!("{}:{}", kind.get_channel(name).concat(), hold.holder()).into(),
                ),
                false => self.find_or_create_watch(kind, name),
            };
            self.watches[watch].add_member();
            self.members.insert(id, Member { watch, waiter: None, has_waited: false });
            watch
        })
    }

    /// Listens on the name's channel as a waiter of `kind`, or stops.
    fn listen(&mut self, env: &mut Environment, id: WatchId, kind: Option<Kind>) {
        let watch = &mut self.watches[id];
        if self.index.claim_channel(watch.channels().main(), id) {
            watch.listen(env, kind);
        }
    }

    fn has_listener(&self, id: WatchId) -> bool {
        self.watches[id].registered_calls().iter().any(|&call| self.registrations.is_listener(call))
    }

    /// Chooses how the next attempt of a call that will wait until `deadline` uses the store's queue.
    pub(super) fn begin_attempt(
        &mut self,
        env: &Environment,
        id: Id,
        hold: &Hold,
        deadline: Option<Millis>,
    ) -> QueueMode {
        if !self.find_watch(hold).is_some_and(|watch| self.watches[watch].channels().can_receive_notices()) {
            return QueueMode::Check;
        }
        let may_yield = deadline.is_none_or(|deadline| deadline >= env.now() + MIN_WAIT_TO_YIELD);
        self.register(env.now(), id, hold, may_yield)
    }

    /// Registers the call `id` unless it is registered, and marks its attempt as in flight.
    fn register(&mut self, now: Millis, id: Id, hold: &Hold, may_yield: bool) -> QueueMode {
        let watch = self.join(id, hold);
        if !self.registrations.contains(id) {
            self.watches[watch].register_call(id);
        }
        self.registrations.begin_attempt(now, id, hold, may_yield)
    }

    /// Returns whether the call was registered.
    fn unregister(&mut self, id: Id, watch: WatchId) -> bool {
        self.watches[watch].unregister_call(id);
        self.registrations.remove(id)
    }

    pub(super) fn handle_notice(&mut self, env: &mut Environment, serial: u64, notice: Notice) {
        self.registrations.handle_notice(env, serial, notice);
    }

    fn set_timer(&mut self, id: WatchId, time: Option<Millis>) {
        self.watches[id].set_timer(&mut self.timers, id, time);
    }

    /// Wakes up to `count` of the waiters in the local order.
    fn wake(&mut self, id: WatchId, count: usize) {
        self.watches[id].wake_waiters(&mut self.waiters, count);
    }

    /// Makes the first waiter on the name of `hold` retry now.
    pub(super) fn wake_first(&mut self, hold: &Hold) {
        if let Some(watch) = self.find_watch(hold) {
            match self.watches[watch].registered_calls().first() {
                Some(&id) => self.registrations.wake(id),
                None => self.wake(watch, 1),
            }
        }
    }

    fn enqueue(&mut self, id: Id, hold: &Hold, watch: WatchId) {
        let entry = LocalWaiter { call: id, serial: hold.holder().serial };
        let waiter = self.watches[watch].enqueue_waiter(&mut self.waiters, entry);
        self.members.insert(id, Member { watch, waiter: Some(waiter), has_waited: true });
    }

    /// Whether others, in this client or another, are ahead of a new contender.
    pub(super) fn has_others_ahead(&self, env: &Environment, hold: &Hold) -> bool {
        let Some(watch) = self.find_watch(hold).map(|id| &self.watches[id]) else { return false };
        watch.has_local_waiters()
            || watch.registered_calls().len() >= MAX_REGISTERED
            || (hold.kind().weight() == QUEUE_CAPACITY && watch.get_backoff_end(env).is_some())
    }

    /// Makes a call wait behind those others before its first attempt.
    pub(super) fn wait_behind_others(
        &mut self,
        env: &mut Environment,
        id: Id,
        hold: &Hold,
        deadline: Option<Millis>,
    ) {
        let (now, watch_id) = (env.now(), self.find_or_create_watch(hold.kind(), hold.name()));
        let watch = &mut self.watches[watch_id];
        if let Some(end) = watch.get_backoff_end(env).filter(|_| !watch.has_local_waiters()) {
            // Cap the fairness delay at 1/4 of the remaining `wait`.
            let latest = deadline.map(|deadline| now + deadline.saturating_sub(now) / 4);
            watch.record_yield(now);
            self.set_timer(watch_id, earliest(Some(end), latest));
        }
        self.join(id, hold);
        if !env.can_use_queue(hold.kind()) {
            self.listen(env, watch_id, Some(hold.kind()));
        }
        self.enqueue(id, hold, watch_id);
    }

    /// Makes a call wait, as its `attempt` was refused.
    pub(super) fn wait(
        &mut self,
        env: &mut Environment,
        id: Id,
        hold: &Hold,
        attempt: AttemptStart,
        busy: Busy,
    ) {
        if hold.kind().has_waiter_channels() && busy.position.is_some() && !self.registrations.contains(id) {
            // It needs no notice channel, so it has joined with its first attempt.
            self.register(env.now(), id, hold, false);
        }
        match busy.position.filter(|_| self.registrations.contains(id)) {
            Some(position) => self.wait_in_store_queue(env, id, hold, attempt, busy, position),
            None => self.wait_locally(env, id, hold, attempt.epoch, busy),
        }
    }

    /// Makes a registered call wait for a notice at `position`.
    fn wait_in_store_queue(
        &mut self,
        env: &mut Environment,
        id: Id,
        hold: &Hold,
        attempt: AttemptStart,
        busy: Busy,
        position: Position,
    ) {
        let watch = self.join(id, hold);
        self.members.insert(id, Member { watch, waiter: None, has_waited: true });
        self.registrations.record_position(env, id, &busy, position, attempt);
        self.listen(env, watch, self.has_listener(watch).then_some(hold.kind()));
        if self.watches[watch].is_notified_after(attempt.epoch) && self.registrations.is_listener(id) {
            self.registrations.wake(id);
        }
        if position.is_head.is_some() {
            self.watches[watch].record_queued_refusal(env.now(), busy);
        }
        self.wake(watch, 1);
    }

    /// Makes a call wait in the local order, as its attempt that was sent at `epoch` was refused.
    fn wait_locally(&mut self, env: &mut Environment, id: Id, hold: &Hold, epoch: u64, busy: Busy) {
        let (kind, watch_id) = (hold.kind(), self.join(id, hold));
        // If a request to join has been declined, repeating it at once would not help.
        let was_declined = self.unregister(id, watch_id);
        let uses_queue = env.can_use_queue(kind) && self.subscribe_to_notices(env, watch_id, kind);
        let needs_channel = !uses_queue || busy.trigger != RetryTrigger::Queue || self.has_listener(watch_id);
        self.listen(env, watch_id, needs_channel.then_some(kind));

        let watch = &mut self.watches[watch_id];
        let can_join = uses_queue && !was_declined && watch.channels().can_receive_notices();
        let needs_wakeup = can_join || watch.is_notified_after(epoch);
        let retry_at = watch.choose_retry_time(env, kind, &busy);
        watch.record_local_refusal(env.now(), epoch, busy);
        self.enqueue(id, hold, watch_id);
        self.set_timer(watch_id, Some(retry_at));
        if needs_wakeup {
            self.schedule_wakeup(env, watch_id);
        }
    }

    /// Returns false if the channel belongs to another watch.
    fn subscribe_to_notices(&mut self, env: &mut Environment, id: WatchId, kind: Kind) -> bool {
        let watch = &mut self.watches[id];
        let owns_channels = self.index.claim_channel(watch.channels().main(), id);
        if owns_channels && let Some(channel) = watch.subscribe_to_notices(env, kind) {
            self.index.insert_channel(channel, id);
        }
        owns_channels
    }

    pub(super) fn classify_absence(
        &mut self,
        env: &Environment,
        hold: &Hold,
        status: AbsenceStatus,
    ) -> Absence {
        let watch = self.find_or_create_watch(hold.kind(), hold.name());
        self.watches[watch].classify_absence(env, status)
    }

    /// The next call to retry.
    pub(super) fn poll_wakeup(&mut self, env: &Environment) -> Option<(Id, RetryFlags)> {
        if let Some(id) = self.registrations.poll_wakeup() {
            return Some((id, RetryFlags::ALL));
        }
        let id = self.waiters.poll_woken()?.call;
        let member = self.members.get_mut(&id)?;
        member.waiter = None;
        let skip_writer_check = self.watches[member.watch].may_skip_writer_check(env.now());
        Some((id, RetryFlags { skip_writer_check, ..RetryFlags::ALL }))
    }

    /// Takes a message, or the confirmation of a subscription.
    pub(super) fn handle_notification(&mut self, env: &mut Environment, channel: &str, is_message: bool) {
        let Some(id) = self.index.find_by_channel(channel) else { return };
        let watch = &mut self.watches[id];
        if watch.confirm_notices(env, channel) {
            // Before this confirmation, notices were missed and their waiters removed.
            watch.registered_calls().iter().for_each(|&call| self.registrations.wake_if_idle(call));
            self.wake(id, MAX_REGISTERED);
        } else if is_message || watch.channels().is_listening() {
            watch.record_notification(env, is_message);
            for &call in watch.registered_calls() {
                if self.registrations.is_listener(call) {
                    self.registrations.wake(call);
                }
            }
            self.schedule_wakeup(env, id);
        }
    }

    fn schedule_wakeup(&mut self, env: &Environment, id: WatchId) {
        let watch = &self.watches[id];
        match watch.get_backoff_end(env) {
            Some(end) if watch.has_local_waiters() => {
                // Every release moves every backoff, and bringing a host's timer forward is slow.
                let tolerance = end..=end + (end - env.now());
                if !watch.get_timer_time(&self.timers).is_some_and(|time| tolerance.contains(&time)) {
                    self.set_timer(id, Some(end));
                }
            }
            _ => self.wake(id, 1),
        }
    }

    pub(super) fn fire_timers(&mut self, env: &mut Environment, budget: usize) {
        self.registrations.fire_timers(env.now());
        for _ in 0..budget {
            let Some(id) = self.timers.get_due(env.now()).map(|key| WatchId::from(KeyData::from_ffi(key)))
            else {
                return;
            };
            let watch = &self.watches[id];
            if watch.has_members() {
                self.wake(id, 1);
                self.set_timer(id, Some(env.now() + MAX_RETRY_INTERVAL.start));
            } else if let Some(end) = watch.get_backoff_end(env) {
                self.set_timer(id, Some(end));
            } else {
                self.remove_watch(env, id);
            }
        }
    }

    /// A call retries on its own timer for now.
    pub(super) fn pause(&mut self, env: &mut Environment, id: Id, hold: &Hold, stays_visible: bool) {
        if hold.kind().has_waiter_channels() {
            // Its holder, and so its channel, may have changed.
            self.leave(env, id, hold, false);
        } else if let Some(watch) = self.find_watch(hold) {
            self.wake_smaller_request(env, watch, hold);
        }
        // Another client's hold-back may end sooner. Its readers yield only to a subscribed writer.
        if stays_visible && hold.kind().side() == Some(Side::Exclusive) {
            let watch = self.join(id, hold);
            if self.index.claim_channel(self.watches[watch].channels().main(), watch) {
                self.watches[watch].listen_outside_queue(env, hold.kind());
            }
        }
    }

    /// A request for fewer permits may fit where this one did not.
    fn wake_smaller_request(&mut self, env: &Environment, id: WatchId, hold: &Hold) {
        if hold.kind().counts_permits() {
            let time = self.watches[id].get_timer_time(&self.timers);
            self.set_timer(id, earliest(time, Some(env.now() + 5)));
        }
    }

    /// A call has stopped contending, and wakes those that take over from it.
    pub(super) fn leave(&mut self, env: &mut Environment, id: Id, hold: &Hold, is_granted: bool) {
        if self.watches.is_empty() {
            return;
        }
        let member = self.members.remove(&id);
        let Some(watch_id) = member.as_ref().map(|member| member.watch).or_else(|| self.find_watch(hold))
        else {
            return;
        };
        let kind = hold.kind();
        let was_registered = self.unregister(id, watch_id);
        // A subscriber to a read-write lock counts as a waiting writer, and blocks readers.
        if was_registered && kind.side().is_some() && !self.has_listener(watch_id) {
            self.listen(env, watch_id, None);
        }
        let watch = &mut self.watches[watch_id];
        let was_waiting =
            member.as_ref().is_some_and(|member| watch.remove_member(&mut self.waiters, member.waiter));
        if is_granted && kind.weight() == QUEUE_CAPACITY {
            watch.record_grant(env.now());
        }
        if kind.has_waiter_channels() {
            self.remove_watch(env, watch_id);
        } else if !watch.has_members() {
            self.mark_idle(env, watch_id, kind, member.is_some_and(|member| member.has_waited));
        } else if was_waiting {
            self.wake_smaller_request(env, watch_id, hold);
        } else {
            self.wake(watch_id, if is_granted { 2 } else { 1 });
        }
    }

    /// Schedules the removal of a watch that has no member, after a call of `kind` has left.
    fn mark_idle(&mut self, env: &mut Environment, id: WatchId, kind: Kind, has_waited: bool) {
        if kind.side().is_some() {
            self.listen(env, id, None);
        }
        let watch = &mut self.watches[id];
        watch.reset_retries();
        // A call that did not wait must not keep the watch, or every later one would use the queue.
        if has_waited || !env.can_use_queue(kind) {
            watch.extend_idle_deadline(env);
        }
        watch.set_timer(&mut self.timers, id, Some(watch.idle_deadline()));
    }

    pub(super) fn record_release_sent(&mut self, env: &Environment, hold: &Hold) {
        if let Some(id) = self.find_watch(hold).filter(|_| hold.kind().weight() == QUEUE_CAPACITY) {
            self.watches[id].record_release_sent(env);
        }
    }

    pub(super) fn record_released(&mut self, env: &Environment, name: &Rc<str>, kind: Kind, listeners: u32) {
        let id = self.find_or_create_watch(kind, name);
        let watch = &mut self.watches[id];
        watch.record_released(env.now(), listeners);
        if !watch.has_members() {
            watch.extend_idle_deadline(env);
            watch.set_timer(&mut self.timers, id, Some(watch.idle_deadline()));
        }
    }
}
