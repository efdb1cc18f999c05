use super::{
    constants::{LEASE_TOO_LARGE, TOTAL_MISMATCH},
    redis::{BULK, MEMBER_PER_PERMIT},
};
use crate::primitives::tests::support::*;

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    const KEYS: &str = "job {job}:timeout leasehold_next:{job} leasehold_marker:{job}";
    const BULK_KEY: &str = "leasehold_bulk:{job}";
    assert_keys(Semaphore, &[ACQUIRE, Inspect], &[KEYS, BULK_KEY]);
    assert_keys(Semaphore, &[RELEASE], &[KEYS]);
    assert_keys(Semaphore, &[RENEW, RESUME], &["{job}:timeout"]);
    assert_keys(Semaphore, &[FORCE, Set(1), DELETE], &[RECEIPT, KEYS, BULK_KEY]);
}

#[test]
fn each_rule_gets_its_arguments() {
    let accepting = Operation::Acquire(AcquireArguments { accept_changed_limit: true, ..WAITING });
    for (operation, expected) in [
        (
            ACQUIRE,
            "acquire(holder=h, count=2, limit=5, accept_changed_limit=0, waited=, waiter=H 2 0, queue_mode=bypass, rank=0)",
        ),
        (
            accepting,
            "acquire(holder=h, count=2, limit=5, accept_changed_limit=1, waited=20, waiter=H 2 0, queue_mode=bypass, rank=0)",
        ),
        (RENEW, "renew(holder=h, count=2, is_bulk=0)"),
        (RESUME, "resume(holder=h, count=2, previous_holder=p)"),
        (RELEASE, "release(holder=h, count=2, limit=5, has_waited=0, waiter=H 2 0)"),
        (Inspect, "inspect(limit=5)"),
        (FORCE, "force_release(placeholder_ttl=300, limit=5)"),
        (CheckPlaceholders, "check_placeholders()"),
        (Set(7), "set(new_total=7, limit=5)"),
        (DELETE, "delete(placeholder_ttl=300, limit=5)"),
    ] {
        assert_rule(Semaphore, operation, expected);
    }
}

#[test]
fn a_request_that_can_touch_many_permits_has_its_own_call() {
    for (operation, max_permits) in [(ACQUIRE, 16), (RELEASE, 16), (RESUME, 16), (RENEW, 2)] {
        let small = create_request(Semaphore, operation);
        let [largest, too_large] =
            [0, 1].map(|excess| BackendRequest { permits: max_permits + excess, ..small.clone() });
        assert!(small.batches_with(&largest), "{small:?}");
        assert!(!small.batches_with(&too_large) && !too_large.batches_with(&small), "{small:?}");
    }
}

#[test]
fn only_a_large_lease_on_a_large_semaphore_is_renewed_in_the_bulk_set() {
    let count_keys = |(permits, limit)| {
        encode_call(&[&BackendRequest { permits, limit, ..create_request(Semaphore, RENEW) }], &OPTIONS)
            .keys
            .len()
    };
    assert_eq!([(16, 1001), (17, 1000), (17, 1001)].map(count_keys), [1, 1, 2]);
}

#[test]
fn a_large_lease_is_renewed_only_in_the_set_of_its_storage_hint() {
    let [bulk, per_permit] = [BULK, MEMBER_PER_PERMIT].map(|hint| {
        let request = BackendRequest {
            permits: 17,
            limit: 1001,
            storage_hint: Some(hint),
            ..create_request(Semaphore, RENEW)
        };
        encode_call(&[&request], &OPTIONS)
    });
    assert_eq!([bulk.keys, per_permit.keys], [["leasehold_bulk:{job}"], ["{job}:timeout"]]);
    assert_eq!([&bulk.arguments[HEADER_LENGTH + 2], &per_permit.arguments[HEADER_LENGTH + 2]], ["1", "0"]);
}

#[test]
fn a_grant_adds_its_index_to_the_batchs_token_and_has_a_storage_hint() {
    for (is_bulk, expected) in [(0, MEMBER_PER_PERMIT), (1, BULK)] {
        let outcome =
            parse_batch(&create_integers(&[500, 0, 0, is_bulk]), 2, 1, &create_request(Semaphore, ACQUIRE));
        assert!(
            matches!(outcome, Some(Outcome::Granted { token: 501, storage_hint: Some(hint), .. }) if hint == expected)
        );
    }
}

#[test]
fn a_refused_total_or_lease_size_is_an_error_that_names_it() {
    let request = BackendRequest { permits: 2000, limit: 3000, ..create_request(Semaphore, ACQUIRE) };
    for (result, text) in [
        (&[TOTAL_MISMATCH, 5][..], r#""job" has 5 permits, not 3000"#),
        (&[LEASE_TOO_LARGE], "at most 1000 permits, not 2000"),
    ] {
        assert_failure(parse_result(&request, create_integers(result)), Code::InvalidArgument, text);
    }
}

#[test]
fn a_report_lists_a_holder_once_with_its_permit_count() {
    let ids = [(HOLDER, 1), (HOLDER, 2), (PREVIOUS, 1)]
        .map(|(holder, index)| [&holder.permit_stem()[..], &[0, index]].concat());
    assert_eq!(
        parse_holders(Semaphore, &ids.each_ref().map(|id| (&id[..], 1))),
        [
            create_holder_report("231daba4d82ea98a:17", 2, None),
            create_holder_report("00000000000000ab:7", 1, None)
        ]
    );
}

#[test]
fn a_record_grants_up_to_its_stored_total() {
    let record = &mut Record::default();
    assert!(matches!(apply(record, Semaphore, 1, ACQUIRE), Outcome::Granted { .. }));
    assert!(matches!(apply(record, Semaphore, 2, ACQUIRE), Outcome::Busy(_)));
    apply(record, Semaphore, 3, Set(4));
    assert_failure(Some(apply(record, Semaphore, 4, ACQUIRE)), Code::InvalidArgument, "has 4 permits, not 3");
    let accepting = Operation::Acquire(AcquireArguments { accept_changed_limit: true, ..WAITING });
    assert!(matches!(apply(record, Semaphore, 2, accepting), Outcome::Granted { .. }));
}
