//! Detects a sharding proxy whose handshake is that of a plain server.
//!
//! Until the keyspace probe has passed, a success is held until a routing check has found its effect
//! on the server of its name. The check is pipelined, and costs a new client one command instead of the
//! probe's 33. A failed check only requires the probe, as the key may also have expired.

use super::{
    keyspace::KeyspaceCheck,
    probe::ProbeState,
    scope::{Fault, NodeRole, NodeScope},
    socket::Connection,
};
use crate::{
    Code,
    backend::redis::request_table::PendingRequest,
    protocol::{AcquireArguments, Operation, Outcome, QueueMode, RequestId},
    resp::Value,
};

fn is_checking(keyspace: &KeyspaceCheck, scope: &NodeScope<'_>) -> bool {
    !keyspace.is_single_server() && scope.role == NodeRole::Standalone
}

/// Whether it only joins a wait queue or stays in it. If it is granted, its check costs a round trip.
fn expects_refusal(pending: &PendingRequest) -> bool {
    matches!(
        pending.request().operation,
        Operation::Acquire(AcquireArguments {
            queue_mode: QueueMode::Join { rank: 0, .. } | QueueMode::Refresh { .. },
            ..
        })
    )
}

/// Call before writing `ids`. Returns those that a check must follow, or writes the probe if that is cheaper.
pub(super) fn plan_checks(
    ids: &[RequestId],
    keyspace: &mut KeyspaceCheck,
    connection: &mut Connection,
    scope: &mut NodeScope<'_>,
) -> Vec<RequestId> {
    if !is_checking(keyspace, scope) || connection.has_pipelined_probe() {
        return Vec::new();
    }
    let needs_check =
        |pending: &PendingRequest| keyspace.needs_check(pending.request()) && !expects_refusal(pending);
    let checked: Vec<_> =
        ids.iter().copied().filter(|&id| scope.requests.get(id).is_some_and(needs_check)).collect();
    if keyspace.try_reserve_checks(checked.len()) {
        return checked;
    }
    connection.write_pipelined_probe(scope.now, scope.context);
    Vec::new()
}

pub(super) fn write_check(id: RequestId, connection: &mut Connection, scope: &NodeScope<'_>) {
    if let Some(pending) = scope.requests.get(id) {
        connection.write_routing_check(scope.now, id, pending.request(), &scope.config().prefix);
    }
}

/// Moves the successes that need a check from `outcomes` to `connection`.
pub(super) fn hold_unchecked(
    outcomes: &mut Vec<(RequestId, Outcome)>,
    keyspace: &KeyspaceCheck,
    connection: &mut Connection,
    scope: &NodeScope<'_>,
) {
    if !is_checking(keyspace, scope) {
        return;
    }
    let needs_check = |(id, outcome): &mut (RequestId, Outcome)| {
        outcome.is_success()
            && scope.requests.get(*id).is_some_and(|pending| keyspace.needs_check(pending.request()))
    };
    for (id, outcome) in outcomes.extract_if(.., needs_check) {
        if !connection.has_routing_check(id) {
            write_check(id, connection, scope);
        }
        connection.push_unchecked(id, outcome);
    }
}

/// Returns the outcome of `id` once its last check has passed.
pub(super) fn handle_check_reply(
    id: RequestId,
    reply: &Value,
    keyspace: &mut KeyspaceCheck,
    connection: &mut Connection,
    scope: &NodeScope<'_>,
) -> Result<Option<Outcome>, Fault> {
    if !connection.is_unchecked(id) {
        return Ok(None);
    }
    if *reply != Value::Int(1) && !keyspace.is_single_server() {
        return Err(require_probe(keyspace, scope));
    }
    if connection.has_routing_check(id) {
        return Ok(None);
    }
    if let Some(pending) = scope.requests.get(id) {
        keyspace.record_passed_check(pending.request());
    }
    Ok(connection.take_unchecked(id))
}

/// After an error reply, as from a server that is out of memory, the checks continue.
pub(super) fn handle_probe_result(
    result: &ProbeState,
    keyspace: &mut KeyspaceCheck,
    scope: &NodeScope<'_>,
) -> Result<(), Fault> {
    match result {
        ProbeState::Consistent => keyspace.record_single_server(),
        ProbeState::MissingKey => return Err(require_probe(keyspace, scope)),
        _ => {}
    }
    Ok(())
}

/// Closes the connection, so that nothing is written until a handshake's probe has passed.
fn require_probe(keyspace: &mut KeyspaceCheck, scope: &NodeScope<'_>) -> Fault {
    if keyspace.needs_probe() {
        // The handshake's probe has had an error reply, so back off.
        return Fault::Transient(
            scope.create_error(Code::Unavailable, "did not find a key that it had written"),
        );
    }
    keyspace.require_probe();
    Fault::WrongHandshake
}
