use super::support::*;

fn filter_operations(kind: Kind, predicate: fn(&BackendRequest) -> bool) -> Vec<Operation> {
    let on_holds = [ACQUIRE, RENEW, RESUME, RAISE, RELEASE];
    let queries = [Inspect, FORCE, Set(1), Add(1), Drain, DELETE, Count, DeleteReceipt, Ping];
    on_holds
        .into_iter()
        .chain(queries)
        .filter(|operation| predicate(&create_request(kind, operation.clone())))
        .collect()
}

#[test]
fn writes_that_a_holder_relies_on_must_reach_the_replicas() {
    assert_eq!(filter_operations(Lock, BackendRequest::needs_replicas), [ACQUIRE, RENEW, RESUME, RAISE]);
    assert_eq!(filter_kinds(|kind| !create_request(kind, ACQUIRE).needs_replicas()), [Latch]);
}

#[test]
fn an_update_without_a_hold_has_a_receipt() {
    let updates = [FORCE, Set(1), Add(1), Drain, DELETE];
    assert_eq!(filter_operations(Semaphore, BackendRequest::has_receipt), updates);
    assert_eq!(
        filter_operations(Permits, BackendRequest::has_receipt),
        [&[ACQUIRE, RELEASE][..], &updates].concat()
    );
}

#[test]
fn a_request_that_would_overwrite_later_ones_is_never_overtaken() {
    assert_eq!(
        filter_operations(Permits, |request| !request.may_be_overtaken()),
        [FORCE, Set(1), Drain, DELETE]
    );
}

#[test]
fn only_a_renewal_limits_the_retry_delay_by_its_ttl() {
    for (operation, ttl, expected) in
        [(RENEW, 9000, 300), (RENEW, 1, 10), (RENEW, 0, u64::MAX), (ACQUIRE, 9000, u64::MAX)]
    {
        let request = BackendRequest { ttl, ..create_request(Lock, operation) };
        assert_eq!(request.get_max_retry_delay(), expected, "{request:?}");
    }
}
