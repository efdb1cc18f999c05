//! A hold that has been granted: its renewal, its expiry and its handover.

use super::super::{
    api::Id,
    environment::Environment,
    errors,
    hold::{Grant, Hold, Owner},
};
use crate::{
    Code, Error, Event, Millis,
    lease::LeaseOptions,
    protocol::{Operation, Origin, Outcome, RequestId, Response},
};

/// How long a lock may go from one local waiter to the next before other clients get a turn,
/// beyond a few round trips.
const MAX_HANDOVER_RUN: Millis = 5;
/// How recently the store must have confirmed a hold for a handover, as it may have been
/// force-released since. After a longer hold, a round trip costs little.
const MAX_HANDOVER_AGE: Millis = 100;

pub(super) struct LeasedHold {
    hold: Hold,
    grant: Grant,
    /// `None` for the default owner of its only lease.
    owner: Option<Owner>,
    /// The renewal in flight.
    request: Option<RequestId>,
    /// The age of `grant` up to which it may be handed over. Set at the first handover.
    handover_run_end: u32,
    /// Whether a forced release may have followed its last request.
    needs_check: bool,
    has_reported_failure: bool,
}

impl LeasedHold {
    pub(super) fn new(hold: Hold, owner: Option<Owner>, grant: Grant, needs_check: bool) -> Self {
        Self {
            hold,
            grant,
            owner,
            request: None,
            handover_run_end: u32::MAX,
            needs_check,
            has_reported_failure: false,
        }
    }

    pub(super) fn hold(&self) -> &Hold {
        &self.hold
    }

    pub(super) fn hold_mut(&mut self) -> &mut Hold {
        &mut self.hold
    }

    pub(super) fn into_hold(mut self, env: &mut Environment) -> Hold {
        self.abandon_request(env);
        self.hold
    }

    pub(super) fn grant(&self) -> &Grant {
        &self.grant
    }

    pub(super) fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    pub(super) fn set_owner(&mut self, owner: Option<Owner>) {
        self.owner = owner;
    }

    /// The owner's name, given the hold's `first_lease`.
    pub(super) fn format_owner(&self, env: &Environment, first_lease: Id) -> String {
        self.owner.as_ref().map_or_else(|| env.get_holder(first_lease).to_string(), |owner| owner.to_string())
    }

    pub(super) fn has_request(&self) -> bool {
        self.request.is_some()
    }

    pub(super) fn abandon_request(&mut self, env: &mut Environment) {
        if let Some(request) = self.request.take() {
            env.abandon(request);
        }
    }

    /// Clears the request in flight, if `request` is that one.
    pub(super) fn finish_request(&mut self, request: RequestId) -> bool {
        self.request.take_if(|pending| *pending == request).is_some()
    }

    /// Does nothing while a renewal is in flight.
    pub(super) fn renew(&mut self, env: &mut Environment, origin: Origin, suspects_data_loss: bool) {
        if self.request.is_none() {
            let ttl = self.hold.options().get_renewal_ttl();
            let request = self.hold.create_request(Operation::Renew { suspects_data_loss }, ttl);
            (self.request, self.needs_check) = (Some(env.submit(request, origin)), false);
        }
    }

    /// A request in flight may have run before a forced release, so the check follows its response.
    pub(super) fn request_check(&mut self) {
        self.needs_check = true;
    }

    pub(super) fn needs_check(&self) -> bool {
        self.needs_check
    }

    /// When it is next due to be renewed or to expire.
    pub(super) fn get_deadline(&self, now: Millis) -> Millis {
        let validity = &self.grant.validity;
        // With a renewal in flight, schedule the one after it, so that its response moves no timer.
        let last_renewal = if self.request.is_some() { now } else { validity.sent() };
        validity
            .get_renewal_time(self.hold.options(), last_renewal)
            .map_or(validity.end(), |time| time.min(validity.end()))
    }

    /// Applies the response to a renewal or an extension. An error says why the hold is lost.
    pub(super) fn confirm(&mut self, env: &mut Environment, response: &Response) -> Result<(), Error> {
        match &response.outcome {
            Outcome::Extended { ttl } => {
                self.shorten_handover_run(response.sent.saturating_sub(self.grant.validity.sent()));
                self.grant.validity.confirm(response.sent, (*ttl).into());
                self.has_reported_failure = false;
                env.counters().renewals += 1;
                Ok(())
            }
            Outcome::Failed(error) => Err(error.clone()),
            _ => Err(Error::new(
                Code::Lost,
                "the server no longer has it: it was force-released, evicted, or lost in a restart or failover",
            )),
        }
    }

    /// Emits `renewalFailed`, once until the next confirmation.
    pub(super) fn report_renewal_failure(&mut self, env: &mut Environment, error: Error) {
        if !std::mem::replace(&mut self.has_reported_failure, true) {
            env.counters().renewal_failures += 1;
            env.emit(self.hold.name(), |name| Event::RenewalFailed { name, error });
        }
    }

    /// Why its validity has ended.
    pub(super) fn explain_expiry(&mut self, env: &mut Environment) -> Error {
        let failure = self.request.and_then(|request| env.explain_delay(request));
        if let Some(error) = &failure {
            self.report_renewal_failure(env, error.clone());
        }
        match failure {
            _ if self.grant.validity.is_cut_off() => {
                Error::new(Code::Lost, "it was held for all of `maxHold`")
            }
            Some(error) => error.after(format_args!("it could not be renewed in time")),
            None if self.hold.options().renew => errors::describe_blocked_process(),
            None => errors::describe_fixed_ttl_end(),
        }
    }

    /// A request in flight could report that the hold is gone, so it rules out a handover.
    pub(super) fn may_be_handed_over(&self) -> bool {
        self.grant.reserved_tokens > 0 && self.request.is_none()
    }

    pub(super) fn forbid_handover(&mut self) {
        self.grant.reserved_tokens = 0;
    }

    /// Whether the rest of its grant is as good as a new grant with `options`.
    pub(super) fn can_serve(&self, env: &Environment, options: &LeaseOptions) -> bool {
        let (now, ttl, validity) = (env.now(), Millis::from(options.ttl), &self.grant.validity);
        let max_age =
            (if options.renew { ttl / 2 } else { ttl / 100 }).min(MAX_HANDOVER_AGE + 4 * env.round_trip());
        self.may_be_handed_over()
            && options == self.hold.options()
            && options.max_hold.is_none()
            && now < validity.end().min(validity.sent() + max_age)
            && now <= validity.sent() + Millis::from(self.handover_run_end)
    }

    /// Keeps the end of a run of handovers fixed when a renewal reduces the age of `grant` by `duration`.
    fn shorten_handover_run(&mut self, duration: Millis) {
        if self.handover_run_end < u32::MAX {
            match Millis::from(self.handover_run_end).checked_sub(duration) {
                Some(run_end) => self.handover_run_end = run_end as u32,
                None => self.forbid_handover(),
            }
        }
    }

    /// Takes the next reserved token.
    pub(super) fn advance_token(&mut self, env: &Environment) {
        let run_end = env.now() - self.grant.validity.sent() + MAX_HANDOVER_RUN + 4 * env.round_trip();
        self.handover_run_end = self.handover_run_end.min(run_end as u32);
        self.grant.token += 1;
        self.grant.reserved_tokens -= 1;
    }
}
