//! Owns the tables, and is the only code that calls more than one of them.

use super::{
    acquisitions::{Acquisition, AcquisitionTable, WaitPolicy},
    api::{Completion, Id, Request},
    effect::{AttemptStart, Effect, Release, ReleaseReason, RetryFlags},
    environment::Environment,
    errors::{self, KnownHolder},
    hold::{Grant, Hold, Owner},
    leases::{HoldId, LeaseTable, Reentry},
    local_queues::{LocalQueues, Occupant, QueueId, QueueSlot, Wakeup},
    queries::QueryTable,
    releases::ReleaseTable,
    revocation::{CheckReason, RevocationListener},
    waiters::{Absence, WaiterTable},
};
use crate::{
    Error, Millis, Output,
    lease::{LeaseOptions, Ticket},
    protocol::{AbsenceStatus, BackendEvent, BackendRequest, Busy, Origin, QueueMode, RequestId},
};
use foldhash::fast::FixedState;
use std::rc::Rc;

pub(super) struct Dispatcher {
    queues: LocalQueues,
    acquisitions: AcquisitionTable,
    waiters: WaiterTable,
    leases: LeaseTable,
    releases: ReleaseTable,
    queries: QueryTable,
    revocations: RevocationListener,
    /// Whether the backend has lost a connection since the leases were last verified.
    needs_verification: bool,
}

/// How many records are in the states that keep a host busy.
#[derive(Default, PartialEq, Eq)]
pub(super) struct ActiveCounts {
    pub acquisitions: u32,
    pub leases: u32,
    pub releases: u32,
    pub queries: u32,
}

impl Dispatcher {
    /// `hasher` is for the maps that fill with users' names.
    pub(super) fn new(hasher: &FixedState) -> Self {
        Self {
            queues: LocalQueues::new(hasher.clone()),
            acquisitions: AcquisitionTable::new(hasher.clone()),
            waiters: WaiterTable::new(hasher.clone()),
            leases: LeaseTable::new(hasher.clone()),
            releases: ReleaseTable::default(),
            queries: QueryTable::default(),
            revocations: RevocationListener::default(),
            needs_verification: false,
        }
    }

    pub(super) fn leases(&self) -> &LeaseTable {
        &self.leases
    }

    pub(super) fn leases_mut(&mut self) -> &mut LeaseTable {
        &mut self.leases
    }

    pub(super) fn count_active(&self) -> ActiveCounts {
        ActiveCounts {
            acquisitions: self.acquisitions.len() as u32,
            leases: self.leases.count_live(),
            releases: self.releases.count_awaited() + u32::from(self.leases.has_handovers()),
            queries: self.queries.count_awaited(),
        }
    }

    pub(super) fn count_records(&self) -> usize {
        self.acquisitions.len()
            + self.leases.len()
            + self.releases.count_awaited() as usize
            + self.queries.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queues.is_empty()
            && self.acquisitions.is_empty()
            && self.waiters.is_empty()
            && self.leases.is_empty()
            && self.releases.is_empty()
            && self.queries.len() == 0
    }

    pub(super) fn has_wakeups(&self) -> bool {
        self.queues.has_wakeups() || self.waiters.has_wakeups()
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        let deadlines = [
            self.acquisitions.poll_timeout(),
            self.waiters.poll_timeout(),
            self.leases.poll_timeout(),
            self.releases.poll_timeout(),
            self.queries.poll_timeout(),
            self.revocations.poll_timeout(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Applies the queued effects, and those that they cause.
    pub(super) fn apply_effects(&mut self, env: &mut Environment) {
        while let Some(effect) = env.pop_effect() {
            self.apply(env, effect);
        }
    }

    fn apply(&mut self, env: &mut Environment, effect: Effect) {
        match effect {
            Effect::Attempt { id, flags } => self.send_acquire(env, id, flags),
            Effect::Grant { id, grant, needs_check } => self.grant(env, id, grant, needs_check),
            Effect::Inherit { id, token, reserved_tokens, sent, epoch } => {
                self.acquisitions.inherit(env, id, (token, reserved_tokens), sent, epoch)
            }
            Effect::Pass(id) => self.pass(env, id),
            Effect::Refuse(id) => self.refuse(env, id),
            Effect::Fail(id, error) => self.fail(env, id, error),
            Effect::Wait { id, attempt, busy } => self.wait(env, id, attempt, busy),
            Effect::CheckAbsence { id, epoch, status } => self.check_absence(env, id, epoch, status),
            Effect::Pause { id, is_held_back } => {
                if let Some(call) = self.acquisitions.get(id) {
                    self.waiters.pause(
                        env,
                        id,
                        call.hold(),
                        is_held_back && call.policy() == WaitPolicy::Wait,
                    );
                }
            }
            Effect::ReviewNonWaiting { queue, is_busy_in_store } => {
                self.review_non_waiting(env, queue, is_busy_in_store)
            }
            Effect::Release(release) => self.start_release(env, release),
            Effect::Notified { name, kind, listeners } => {
                self.waiters.record_released(env, &name, kind, listeners)
            }
            Effect::LeaveQueue { slot, was_held } => {
                if was_held {
                    self.acquisitions.record_held(env.now(), slot.queue());
                }
                self.leave_queue(env, slot);
            }
            Effect::FinishExtension { id, lease, result } => {
                self.leases.finish_extension(env, id, lease, result)
            }
            Effect::FinishInspection { id, name, kind, mut report } => {
                if let Some(queue) = self.queues.find_queue(kind, &name) {
                    self.leases.add_owners(env, queue, &mut report);
                }
                env.complete(Completion::Done(id, Output::Report(report)));
            }
        }
    }

    pub(super) fn handle_event(&mut self, env: &mut Environment, event: BackendEvent) {
        match event {
            BackendEvent::Response(response) => match response.origin {
                Origin::Acquisition(id) => {
                    if let Some(cancelled) = self.acquisitions.handle_response(env, id, response) {
                        self.releases.handle_response(env, &cancelled);
                    }
                }
                Origin::Lease(key) => self.leases.handle_response(env, key, &response),
                Origin::Release => self.releases.handle_response(env, &response),
                Origin::Query(id) => self.queries.handle_response(env, id, response),
                Origin::Quorum(_) => {}
            },
            BackendEvent::Retrying(Origin::Lease(key), error) => self.leases.handle_retry(env, key, error),
            BackendEvent::Retrying(..) => {}
            BackendEvent::Subscribed(channel) => self.handle_notification(env, &channel, false),
            BackendEvent::Message(channel) => self.handle_notification(env, &channel, true),
            BackendEvent::Notice(serial, notice) => self.waiters.handle_notice(env, serial, notice),
            BackendEvent::ConnectionLost => self.needs_verification = true,
        }
        self.apply_effects(env);
    }

    fn handle_notification(&mut self, env: &mut Environment, channel: &str, is_message: bool) {
        if self.revocations.record_notification(channel) {
            self.acquisitions.record_revocation(env, None);
        }
        self.waiters.handle_notification(env, channel, is_message);
    }

    /// Acts on the deadlines that no budget applies to, before the backend's events.
    pub(super) fn begin_turn(&mut self, env: &mut Environment) {
        self.acquisitions.end_pauses(env);
        self.releases.fire_timers(env);
        self.apply_effects(env);
    }

    /// Does the rest of a turn's work: up to `budget` of each kind of timeout and wake-up.
    pub(super) fn finish_turn(&mut self, env: &mut Environment, budget: usize) {
        if std::mem::take(&mut self.needs_verification) {
            self.leases.verify_all(env);
        }
        while let Some((hold, queue)) = self.leases.pop_handover() {
            self.hand_over(env, hold, queue);
            self.apply_effects(env);
        }
        self.waiters.fire_timers(env, budget);
        self.queries.fire_timers(env, budget);
        self.apply_effects(env);
        for _ in 0..budget {
            let Some(id) = self.acquisitions.poll_expired(env) else { break };
            self.time_out(env, id);
            self.apply_effects(env);
        }
        for _ in 0..budget {
            match self.queues.poll_wakeup() {
                Some(Wakeup::Admit(id)) => self.admit(env, id),
                Some(Wakeup::Reenter(id)) => self.reenter(env, id),
                None => break,
            }
            self.apply_effects(env);
        }
        for _ in 0..budget {
            let Some((id, flags)) = self.waiters.poll_wakeup(env) else { break };
            self.send_acquire(env, id, flags);
        }
        self.check_for_revocations(env);
    }

    fn check_for_revocations(&mut self, env: &mut Environment) {
        if self.leases.count_live() == 0 || !env.get_capabilities().is_shared {
            self.revocations.stop(env);
        } else {
            self.revocations.update(env, || self.leases.find_oldest_confirmation());
        }
        if let Some(reason) =
            (!self.leases.has_queued_checks()).then(|| self.revocations.take_due_check()).flatten()
        {
            self.leases.queue_checks(env, reason == CheckReason::Notification);
        }
        self.leases.send_checks(env);
    }

    fn create_hold(&mut self, env: &Environment, serial: u64, name: Rc<str>, options: LeaseOptions) -> Hold {
        let slot = self.queues.create_slot(options.kind, &name);
        Hold::new(name, options, env.get_holder(serial), slot)
    }

    pub(super) fn acquire(
        &mut self,
        env: &mut Environment,
        id: Id,
        name: Rc<str>,
        options: LeaseOptions,
        request: &Request<'_>,
    ) {
        let hold = self.create_hold(env, id, name, options);
        let (mut call, timeout) = Acquisition::new(env, hold, request);
        let is_reentrant = self.find_reentry(env, &call).is_some();
        if is_reentrant {
            self.queues.schedule_reentry(id, call.hold_mut().slot_mut());
        }
        // `now` is rounded down, and a wait must not end early.
        self.acquisitions.insert(id, call, env.now().checked_add(timeout).and_then(|end| end.checked_add(1)));
        if !is_reentrant {
            self.enqueue(env, id);
        }
    }

    /// It skips the local queue, whose first call may be waiting for this very lease.
    pub(super) fn resume(&mut self, env: &mut Environment, id: Id, ticket: &Ticket) {
        let hold = self.create_hold(env, id, ticket.name.as_str().into(), ticket.options);
        let request = Request {
            wait: Some(0),
            owner: Some(&ticket.owner),
            ..Request::new(ticket.options.kind, &ticket.name)
        };
        let (mut call, _) = Acquisition::new(env, hold, &request);
        call.send_resume(env, id, ticket.holder, ticket.token);
        self.acquisitions.insert(id, call, Some(env.now() + 2 * env.config().timeout));
    }

    pub(super) fn release(&mut self, env: &mut Environment, lease: Id) {
        self.leases.release(env, lease, |queue| self.queues.has_waiters(queue));
    }

    pub(super) fn query(&mut self, env: &mut Environment, id: Id, request: BackendRequest) {
        let kind = request.kind;
        let revoked_queue =
            request.is_revocation().then(|| self.queues.find_queue(kind, &request.name)).flatten();
        self.queries.start(env, id, request);
        // Holders in this client need not wait for the notification.
        if let Some(queue) = revoked_queue {
            self.acquisitions.record_revocation(env, Some(queue));
            self.leases.revoke(env, queue, kind);
        }
    }

    pub(super) fn extend(&mut self, env: &mut Environment, id: Id, lease: Id, ttl: Option<u32>) {
        if let (Some(request), Some(end)) =
            (self.leases.start_extension(lease, ttl), self.leases.get_end(lease))
        {
            self.queries.start_extension(env, id, request, lease, end);
        }
    }

    pub(super) fn postpone_calls(&mut self, duration: Millis) {
        self.acquisitions.postpone(duration);
        self.queries.postpone(duration);
    }

    /// Fails every acquisition and ends every lease, with `error`.
    pub(super) fn close(&mut self, env: &mut Environment, error: &Error) {
        for id in self.acquisitions.list_ids() {
            if let Some(call) = self.acquisitions.remove(id) {
                env.complete(Completion::Failed(id, error.clone()));
                self.discard(env, id, call);
            }
        }
        self.leases.release_all(env, error);
    }

    /// Fails the releases and queries that are still unanswered when the engine has closed.
    pub(super) fn fail_callers(&self, env: &mut Environment, error: &Error) {
        self.releases.fail_callers(env, error);
        self.queries.fail_callers(env, error);
    }

    fn enqueue(&mut self, env: &mut Environment, id: Id) {
        let Some(call) = self.acquisitions.get_mut(id) else { return };
        let (queue, has_owner) = (call.hold().queue(), call.owner().is_some());
        let (permits, will_wait) = (call.hold().kind().weight(), call.policy() == WaitPolicy::Wait);
        let is_admitted = self.queues.take_permits(id, call.hold_mut().slot_mut(), permits, will_wait);
        if !is_admitted {
            call.mark_contended();
            if !will_wait {
                // What a waiter knows may be stale, so it makes an attempt for both.
                self.waiters.wake_first(call.hold());
                env.push_effect(Effect::ReviewNonWaiting { queue, is_busy_in_store: false });
            }
            self.acquisitions.record_contention(queue);
        }
        if has_owner {
            self.acquisitions.index_owner(id);
        }
        if is_admitted {
            self.start_contending(env, id);
        }
    }

    fn admit(&mut self, env: &mut Environment, id: Id) {
        match self
            .acquisitions
            .get(id)
            .and_then(|call| self.acquisitions.get_shared_failure(id, call.hold().queue()))
        {
            Some(error) => self.fail(env, id, error),
            None => self.start_contending(env, id),
        }
    }

    fn start_contending(&mut self, env: &mut Environment, id: Id) {
        let Some(call) = self.acquisitions.get(id) else { return };
        self.queues.set_occupant(call.hold().slot(), Occupant::Acquisition(id));
        match call.policy() {
            WaitPolicy::Wait if self.waiters.has_others_ahead(env, call.hold()) => {
                self.waiters.wait_behind_others(env, id, call.hold(), self.acquisitions.get_deadline(id));
                if let Some(call) = self.acquisitions.get_mut(id) {
                    call.mark_contended();
                    call.mark_waiting();
                }
            }
            WaitPolicy::UntilBusy if self.waiters.has_others_ahead(env, call.hold()) => self.refuse(env, id),
            _ => self.send_acquire(env, id, RetryFlags::default()),
        }
    }

    fn send_acquire(&mut self, env: &mut Environment, id: Id, flags: RetryFlags) {
        let Some(call) = self.acquisitions.get(id) else { return };
        let (hold, is_watched) = (call.hold(), self.waiters.is_watched(call.hold()));
        let queue_mode = if !env.can_use_queue(hold.kind()) {
            QueueMode::Bypass
        } else if flags.resolves_queue {
            QueueMode::Resolve
        } else if is_watched && call.policy() == WaitPolicy::Wait {
            self.waiters.begin_attempt(env, id, hold, self.acquisitions.get_deadline(id))
        } else {
            QueueMode::Check
        };
        let expects_handover = is_watched || self.queues.has_waiters(hold.queue());
        if let Some(call) = self.acquisitions.get_mut(id) {
            call.send_acquire(env, id, flags, queue_mode, expects_handover);
        }
    }

    fn wait(&mut self, env: &mut Environment, id: Id, attempt: AttemptStart, busy: Busy) {
        if let Some(call) = self.acquisitions.get(id) {
            self.waiters.wait(env, id, call.hold(), attempt, busy);
        }
    }

    fn check_absence(&mut self, env: &mut Environment, id: Id, epoch: u64, status: AbsenceStatus) {
        let Some(hold) = self.acquisitions.get(id).map(Acquisition::hold) else { return };
        match self.waiters.classify_absence(env, hold, status) {
            Absence::Completed => self.pass(env, id),
            Absence::Undecided(remaining) => {
                let attempt = AttemptStart { sent: env.now(), epoch };
                self.wait(env, id, attempt, Busy::until_message(Some(remaining)))
            }
            Absence::Lost => {
                self.fail(env, id, hold.kind().describe_lost_record(env.strip_prefix(hold.name())))
            }
        }
    }

    fn grant(&mut self, env: &mut Environment, id: Id, grant: Grant, needs_check: bool) {
        let Some(call) = self.acquisitions.remove(id) else { return };
        self.complete_grant(env, id, &call, grant.token);
        self.leases.reserve(self.queues.len());
        self.leases.insert(env, id, call.into_parts(), grant, needs_check);
    }

    /// Reports a grant that the local queue's other calls may be affected by.
    fn complete_grant(&mut self, env: &mut Environment, id: Id, call: &Acquisition, token: u64) {
        let (hold, queue) = (call.hold(), call.hold().queue());
        call.report_grant(env, id, token);
        self.waiters.leave(env, id, hold, true);
        self.acquisitions.record_held(env.now(), queue);
        if let Some(owner) = call.owner() {
            self.schedule_reentries(env, hold, owner);
        }
        self.schedule_review(env, queue);
    }

    fn pass(&mut self, env: &mut Environment, id: Id) {
        let Some((mut hold, _)) = self.acquisitions.remove(id).map(Acquisition::into_parts) else { return };
        env.complete(Completion::Granted { id, token: 0 });
        if !hold.kind().has_read_only_acquire() && !hold.may_exist() {
            self.queries.delete_receipt(env, hold.name().clone(), hold.kind(), hold.holder());
        }
        self.waiters.leave(env, id, &hold, true);
        self.leave_queue(env, hold.slot_mut().take());
    }

    /// Gives a released lock to the first call in its local queue, or else back to the store.
    fn hand_over(&mut self, env: &mut Environment, hold: HoldId, queue: QueueId) {
        let can_inherit = |id: &Id| {
            self.acquisitions
                .get(*id)
                .is_some_and(|call| self.leases.can_hand_over(env, hold, call.hold().options()))
        };
        let next = self.queues.get_first_waiter(queue).filter(can_inherit);
        let Some((id, mut call)) = next.and_then(|id| Some((id, self.acquisitions.remove(id)?))) else {
            return self.leases.cancel_handover(env, hold);
        };
        let token = self.leases.hand_over(env, hold, id, call.owner().cloned());
        self.complete_grant(env, id, &call, token);
        self.leave_queue(env, call.hold_mut().slot_mut().take());
    }

    fn find_reentry(&self, env: &Environment, call: &Acquisition) -> Option<Reentry> {
        self.leases.find_reentry(env, call.hold().queue(), call.owner()?, call.hold().options())
    }

    /// `owner` has been granted `granted`, so its other calls need not wait for the name.
    fn schedule_reentries(&mut self, env: &mut Environment, granted: &Hold, owner: &Owner) {
        for id in self.acquisitions.find_reentrant(granted.queue(), owner, granted.options().permits) {
            let Some((options, is_admitted)) =
                self.acquisitions.get(id).map(|call| (*call.hold().options(), call.is_admitted()))
            else {
                continue;
            };
            let serial = env.allocate_serial();
            let mut hold = self.create_hold(env, serial, granted.name().clone(), options);
            self.queues.schedule_reentry(id, hold.slot_mut());
            if let Some((previous, request)) = self.acquisitions.restart(id, hold) {
                self.discard_hold(env, id, previous, request, is_admitted);
            }
        }
    }

    fn reenter(&mut self, env: &mut Environment, id: Id) {
        let Some(call) = self.acquisitions.get(id) else { return };
        match self.find_reentry(env, call) {
            None => self.enqueue(env, id),
            Some(Reentry::Upgrade) => {
                self.fail(env, id, errors::describe_upgrade(env.quote_name(call.hold().name())))
            }
            Some(Reentry::Share(hold)) => {
                let Some(mut call) = self.acquisitions.remove(id) else { return };
                let token = self.leases.share(env, hold, id, call.owner().cloned());
                call.report_grant(env, id, token);
                self.leave_queue(env, call.hold_mut().slot_mut().take());
            }
            Some(Reentry::Downgrade(writer)) => {
                self.acquisitions.index_owner(id);
                let Some(call) = self.acquisitions.get_mut(id) else { return };
                let writer = self.leases.downgrade(writer, call.hold_mut().slot_mut());
                call.set_writer(writer);
                self.send_acquire(env, id, RetryFlags::ALL);
            }
        }
    }

    fn leave_queue(&mut self, env: &mut Environment, slot: QueueSlot) {
        let queue = slot.queue();
        if self.queues.leave(slot) {
            self.acquisitions.forget_queue(queue);
        } else {
            self.schedule_review(env, queue);
        }
    }

    fn schedule_review(&self, env: &mut Environment, queue: QueueId) {
        if self.queues.has_non_waiting(queue) {
            env.push_effect(Effect::ReviewNonWaiting { queue, is_busy_in_store: false });
        }
    }

    fn review_non_waiting(&mut self, env: &mut Environment, queue: QueueId, is_busy_in_store: bool) {
        if is_busy_in_store || self.queues.is_settled(queue, self.leases.count_permits(queue)) {
            for (id, waiter) in self.queues.take_non_waiting(queue) {
                // Refusing a writer can admit the readers behind it.
                if self.queues.is_queued(waiter) {
                    self.refuse(env, id);
                }
            }
        }
    }

    /// The call itself, or what it is queued behind.
    fn find_occupant(&self, id: Id, call: &Acquisition) -> Option<Occupant> {
        if call.is_admitted() {
            Some(Occupant::Acquisition(id))
        } else {
            self.queues.get_occupant(call.hold().queue())
        }
    }

    fn time_out(&mut self, env: &mut Environment, id: Id) {
        let Some(call) = self.acquisitions.get(id) else { return };
        if !call.is_admitted() && self.leases.count_permits(call.hold().queue()) > 0 {
            return self.refuse(env, id);
        }
        let (name, waited) = (call.hold().name().clone(), call.get_elapsed(env));
        let (occupant, is_watched) = (self.find_occupant(id, call), self.waiters.is_watched(call.hold()));
        match self.acquisitions.diagnose_timeout(env, id, occupant, is_watched) {
            Some(fault) => self.fail(
                env,
                id,
                fault.after(format_args!("gave up on {} after {waited} ms", env.quote_name(&name))),
            ),
            None => self.refuse(env, id),
        }
    }

    fn refuse(&mut self, env: &mut Environment, id: Id) {
        let Some(call) = self.acquisitions.get(id) else { return };
        let completion = match call.is_optional() {
            true => Completion::Refused(id),
            false => Completion::Failed(id, self.describe_timeout(env, id, call)),
        };
        env.counters().timeouts += 1;
        env.complete(completion);
        self.cancel(env, id);
    }

    fn describe_timeout(&self, env: &Environment, id: Id, call: &Acquisition) -> Error {
        let hold = call.hold();
        let subject = format!("after {} ms, {}", call.get_elapsed(env), env.quote_name(hold.name()));
        if let Some(state) = hold.kind().describe_busy(hold.options().permits) {
            return errors::describe_busy_state(&subject, &state);
        }
        let refusal = match self.find_occupant(id, call) {
            Some(Occupant::Acquisition(id)) => {
                self.acquisitions.get(id).and_then(Acquisition::get_last_refusal)
            }
            _ => None,
        };
        let remote = (refusal.or_else(|| self.waiters.get_last_refusal(hold))).map_or(
            KnownHolder::Unknown,
            |(busy, time)| KnownHolder::Remote { busy, age: env.now().saturating_sub(time) },
        );
        errors::describe_holder(&subject, self.leases.find_local_holder(env, hold.queue()).unwrap_or(remote))
    }

    fn fail(&mut self, env: &mut Environment, id: Id, error: Error) {
        if self.cancel(env, id) {
            env.complete(Completion::Failed(id, error));
        }
    }

    /// Ends a call without completing it. Returns false if it has ended already.
    pub(super) fn cancel(&mut self, env: &mut Environment, id: Id) -> bool {
        let Some(call) = self.acquisitions.remove(id) else { return false };
        call.report_wait(env, false);
        self.discard(env, id, call);
        true
    }

    fn discard(&mut self, env: &mut Environment, id: Id, call: Acquisition) {
        let (request, is_admitted) = (call.get_request(), call.is_admitted());
        self.discard_hold(env, id, call.into_parts().0, request, is_admitted);
    }

    /// Removes whatever the attempts of the call `id` may have left in the store.
    fn discard_hold(
        &mut self,
        env: &mut Environment,
        id: Id,
        mut hold: Hold,
        request: Option<RequestId>,
        is_admitted: bool,
    ) {
        if is_admitted {
            self.waiters.leave(env, id, &hold, false);
        }
        match request {
            Some(request) => {
                self.queues.set_occupant(self.releases.cancel(env, hold, request), Occupant::Release(request))
            }
            None if hold.needs_release() => {
                self.start_release(env, Release { hold, reason: ReleaseReason::Cleanup })
            }
            None => self.leave_queue(env, hold.slot_mut().take()),
        }
    }

    fn start_release(&mut self, env: &mut Environment, release: Release) {
        match release.reason {
            ReleaseReason::QuietCleanup => {}
            ReleaseReason::Lease { .. } => {
                self.acquisitions.record_held(env.now(), release.hold.queue());
                self.waiters.record_release_sent(env, &release.hold);
            }
            _ => self.waiters.record_release_sent(env, &release.hold),
        }
        let (request, slot) = self.releases.start(env, release);
        self.queues.set_occupant(slot, Occupant::Release(request));
    }
}
