use super::support::*;

#[test]
fn plain_and_fenced_locks_are_released_without_a_script() {
    assert_eq!(filter_kinds(|kind| create_request(kind, RELEASE).get_script().is_none()), [Lock, Fenced]);
    let command = Operation::Command(crate::protocol::Command { slot: 0, args: Vec::new() }.into());
    for operation in [Ping, DeleteReceipt, command] {
        assert_eq!(
            filter_kinds(|kind| create_request(kind, operation.clone()).get_script().is_some()),
            [],
            "{operation:?}"
        );
    }
}

#[test]
fn a_script_is_sent_as_source_or_as_its_hash_and_has_a_distinct_bit() {
    let mut bits = 0;
    for kind in [Lock, Fenced, Fair, Read, Semaphore, Permits, Latch] {
        let request = create_request(kind, ACQUIRE);
        let [source, hashed] =
            [false, true].map(|is_cached| encode_call(&[&request], &CallOptions { is_cached, ..OPTIONS }));
        assert_eq!([source.command, hashed.command], ["EVAL", "EVALSHA"]);
        assert_eq!(hashed.script, sha1_smol::Sha1::from(source.script).digest().to_string());
        let bit = request.get_script().unwrap().bit;
        assert!(bit.is_power_of_two() && bits & bit == 0, "{kind:?}");
        bits |= bit;
    }
}

#[test]
fn every_constant_in_a_script_is_substituted_or_declared() {
    for (kind, operation) in Kind::ALL.map(|kind| (kind, ACQUIRE)).into_iter().chain([(Lock, RENEW)]) {
        let source = create_request(kind, operation).get_script().unwrap().parts.concat();
        let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        let is_constant = |name: &&str| {
            name.starts_with(char::is_uppercase) && !["KEYS", "ARGV", "WRONGTYPE", "READONLY"].contains(name)
        };
        let declarations =
            source.lines().filter_map(|line| Some(line.strip_prefix("local ")?.split_once(" = ")?.0));
        let declared = crate::Set::from_iter(declarations.flat_map(|names| names.split(", ")));
        for name in source.split(is_separator).filter(is_constant) {
            assert!(declared.contains(name), "{name} in the script of {kind:?}");
        }
    }
}

#[test]
fn requests_share_a_call_if_they_have_the_same_kind_operation_and_ttl() {
    let first = create_request(Lock, ACQUIRE);
    let acquire = Operation::Acquire(AcquireArguments { reservation: TokenReservation::Few, ..WAITING });
    let others = [
        BackendRequest { name: "other".into(), holder: PREVIOUS, ..create_request(Lock, acquire) },
        create_request(Fenced, ACQUIRE),
        create_request(Lock, RENEW),
        BackendRequest { ttl: 1, ..first.clone() },
    ];
    assert_eq!(others.map(|other| first.batches_with(&other)), [true, false, false, false]);
}

#[test]
fn a_forced_release_of_many_holders_has_its_own_call() {
    let is_batched = |kind| create_request(kind, FORCE).batches_with(&create_request(kind, FORCE));
    assert_eq!(filter_kinds(|kind| !is_batched(kind)), [Read, Write, Semaphore]);
}

#[test]
fn adopt_is_a_flag_of_the_whole_call() {
    let request = BackendRequest { adopt: true, ..create_request(Permits, Drain) };
    assert!(!request.batches_with(&create_request(Permits, Drain)));
    let get_flags =
        |is_sharded| encode_call(&[&request], &CallOptions { is_sharded, ..OPTIONS }).arguments[3].clone();
    assert_eq!([false, true].map(get_flags), ["2", "3"]);
}

#[test]
fn leases_with_different_ttls_are_released_in_one_batch() {
    let is_batched = |kind| {
        let request = create_request(kind, RELEASE);
        request.batches_with(&BackendRequest { ttl: 1, ..request.clone() })
    };
    assert_eq!([Fair, Read, Semaphore, Permits].map(is_batched), [true, true, true, false]);
}

#[test]
fn a_batch_has_one_header_with_the_largest_token_reservation() {
    for (kind, keys, arguments) in [
        (Lock, "app:leasehold:token job other", "acquire,9000,63,1,2,H,P"),
        (
            Read,
            "app:leasehold:token job {job}:H:rwlock_timeout:1 other {other}:P:rwlock_timeout:1",
            "acquire,9000,63,1,2,H,0,,0,H 1 0,bypass,0,P,0,,0,P 1 0,bypass,0",
        ),
    ] {
        let [first, second] = [TokenReservation::Few, TokenReservation::Many].map(|reservation| {
            create_request(kind, Operation::Acquire(AcquireArguments { reservation, ..ARGUMENTS }))
        });
        let second = BackendRequest { name: "other".into(), holder: PREVIOUS, ..second };
        let call = encode_call(&[&first, &second], &CallOptions { is_sharded: true, ..OPTIONS });
        assert_eq!([call.keys.join(" "), call.arguments.join(",")], [keys, arguments]);
    }
}

#[test]
fn only_a_request_that_may_change_the_token_counter_has_its_key() {
    let has_counter = |kind, operation| {
        let call = encode_call(&[&create_request(kind, operation)], &OPTIONS);
        let has_key = call.keys[0] == "app:leasehold:token";
        assert_eq!(call.arguments[1..HEADER_LENGTH], ["9000", if has_key { "0" } else { "-1" }, "0", "1"]);
        has_key
    };
    assert_eq!(filter_kinds(|kind| has_counter(kind, ACQUIRE)), [Lock, Fenced, Fair, Read, Write, Semaphore]);
    assert_eq!(
        [RAISE, RENEW, RESUME, Inspect].map(|operation| has_counter(Lock, operation)),
        [true, false, false, false]
    );
}
