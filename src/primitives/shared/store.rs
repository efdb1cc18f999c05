//! The rules over a [`Record`] that several primitives use.

use super::{Hold, Record, reply::GRANTED};
use crate::{
    Millis,
    protocol::{BackendRequest, Busy, HolderReport, Operation, Outcome, Output, Report},
};

/// The hold that `request` asks for, with a count of 1 and no mode.
pub(crate) fn create_hold(now: Millis, request: &BackendRequest, weight: u64) -> Hold {
    Hold { weight, expiry: now + Millis::from(request.ttl), count: 1, mode: None }
}

/// Grants `hold` if the record's holds then weigh at most `capacity`.
pub(crate) fn acquire_hold(
    record: &mut Record,
    now: Millis,
    request: &BackendRequest,
    hold: Hold,
    capacity: u64,
) -> Outcome {
    if record.get_used_weight() + hold.weight > capacity {
        let remaining = record.get_min_expiry().map(|expiry| expiry.saturating_sub(now));
        return Outcome::Busy(Busy::until_message(remaining).into());
    }
    record.insert_hold(request.holder, hold);
    GRANTED
}

/// The operations other than `Acquire` that all leased kinds have.
pub(crate) fn apply_lease_operation(record: &mut Record, now: Millis, request: &BackendRequest) -> Outcome {
    let result = match request.operation {
        Operation::Renew { .. } | Operation::Resume { .. } => {
            let from = if let Operation::Resume { from } = request.operation { from } else { request.holder };
            let Some(hold) = record.remove_hold(from) else { return Outcome::NotHeld };
            let expiry = hold.expiry.max(now + Millis::from(request.ttl));
            record.insert_hold(request.holder, Hold { expiry, ..hold });
            (expiry - now) as i64
        }
        Operation::Release { .. } => match record.remove_hold(request.holder) {
            Some(_) => 0,
            None => return Outcome::NotHeld,
        },
        Operation::Inspect => return inspect_record(record, now, None),
        Operation::ForceRelease { .. } => record.remove_all_holds().into(),
        _ => 0,
    };
    Outcome::from_integer(&request.operation, result)
}

pub(crate) fn inspect_record(record: &Record, now: Millis, total_permits: Option<i64>) -> Outcome {
    let holders = record.iter_holds().map(|(holder, hold)| HolderReport {
        owner: holder.to_string(),
        count: hold.count,
        mode: hold.mode,
    });
    Outcome::Output(Output::Report(Box::new(Report {
        held: record.has_holds(),
        holders: holders.collect(),
        remaining: record.iter_holds().map(|(_, hold)| hold.expiry - now).max().unwrap_or(0),
        waiters: 0,
        permits: total_permits,
        available: total_permits.map(|total| total - record.get_used_weight() as i64),
    })))
}

/// The failure of a request for a counter, if the record belongs to another kind.
pub(crate) fn check_counter(
    record: &mut Record,
    request: &BackendRequest,
    is_read_only: bool,
) -> Option<Outcome> {
    if !record.claim_count(request.kind, request.adopt) && !is_read_only {
        return Some(Outcome::unmarked(&request.name));
    }
    record.has_holds().then(|| Outcome::conflict(&request.name))
}

/// `Set`, `Delete` and `Count`, which all counters have.
pub(crate) fn apply_counter_operation(record: &mut Record, operation: &Operation) -> Outcome {
    let count = record.get_count();
    let (new_count, result) = match *operation {
        Operation::Set(initial_count) => (count.or(Some(initial_count)), count.is_none().into()),
        Operation::Delete { .. } => (None, count.is_some().into()),
        _ => (count, count.unwrap_or(0)),
    };
    record.set_count(new_count);
    Outcome::from_integer(operation, result)
}
