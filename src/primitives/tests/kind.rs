use super::support::*;
use crate::primitives::QUEUE_CAPACITY;

#[test]
fn a_kinds_index_in_the_registry_is_its_discriminant() {
    assert!(Kind::ALL.into_iter().enumerate().all(|(index, kind)| kind as usize == index));
}

#[test]
fn every_leased_kind_has_a_distinct_ticket_code() {
    let mut codes = crate::Set::default();
    for kind in Kind::ALL {
        assert_eq!(kind.ticket_code().is_some_and(|code| codes.insert(code)), kind.is_leased(), "{kind:?}");
    }
    assert_eq!(
        [Lock, Fenced, Fair, Read, Write, Semaphore].map(Kind::ticket_code),
        [0, 1, 2, 3, 4, 5].map(Some)
    );
}

#[test]
fn only_permits_and_latches_have_no_lease() {
    assert_eq!(filter_kinds(|kind| !kind.is_leased()), [Permits, Latch]);
}

#[test]
fn the_local_queue_admits_one_writer_or_any_number_of_readers() {
    assert_eq!(filter_kinds(|kind| kind.weight() == QUEUE_CAPACITY), [Lock, Fenced, Write]);
    assert!((1..=QUEUE_CAPACITY / crate::MAX_CALLS as u64).contains(&Read.weight()));
}

#[test]
fn waiters_that_the_server_orders_are_not_queued_locally() {
    assert_eq!(filter_kinds(Kind::queues_on_server), [Semaphore, Permits]);
    assert_eq!(filter_kinds(|kind| kind.weight() == 0), [Fair, Semaphore, Permits, Latch]);
}

#[test]
fn a_quorum_serves_plain_and_read_write_locks_and_gives_a_reason_for_the_others() {
    assert_eq!(filter_kinds(|kind| kind.quorum_unsupported_reason().is_none()), [Lock, Read, Write]);
    for (kind, reason) in
        [(Fenced, "counter"), (Fair, "order"), (Semaphore, "more holders"), (Latch, "drift")]
    {
        assert!(kind.quorum_unsupported_reason().unwrap().contains(reason), "{kind:?}");
    }
}

#[test]
fn releases_are_published_on_redissons_channels() {
    for (name, kinds, channel) in [
        ("job", &[Lock, Fenced, Fair][..], "redisson_lock__channel:{job}"),
        ("job", &[Read, Write], "redisson_rwlock:{job}"),
        ("job", &[Semaphore, Permits], "redisson_sc:{job}"),
        ("job", &[Latch], "redisson_countdownlatch__channel__{job}"),
        ("a{t}b", &[Semaphore, Permits], "redisson_sc:a{t}b"),
        ("a{t}b", &[Latch], "redisson_countdownlatch__channel__{a{t}b}"),
    ] {
        assert_eq!(filter_kinds(|kind| kind.get_channel(name).concat() == channel), kinds, "{channel}");
    }
    assert_eq!(Read.get_extra_channel("job").unwrap(), "leasehold_reader:{job}");
}
