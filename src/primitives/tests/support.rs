//! Fixtures for the tests of all primitives.

pub(crate) use crate::{
    Code,
    primitives::{CallOptions, Record, parse_batch, shared::constants::*},
    protocol::{
        AcquireArguments, BackendRequest, Holder, HolderReport, Kind,
        Kind::*,
        Notice, Operation,
        Operation::{Add, CheckPlaceholders, Count, DeleteReceipt, Drain, Inspect, Ping, Set},
        Outcome, Output, Position, QueueMode, Report, TokenReservation,
    },
    resp::Value::{self, Bytes, Int, List},
};
use crate::{
    primitives::encode_batch,
    resp::{Decoder, Encoder},
};

pub(crate) const HOLDER: Holder = Holder { client: 0x231d_aba4_d82e_a98a, serial: 17 };
pub(crate) const PREVIOUS: Holder = Holder { client: 0xab, serial: 7 };

pub(crate) const ARGUMENTS: AcquireArguments = AcquireArguments {
    waited: None,
    skip_writer_check: false,
    accept_changed_limit: false,
    is_restore: false,
    reservation: TokenReservation::None,
    queue_mode: QueueMode::Bypass,
    writer: None,
};
pub(crate) const WAITING: AcquireArguments =
    AcquireArguments { waited: std::num::NonZeroU32::new(20), ..ARGUMENTS };

pub(crate) const ACQUIRE: Operation = Operation::Acquire(ARGUMENTS);
pub(crate) const JOIN: Operation = Operation::Acquire(AcquireArguments {
    queue_mode: QueueMode::Join { rank: 8, may_yield: false },
    ..WAITING
});
pub(crate) const RENEW: Operation = Operation::Renew { suspects_data_loss: false };
pub(crate) const RESUME: Operation = Operation::Resume { from: PREVIOUS };
pub(crate) const RAISE: Operation = Operation::RaiseToken { token: 99 };
pub(crate) const RELEASE: Operation = Operation::Release { quiet: false, uses_queue: false };
pub(crate) const QUEUED_RELEASE: Operation = Operation::Release { quiet: false, uses_queue: true };
pub(crate) const FORCE: Operation = Operation::ForceRelease { placeholder_ttl: 300 };
pub(crate) const DELETE: Operation = Operation::Delete { placeholder_ttl: 300 };

pub(crate) const OPTIONS: CallOptions<'_> =
    CallOptions { token_key: &["app:", "leasehold:token"], is_sharded: false, is_cached: true };
pub(crate) const RECEIPT: &str = "leasehold_receipt:{job}:H";
pub(crate) const MARKER: &str = "leasehold_marker:{job}";

/// JavaScript's `Number.MAX_SAFE_INTEGER`.
pub(crate) const MAX_SAFE_INTEGER: i64 = 9_007_199_254_740_991;

pub(crate) fn create_request(kind: Kind, operation: Operation) -> BackendRequest {
    BackendRequest { ttl: 9000, ..BackendRequest::new("job".into(), kind, operation, HOLDER) }
}

/// Filters a fixed list, so that a new kind changes no comparison.
pub(crate) fn filter_kinds(predicate: impl Fn(Kind) -> bool) -> Vec<Kind> {
    [Lock, Fenced, Fair, Read, Write, Semaphore, Permits, Latch]
        .into_iter()
        .filter(|&kind| predicate(kind))
        .collect()
}

/// Replaces [`HOLDER`] and [`PREVIOUS`] with `H` and `P`, and their permit ids with `h` and `p`.
fn abbreviate_holders(text: &[u8]) -> String {
    [(HOLDER, "H", "h"), (PREVIOUS, "P", "p")].into_iter().fold(
        text.escape_ascii().to_string(),
        |text, (holder, id, permit)| {
            text.replace(&holder.to_string(), id)
                .replace(&holder.permit_stem().escape_ascii().to_string(), permit)
        },
    )
}

/// Decodes the single command that `write` encodes.
pub(crate) fn decode_command(write: impl FnOnce(&mut Encoder)) -> Vec<Vec<u8>> {
    let mut out = Encoder::default();
    write(&mut out);
    let mut bytes = &out.take().unwrap()[..];
    let command = Decoder::default().decode(&mut bytes).unwrap().expect("a complete command");
    assert!(bytes.is_empty(), "bytes follow the command");
    let get_bytes =
        |value: &Value| if let Bytes(bytes) = value { bytes.clone() } else { panic!("{value:?}") };
    command.items().iter().map(get_bytes).collect()
}

pub(crate) struct ScriptCall {
    pub command: String,
    pub script: String,
    pub keys: Vec<String>,
    pub arguments: Vec<String>,
}

pub(crate) fn encode_call(requests: &[&BackendRequest], options: &CallOptions<'_>) -> ScriptCall {
    let args = decode_command(|out| encode_batch(out, requests[0].get_script().unwrap(), requests, options));
    let [command, script, key_count] = [0, 1, 2].map(|index| String::from_utf8(args[index].clone()).unwrap());
    let mut keys = Vec::from_iter(args[3..].iter().map(|arg| abbreviate_holders(arg)));
    let arguments = keys.split_off(key_count.parse().unwrap());
    ScriptCall { command, script, keys, arguments }
}

/// Checks the keys of each operation, for the name `job` and for a name with a hash tag.
pub(crate) fn assert_keys(kind: Kind, operations: &[Operation], expected: &[&str]) {
    let expected = expected.join(" ");
    for operation in operations {
        for (name, tagged) in [("job", "{job}"), ("a{t}b", "a{t}b")] {
            let request = BackendRequest { name: name.into(), ..create_request(kind, operation.clone()) };
            let keys = decode_command(|out| {
                crate::resp::CommandSink::begin(out, expected.split(' ').count());
                request.write_keys(out);
            });
            let expected = expected.replace("{job}", tagged).replace("job", name);
            assert_eq!(abbreviate_holders(&keys.join(&b' ')), expected, "{kind:?} {operation:?}");
        }
    }
}

/// Checks a call for 2 of 5 permits against the script's source. `expected` is the rule with its
/// leading parameters and their values, as in `renew(holder=H)`.
pub(crate) fn assert_rule(kind: Kind, operation: Operation, expected: &str) {
    let request = BackendRequest { permits: 2, limit: 5, ..create_request(kind, operation) };
    let call = encode_call(&[&request], &CallOptions { is_cached: false, ..OPTIONS });
    let (rule, values) = (&call.arguments[0], &call.arguments[HEADER_LENGTH..]);
    // A rule for an acquire or a release handles its own receipt.
    let is_wrapped = request.has_receipt()
        && !matches!(request.operation, Operation::Acquire(_) | Operation::Release { .. });
    let definition = format!("function {}.{rule}(", if is_wrapped { "receipt_rules" } else { "rules" });
    let (_, source) = call.script.rsplit_once(&definition).unwrap_or_else(|| panic!("no {definition}"));
    let parameters = Vec::from_iter(source.split_once(')').unwrap().0.split(", "));
    let first_key = parameters[values.len()];
    assert!(["name", "receipt", "taken", "first_key"].contains(&first_key), "{rule} expects {first_key}");
    let pairs = Vec::from_iter(parameters.iter().zip(values).map(|(name, value)| format!("{name}={value}")));
    assert_eq!(format!("{rule}({})", pairs.join(", ")), expected, "{kind:?}");
}

pub(crate) fn create_integers(numbers: &[i64]) -> Value {
    create_list(numbers, [])
}

pub(crate) fn create_list(numbers: &[i64], rest: impl IntoIterator<Item = Value>) -> Value {
    List(numbers.iter().copied().map(Int).chain(rest).collect())
}

pub(crate) fn create_pairs(holders: &[(&[u8], i64)]) -> Value {
    List(holders.iter().flat_map(|&(id, count)| [Bytes(id.into()), Int(count)]).collect())
}

pub(crate) fn create_holder_report(owner: &str, count: u32, mode: Option<Kind>) -> HolderReport {
    HolderReport { owner: owner.into(), count, mode }
}

/// The outcome for `result` in a batch of one whose token is 500.
pub(crate) fn parse_result(request: &BackendRequest, result: Value) -> Option<Outcome> {
    parse_batch(&create_list(&[500, 0], [result]), 1, 0, request)
}

/// The token and the reserved tokens of the second request in a batch of two.
pub(crate) fn parse_grant(kind: Kind, reply: &[i64]) -> Option<(u64, u32)> {
    parse_batch(&create_integers(reply), 2, 1, &create_request(kind, ACQUIRE)).map(|outcome| match outcome {
        Outcome::Granted { token, reserved_tokens, .. } => (token, reserved_tokens),
        other => panic!("{reply:?} gives {other:?}"),
    })
}

pub(crate) fn parse_report(kind: Kind, result: Value) -> Report {
    match parse_result(&create_request(kind, Inspect), result) {
        Some(Outcome::Output(Output::Report(report))) => *report,
        other => panic!("{other:?}"),
    }
}

pub(crate) fn parse_holders(kind: Kind, fields: &[(&[u8], i64)]) -> Vec<HolderReport> {
    parse_report(kind, create_list(&[REPORT, 800, 0], [create_pairs(fields)])).holders
}

pub(crate) fn assert_failure(outcome: Option<Outcome>, code: Code, text: &str) {
    let Some(Outcome::Failed(error)) = outcome else { panic!("{outcome:?}") };
    assert!(error.code() == code && error.to_string().contains(text), "{error:?}");
}

/// Applies `operation` to `record` at time 0, for the holder with `serial` and for 2 of 3 permits.
pub(crate) fn apply(record: &mut Record, kind: Kind, serial: u64, operation: Operation) -> Outcome {
    let holder = Holder { serial, ..PREVIOUS };
    BackendRequest { holder, permits: 2, limit: 3, ..create_request(kind, operation) }.apply_to(record, 0)
}
