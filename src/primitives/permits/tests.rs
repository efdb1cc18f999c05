use crate::primitives::tests::support::*;

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    assert_keys(Permits, &[ACQUIRE, RELEASE], &[RECEIPT, "job", MARKER, "leasehold_next:{job}"]);
    assert_keys(Permits, &[Set(1), Add(1), Drain, DELETE], &[RECEIPT, "job", MARKER]);
    assert_keys(Permits, &[DeleteReceipt], &[RECEIPT]);
}

#[test]
fn each_rule_gets_its_arguments() {
    assert_rule(
        Permits,
        Operation::Acquire(WAITING),
        "acquire(holder=h, count_text=2, waited=20, waiter=H 2 0, queue_mode=bypass, rank=0)",
    );
    assert_rule(Permits, RELEASE, "release(holder=h, waiter=H 2 0)");
    assert_rule(Permits, Set(7), "set(initial_count=7)");
    assert_rule(Permits, Add(-7), "add(amount=-7)");
    assert_rule(Permits, Drain, "drain()");
    assert_rule(Permits, DELETE, "delete()");
    assert_rule(Permits, Count, "count()");
}

#[test]
fn a_grant_has_no_token() {
    assert_eq!(parse_grant(Permits, &[0, 0, 2, 2]), Some((0, 0)));
}

#[test]
fn a_release_undoes_an_acquire_on_a_record_once() {
    let record = &mut Record::default();
    apply(record, Permits, 1, Set(3));
    assert!(matches!(apply(record, Permits, 2, ACQUIRE), Outcome::Granted { .. }));
    assert!(matches!(apply(record, Permits, 3, ACQUIRE), Outcome::Busy(_)));
    for serial in [2, 2, 3] {
        apply(record, Permits, serial, RELEASE);
        assert_eq!(record.get_count(), Some(3));
    }
}
