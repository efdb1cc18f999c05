use crate::{
    Millis,
    primitives::shared::{
        QUEUE_CAPACITY, Record,
        store::{acquire_hold, apply_lease_operation, create_hold},
    },
    protocol::{BackendRequest, Operation, Outcome},
};

pub(super) fn apply(record: &mut Record, now: Millis, request: &BackendRequest) -> Outcome {
    match request.operation {
        Operation::Acquire(_) if record.get_count().is_some() => Outcome::conflict(&request.name),
        Operation::Acquire(_) => {
            acquire_hold(record, now, request, create_hold(now, request, QUEUE_CAPACITY), QUEUE_CAPACITY)
        }
        _ => apply_lease_operation(record, now, request),
    }
}
