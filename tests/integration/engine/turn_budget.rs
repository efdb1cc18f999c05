//! Regardless of the number of runnable waiters, releases and renewals are written in the next turn,
//! and `handle_data` completes no call.

use crate::support::{
    host::Host,
    mock_host::{MockHost, create_target},
    mock_server::MockServer,
    resp::Command,
};
use leasehold::{Completion, Config, Id, Kind, Millis, Request};
use std::mem::take;

const CALL_COUNT: usize = 100_000;
const TTL: u32 = 3_000;
/// Above the engine's budget, and far below `CALL_COUNT`.
const MAX_COMPLETIONS_PER_TURN: usize = 1_000;

struct TurnOutput {
    written: Vec<Command>,
    completions: Vec<Completion>,
}

impl TurnOutput {
    fn has_command(&self, expected_args: &[&str]) -> bool {
        self.written
            .iter()
            .any(|command| expected_args.iter().all(|expected| command.iter().any(|arg| arg == expected)))
    }
}

fn create_host() -> MockHost {
    let config = Config { servers: vec![create_target(&[1])], ttl: TTL, ..Config::default() };
    MockHost::new(
        config,
        [(1, MockServer { token_counter: Some(0), lacks_subscribers: true, ..MockServer::default() })],
    )
}

fn run_checked_turn(host: &mut MockHost) -> TurnOutput {
    host.run_turn();
    assert_eq!(host.closed_count(), 0, "the engine closed its connection");
    let completions = take(&mut host.completions);
    assert!(completions.len() <= MAX_COMPLETIONS_PER_TURN, "one turn completed {} calls", completions.len());
    TurnOutput { written: take(&mut host.written), completions }
}

fn deliver_checked_replies(host: &mut MockHost) {
    host.deliver_replies();
    assert_eq!(host.engine.poll_completion(), None, "handle_data completed a call");
}

fn run_until_idle(host: &mut MockHost) -> Vec<Completion> {
    let mut completions = Vec::new();
    loop {
        completions.extend(run_checked_turn(host).completions);
        if !host.has_pending_commands() && !host.is_turn_due() {
            return completions;
        }
        deliver_checked_replies(host);
    }
}

fn acquire_and_wait(host: &mut MockHost, name: &str) -> Id {
    let id = host.acquire(create_lock_request(name));
    // The first turn may only dial.
    run_checked_turn(host);
    assert_eq!(get_granted_ids(&run_until_idle(host)), [id]);
    id
}

/// Asserts that a release and a renewal are written in the turn after they become due, while most
/// calls are still waiting. The locks "released", whose lease is `released`, and "renewed" must be held.
fn assert_writes_have_priority(host: &mut MockHost, released: Id) -> Vec<Completion> {
    let mut completions = run_checked_turn(host).completions;
    host.engine.release(host.now, released);
    host.now += Millis::from(TTL) / 3;
    let turn = run_checked_turn(host);
    assert!(turn.has_command(&["HDEL", "released"]), "the release was delayed");
    assert!(turn.has_command(&["renew", "renewed"]), "the renewal was delayed");
    assert!(
        host.engine.stats().gauges.waiting as usize > CALL_COUNT * 9 / 10,
        "10% of the calls have completed"
    );
    completions.extend(turn.completions);
    completions
}

fn create_lock_request(name: &str) -> Request<'_> {
    Request::new(Kind::Lock, name)
}

fn get_granted_ids(completions: &[Completion]) -> Vec<Id> {
    let get_granted_id = |completion: &Completion| match completion {
        Completion::Granted { id, .. } => Some(*id),
        _ => None,
    };
    completions.iter().filter_map(get_granted_id).collect()
}

#[test]
fn neither_a_reply_nor_a_release_completes_a_waiter_before_the_next_turn() {
    let mut host = create_host();
    let holder = acquire_and_wait(&mut host, "job");
    let waiter = host.acquire(create_lock_request("job"));
    host.engine.release(host.now, holder);
    assert_eq!(host.engine.poll_completion(), None);
    assert!(run_checked_turn(&mut host).has_command(&["HDEL", "job"]));

    deliver_checked_replies(&mut host);
    assert_eq!(host.engine.poll_action(), None, "the waiter ran in handle_data");
    let turn = run_checked_turn(&mut host);
    assert!(turn.has_command(&["acquire", "job"]));
    assert_eq!(turn.completions, [Completion::Done(holder, leasehold::Output::Empty)]);

    deliver_checked_replies(&mut host);
    assert_eq!(host.engine.stats().gauges.held, 0);
    assert_eq!(get_granted_ids(&run_checked_turn(&mut host).completions), [waiter]);
}

#[test]
fn writes_have_priority_over_reader_wakeups() {
    let mut host = create_host();
    let [_, released] = ["renewed", "released"].map(|name| acquire_and_wait(&mut host, name));
    let writer = host.acquire(Request::new(Kind::Write, "doc"));
    assert_eq!(get_granted_ids(&run_until_idle(&mut host)), [writer]);
    let readers: Vec<Id> = (0..CALL_COUNT).map(|_| host.acquire(Request::new(Kind::Read, "doc"))).collect();
    host.engine.release(host.now, writer);
    run_checked_turn(&mut host);
    deliver_checked_replies(&mut host);

    let mut completions = assert_writes_have_priority(&mut host, released);
    let late_call = host.acquire(create_lock_request("new"));
    let turn = run_checked_turn(&mut host);
    assert!(turn.has_command(&["acquire", "new"]) && host.engine.load().backlog);
    completions.extend(turn.completions.into_iter().chain(run_until_idle(&mut host)));
    assert!(get_granted_ids(&completions).into_iter().filter(|&id| id != late_call).eq(readers));
}

#[test]
fn writes_have_priority_over_timeouts() {
    let mut host = create_host();
    let [renewed, released] = ["renewed", "released"].map(|name| acquire_and_wait(&mut host, name));
    for _ in 0..CALL_COUNT {
        host.acquire(Request { wait: Some(10), optional: true, ..create_lock_request("renewed") });
    }
    host.now += 20;

    let mut completions = assert_writes_have_priority(&mut host, released);
    completions.extend(run_until_idle(&mut host));
    assert_eq!(
        completions.iter().filter(|completion| matches!(completion, Completion::Refused(_))).count(),
        CALL_COUNT
    );
    host.engine.release(host.now, renewed);
    assert_eq!(run_until_idle(&mut host), [Completion::Done(renewed, leasehold::Output::Empty)]);
    assert!(host.engine.is_empty());
}

#[test]
fn writes_have_priority_over_queued_acquires() {
    let mut host = create_host();
    let [_, released] = ["renewed", "released"].map(|name| acquire_and_wait(&mut host, name));
    for index in 0..CALL_COUNT {
        host.acquire(create_lock_request(&format!("job:{index}")));
    }

    let mut completions = assert_writes_have_priority(&mut host, released);
    completions.extend(run_until_idle(&mut host));
    assert_eq!(get_granted_ids(&completions).len(), CALL_COUNT);
}

#[test]
fn renewal_is_confirmed_in_time_behind_many_grants() {
    let mut host = create_host();
    let renewed = acquire_and_wait(&mut host, "renewed");
    for index in 0..CALL_COUNT {
        host.acquire(Request { ttl: Some(600_000), ..create_lock_request(&format!("job:{index}")) });
    }
    // Each turn takes 10 ms, so granting all calls takes several times `TTL`.
    let mut granted = 0;
    while granted < CALL_COUNT {
        granted += get_granted_ids(&run_checked_turn(&mut host).completions).len();
        deliver_checked_replies(&mut host);
        host.now += 10;
        assert!(host.engine.remaining(host.now, renewed) > 0, "lost after {granted} grants");
    }
}
