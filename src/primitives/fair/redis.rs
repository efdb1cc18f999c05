use crate::{
    primitives::shared::{
        RedisRules, Script,
        arguments::{write_boolean, write_lock_arguments},
        keys::get_redisson_key,
        reply::{ScriptResult, parse_common_result, parse_grant, parse_plain_holder},
        scripts::{FAIR_SCRIPT, LOCK_SCRIPT},
    },
    protocol::{BackendRequest, Operation, Outcome},
    resp::{CommandSink, Value},
};

pub(crate) const QUEUE_KEY_PREFIX: &str = "redisson_lock_queue";
/// For the script's `queue`, `deadlines` and `alive`.
const KEY_PREFIXES: [&str; 3] = [QUEUE_KEY_PREFIX, "redisson_lock_timeout", "leasehold_alive"];

pub(super) const RULES: RedisRules = RedisRules {
    get_script,
    write_keys,
    uses_queue: |_| false,
    write_arguments,
    parse_result,
    parse_compact_reply: None,
    is_expensive: None,
    has_auxiliary_keys: true,
    has_ambiguous_keys: true,
    key_prefixes: &KEY_PREFIXES,
};

/// A renewal names only the hash: during a slot migration, a server refuses keys that are on two nodes.
fn uses_list(operation: &Operation) -> bool {
    !matches!(operation, Operation::Renew { .. } | Operation::Resume { .. })
}

fn get_script(operation: &Operation) -> Option<&'static Script> {
    Some(if uses_list(operation) { &FAIR_SCRIPT } else { &LOCK_SCRIPT })
}

fn write_keys(request: &BackendRequest, out: &mut dyn CommandSink) {
    out.text(&request.name);
    if uses_list(&request.operation) {
        for prefix in KEY_PREFIXES {
            out.joined(&get_redisson_key(prefix, &request.name));
        }
    }
}

fn write_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    write_lock_arguments(request, out);
    if let Operation::Acquire(arguments) = request.operation {
        let will_wait = arguments.waited.is_some();
        write_boolean(out, will_wait);
    }
}

fn parse_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value) {
        (Operation::Acquire(_), Value::Int(_)) => parse_grant(result.token, 0, None),
        _ => parse_common_result(request, result.value, parse_plain_holder),
    }
}
