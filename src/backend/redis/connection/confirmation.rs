//! The checks between a write's reply and its completion: `WAIT` for the replicas, then the guards.

use super::{
    scope::{Fault, NodeScope},
    socket::{Connection, WaitCommand},
    status::ServerStatus,
};
use crate::{
    Error, Event, Feature, Millis,
    backend::redis::{request_table::NodeEvent, server_error::ServerError},
    protocol::{Outcome, Output, RequestId},
    resp::Value,
};

/// The timeout of a `WAIT` whose replica count may soon be too high. It cannot be cancelled.
const PARTIAL_WAIT_TIMEOUT: u32 = 100;

/// A reply to `WAIT` or `WAITAOF`.
#[derive(Clone, Copy)]
pub(super) struct WaitResult {
    /// True for `WAIT`, which does not check it.
    is_on_disk: bool,
    acknowledged_count: u32,
}

impl WaitResult {
    fn satisfies(self, replica_count: u32) -> bool {
        self.is_on_disk && self.acknowledged_count >= replica_count
    }
}

/// Completes the request of each outcome, or leaves it with `connection` until `WAIT` is answered.
pub(super) fn record_outcomes(
    outcomes: &mut Vec<(RequestId, Outcome)>,
    connection: &mut Connection,
    status: &mut ServerStatus,
    scope: &mut NodeScope<'_>,
) {
    let uses_wait = status.replicas().count_required(scope.config()).is_some();
    for (id, mut outcome) in outcomes.drain(..) {
        let Some(pending) = scope.requests.get(id) else { continue };
        if uses_wait && outcome.is_success() && pending.request().needs_replicas() {
            scope.requests.mark_unconfirmed(id);
            connection.push_unconfirmed(id, outcome);
            continue;
        }
        if let Outcome::Busy(busy) = &mut outcome
            && let Some(position) = &mut busy.position
        {
            // A handover arrives as a notice, to which neither `WAIT` nor the guards apply.
            position.accepts_handover = !uses_wait
                && !status.replicas().is_provisional(scope.config())
                && status.check_grant(pending.request(), scope.now, &scope.address, scope.config()).is_none();
        }
        if matches!(outcome, Outcome::NotHeld) && pending.suspects_data_loss() {
            status.guards_mut().record_missing_lease(scope.now);
        }
        complete_request(id, outcome, status, scope);
    }
}

pub(super) fn complete_unconfirmed(
    connection: &mut Connection,
    status: &ServerStatus,
    scope: &mut NodeScope<'_>,
) {
    for (id, outcome) in connection.take_unconfirmed() {
        complete_request(id, outcome, status, scope);
    }
}

/// A grant is checked against the guards again, as an `INFO` may have been answered with it.
fn complete_request(id: RequestId, outcome: Outcome, status: &ServerStatus, scope: &mut NodeScope<'_>) {
    let Some(pending) = scope.requests.get_mut(id) else { return };
    let config = &scope.context.config;
    // An importing node is in no slot map until it has a whole slot, so `ASKING` is exempt.
    if status.replicas().is_provisional(config)
        && pending.request().needs_replicas()
        && !pending.is_asking()
        && outcome.is_success()
        && !matches!(outcome, Outcome::Output(Output::Report(_)))
    {
        pending.mark_indeterminate();
        if scope.requests.mark_for_retry(id, None) {
            scope.reroute(id);
        }
        return;
    }
    let is_granted = matches!(outcome, Outcome::Granted { .. });
    let replacement = (is_granted || matches!(outcome, Outcome::Busy(_)))
        .then(|| status.check_grant(pending.request(), pending.sent_at(), &scope.address, config))
        .flatten()
        // While grants are deferred, the holder may be another client's grant that is about to be undone.
        .filter(|replacement| is_granted || matches!(replacement, Outcome::Deferred { .. }));
    if replacement.is_some() && (is_granted || pending.request().may_register()) {
        pending.mark_indeterminate();
    }
    scope.requests.complete(id, replacement.unwrap_or(outcome));
}

/// Writes one `WAIT` for `written` and the connection's unconfirmed writes.
/// Returns false if none of them is pending.
pub(super) fn write_wait(
    connection: &mut Connection,
    written: &[RequestId],
    replica_count: u32,
    status: &ServerStatus,
    scope: &NodeScope<'_>,
) -> bool {
    let ids = written.iter().copied().chain(connection.list_unconfirmed());
    let timeouts = ids.filter_map(|id| Some(scope.requests.get(id)?.request().replica_timeout));
    let Some(timeout) = timeouts.max() else { return false };
    let is_partial =
        timeout > PARTIAL_WAIT_TIMEOUT && status.replicas().may_exclude_soon(scope.now, scope.config());
    let timeout = if is_partial { PARTIAL_WAIT_TIMEOUT } else { timeout.max(1) };
    // `WAIT` does not say which replicas acknowledged. An excluded one that has resumed could be counted
    // instead of one that was promoted, so the count is checked against a later `INFO`.
    let needs_info = status.replicas().has_exclusions();
    let wait = WaitCommand { replica_count, timeout, is_partial };
    connection.write_wait(scope.now, wait, scope.config().wait_for_disk, needs_info);
    true
}

pub(super) fn parse_wait_reply(
    reply: &Value,
    status: &mut ServerStatus,
    scope: &mut NodeScope<'_>,
) -> Result<WaitResult, Fault> {
    let (is_on_disk, count) = match (reply, reply.items()) {
        (Value::Int(count), _) => (true, *count),
        (_, [Value::Int(local_count), Value::Int(count)]) => (*local_count > 0, *count),
        (Value::Error(text), _) => match scope.parse_error(text) {
            ServerError::Fatal(_) => {
                status.replicas_mut().record_wait_denied(scope.now);
                scope.degrade(Feature::Wait);
                (true, 0)
            }
            other => return Err(Fault::Transient(other.into_error(&scope.address))),
        },
        _ => return Err(scope.create_protocol_fault("an unexpected reply to WAIT")),
    };
    Ok(WaitResult { is_on_disk, acknowledged_count: u32::try_from(count).unwrap_or(0) })
}

/// Completes or fails the connection's unconfirmed writes, or leaves them for another `WAIT`.
pub(super) fn apply_wait_result(
    wait: WaitCommand,
    result: WaitResult,
    connection: &mut Connection,
    status: &mut ServerStatus,
    scope: &mut NodeScope<'_>,
) {
    let (acknowledged, required) =
        (result.acknowledged_count, status.replicas().count_required(scope.config()).unwrap_or(0));
    let is_overdue = |id| {
        let pending = scope.requests.get(id);
        pending.is_some_and(|pending| {
            pending.sent_at() + Millis::from(pending.request().replica_timeout) <= scope.now
        })
    };
    let has_new_replica = (wait.replica_count..required).contains(&acknowledged);
    let may_succeed_later = wait.is_partial
        && !status.replicas().is_wait_denied()
        && !result.satisfies(wait.replica_count)
        && (result.satisfies(required) || !connection.list_unconfirmed().any(is_overdue));
    if has_new_replica || may_succeed_later {
        // The next flush writes a `WAIT` for the current count.
        return;
    }
    let config_error = status.replicas().check_config(&scope.address, scope.config());
    if result.satisfies(required) && config_error.is_none() {
        return complete_unconfirmed(connection, status, scope);
    }
    let writes = connection.take_unconfirmed();
    if writes.is_empty() {
        return;
    }
    scope.context.counters.replica_shortfalls += 1;
    scope.context.emit(|| Event::ReplicaShortfall {
        server: scope.address.to_string(),
        acknowledged,
        required,
    });
    status.invalidate_info();
    scope.push_event(NodeEvent::TopologyStale);
    let error = status.replicas().create_shortfall_error(&scope.address, acknowledged, required);
    // With a pause, `tryAcquire()` retries, as it does when the restart guard defers a grant.
    let pause = status.replicas().is_exclusion_pending(scope.now).then_some(1);
    for (id, _) in writes {
        fail_write(id, config_error.as_ref(), &error, pause, scope);
    }
}

/// Handles a write that too few replicas acknowledged: a grant is deferred, and any other is retried.
fn fail_write(
    id: RequestId,
    config_error: Option<&Error>,
    error: &Error,
    pause: Option<Millis>,
    scope: &mut NodeScope<'_>,
) {
    let Some(pending) = scope.requests.get_mut(id) else { return };
    pending.mark_indeterminate();
    let is_retried = match config_error {
        Some(config_error) => scope.requests.reject(id, config_error),
        None if pending.request().may_grant() => {
            return scope.requests.complete(id, Outcome::Deferred { error: error.clone(), pause });
        }
        None => scope.requests.mark_for_retry(id, Some(error)),
    };
    if is_retried {
        scope.reroute(id);
    }
}
