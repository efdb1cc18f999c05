use super::redis::{encode_plain_release, encode_release_notification};
use crate::primitives::tests::support::*;

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    assert_keys(Lock, &[ACQUIRE, RENEW, RESUME, RAISE, RELEASE, Inspect], &["job"]);
    assert_keys(Lock, &[FORCE], &[RECEIPT, "job"]);
}

#[test]
fn each_rule_gets_its_arguments() {
    assert_rule(Lock, JOIN, "acquire(holder=H, waiter=H 1 9000, queue_mode=join, rank=8)");
    assert_rule(Lock, QUEUED_RELEASE, "release(holder=H, waiter=H 1 9000)");
    assert_rule(Lock, RENEW, "renew(holder=H)");
    assert_rule(Lock, RESUME, "resume(holder=H, previous_holder=P)");
    assert_rule(Lock, RAISE, "raise_token(holder=H, min_token=99)");
    assert_rule(Lock, Inspect, "inspect()");
    assert_rule(Lock, FORCE, "force_release(placeholder_ttl=300)");
    assert_rule(Lock, CheckPlaceholders, "check_placeholders()");
}

#[test]
fn a_release_removes_the_holders_field_and_publishes() {
    let release = decode_command(|out| encode_plain_release(out, &create_request(Lock, RELEASE)));
    assert_eq!(release.join(&b' '), b"HDEL job 231daba4d82ea98a:17");
    let notification = decode_command(|out| encode_release_notification(out, "job", true));
    assert_eq!(notification.join(&b' '), b"SPUBLISH redisson_lock__channel:{job} 0");
}

#[test]
fn a_grant_has_its_batchs_token_and_reserved_tokens() {
    assert_eq!(parse_grant(Lock, &[500, 3, 0, 0]), Some((500, 3)));
}

#[test]
fn a_bare_token_that_could_be_a_time_grants_the_requested_reservation() {
    let parse_bare_token = |request: &BackendRequest, token| {
        parse_batch(&Int(token), 2, 1, request).map(|outcome| match outcome {
            Outcome::Granted { token, reserved_tokens, .. } => (token as i64, reserved_tokens),
            other => panic!("{token} gives {other:?}"),
        })
    };
    let arguments = AcquireArguments { reservation: TokenReservation::Many, ..ARGUMENTS };
    let request = create_request(Lock, Operation::Acquire(arguments));
    let (min_token, max_token) = (2_i64.pow(50), MAX_SAFE_INTEGER - 256);
    for token in [1, min_token - 1, min_token, max_token, max_token + 1] {
        let expected = [min_token, max_token].contains(&token).then_some((token, 63));
        assert_eq!(parse_bare_token(&request, token), expected, "{token}");
    }
    assert_eq!(
        filter_kinds(|kind| parse_bare_token(&create_request(kind, ACQUIRE), min_token).is_some()),
        [Lock]
    );
    assert_eq!(parse_bare_token(&create_request(Lock, RENEW), min_token), None);
}

#[test]
fn a_holder_is_not_parsed_as_a_permit_id_or_a_writer() {
    assert_eq!(
        parse_holders(Lock, &[(b"0123456789:write", 3)]),
        [create_holder_report("0123456789:write", 3, None)]
    );
}

#[test]
fn a_record_has_one_holder_until_its_hold_expires() {
    let record = &mut Record::default();
    assert!(matches!(apply(record, Lock, PREVIOUS.serial, ACQUIRE), Outcome::Granted { .. }));
    assert!(matches!(apply(record, Lock, 2, ACQUIRE), Outcome::Busy(busy) if busy.remaining == Some(9000)));
    assert!(matches!(apply(record, Lock, 3, RESUME), Outcome::Extended { ttl: 9000 }));
    assert!(matches!(apply(record, Lock, PREVIOUS.serial, RELEASE), Outcome::NotHeld));
    assert!(matches!(create_request(Lock, ACQUIRE).apply_to(record, 8999), Outcome::Busy(_)));
    assert!(matches!(create_request(Lock, ACQUIRE).apply_to(record, 9000), Outcome::Granted { .. }));
}
