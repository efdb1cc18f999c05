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
    let is_read_only = matches!(request.operation, Operation::Acquire(_) | Operation::Count);
    if let Some(failure) = check_counter(record, request, is_read_only) {
        return failure;
    }
    let count = record.get_count().unwrap_or(0);
    match request.operation {
        Operation::Acquire(_) if count == 0 => GRANTED,
        Operation::Acquire(_) => Outcome::Busy(Busy::until_message(None).into()),
        Operation::Add(_) => {
            let new_count = count.saturating_sub(1).max(0);
            record.set_count((new_count > 0).then_some(new_count));
            Outcome::from_integer(&request.operation, new_count)
        }
        ref operation => apply_counter_operation(record, operation),
    }
}
