use crate::{
    Millis,
    primitives::shared::{
        Record,
        reply::GRANTED,
        store::{apply_counter_operation, check_counter},
    },
    protocol::{BackendRequest, Busy, Operation, Outcome},
};

pub(super) fn apply(record: &mut Record, _: Millis, request: &BackendRequest) -> Outcome {
    if let Some(failure) = check_counter(record, request, matches!(request.operation, Operation::Count)) {
        return failure;
    }
    let (stored_count, permits) = (record.get_count(), i64::from(request.permits));
    let count = stored_count.unwrap_or(0);
    let (new_count, result) = match request.operation {
        Operation::Acquire(_) if count < permits => return Outcome::Busy(Busy::until_message(None).into()),
        Operation::Acquire(_) => {
            record.set_count(Some(count - permits));
            record.add_receipt(request.holder);
            return GRANTED;
        }
        Operation::Release { .. } if record.remove_receipt(request.holder) => {
            (Some(count.saturating_add(permits)), 0)
        }
        Operation::Release { .. } => (stored_count, 0),
        Operation::Add(amount) => (Some(count.saturating_add(amount)), count.saturating_add(amount)),
        Operation::Drain => (stored_count.map(|count| count.min(0)), count.max(0)),
        ref operation => return apply_counter_operation(record, operation),
    };
    record.set_count(new_count);
    Outcome::from_integer(&request.operation, result)
}
