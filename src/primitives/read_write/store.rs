use crate::{
    Millis,
    primitives::shared::{
        Hold, QUEUE_CAPACITY, Record,
        store::{acquire_hold, apply_lease_operation, create_hold},
    },
    protocol::{BackendRequest, Holder, Operation, Outcome},
};

pub(super) const READER_WEIGHT: u64 = 1;

pub(super) fn apply_read(record: &mut Record, now: Millis, request: &BackendRequest) -> Outcome {
    apply(record, now, request, READER_WEIGHT)
}

pub(super) fn apply_write(record: &mut Record, now: Millis, request: &BackendRequest) -> Outcome {
    apply(record, now, request, QUEUE_CAPACITY)
}

fn apply(record: &mut Record, now: Millis, request: &BackendRequest, weight: u64) -> Outcome {
    let is_other_mode = (record.get_used_weight() >= QUEUE_CAPACITY) != (weight == QUEUE_CAPACITY);
    match request.operation {
        Operation::Acquire(_) if record.get_count().is_some() => Outcome::conflict(&request.name),
        Operation::Acquire(arguments) => {
            let own_writer = arguments.writer.map(|serial| Holder { serial: serial.get(), ..request.holder });
            let is_downgrade = own_writer.is_some_and(|writer| record.has_hold(writer));
            let hold = Hold { mode: Some(request.kind), ..create_hold(now, request, weight) };
            acquire_hold(record, now, request, hold, if is_downgrade { u64::MAX } else { QUEUE_CAPACITY })
        }
        Operation::ForceRelease { .. } if is_other_mode => Outcome::from_integer(&request.operation, 0),
        _ => apply_lease_operation(record, now, request),
    }
}
