use crate::primitives::tests::support::*;

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    assert_keys(Latch, &[ACQUIRE, Count], &["job", MARKER, "leasehold_latch:{job}"]);
}

#[test]
fn each_rule_gets_its_arguments() {
    assert_rule(Latch, ACQUIRE, "wait()");
    assert_rule(Latch, Set(7), "set(initial_count=7)");
    assert_rule(Latch, Add(-1), "add()");
    assert_rule(Latch, DELETE, "delete()");
    assert_rule(Latch, Count, "count()");
}

#[test]
fn a_wait_returns_the_absence_status_or_the_creation_time() {
    let parse = |result| parse_result(&create_request(Latch, ACQUIRE), result);
    for (result, expected) in [(2, (1, true)), (7, (3, false))] {
        assert!(
            matches!(parse(Int(result)), Some(Outcome::Absent(status)) if (status.time, status.is_completed) == expected)
        );
    }
    let busy = create_list(&[BUSY, -1, RETRY_ON_MESSAGE], [Bytes("42".into())]);
    assert!(matches!(parse(busy), Some(Outcome::Busy(busy)) if busy.created_at == Some(42)));
}

#[test]
fn a_record_counts_down_to_empty_and_is_not_changed_by_another_kind() {
    let record = &mut Record::default();
    apply(record, Latch, 1, Set(1));
    assert!(matches!(apply(record, Latch, 2, ACQUIRE), Outcome::Busy(_)));
    assert_failure(Some(apply(record, Permits, 3, Add(1))), Code::NameConflict, "did not create");
    apply(record, Latch, 4, Add(-1));
    assert!(record.is_empty() && matches!(apply(record, Latch, 2, ACQUIRE), Outcome::Granted { .. }));
}
