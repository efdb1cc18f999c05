//! A waiter that is in the store's queue. It waits for a notice, and repeats its request so that its
//! entry does not expire.

use super::super::effect::AttemptStart;
use crate::{
    Millis,
    protocol::{Busy, MAX_HANDOVER_DELAY, Position, QueueMode, RetryTrigger, WAITER_TTL},
};
use std::ops::Range;

/// From one request to the next. It leaves a request at least a second to arrive.
pub(super) const HEARTBEAT_INTERVAL: Range<Millis> = WAITER_TTL - 1_200..WAITER_TTL - 1_000;
/// The shortest interval for a waiter that is not known to be the head. Otherwise all of them would
/// poll a holder that has a short ttl.
const MIN_FOLLOWER_INTERVAL: Millis = 250;
/// How long a new head relies on notices alone. It then listens on the name's channel too, where
/// other libraries announce their releases.
const LISTEN_DELAY: Millis = 100;
/// The shortest remaining `wait` with which a free name is left to other libraries' clients.
pub(super) const MIN_WAIT_TO_YIELD: Millis = 1_000;

pub(super) struct Registration {
    position: Position,
    /// The request that `position` answers.
    attempt: AttemptStart,
    role: Role,
    /// Whether the next request only needs to keep the entry.
    is_refresh_enough: bool,
    /// When the last `Join` was sent. One is due every `WAITER_TTL`: it keeps the queue itself alive, and
    /// finds out whether the waiters ahead have died.
    joined_at: Millis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Follower,
    /// The head since `since`, by a notice.
    NewHead {
        since: Millis,
    },
    /// The head, by a reply. It listens on the name's channel.
    Listener,
}

impl Registration {
    pub(super) fn new(previous: Option<&Self>, position: Position, attempt: AttemptStart) -> Self {
        let role = match position.is_head {
            Some(true) => Role::Listener,
            Some(false) => Role::Follower,
            None => previous.map_or(Role::Follower, |previous| previous.role),
        };
        let joined_at = previous
            .filter(|_| position.is_head.is_none())
            .map_or(attempt.sent, |previous| previous.joined_at);
        Self { position, attempt, role, is_refresh_enough: role == Role::Follower, joined_at }
    }

    pub(super) fn is_listener(&self) -> bool {
        self.role == Role::Listener
    }

    /// When to make the next attempt if no notice comes. `poll_interval` applies if none will.
    pub(super) fn get_retry_time(
        &self,
        now: Millis,
        busy: &Busy,
        heartbeat: Millis,
        has_notifications: bool,
        poll_interval: impl FnOnce() -> Millis,
    ) -> Millis {
        let remaining = busy.remaining.map_or(Millis::MAX, |remaining| remaining + 1);
        let interval = match self.role {
            Role::Follower => remaining.max(MIN_FOLLOWER_INTERVAL),
            Role::NewHead { since } => remaining.min((since + LISTEN_DELAY).saturating_sub(now)),
            Role::Listener if busy.trigger == RetryTrigger::Poll || !has_notifications => {
                remaining.min(poll_interval())
            }
            Role::Listener => remaining,
        };
        now.saturating_add(interval).min(self.attempt.sent + heartbeat).max(now + 1)
    }

    /// Takes the notice that it is the head. Returns when to make the next attempt at the latest.
    pub(super) fn promote(&mut self, now: Millis, supports_handover: bool) -> Option<Millis> {
        if self.role == Role::Follower {
            self.role = Role::NewHead { since: now };
        }
        // A release grants the lock only to a waiter whose last request is recent.
        let needs_refresh = supports_handover
            && self.position.accepts_handover
            && self.attempt.sent + MAX_HANDOVER_DELAY / 2 <= now;
        self.is_refresh_enough = needs_refresh;
        if needs_refresh { Some(now) } else { (!self.is_listener()).then_some(now + LISTEN_DELAY) }
    }

    pub(super) fn require_full_attempt(&mut self) {
        self.is_refresh_enough = false;
    }

    pub(super) fn get_queue_mode(&self, now: Millis, may_yield: bool) -> QueueMode {
        match self.position.rank {
            rank if self.is_refresh_enough && may_yield && now < self.joined_at + WAITER_TTL => {
                QueueMode::Refresh { rank }
            }
            rank => QueueMode::Join { rank, may_yield },
        }
    }

    /// Its last request, if a grant with `timestamp` followed that request and needs no confirmation.
    pub(super) fn match_handover(&self, timestamp: u64) -> Option<AttemptStart> {
        (self.position.accepts_handover && self.position.timestamp == timestamp).then_some(self.attempt)
    }
}
