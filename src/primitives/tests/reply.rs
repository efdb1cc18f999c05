use super::support::*;
use crate::protocol::RetryTrigger;

#[test]
fn a_token_and_its_reserved_tokens_are_positive_and_exact_in_javascript() {
    assert_eq!(parse_grant(Lock, &[1, 0]), Some((1, 0)));
    assert_eq!(parse_grant(Lock, &[MAX_SAFE_INTEGER - 256, 255]), Some((MAX_SAFE_INTEGER as u64 - 256, 255)));
    for reply in [[0, 0], [-1, 0], [MAX_SAFE_INTEGER - 255, 255], [500, -1], [500, 256]] {
        assert_eq!(parse_grant(Lock, &reply), None, "{reply:?}");
    }
}

#[test]
fn a_reply_has_a_result_for_each_request_unless_it_grants_plain_locks() {
    assert_eq!(filter_kinds(|kind| parse_grant(kind, &[500, 0]).is_some()), [Lock]);
    assert!(parse_batch(&create_integers(&[500, 0]), 1, 0, &create_request(Lock, RENEW)).is_none());
    for reply in [&[][..], &[500], &[500, 0, 0], &[500, 0, 0, 0, 0]] {
        assert_eq!(parse_grant(Lock, reply), None, "{reply:?}");
    }
}

#[test]
fn an_integer_is_a_valid_result_except_for_inspect() {
    let parse = |operation, value| parse_result(&create_request(Semaphore, operation), Int(value));
    assert!(matches!(parse(RENEW, 7), Some(Outcome::Extended { ttl: 7 })));
    assert!(matches!(parse(RELEASE, 7), Some(Outcome::Released { listeners: 7 })));
    assert!(matches!(parse(Count, -7), Some(Outcome::Output(Output::Integer(-7)))));
    assert!(parse_result(&create_request(Lock, Inspect), Int(0)).is_none());
}

#[test]
fn a_busy_result_has_the_remaining_time_the_retry_trigger_and_the_holder() {
    for (result, expected) in [
        (
            create_list(&[BUSY, 800, 0], [Bytes("other:1".into())]),
            (Some(800), RetryTrigger::Message, Some("other:1")),
        ),
        (create_integers(&[BUSY, 0, 1]), (Some(0), RetryTrigger::Writer, None)),
        (create_list(&[BUSY, -1, 2], [Bytes(vec![0xff])]), (None, RetryTrigger::Poll, None)),
        (
            create_integers(&[BUSY, i64::MAX, 3]),
            (Some(MAX_SAFE_INTEGER as u64), RetryTrigger::WaitingWriter, None),
        ),
    ] {
        let outcome = parse_result(&create_request(Read, ACQUIRE), result);
        let Some(Outcome::Busy(busy)) = outcome else { panic!("{expected:?}") };
        assert_eq!((busy.remaining, busy.trigger, busy.holder.as_deref()), expected);
    }
}

#[test]
fn any_request_about_a_hold_can_find_it_not_held() {
    for operation in [RENEW, RESUME, RAISE, RELEASE] {
        let request = create_request(Read, operation);
        assert!(
            matches!(parse_result(&request, create_integers(&[NOT_HELD])), Some(Outcome::NotHeld)),
            "{request:?}"
        );
    }
}

#[test]
fn a_foreign_key_is_a_conflict_that_names_it() {
    let outcome = parse_result(&create_request(Semaphore, ACQUIRE), create_integers(&[CONFLICT]));
    assert_failure(outcome, Code::NameConflict, r#""job" holds other data"#);
}

#[test]
fn an_unmarked_integer_is_a_conflict_that_names_the_option() {
    let outcome = parse_result(&create_request(Permits, ACQUIRE), create_integers(&[UNMARKED]));
    assert_failure(outcome, Code::NameConflict, "{ adopt: true }");
}

#[test]
fn a_result_that_is_invalid_for_its_operation_is_malformed() {
    for (operation, result) in [
        (ACQUIRE, Value::Null),
        (ACQUIRE, create_integers(&[7])),
        (ACQUIRE, create_integers(&[NOT_HELD])),
        (ACQUIRE, create_integers(&[BUSY, 800, 5])),
        (ACQUIRE, create_integers(&[BUSY, 800, -1])),
        (RENEW, create_integers(&[BUSY, 800, 0])),
        (RENEW, create_list(&[REPORT, 800, 0], [create_integers(&[])])),
        (Inspect, create_list(&[REPORT, 800, -1], [create_integers(&[])])),
        (Inspect, create_list(&[REPORT, 800, 0], [create_integers(&[1, 1])])),
        (Inspect, create_list(&[REPORT, 800, 0], [create_pairs(&[(b"a:1", -1)])])),
    ] {
        let request = create_request(Lock, operation);
        assert!(parse_result(&request, result.clone()).is_none(), "{request:?}: {result:?}");
    }
}

#[test]
fn a_report_has_the_remaining_time_the_waiters_and_a_semaphores_counts() {
    assert_eq!(parse_report(Lock, create_list(&[REPORT, -2, 0], [create_pairs(&[])])), Report::default());
    for (sent, total) in [(3, 3), (i64::MAX, MAX_SAFE_INTEGER)] {
        assert_eq!(
            parse_report(
                Semaphore,
                create_list(&[REPORT, 800, 4], [create_pairs(&[(b"a", 1)]), Int(sent), Int(-sent)])
            ),
            Report {
                held: true,
                holders: vec![create_holder_report("a", 1, None)],
                remaining: 800,
                waiters: 4,
                permits: Some(total),
                available: Some(-total),
            }
        );
    }
}
