//! The waiters that are in, or are joining, the store's queue, and when each makes its next attempt.

use super::{
    super::{
        api::Id,
        effect::{AttemptStart, Effect},
        environment::Environment,
        hold::Hold,
    },
    registration::{HEARTBEAT_INTERVAL, Registration},
};
use crate::{
    IdMap, Millis,
    protocol::{Busy, Notice, Position, QueueMode},
    time::{Timer, Timers, backoff, earliest},
};
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Registrations {
    entries: IdMap<Box<Entry>>,
    /// Calls by their holder's serial, which notices carry.
    by_serial: IdMap<Id>,
    timers: Timers,
    /// May list calls that have ended.
    wakeups: VecDeque<Id>,
}

struct Entry {
    /// `None` until the first reply.
    registration: Option<Registration>,
    serial: u64,
    supports_handover: bool,
    state: State,
    timer: Option<Timer>,
    poll_count: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Woken,
    /// With `has_notice`, the attempt may have run before what a notice has announced since.
    Attempting {
        has_notice: bool,
    },
}

impl Registrations {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.by_serial.is_empty()
    }

    pub(super) fn has_wakeups(&self) -> bool {
        !self.wakeups.is_empty()
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        self.timers.get_next()
    }

    pub(super) fn contains(&self, id: Id) -> bool {
        self.entries.contains_key(&id)
    }

    pub(super) fn is_listener(&self, id: Id) -> bool {
        self.entries
            .get(&id)
            .and_then(|entry| entry.registration.as_ref())
            .is_some_and(Registration::is_listener)
    }

    pub(super) fn begin_attempt(&mut self, now: Millis, id: Id, hold: &Hold, may_yield: bool) -> QueueMode {
        let (serial, state) = (hold.holder().serial, State::Attempting { has_notice: false });
        let supports_handover = hold.kind().supports_handover();
        let entry = self.entries.entry(id).or_insert_with(|| {
            Box::new(Entry {
                registration: None,
                serial,
                supports_handover,
                state,
                timer: None,
                poll_count: 0,
            })
        });
        self.by_serial.remove(&std::mem::replace(&mut entry.serial, serial));
        self.by_serial.insert(serial, id);
        entry.state = state;
        self.timers.set(id, &mut entry.timer, None);
        entry
            .registration
            .as_ref()
            .map_or(QueueMode::Join { rank: 0, may_yield }, |known| known.get_queue_mode(now, may_yield))
    }

    /// Takes the refusal of `attempt`.
    pub(super) fn record_position(
        &mut self,
        env: &mut Environment,
        id: Id,
        busy: &Busy,
        position: Position,
        attempt: AttemptStart,
    ) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let registration = Registration::new(entry.registration.as_ref(), position, attempt);
        let (now, heartbeat) = (env.now(), env.random().u64(HEARTBEAT_INTERVAL));
        let has_notifications = env.get_capabilities().has_notifications;
        let retry_at = registration.get_retry_time(now, busy, heartbeat, has_notifications, || {
            entry.poll_count += 1;
            backoff(entry.poll_count - 1, env.random())
        });
        entry.registration = Some(registration);
        self.timers.set(id, &mut entry.timer, Some(retry_at));
        if std::mem::replace(&mut entry.state, State::Idle) == (State::Attempting { has_notice: true }) {
            self.wake(id);
        }
    }

    /// Returns whether it was there.
    pub(super) fn remove(&mut self, id: Id) -> bool {
        let Some(mut entry) = self.entries.remove(&id) else { return false };
        self.timers.set(id, &mut entry.timer, None);
        self.by_serial.remove(&entry.serial);
        true
    }

    /// Makes a call attempt now, or again after its attempt in flight.
    pub(super) fn wake(&mut self, id: Id) {
        if let Some(registration) = self.entries.get_mut(&id).and_then(|entry| entry.registration.as_mut()) {
            registration.require_full_attempt();
        }
        self.schedule(id);
    }

    pub(super) fn wake_if_idle(&mut self, id: Id) {
        if self.entries.get(&id).is_some_and(|entry| entry.state == State::Idle) {
            self.wake(id);
        }
    }

    fn schedule(&mut self, id: Id) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        self.timers.set(id, &mut entry.timer, None);
        match entry.state {
            State::Idle => {
                entry.state = State::Woken;
                self.wakeups.push_back(id);
            }
            State::Woken => {}
            State::Attempting { .. } => entry.state = State::Attempting { has_notice: true },
        }
    }

    pub(super) fn handle_notice(&mut self, env: &mut Environment, serial: u64, notice: Notice) {
        let Some(&id) = self.by_serial.get(&serial) else { return };
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let is_attempting = matches!(entry.state, State::Attempting { .. });
        match (notice, entry.registration.as_mut().filter(|_| !is_attempting)) {
            (Notice::Next, Some(registration)) if entry.state == State::Idle => {
                let retry_at = registration.promote(env.now(), entry.supports_handover);
                let retry_at = earliest(self.timers.get_time(entry.timer), retry_at);
                self.timers.set(id, &mut entry.timer, retry_at);
            }
            (Notice::Granted { token, reserved_tokens, timestamp }, Some(registration))
                if entry.supports_handover =>
            {
                let Some(AttemptStart { sent, epoch }) = registration.match_handover(timestamp) else {
                    return self.wake(id);
                };
                entry.state = State::Attempting { has_notice: false };
                env.push_effect(Effect::Inherit { id, token, reserved_tokens, sent, epoch });
            }
            _ => self.wake(id),
        }
    }

    pub(super) fn fire_timers(&mut self, now: Millis) {
        while let Some(id) = self.timers.get_due(now) {
            self.schedule(id);
        }
    }

    pub(super) fn poll_wakeup(&mut self) -> Option<Id> {
        loop {
            let id = self.wakeups.pop_front()?;
            if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.state == State::Woken) {
                entry.state = State::Attempting { has_notice: false };
                return Some(id);
            }
        }
    }
}
