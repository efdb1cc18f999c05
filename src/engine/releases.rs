//! The holds that are being removed from the store. Each has one request in flight: its release, or
//! a cancelled acquire whose response will say whether a release is needed.

use super::{
    api::Completion,
    effect::{Effect, Release, ReleaseReason},
    environment::Environment,
    errors,
    hold::Hold,
    local_queues::QueueSlot,
};
use crate::{
    Code, Error, IdMap, Millis,
    primitives::QUEUE_CAPACITY,
    protocol::{Operation, Origin, Outcome, RequestId, Response},
    time::{Timer, Timers},
};
use slotmap::{Key, KeyData};

#[derive(Default)]
pub(super) struct ReleaseTable {
    /// By request.
    entries: IdMap<Box<Entry>>,
    timers: Timers,
    /// How many entries are in any stage but `Releasing(Expired)`.
    awaited_count: u32,
}

struct Entry {
    hold: Hold,
    stage: Stage,
    timer: Option<Timer>,
}

#[derive(Clone, Copy)]
enum Stage {
    Cancelling,
    Releasing(ReleaseReason),
}

impl Stage {
    fn is_awaited(self) -> bool {
        !matches!(self, Self::Releasing(ReleaseReason::Expired))
    }
}

impl ReleaseTable {
    /// The entries that the host should not exit before.
    pub(super) fn count_awaited(&self) -> u32 {
        self.awaited_count
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.awaited_count == 0
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        self.timers.get_next()
    }

    fn insert(
        &mut self,
        request: RequestId,
        hold: Hold,
        stage: Stage,
        deadline: Option<Millis>,
    ) -> &QueueSlot {
        let (key, mut entry) = (request.data().as_ffi(), Box::new(Entry { hold, stage, timer: None }));
        self.timers.set(key, &mut entry.timer, deadline);
        self.awaited_count += u32::from(stage.is_awaited());
        self.entries.entry(key).or_insert(entry).hold.slot()
    }

    fn remove(&mut self, request: RequestId) -> Option<(Hold, Stage)> {
        let key = request.data().as_ffi();
        let mut entry = self.entries.remove(&key)?;
        self.timers.set(key, &mut entry.timer, None);
        self.awaited_count -= u32::from(entry.stage.is_awaited());
        Some((entry.hold, entry.stage))
    }

    /// Sends a release. Returns its request, and the slot that it occupies until the response.
    pub(super) fn start(
        &mut self,
        env: &mut Environment,
        Release { hold, reason }: Release,
    ) -> (RequestId, &QueueSlot) {
        let (timeout, ttl) = (env.config().timeout, hold.options().ttl);
        let timeout = match reason {
            // Long enough to lose one reply and retry.
            ReleaseReason::Lease { .. } => 2 * timeout,
            ReleaseReason::Cleanup | ReleaseReason::QuietCleanup => timeout,
            // A renewal whose reply never came may have extended the key.
            ReleaseReason::Expired => timeout + Millis::from(ttl),
        };
        let operation = Operation::Release {
            quiet: matches!(reason, ReleaseReason::QuietCleanup),
            uses_queue: hold.uses_queue(),
        };
        let request = env.submit(hold.create_request(operation, ttl), Origin::Release);
        (request, self.insert(request, hold, Stage::Releasing(reason), Some(env.now() + timeout)))
    }

    /// Abandons an acquire in flight. Returns the slot that it occupies until the response.
    pub(super) fn cancel(&mut self, env: &mut Environment, hold: Hold, request: RequestId) -> &QueueSlot {
        env.abandon(request);
        self.insert(request, hold, Stage::Cancelling, None)
    }

    pub(super) fn handle_response(&mut self, env: &mut Environment, response: &Response) {
        let Some((mut hold, stage)) = self.remove(response.id) else { return };
        match stage {
            Stage::Cancelling => {
                hold.record_acquire_response(response);
                if response.outcome.is_success() {
                    hold.mark_may_exist();
                } else if let Outcome::Busy(busy) = &response.outcome {
                    hold.record_refusal(busy);
                }
                if hold.needs_release() {
                    return env
                        .push_effect(Effect::Release(Release { hold, reason: ReleaseReason::Cleanup }));
                }
            }
            Stage::Releasing(reason) => finish_release(env, &hold, reason, response),
        }
        env.push_effect(Effect::LeaveQueue { slot: hold.slot_mut().take(), was_held: false });
    }

    /// First stops waiting for a release, and later stops retrying it, once the key must have expired.
    pub(super) fn fire_timers(&mut self, env: &mut Environment) {
        while let Some(key) = self.timers.get_due(env.now()) {
            let request = RequestId::from(KeyData::from_ffi(key));
            let Some((mut hold, stage)) = self.remove(request) else { return };
            let mut expiry = env.now() + Millis::from(hold.options().ttl);
            match stage {
                Stage::Releasing(ReleaseReason::Expired) => {
                    env.abandon(request);
                    env.push_effect(Effect::LeaveQueue { slot: hold.slot_mut().take(), was_held: false });
                    continue;
                }
                Stage::Releasing(ReleaseReason::Lease { id, valid_until, .. }) => {
                    let Some(error) = env.explain_delay(request) else {
                        self.insert(request, hold, stage, Some(env.now() + 1));
                        continue;
                    };
                    env.complete(Completion::Failed(id, describe_unconfirmed(env, &hold, &error)));
                    expiry = expiry.max(valid_until);
                }
                _ => {}
            }
            self.insert(request, hold, Stage::Releasing(ReleaseReason::Expired), Some(expiry));
        }
    }

    /// Fails every release that a caller awaits. For an engine that has closed.
    pub(super) fn fail_callers(&self, env: &mut Environment, error: &Error) {
        for entry in self.entries.values() {
            if let Stage::Releasing(ReleaseReason::Lease { id, .. }) = entry.stage {
                env.complete(Completion::Failed(id, error.clone()));
            }
        }
    }
}

fn finish_release(env: &mut Environment, hold: &Hold, reason: ReleaseReason, response: &Response) {
    let is_missing = matches!(response.outcome, Outcome::NotHeld);
    if let Outcome::Released { listeners: listeners @ 1.. } = response.outcome
        && hold.kind().weight() == QUEUE_CAPACITY
    {
        env.push_effect(if env.can_use_queue(hold.kind()) {
            // The listeners may be another library's, which a new acquire of ours would overtake.
            Effect::Release(Release { hold: hold.to_follow_up(), reason: ReleaseReason::Cleanup })
        } else {
            Effect::Notified { name: hold.name().clone(), kind: hold.kind(), listeners }
        });
    }
    if let Some(hold) = (is_missing || hold.may_have_placeholder()).then(|| hold.to_placeholder()).flatten() {
        env.push_effect(Effect::Release(Release { hold, reason: ReleaseReason::Cleanup }));
    }
    let ReleaseReason::Lease { id, granted_at, valid_until } = reason else { return };
    // A frozen clock cannot show that the work ended before the lease did.
    let has_expired = env.now() >= valid_until && !env.config().frozen_clock;
    match &response.outcome {
        // An earlier copy of the request, or the lease's expiry, would explain a missing hold too.
        Outcome::NotHeld if !response.is_indeterminate && !has_expired => {
            let reason = Error::new(Code::Lost, "the server no longer had it when it was released");
            let error = errors::describe_loss(env.quote_name(hold.name()), &reason);
            env.report_loss(id, hold.name(), granted_at, &error);
        }
        Outcome::Failed(error) => {
            env.complete(Completion::Failed(id, describe_unconfirmed(env, hold, error)))
        }
        _ => env.report_release(id, hold.name(), granted_at),
    }
}

fn describe_unconfirmed(env: &Environment, hold: &Hold, error: &Error) -> Error {
    let name = env.quote_name(hold.name());
    error.after(format_args!("{name} is no longer renewed and will expire, but its release is unconfirmed"))
}
