//! One call, from `acquire` or `resume` until it is granted or ends.

use super::super::{
    api::{Id, Request},
    effect::{Effect, Release, ReleaseReason, RetryFlags},
    environment::Environment,
    hold::{Hold, Owner},
};
use crate::{
    Error, Event, Millis,
    protocol::{AcquireArguments, Busy, Holder, Operation, Origin, QueueMode, RequestId, TokenReservation},
    time::backoff,
};
use std::num::{NonZeroU32, NonZeroU64};

/// The part of `replicaTimeout` that `timeout` already allows for.
const DEFAULT_REPLICA_TIMEOUT: u32 = 1_000;

pub(in crate::engine) struct Acquisition {
    hold: Hold,
    /// `None` for the default owner, which is named after the call.
    owner: Option<Owner>,
    stage: Stage,
    policy: WaitPolicy,
    /// Whether a held name completes it with `Refused` rather than an error.
    is_optional: bool,
    /// Whether a short hold-back extends its deadline.
    outlasts_hold_back: bool,
    /// Whether it has had to wait for another call or holder.
    is_contended: bool,
    started_at: Millis,
    /// Absent for a first attempt that simply succeeds.
    retry: Option<Box<RetryState>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum WaitPolicy {
    OneAttempt,
    /// Retries after faults, but not once the name is found to be held.
    UntilBusy,
    Wait,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// In its local queue, or about to re-enter its owner's hold.
    Queued,
    /// Notifications counted after `epoch` may have been missed by the request.
    Attempting { request: RequestId, epoch: u64 },
    /// Taking over a detached lease.
    Resuming { request: RequestId, epoch: u64 },
    /// Between attempts, until `WaiterTable` wakes it.
    Waiting,
    /// Between attempts, until its pause ends.
    Paused,
}

#[derive(Default)]
struct RetryState {
    last_failure: Option<(AttemptFailure, Millis)>,
    deferral_count: u32,
    /// The serial of the write hold beside which this read hold is taken.
    writer: Option<NonZeroU64>,
    resumed_token: u64,
    has_reconfirmed: bool,
}

enum AttemptFailure {
    Busy(Busy),
    Deferred(Error),
}

impl Acquisition {
    /// The acquisition for `request`, and how long it may take.
    pub(in crate::engine) fn new(env: &Environment, hold: Hold, request: &Request<'_>) -> (Self, Millis) {
        let config = env.config();
        let (policy, timeout) = match request.wait.unwrap_or(if request.optional { 0 } else { config.wait }) {
            0 if env.get_capabilities().has_replication_check => {
                let replica_allowance =
                    hold.options().replica_timeout.saturating_sub(DEFAULT_REPLICA_TIMEOUT);
                (WaitPolicy::OneAttempt, config.timeout + Millis::from(replica_allowance))
            }
            0 => (WaitPolicy::OneAttempt, config.timeout),
            wait if request.until_busy => (WaitPolicy::UntilBusy, wait),
            wait => (WaitPolicy::Wait, wait),
        };
        let acquisition = Self {
            owner: request.owner.filter(|_| hold.kind().is_leased()).map(|owner| Owner::new(owner.into())),
            hold,
            stage: Stage::Queued,
            policy,
            is_optional: request.optional,
            outlasts_hold_back: request.optional && request.wait.is_none(),
            is_contended: false,
            started_at: env.now(),
            retry: None,
        };
        (acquisition, timeout)
    }

    pub(in crate::engine) fn hold(&self) -> &Hold {
        &self.hold
    }

    pub(in crate::engine) fn hold_mut(&mut self) -> &mut Hold {
        &mut self.hold
    }

    pub(in crate::engine) fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    pub(in crate::engine) fn into_parts(self) -> (Hold, Option<Owner>) {
        (self.hold, self.owner)
    }

    pub(in crate::engine) fn policy(&self) -> WaitPolicy {
        self.policy
    }

    pub(in crate::engine) fn is_optional(&self) -> bool {
        self.is_optional
    }

    pub(in crate::engine) fn is_contended(&self) -> bool {
        self.is_contended
    }

    pub(in crate::engine) fn mark_contended(&mut self) {
        self.is_contended = true;
    }

    pub(super) fn started_at(&self) -> Millis {
        self.started_at
    }

    pub(in crate::engine) fn get_elapsed(&self, env: &Environment) -> Millis {
        env.now().saturating_sub(self.started_at)
    }

    pub(super) fn postpone(&mut self, duration: Millis) {
        self.started_at = self.started_at.saturating_add(duration);
    }

    pub(super) fn stage(&self) -> Stage {
        self.stage
    }

    /// Whether it is past its local queue.
    pub(in crate::engine) fn is_admitted(&self) -> bool {
        self.stage != Stage::Queued
    }

    pub(in crate::engine) fn get_request(&self) -> Option<RequestId> {
        match self.stage {
            Stage::Attempting { request, .. } | Stage::Resuming { request, .. } => Some(request),
            _ => None,
        }
    }

    pub(in crate::engine) fn mark_waiting(&mut self) {
        self.stage = Stage::Waiting;
    }

    /// `expects_handover` asks for more tokens, as other calls may want the lock next.
    pub(in crate::engine) fn send_acquire(
        &mut self,
        env: &mut Environment,
        id: Id,
        flags: RetryFlags,
        queue_mode: QueueMode,
        expects_handover: bool,
    ) {
        let elapsed = u32::try_from(self.get_elapsed(env)).unwrap_or(u32::MAX);
        let arguments = AcquireArguments {
            waited: (self.policy == WaitPolicy::Wait).then(|| NonZeroU32::MIN.saturating_add(elapsed)),
            skip_writer_check: flags.skip_writer_check,
            accept_changed_limit: flags.accept_changed_limit,
            reservation: match (self.hold.kind().supports_handover(), expects_handover) {
                (true, true) => TokenReservation::Many,
                (true, false) => TokenReservation::Few,
                (false, _) => TokenReservation::None,
            },
            queue_mode,
            writer: self.retry.as_ref().and_then(|retry| retry.writer),
            ..AcquireArguments::default()
        };
        let request = self.hold.create_request(Operation::Acquire(arguments), self.hold.options().ttl);
        if request.may_register() {
            self.hold.mark_join_sent();
        }
        self.stage =
            Stage::Attempting { request: env.submit(request, Origin::Acquisition(id)), epoch: env.epoch() };
    }

    pub(in crate::engine) fn send_resume(&mut self, env: &mut Environment, id: Id, from: Holder, token: u64) {
        let request =
            self.hold.create_request(Operation::Resume { from }, self.hold.options().get_renewal_ttl());
        let request = env.submit(request, Origin::Acquisition(id));
        self.stage = Stage::Resuming { request, epoch: env.epoch() };
        self.retry.get_or_insert_default().resumed_token = token;
    }

    pub(super) fn get_resumed_token(&self) -> u64 {
        self.retry.as_ref().map_or(0, |retry| retry.resumed_token)
    }

    /// Lets this read hold in beside its owner's write hold.
    pub(in crate::engine) fn set_writer(&mut self, writer: Holder) {
        self.retry.get_or_insert_default().writer = NonZeroU64::new(writer.serial);
    }

    /// Starts again with `hold`, and returns the previous one and its request in flight.
    pub(super) fn restart(&mut self, hold: Hold) -> (Hold, Option<RequestId>) {
        let request = self.get_request();
        (self.stage, self.retry) = (Stage::Queued, None);
        (std::mem::replace(&mut self.hold, hold), request)
    }

    /// Releases whatever its attempts may have left in the store, and continues as a new holder.
    pub(super) fn undo(&mut self, env: &mut Environment, is_quiet: bool) {
        if self.hold.may_exist() {
            // A grant that was not delivered may have been force-released. Refusals are too many to check.
            let hold = self.hold.replace_holder(env.allocate_holder(), !is_quiet);
            let reason = if is_quiet { ReleaseReason::QuietCleanup } else { ReleaseReason::Cleanup };
            env.push_effect(Effect::Release(Release { hold, reason }));
        }
    }

    /// Returns false if it has repeated a slow grant before, as every grant may be that slow.
    pub(super) fn begin_reconfirmation(&mut self) -> bool {
        !std::mem::replace(&mut self.retry.get_or_insert_default().has_reconfirmed, true)
    }

    pub(super) fn record_busy(&mut self, now: Millis, busy: Busy) {
        self.is_contended = true;
        self.retry.get_or_insert_default().last_failure = Some((AttemptFailure::Busy(busy), now));
    }

    /// Returns how long to pause: `pause`, or a backoff.
    pub(super) fn pause(&mut self, env: &mut Environment, error: Error, pause: Option<Millis>) -> Millis {
        self.stage = Stage::Paused;
        let retry = self.retry.get_or_insert_default();
        retry.last_failure = Some((AttemptFailure::Deferred(error), env.now()));
        retry.deferral_count += 1;
        pause.unwrap_or_else(|| backoff(retry.deferral_count - 1, env.random()))
    }

    /// The last attempt's refusal, and when it came.
    pub(in crate::engine) fn get_last_refusal(&self) -> Option<(&Busy, Millis)> {
        match &self.retry.as_ref()?.last_failure {
            Some((AttemptFailure::Busy(busy), time)) => Some((busy, *time)),
            _ => None,
        }
    }

    pub(super) fn get_last_deferral(&self) -> Option<&Error> {
        match &self.retry.as_ref()?.last_failure {
            Some((AttemptFailure::Deferred(error), _)) => Some(error),
            _ => None,
        }
    }

    /// Its deadline if it waits for a hold-back that ends at `hold_back_end`: one `timeout` later.
    pub(super) fn get_extended_deadline(&self, env: &Environment, hold_back_end: Millis) -> Option<Millis> {
        let timeout = env.config().timeout;
        let latest_end = self.started_at + timeout + env.get_capabilities().max_startup_delay;
        let is_short = self.started_at < hold_back_end && hold_back_end <= latest_end;
        (self.outlasts_hold_back && is_short).then_some(hold_back_end + timeout)
    }

    pub(in crate::engine) fn report_grant(&self, env: &mut Environment, id: Id, token: u64) {
        self.report_wait(env, true);
        env.report_grant(id, self.hold.name(), token, self.get_elapsed(env));
    }

    /// Emits `waited`, if it has had to wait.
    pub(in crate::engine) fn report_wait(&self, env: &mut Environment, acquired: bool) {
        if self.is_contended {
            let waited = self.get_elapsed(env);
            env.emit(self.hold.name(), |name| Event::Waited { name, waited, acquired });
        }
    }
}
