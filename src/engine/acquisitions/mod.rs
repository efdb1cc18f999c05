//! The calls that have not been granted yet: their deadlines, and what follows from each attempt.

mod acquisition;
mod contention;
mod owners;

use super::{
    api::Id,
    effect::{AttemptStart, Effect, RetryFlags},
    environment::Environment,
    errors,
    hold::{Grant, Hold, Owner},
    local_queues::{Occupant, QueueId},
};
use crate::{
    Error, IdMap, Millis,
    lease::LeaseValidity,
    protocol::{Busy, Outcome, RequestId, Response, RetryTrigger},
    time::{Timer, Timers, earliest},
};
use acquisition::Stage;
pub(super) use acquisition::{Acquisition, WaitPolicy};
use contention::ContentionState;
use foldhash::fast::FixedState;
use owners::OwnerIndex;
use slotmap::Key;

/// The oldest request from which a lease that a release has granted may count.
const MAX_INHERITED_AGE: Millis = 1_000;

pub(super) struct AcquisitionTable {
    entries: IdMap<Box<Entry>>,
    /// By queue.
    contention: IdMap<Box<ContentionState>>,
    owners: OwnerIndex,
    deadlines: Timers,
    pauses: Timers,
    /// The epoch of the last notification that some lease was force-released.
    revocation_epoch: u64,
}

struct Entry {
    acquisition: Acquisition,
    deadline: Option<Timer>,
    pause: Option<Timer>,
}

impl AcquisitionTable {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self {
            entries: IdMap::default(),
            contention: IdMap::default(),
            owners: OwnerIndex::new(hasher),
            deadlines: Timers::default(),
            pauses: Timers::default(),
            revocation_epoch: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.contention.is_empty() && self.owners.is_empty()
    }

    pub(super) fn list_ids(&self) -> Vec<Id> {
        self.entries.keys().copied().collect()
    }

    pub(super) fn get(&self, id: Id) -> Option<&Acquisition> {
        self.entries.get(&id).map(|entry| &entry.acquisition)
    }

    pub(super) fn get_mut(&mut self, id: Id) -> Option<&mut Acquisition> {
        self.entries.get_mut(&id).map(|entry| &mut entry.acquisition)
    }

    pub(super) fn insert(&mut self, id: Id, acquisition: Acquisition, deadline: Option<Millis>) {
        let mut entry = Box::new(Entry { acquisition, deadline: None, pause: None });
        self.deadlines.set(id, &mut entry.deadline, deadline);
        self.entries.insert(id, entry);
    }

    pub(super) fn remove(&mut self, id: Id) -> Option<Acquisition> {
        let mut entry = self.entries.remove(&id)?;
        self.deadlines.set(id, &mut entry.deadline, None);
        self.pauses.set(id, &mut entry.pause, None);
        if let Some(owner) = entry.acquisition.owner() {
            self.owners.remove(entry.acquisition.hold().queue(), owner, id);
        }
        Some(entry.acquisition)
    }

    /// Lists a call that has an owner for [`Self::find_reentrant`].
    pub(super) fn index_owner(&mut self, id: Id) {
        if let Some(Entry { acquisition, .. }) = self.entries.get(&id).map(Box::as_ref)
            && let Some(owner) = acquisition.owner()
        {
            self.owners.insert(acquisition.hold().queue(), owner, id);
        }
    }

    /// The calls that could re-enter a hold of `permits` that `owner` has just been granted.
    pub(super) fn find_reentrant(&self, queue: QueueId, owner: &Owner, permits: u32) -> Vec<Id> {
        let fits = |id: &Id| self.get(*id).is_some_and(|call| call.hold().options().permits <= permits);
        self.owners.get_calls(queue, owner).iter().copied().filter(fits).collect()
    }

    /// Gives a call a new `hold`, and returns the previous one and its request in flight.
    pub(super) fn restart(&mut self, id: Id, hold: Hold) -> Option<(Hold, Option<RequestId>)> {
        let entry = self.entries.get_mut(&id)?;
        self.pauses.set(id, &mut entry.pause, None);
        if let Some(owner) = entry.acquisition.owner() {
            self.owners.remove(hold.queue(), owner, id);
        }
        Some(entry.acquisition.restart(hold))
    }

    fn get_contention(&self, queue: QueueId) -> Option<&ContentionState> {
        self.contention.get(&queue.data().as_ffi()).map(Box::as_ref)
    }

    fn contention_mut(&mut self, queue: QueueId) -> &mut ContentionState {
        self.contention.entry(queue.data().as_ffi()).or_default()
    }

    /// Records that a call has had to queue.
    pub(super) fn record_contention(&mut self, queue: QueueId) {
        self.contention_mut(queue);
    }

    /// Records that this client holds the name, or has until now.
    pub(super) fn record_held(&mut self, now: Millis, queue: QueueId) {
        if let Some(contention) = self.contention.get_mut(&queue.data().as_ffi()) {
            contention.record_held(now);
        }
    }

    pub(super) fn forget_queue(&mut self, queue: QueueId) {
        if !self.contention.is_empty() {
            self.contention.remove(&queue.data().as_ffi());
        }
    }

    /// The error of the attempt that the call `id` was queued behind, if it would only repeat it.
    pub(super) fn get_shared_failure(&self, id: Id, queue: QueueId) -> Option<Error> {
        self.get_contention(queue)?.get_failure(id).cloned()
    }

    /// Records that the requests in flight on `queue`, or on any queue, may have been force-released.
    pub(super) fn record_revocation(&mut self, env: &mut Environment, queue: Option<QueueId>) {
        match queue {
            Some(queue) => self.contention_mut(queue).record_revocation(env.advance_epoch()),
            None => self.revocation_epoch = env.advance_epoch(),
        }
    }

    fn may_be_revoked(&self, queue: QueueId, epoch: u64) -> bool {
        self.get_contention(queue).map_or(0, ContentionState::revocation_epoch).max(self.revocation_epoch)
            > epoch
    }

    /// Returns the response if its request has been cancelled.
    pub(super) fn handle_response(
        &mut self,
        env: &mut Environment,
        id: Id,
        response: Response,
    ) -> Option<Response> {
        let Some(acquisition) = self.get_mut(id).filter(|call| call.get_request() == Some(response.id))
        else {
            return Some(response);
        };
        let (stage, queue) = (acquisition.stage(), acquisition.hold().queue());
        acquisition.mark_waiting();
        acquisition.hold_mut().record_acquire_response(&response);
        match stage {
            Stage::Attempting { epoch, .. } => self.handle_attempt(env, id, queue, epoch, response),
            Stage::Resuming { epoch, .. } => {
                let token = acquisition.get_resumed_token();
                let needs_check = self.may_be_revoked(queue, epoch);
                self.handle_resume(env, id, token, needs_check, response);
            }
            _ => {}
        }
        None
    }

    fn handle_attempt(
        &mut self,
        env: &mut Environment,
        id: Id,
        queue: QueueId,
        epoch: u64,
        response: Response,
    ) {
        let needs_check = self.may_be_revoked(queue, epoch);
        // Only in a process that was blocked, which is then like a holder that was paused.
        let is_overdue = self.get_deadline(id).is_some_and(|deadline| deadline <= env.now());
        let Some(acquisition) = self.get_mut(id) else { return };
        let options = *acquisition.hold().options();
        match response.outcome {
            Outcome::Absent(status) if acquisition.is_contended() && env.get_capabilities().is_shared => {
                env.push_effect(Effect::CheckAbsence { id, epoch, status })
            }
            Outcome::Absent(_) => env.push_effect(Effect::Pass(id)),
            Outcome::Granted { .. } if !options.kind.is_leased() => env.push_effect(Effect::Pass(id)),
            // A store that is not shared has no placeholder to block the name during a check.
            Outcome::Granted { .. } if needs_check && !env.get_capabilities().is_shared => {
                repeat_attempt(env, id, acquisition)
            }
            Outcome::TokenConflict => repeat_attempt(env, id, acquisition),
            Outcome::Granted { token, reserved_tokens, storage_hint } => {
                acquisition.hold_mut().mark_may_exist();
                let validity =
                    LeaseValidity::new(response.sent, options.ttl.into(), options.get_cutoff(env.now()));
                if env.now() >= validity.end() {
                    let error = errors::describe_late_grant(env.now() - response.sent, options.ttl);
                    return self.defer(env, id, queue, error, None);
                }
                // A forced release blocks the name for one `timeout`, and nothing has listened for one.
                let is_stale = env.get_capabilities().is_shared
                    && env.now() - response.sent >= env.config().timeout * 2 / 3;
                if is_stale && !is_overdue && acquisition.begin_reconfirmation() {
                    return match env.get_capabilities().has_partial_grants {
                        true => repeat_attempt(env, id, acquisition),
                        false => env.push_effect(Effect::Attempt { id, flags: RetryFlags::ALL }),
                    };
                }
                let needs_check = needs_check || is_stale;
                env.limit_round_trip(response.sent);
                acquisition.hold_mut().set_storage_hint(storage_hint);
                env.push_effect(Effect::Grant {
                    id,
                    grant: Grant { validity, token, reserved_tokens },
                    needs_check,
                });
            }
            Outcome::Busy(busy) => {
                env.record_round_trip(response.sent);
                handle_busy(env, id, acquisition, AttemptStart { sent: response.sent, epoch }, *busy);
                self.contention_mut(queue).record_held(env.now());
            }
            Outcome::Deferred { error, pause } => self.defer(env, id, queue, error, pause),
            Outcome::Failed(error) => {
                self.contention_mut(queue).record_failure(error.clone(), env.last_serial());
                env.push_effect(Effect::Fail(id, error));
            }
            _ => env.push_effect(Effect::Fail(id, errors::describe_unexpected_outcome())),
        }
    }

    fn handle_resume(
        &mut self,
        env: &mut Environment,
        id: Id,
        token: u64,
        needs_check: bool,
        response: Response,
    ) {
        let Some(hold) = self.get_mut(id).map(Acquisition::hold_mut) else { return };
        let ttl = match response.outcome {
            Outcome::Failed(error) => return env.push_effect(Effect::Fail(id, error)),
            Outcome::Extended { ttl } if !needs_check || env.get_capabilities().is_shared => ttl,
            _ => 0,
        };
        // Even if it has failed, a quorum's minority may have renamed the hold.
        hold.mark_may_exist();
        let validity = LeaseValidity::new(response.sent, ttl.into(), hold.options().get_cutoff(env.now()));
        env.push_effect(if env.now() < validity.end() {
            Effect::Grant { id, grant: Grant { validity, token, reserved_tokens: 0 }, needs_check }
        } else {
            Effect::Fail(id, errors::describe_spent_ticket(env.quote_name(hold.name())))
        });
    }

    /// Accepts a grant that a release has made, or confirms it with an attempt. The lease counts from
    /// `sent`, so it must be recent enough for the caller to get nearly all of its ttl.
    pub(super) fn inherit(
        &mut self,
        env: &mut Environment,
        id: Id,
        (token, reserved_tokens): (u64, u32),
        sent: Millis,
        epoch: u64,
    ) {
        let Some(hold) = self.get_mut(id).map(Acquisition::hold_mut) else { return };
        hold.mark_may_exist();
        let (options, queue) = (*hold.options(), hold.queue());
        let max_age = Millis::from(options.ttl / if options.renew { 10 } else { 100 }).min(MAX_INHERITED_AGE);
        let validity = LeaseValidity::new(sent, options.ttl.into(), options.get_cutoff(env.now()));
        env.push_effect(if env.now() < validity.end().min(sent + max_age) {
            let grant = Grant { validity, token, reserved_tokens };
            Effect::Grant { id, grant, needs_check: self.may_be_revoked(queue, epoch) }
        } else {
            Effect::Attempt { id, flags: RetryFlags::default() }
        });
    }

    /// Retries later. A given `pause` is the rest of the restart guard's hold-back.
    fn defer(&mut self, env: &mut Environment, id: Id, queue: QueueId, error: Error, pause: Option<Millis>) {
        let hold_back_end = pause.map(|pause| env.now() + pause);
        if let Some(end) = hold_back_end {
            self.contention_mut(queue).set_hold_back_end(end);
        }
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let is_extended =
            hold_back_end.and_then(|end| entry.acquisition.get_extended_deadline(env, end)).is_some();
        if entry.acquisition.policy() == WaitPolicy::OneAttempt && !is_extended {
            return env.push_effect(Effect::Fail(id, error));
        }
        entry.acquisition.undo(env, false);
        let retry_at = env.now() + entry.acquisition.pause(env, error, pause);
        self.pauses.set(id, &mut entry.pause, Some(retry_at));
        env.push_effect(Effect::Pause { id, is_held_back: pause.is_some() });
        if pause.is_some() {
            self.contention_mut(queue).add_held_back(id);
        }
    }

    /// Retries the calls whose pause has ended. The calls that were held back on the same name go
    /// first, in order, since equal timers fire in any order.
    pub(super) fn end_pauses(&mut self, env: &mut Environment) {
        while let Some(due_id) = self.pauses.get_due(env.now()) {
            let queue = self.entries[&due_id].acquisition.hold().queue();
            for id in self.contention_mut(queue).take_held_back().into_iter().chain([due_id]) {
                if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.pause.is_some()) {
                    self.pauses.set(id, &mut entry.pause, None);
                    env.push_effect(Effect::Attempt { id, flags: RetryFlags::default() });
                }
            }
        }
    }

    pub(super) fn get_deadline(&self, id: Id) -> Option<Millis> {
        self.deadlines.get_time(self.entries.get(&id)?.deadline)
    }

    /// A call whose deadline has passed. It is returned again until it is removed.
    pub(super) fn poll_expired(&mut self, env: &Environment) -> Option<Id> {
        loop {
            let id = self.deadlines.get_due(env.now())?;
            let acquisition = self.get(id)?;
            let hold_back_end =
                self.get_contention(acquisition.hold().queue()).map(ContentionState::hold_back_end);
            match hold_back_end.and_then(|end| acquisition.get_extended_deadline(env, end)) {
                Some(deadline) if deadline > env.now() => {
                    self.deadlines.set(id, &mut self.entries.get_mut(&id)?.deadline, Some(deadline));
                }
                _ => return Some(id),
            }
        }
    }

    /// Why a call has timed out, unless it is only that someone else holds the name. `occupant` is
    /// the call itself or what it is queued behind; `is_watched` says that others wait for the name.
    pub(super) fn diagnose_timeout(
        &mut self,
        env: &Environment,
        id: Id,
        occupant: Option<Occupant>,
        is_watched: bool,
    ) -> Option<Error> {
        let acquisition = self.get(id)?;
        let (queue, started_at) = (acquisition.hold().queue(), acquisition.started_at());
        let (request, deferral) = match occupant {
            Some(Occupant::Acquisition(id)) => {
                self.get(id).map_or((None, None), |call| (call.get_request(), call.get_last_deferral()))
            }
            Some(Occupant::Release(request)) => (Some(request), None),
            None => (None, None),
        };
        let contention = self.get_contention(queue);
        let was_held =
            is_watched || contention.is_some_and(|contention| contention.was_held_since(started_at));
        let fault = match (deferral, env.find_fault(acquisition.hold().name(), request)) {
            // A replica shortfall that has been counted says more than one that is still awaited.
            (Some(error), fault) if fault.as_ref().is_none_or(|fault| fault.code() == error.code()) => {
                error.clone()
            }
            (_, Some(fault)) => fault,
            _ if was_held && acquisition.is_contended() => return None,
            _ => request
                .and_then(|request| env.explain_delay(request))
                .or_else(|| contention?.get_fault_since(started_at).cloned())
                .unwrap_or_else(errors::describe_missing_reply),
        };
        self.contention_mut(queue).record_fault(env.now(), fault.clone());
        Some(fault)
    }

    pub(super) fn postpone(&mut self, duration: Millis) {
        for (&id, entry) in &mut self.entries {
            self.deadlines.postpone(id, &mut entry.deadline, duration);
            entry.acquisition.postpone(duration);
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        earliest(self.deadlines.get_next(), self.pauses.get_next())
    }
}

fn repeat_attempt(env: &mut Environment, id: Id, acquisition: &mut Acquisition) {
    acquisition.hold_mut().mark_may_exist();
    acquisition.undo(env, false);
    env.push_effect(Effect::Attempt { id, flags: RetryFlags::ALL });
}

fn handle_busy(
    env: &mut Environment,
    id: Id,
    acquisition: &mut Acquisition,
    attempt: AttemptStart,
    busy: Busy,
) {
    let is_first_refusal = acquisition.get_last_refusal().is_none();
    acquisition.record_busy(env.now(), busy.clone());
    if env.get_capabilities().has_partial_grants {
        acquisition.undo(env, true);
    }
    let is_free = busy.trigger == RetryTrigger::Queue && busy.remaining.is_none();
    if is_free && acquisition.policy() != WaitPolicy::Wait && is_first_refusal {
        // The queue may have only waiters that have died.
        let flags = RetryFlags { resolves_queue: true, ..RetryFlags::default() };
        return env.push_effect(Effect::Attempt { id, flags });
    }
    // First, so that the calls which this refuses can name the holder.
    env.push_effect(Effect::ReviewNonWaiting { queue: acquisition.hold().queue(), is_busy_in_store: true });
    if acquisition.policy() == WaitPolicy::Wait {
        acquisition.hold_mut().record_refusal(&busy);
        env.push_effect(Effect::Wait { id, attempt, busy });
    } else {
        env.push_effect(Effect::Refuse(id));
    }
}
