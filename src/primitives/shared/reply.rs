//! Parses the results that all scripts have in common.

use super::constants::{
    BUSY, CONFLICT, NOT_HELD, QUEUED, REPORT, RETRY_AFTER_WAITING_WRITER, RETRY_AFTER_WRITER,
    RETRY_BY_POLLING, RETRY_IN_QUEUE, RETRY_ON_MESSAGE, UNMARKED,
};
use crate::{
    Code, Error, Millis,
    error::{Quoted, Remedy},
    protocol::{
        BackendRequest, Busy, HolderReport, Kind, Operation, Outcome, Output, Position, Report, RetryTrigger,
        StorageHint,
    },
    resp::Value::{self, Int},
};
use std::rc::Rc;

const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;
/// A token below this is exact in JavaScript, and so are the tokens reserved after it.
const TOKEN_LIMIT: i64 = MAX_SAFE_INTEGER - u8::MAX as i64;

const CHOOSE_NAME: Remedy = Remedy::new("choose another name");
const SET_PREFIX: Remedy = Remedy::for_api("prefix", "set `prefix`");

/// Converts a holder's id in a report to its owner and its mode.
type ParseHolder = fn(&[u8]) -> (String, Option<Kind>);

/// One request's part of a script's reply.
pub(crate) struct ScriptResult<'a> {
    /// The batch's token.
    pub token: i64,
    pub reserved_tokens: i64,
    /// The request's index in the batch.
    pub index: usize,
    pub value: &'a Value,
}

impl Outcome {
    /// The outcome for which a rule of `operation` returns the integer `value`.
    pub(crate) fn from_integer(operation: &Operation, value: i64) -> Self {
        let clamped = value.clamp(0, u32::MAX.into()) as u32;
        match operation {
            Operation::Renew { .. } | Operation::Resume { .. } | Operation::RaiseToken { .. } => {
                Self::Extended { ttl: clamped }
            }
            Operation::Release { .. } => Self::Released { listeners: clamped },
            Operation::Add(_) | Operation::Drain | Operation::Count => Self::Output(Output::Integer(value)),
            Operation::ForceRelease { .. }
            | Operation::CheckPlaceholders
            | Operation::Set(_)
            | Operation::Delete { .. } => Self::Output(Output::Boolean(value > 0)),
            _ => Self::Output(Output::Empty),
        }
    }

    pub(crate) fn conflict(name: &str) -> Self {
        let problem = format!("the key {} holds other data, which is left as it is", Quoted(name));
        Self::Failed(Error::new(Code::NameConflict, problem).with_remedies(&[CHOOSE_NAME, SET_PREFIX]))
    }

    pub(crate) fn unmarked(name: &str) -> Self {
        let problem = format!(
            "the key {} holds an integer that this synchronizer did not create, which is left as it is",
            Quoted(name)
        );
        let adopt =
            Remedy::for_api("adopt", "pass { adopt: true } if Redisson or leasehold 0.1.0 created it");
        Self::Failed(Error::new(Code::NameConflict, problem).with_remedies(&[CHOOSE_NAME, SET_PREFIX, adopt]))
    }
}

/// A grant that has no token, or whose token is assigned later.
pub(crate) const GRANTED: Outcome = Outcome::Granted { token: 0, reserved_tokens: 0, storage_hint: None };

/// `None` if `token` or `reserved_tokens` is out of range.
pub(crate) fn parse_grant(
    token: i64,
    reserved_tokens: i64,
    storage_hint: Option<StorageHint>,
) -> Option<Outcome> {
    let reserved_tokens = u8::try_from(reserved_tokens).ok()?.into();
    (1..TOKEN_LIMIT).contains(&token).then_some(Outcome::Granted {
        token: token as u64,
        reserved_tokens,
        storage_hint,
    })
}

/// For a kind that can be granted one name several times in a batch: each grant adds its index to the
/// batch's token.
pub(crate) fn parse_shared_grant(
    result: &ScriptResult<'_>,
    storage_hint: Option<StorageHint>,
) -> Option<Outcome> {
    let token = Some(result.token).filter(|&token| token > 0)?;
    parse_grant(token.saturating_add(result.index as i64), 0, storage_hint)
}

pub(crate) fn parse_plain_holder(id: &[u8]) -> (String, Option<Kind>) {
    (String::from_utf8_lossy(id).into_owned(), None)
}

/// Parses any result but a grant. `None` if `value` is not valid for the request's operation.
pub(crate) fn parse_common_result(
    request: &BackendRequest,
    value: &Value,
    parse_holder: ParseHolder,
) -> Option<Outcome> {
    let operation = &request.operation;
    if let &Int(integer) = value {
        let is_valid = !matches!(operation, Operation::Acquire(_) | Operation::Inspect);
        return is_valid.then(|| Outcome::from_integer(operation, integer));
    }
    match (value.items(), operation) {
        ([Int(BUSY), details @ ..], Operation::Acquire(_)) => {
            parse_busy(details).map(|busy| Outcome::Busy(busy.into()))
        }
        (
            [Int(QUEUED), details @ .., Int(rank @ 1..), Int(timestamp @ 0..), Int(is_head)],
            Operation::Acquire(_),
        ) => {
            let (rank, timestamp, is_head) =
                (*rank as u64, *timestamp as u64, (*is_head >= 0).then_some(*is_head > 0));
            let position = Some(Position { rank, timestamp, is_head, accepts_handover: false });
            Some(Outcome::Busy(Busy { position, ..parse_busy(details)? }.into()))
        }
        (
            [Int(NOT_HELD)],
            Operation::Renew { .. }
            | Operation::Resume { .. }
            | Operation::RaiseToken { .. }
            | Operation::Release { .. },
        ) => Some(Outcome::NotHeld),
        ([Int(CONFLICT)], _) => Some(Outcome::conflict(&request.name)),
        ([Int(UNMARKED)], _) => Some(Outcome::unmarked(&request.name)),
        ([Int(REPORT), details @ ..], Operation::Inspect) => {
            Some(Outcome::Output(Output::Report(Box::new(parse_report(details, parse_holder)?))))
        }
        _ => None,
    }
}

fn parse_busy(details: &[Value]) -> Option<Busy> {
    let [Int(remaining), Int(trigger), holder @ ..] = details else { return None };
    let trigger = match *trigger {
        RETRY_ON_MESSAGE => RetryTrigger::Message,
        RETRY_AFTER_WRITER => RetryTrigger::Writer,
        RETRY_BY_POLLING => RetryTrigger::Poll,
        RETRY_AFTER_WAITING_WRITER => RetryTrigger::WaitingWriter,
        RETRY_IN_QUEUE => RetryTrigger::Queue,
        _ => return None,
    };
    let holder = holder.first().and_then(Value::text).filter(|holder| !holder.is_empty()).map(Rc::from);
    Some(Busy { remaining: parse_duration(*remaining), trigger, holder, created_at: None, position: None })
}

fn parse_report(details: &[Value], parse_holder: ParseHolder) -> Option<Report> {
    let [Int(remaining), Int(waiters), Value::List(pairs), totals @ ..] = details else { return None };
    let mut holders: Vec<HolderReport> = Vec::new();
    for pair in pairs.as_chunks().0 {
        let [Value::Bytes(id), count] = pair else { return None };
        let ((owner, mode), count) = (parse_holder(id), u32::try_from(count.int()?).ok()?);
        match holders.last_mut() {
            Some(last) if last.owner == owner && last.mode == mode => {
                last.count = last.count.saturating_add(count);
            }
            _ => holders.push(HolderReport { owner, count, mode }),
        }
    }
    Some(Report {
        held: !holders.is_empty(),
        holders,
        remaining: parse_duration(*remaining).unwrap_or(0),
        waiters: u32::try_from(*waiters).ok()?,
        permits: totals.first().and_then(Value::int).map(clamp_to_safe_integer),
        available: totals.get(1).and_then(Value::int).map(clamp_to_safe_integer),
    })
}

fn clamp_to_safe_integer(number: i64) -> i64 {
    number.clamp(-MAX_SAFE_INTEGER, MAX_SAFE_INTEGER)
}

/// `None` for a negative number, which is how `PTTL` reports no expiry.
fn parse_duration(milliseconds: i64) -> Option<Millis> {
    Millis::try_from(clamp_to_safe_integer(milliseconds)).ok()
}
