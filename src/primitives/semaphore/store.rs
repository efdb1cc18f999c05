use super::errors::create_mismatch_error;
use crate::{
    Millis,
    primitives::shared::{
        Hold, Record,
        store::{acquire_hold, apply_lease_operation, create_hold, inspect_record},
    },
    protocol::{BackendRequest, Operation, Outcome},
};

/// The record's count is the total.
pub(super) fn apply(record: &mut Record, now: Millis, request: &BackendRequest) -> Outcome {
    let (stored_total, limit) = (record.get_count(), i64::from(request.limit));
    let is_own_count = record.claim_count(request.kind, request.adopt || stored_total == Some(limit));
    let total = stored_total.unwrap_or(limit);
    match request.operation {
        Operation::Inspect => inspect_record(record, now, Some(total)),
        _ if !is_own_count => Outcome::unmarked(&request.name),
        Operation::Acquire(arguments) => {
            if total != limit && !(arguments.accept_changed_limit && total >= request.permits.into()) {
                return Outcome::Failed(create_mismatch_error(request, total));
            }
            record.set_count(Some(total));
            let hold = Hold { count: request.permits, ..create_hold(now, request, request.permits.into()) };
            acquire_hold(record, now, request, hold, total as u64)
        }
        Operation::Set(new_total) => {
            record.set_count(Some(new_total));
            Outcome::from_integer(&request.operation, 1)
        }
        Operation::Delete { .. } => {
            *record = Record::default();
            Outcome::from_integer(&request.operation, stored_total.is_some().into())
        }
        _ => apply_lease_operation(record, now, request),
    }
}
