use super::constants::{LOCK_CHANNEL_PREFIX, MIN_BARE_TOKEN, RELEASE_MESSAGE};
use crate::{
    primitives::shared::{
        RedisRules, Script,
        arguments::{write_holder, write_lock_arguments},
        keys::add_hash_tag,
        queue::{uses_queue, write_queue_arguments},
        reply::{ScriptResult, parse_common_result, parse_grant, parse_plain_holder},
        scripts::{LOCK_ACQUIRE_SCRIPT, LOCK_QUEUE_SCRIPT, LOCK_SCRIPT},
    },
    protocol::{AcquireArguments, BackendRequest, Operation, Outcome, QueueMode},
    resp::{CommandSink, Value},
};

pub(crate) const RULES: RedisRules = RedisRules {
    get_script,
    write_keys: |request, out| out.text(&request.name),
    uses_queue,
    write_arguments,
    parse_result,
    parse_compact_reply: Some(parse_compact_reply),
    is_expensive: None,
    has_auxiliary_keys: false,
    has_ambiguous_keys: false,
    key_prefixes: &[],
};

fn get_script(operation: &Operation) -> Option<&'static Script> {
    match operation {
        Operation::Acquire(AcquireArguments { queue_mode: QueueMode::Bypass | QueueMode::Check, .. }) => {
            Some(&LOCK_ACQUIRE_SCRIPT)
        }
        Operation::Release { uses_queue: false, .. } => None,
        Operation::Acquire(_) | Operation::Release { .. } | Operation::Inspect => Some(&LOCK_QUEUE_SCRIPT),
        _ => Some(&LOCK_SCRIPT),
    }
}

fn write_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    match request.operation {
        Operation::Acquire(AcquireArguments { queue_mode: QueueMode::Bypass | QueueMode::Check, .. }) => {
            write_holder(out, request.holder)
        }
        _ => write_queued_arguments(request, out, true),
    }
}

/// The arguments of the rules in `queue.lua` and `rules.lua`.
pub(crate) fn write_queued_arguments(
    request: &BackendRequest,
    out: &mut dyn CommandSink,
    accepts_handover: bool,
) {
    write_lock_arguments(request, out);
    if matches!(request.operation, Operation::Acquire(_) | Operation::Release { .. }) {
        write_queue_arguments(request, out, 1, accepts_handover);
    }
}

fn parse_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value) {
        (Operation::Acquire(_), Value::Int(_)) => parse_grant(result.token, result.reserved_tokens, None),
        _ => parse_common_result(request, result.value, parse_plain_holder),
    }
}

/// The reply of `fast_path.lua`, which grants every request in the batch.
fn parse_compact_reply(request: &BackendRequest, reply: &Value) -> Option<Outcome> {
    let Operation::Acquire(arguments) = &request.operation else { return None };
    match (reply, reply.items()) {
        (&Value::Int(token @ MIN_BARE_TOKEN..), _) => parse_grant(token, arguments.reservation as i64, None),
        (_, &[Value::Int(token), Value::Int(reserved_tokens)]) => parse_grant(token, reserved_tokens, None),
        _ => None,
    }
}

/// Writes the release of a request that has no script. Removing the holder's own field is the owner check.
pub(crate) fn encode_plain_release(out: &mut dyn CommandSink, request: &BackendRequest) {
    out.begin(3);
    out.text("HDEL");
    out.text(&request.name);
    write_holder(out, request.holder);
}

/// Writes the notification that follows [`encode_plain_release`].
pub(crate) fn encode_release_notification(out: &mut dyn CommandSink, name: &str, is_sharded: bool) {
    out.begin(3);
    out.text(if is_sharded { "SPUBLISH" } else { "PUBLISH" });
    out.joined(&get_channel(name));
    out.text(RELEASE_MESSAGE);
}

pub(super) fn get_channel(name: &str) -> [&str; 4] {
    add_hash_tag(LOCK_CHANNEL_PREFIX, name)
}
