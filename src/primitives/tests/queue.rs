use super::support::*;
use crate::primitives::parse_notice;

#[test]
fn the_queue_key_follows_the_name_and_starts_with_the_token_counter() {
    let check = Operation::Acquire(AcquireArguments { queue_mode: QueueMode::Check, ..ARGUMENTS });
    for operation in [check, JOIN, QUEUED_RELEASE] {
        let keys = encode_call(&[&create_request(Lock, operation)], &OPTIONS).keys;
        assert_eq!(keys, ["app:leasehold:token", "job", "app:leasehold:token:queue:job"]);
    }
    assert_eq!(encode_call(&[&create_request(Lock, ACQUIRE)], &OPTIONS).keys, ["app:leasehold:token", "job"]);
}

#[test]
fn requests_that_differ_in_their_keys_or_script_are_not_batched() {
    let check = Operation::Acquire(AcquireArguments { queue_mode: QueueMode::Check, ..ARGUMENTS });
    let requests = [ACQUIRE, check, JOIN].map(|operation| create_request(Lock, operation));
    for (index, request) in requests.iter().enumerate() {
        assert_eq!(requests.iter().position(|other| request.batches_with(other)), Some(index));
        assert_eq!(requests.iter().rposition(|other| request.batches_with(other)), Some(index));
    }
}

#[test]
fn a_queued_result_has_the_waiters_position() {
    for (flag, is_head) in [(1, Some(true)), (0, Some(false)), (-1, None)] {
        let result =
            create_list(&[QUEUED, 800, RETRY_ON_MESSAGE], [Bytes(vec![]), Int(8), Int(9), Int(flag)]);
        let Some(Outcome::Busy(busy)) = parse_result(&create_request(Lock, JOIN), result) else {
            panic!("{flag}")
        };
        assert_eq!(busy.position, Some(Position { rank: 8, timestamp: 9, is_head, accepts_handover: false }));
        assert_eq!((busy.remaining, busy.holder), (Some(800), None));
    }
}

#[test]
fn only_a_complete_notice_is_parsed() {
    assert_eq!(parse_notice("17 wake"), Some((17, Notice::Wake)));
    assert_eq!(parse_notice("17 next"), Some((17, Notice::Next)));
    let granted = Notice::Granted { token: 500, reserved_tokens: 63, timestamp: 9 };
    assert_eq!(parse_notice("17 granted 500 63 9"), Some((17, granted)));
    for message in
        ["", "0", "17", "x wake", "17 other", "17 granted 500 63", "17 granted 0 0 9", "17 granted 500 256 9"]
    {
        assert_eq!(parse_notice(message), None, "{message}");
    }
}
