use crate::{
    primitives::shared::{
        RedisRules,
        constants::MARKER_KEY_PREFIX,
        keys::get_own_key,
        reply::{ScriptResult, parse_common_result, parse_plain_holder},
        scripts::LATCH_SCRIPT,
    },
    protocol::{AbsenceStatus, BackendRequest, Operation, Outcome},
    resp::{CommandSink, Value},
};

const STATUS_KEY_PREFIX: &str = "leasehold_latch";

pub(super) const RULES: RedisRules = RedisRules {
    get_script: |_| Some(&LATCH_SCRIPT),
    write_keys,
    uses_queue: |_| false,
    write_arguments,
    parse_result,
    parse_compact_reply: None,
    is_expensive: None,
    has_auxiliary_keys: true,
    has_ambiguous_keys: false,
    key_prefixes: &[MARKER_KEY_PREFIX, STATUS_KEY_PREFIX],
};

fn write_keys(request: &BackendRequest, out: &mut dyn CommandSink) {
    out.text(&request.name);
    out.joined(&get_own_key(MARKER_KEY_PREFIX, &request.name));
    out.joined(&get_own_key(STATUS_KEY_PREFIX, &request.name));
}

fn write_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    if let Operation::Set(initial_count) = request.operation {
        out.int(initial_count);
    }
}

/// `rules.wait` in the script describes the results of an acquire.
fn parse_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    if let (Operation::Acquire(_), &Value::Int(status @ 0..)) = (&request.operation, result.value) {
        return Some(Outcome::Absent(AbsenceStatus {
            time: status as u64 / 2,
            is_completed: status % 2 == 0,
        }));
    }
    let mut outcome = parse_common_result(request, result.value, parse_plain_holder)?;
    if let Outcome::Busy(busy) = &mut outcome {
        busy.created_at = Some(busy.holder.take().and_then(|since| since.parse().ok()).unwrap_or(0));
    }
    Some(outcome)
}
