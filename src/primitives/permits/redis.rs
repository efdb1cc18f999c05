use crate::{
    primitives::shared::{
        RedisRules,
        arguments::write_optional,
        constants::{MARKER_KEY_PREFIX, RESERVATION_KEY_PREFIX},
        keys::get_own_key,
        queue::write_queue_arguments,
        reply::{GRANTED, ScriptResult, parse_common_result, parse_plain_holder},
        scripts::PERMITS_SCRIPT,
    },
    protocol::{BackendRequest, Operation, Outcome},
    resp::{CommandSink, Value},
};

pub(super) const RULES: RedisRules = RedisRules {
    get_script: |_| Some(&PERMITS_SCRIPT),
    write_keys,
    uses_queue: |operation| {
        matches!(
            operation,
            Operation::Acquire(_) | Operation::Release { .. } | Operation::Add(_) | Operation::Set(_)
        )
    },
    write_arguments,
    parse_result,
    parse_compact_reply: None,
    is_expensive: None,
    has_auxiliary_keys: true,
    has_ambiguous_keys: false,
    key_prefixes: &[MARKER_KEY_PREFIX, RESERVATION_KEY_PREFIX],
};

fn write_keys(request: &BackendRequest, out: &mut dyn CommandSink) {
    out.text(&request.name);
    out.joined(&get_own_key(MARKER_KEY_PREFIX, &request.name));
    if matches!(request.operation, Operation::Acquire(_) | Operation::Release { .. }) {
        out.joined(&get_own_key(RESERVATION_KEY_PREFIX, &request.name));
    }
}

fn write_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    match request.operation {
        Operation::Acquire(arguments) => {
            out.bytes(&request.holder.permit_stem());
            out.int(request.permits.into());
            write_optional(out, arguments.waited.map(u32::from));
            write_queue_arguments(request, out, request.permits, false);
        }
        Operation::Release { .. } => {
            out.bytes(&request.holder.permit_stem());
            write_queue_arguments(request, out, request.permits, false);
        }
        Operation::Set(initial_count) => out.int(initial_count),
        Operation::Add(amount) => out.int(amount),
        _ => {}
    }
}

fn parse_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value) {
        (Operation::Acquire(_), Value::Int(_)) => Some(GRANTED),
        _ => parse_common_result(request, result.value, parse_plain_holder),
    }
}
