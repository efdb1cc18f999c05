use crate::{
    primitives::{
        lock,
        shared::{
            RedisRules,
            keys::get_redisson_key,
            reply::{ScriptResult, parse_common_result, parse_grant, parse_plain_holder},
            scripts::FENCED_SCRIPT,
        },
    },
    protocol::{BackendRequest, Operation, Outcome},
    resp::{CommandSink, Value},
};

const COUNTER_KEY_PREFIX: &str = "redisson_lock_token";

pub(super) const RULES: RedisRules = RedisRules {
    get_script: |operation| match operation {
        Operation::Acquire(_) => Some(&FENCED_SCRIPT),
        _ => (lock::redis::RULES.get_script)(operation),
    },
    uses_queue: |operation| {
        matches!(operation, Operation::Acquire(_)) || (lock::redis::RULES.uses_queue)(operation)
    },
    write_arguments: |request, out| lock::redis::write_queued_arguments(request, out, false),
    write_keys,
    parse_result,
    parse_compact_reply: None,
    has_auxiliary_keys: true,
    key_prefixes: &[COUNTER_KEY_PREFIX],
    ..lock::redis::RULES
};

fn write_keys(request: &BackendRequest, out: &mut dyn CommandSink) {
    out.text(&request.name);
    if matches!(request.operation, Operation::Acquire(_)) {
        out.joined(&get_redisson_key(COUNTER_KEY_PREFIX, &request.name));
    }
}

fn parse_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value) {
        (Operation::Acquire(_), &Value::Int(token)) => parse_grant(token, 0, None),
        _ => parse_common_result(request, result.value, parse_plain_holder),
    }
}
