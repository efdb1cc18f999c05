use crate::{primitives::tests::support::*, protocol::QueueMode};
use std::num::NonZeroU64;

const DOWNGRADE: Operation = Operation::Acquire(AcquireArguments { writer: NonZeroU64::new(4), ..ARGUMENTS });

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    assert_keys(Read, &[ACQUIRE, RENEW, RESUME, RELEASE], &["job", "{job}:H:rwlock_timeout:1"]);
    assert_keys(Write, &[ACQUIRE, RENEW, RESUME, RELEASE], &["job"]);
}

#[test]
fn each_rule_gets_its_arguments() {
    const READER_ARGUMENTS: &str = "is_first_attempt=0, waiter=H 1 0, queue_mode=bypass, rank=0";
    let skipping = Operation::Acquire(AcquireArguments { skip_writer_check: true, ..WAITING });
    assert_rule(
        Read,
        skipping,
        &format!("acquire(holder=H, skip_writer_check=1, own_writer=, {READER_ARGUMENTS})"),
    );
    assert_rule(
        Read,
        DOWNGRADE,
        &format!("acquire(holder=H, skip_writer_check=0, own_writer=231daba4d82ea98a:4, {READER_ARGUMENTS})"),
    );
    assert_rule(
        Write,
        Operation::Acquire(AcquireArguments { queue_mode: QueueMode::Check, ..WAITING }),
        "acquire(holder=H, skip_writer_check=0, own_writer=, is_first_attempt=1, \
         waiter=H 1000000000 0, queue_mode=resolve, rank=0)",
    );
    assert_rule(Read, RENEW, "renew(holder=H)");
    assert_rule(Read, RESUME, "resume(holder=H, previous_holder=P)");
    assert_rule(Read, RAISE, "raise_token(holder=H, min_token=99)");
    assert_rule(Write, RELEASE, "release(holder=H, is_quiet=0, waiter=H 1000000000 0)");
    assert_rule(
        Read,
        Operation::Release { quiet: true, uses_queue: false },
        "release(holder=H, is_quiet=1, waiter=H 1 0)",
    );
    assert_rule(Read, Inspect, "inspect()");
    assert_rule(Read, FORCE, "force_release(placeholder_ttl=300)");
}

#[test]
fn a_reader_adds_its_index_to_the_batchs_token() {
    assert_eq!(
        [Write, Read].map(|kind| parse_grant(kind, &[500, 3, 0, 0])),
        [Some((500, 0)), Some((501, 0))]
    );
}

#[test]
fn a_report_lists_a_holder_once_for_each_side() {
    for kind in [Read, Write] {
        assert_eq!(
            parse_holders(kind, &[(b"a:1:write", 1), (b"a:1", 2), (b"b:1", 1)]),
            [("a:1", 1, Write), ("a:1", 2, Read), ("b:1", 1, Read)]
                .map(|(owner, count, mode)| create_holder_report(owner, count, Some(mode)))
        );
    }
}

#[test]
fn a_record_with_a_writer_admits_only_that_writers_downgrade() {
    let record = &mut Record::default();
    assert!(matches!(apply(record, Write, 4, ACQUIRE), Outcome::Granted { .. }));
    assert!(matches!(apply(record, Read, 5, ACQUIRE), Outcome::Busy(_)));
    assert!(matches!(apply(record, Read, 6, FORCE), Outcome::Output(Output::Boolean(false))));
    assert!(matches!(apply(record, Read, 7, DOWNGRADE), Outcome::Granted { .. }));
    assert!(matches!(apply(record, Write, 4, RELEASE), Outcome::Released { .. }));
    assert!(matches!(apply(record, Read, 8, ACQUIRE), Outcome::Granted { .. }));
    assert!(matches!(apply(record, Write, 9, ACQUIRE), Outcome::Busy(_)));
}
