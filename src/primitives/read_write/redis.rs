use super::constants::{READ_WRITE_CAPACITY, READER_TIMEOUT_INFIX};
use crate::{
    primitives::shared::{
        RedisRules,
        arguments::{write_boolean, write_holder, write_lock_arguments},
        constants::WRITER_SUFFIX,
        keys::add_hash_tag,
        queue::{uses_queue, write_queue_arguments},
        reply::{ScriptResult, parse_common_result, parse_grant, parse_shared_grant},
        scripts::READ_WRITE_SCRIPT,
    },
    protocol::{BackendRequest, Holder, Kind, Operation, Outcome, QueueMode},
    resp::{CommandSink, Value},
};

pub(super) const WRITE_RULES: RedisRules = RedisRules {
    get_script: |_| Some(&READ_WRITE_SCRIPT),
    write_keys: |request, out| out.text(&request.name),
    uses_queue,
    write_arguments,
    parse_result: parse_writer_result,
    parse_compact_reply: None,
    is_expensive: Some(reads_all_readers),
    has_auxiliary_keys: true,
    has_ambiguous_keys: true,
    key_prefixes: &[],
};

pub(super) const READ_RULES: RedisRules =
    RedisRules { write_keys: write_reader_keys, parse_result: parse_reader_result, ..WRITE_RULES };

fn reads_all_readers(request: &BackendRequest) -> bool {
    matches!(
        request.operation,
        Operation::Inspect | Operation::ForceRelease { .. } | Operation::CheckPlaceholders
    )
}

fn write_reader_keys(request: &BackendRequest, out: &mut dyn CommandSink) {
    let [_, open, name, close] = add_hash_tag("", &request.name);
    out.text(name);
    out.joined(&[open, name, close, ":", &request.holder.to_string(), READER_TIMEOUT_INFIX, "1"]);
}

fn write_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    write_lock_arguments(request, out);
    match request.operation {
        Operation::Acquire(arguments) => {
            write_boolean(out, arguments.skip_writer_check);
            match arguments.writer {
                Some(serial) => write_holder(out, Holder { serial: serial.get(), ..request.holder }),
                None => out.text(""),
            }
            write_boolean(out, arguments.queue_mode == QueueMode::Check);
        }
        Operation::Release { quiet, .. } => write_boolean(out, quiet),
        _ => return,
    }
    let cost = if request.kind == Kind::Write { READ_WRITE_CAPACITY } else { 1 };
    write_queue_arguments(request, out, cost, false);
}

fn parse_reader_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value) {
        (Operation::Acquire(_), Value::Int(_)) => parse_shared_grant(result, None),
        _ => parse_common_result(request, result.value, parse_holder),
    }
}

fn parse_writer_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value) {
        (Operation::Acquire(_), Value::Int(_)) => parse_grant(result.token, 0, None),
        _ => parse_common_result(request, result.value, parse_holder),
    }
}

fn parse_holder(field: &[u8]) -> (String, Option<Kind>) {
    let (owner, mode) = field
        .strip_suffix(WRITER_SUFFIX.as_bytes())
        .map_or((field, Kind::Read), |writer| (writer, Kind::Write));
    (String::from_utf8_lossy(owner).into_owned(), Some(mode))
}
