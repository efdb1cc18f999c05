use crate::primitives::tests::support::*;

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    assert_keys(Fenced, &[ACQUIRE], &["job", "redisson_lock_token:{job}"]);
    assert_keys(Fenced, &[RENEW, RESUME, RELEASE, Inspect], &["job"]);
}

#[test]
fn each_rule_gets_its_arguments() {
    assert_rule(Fenced, JOIN, "acquire(holder=H, waiter=H 1 0, queue_mode=join, rank=8)");
    assert_rule(Fenced, QUEUED_RELEASE, "release(holder=H, waiter=H 1 0)");
    assert_rule(Fenced, RENEW, "renew(holder=H)");
    assert_rule(Fenced, RESUME, "resume(holder=H, previous_holder=P)");
    assert_rule(Fenced, Inspect, "inspect()");
    assert_rule(Fenced, FORCE, "force_release(placeholder_ttl=300)");
}

#[test]
fn a_grant_has_its_own_token() {
    assert_eq!(parse_grant(Fenced, &[0, 0, 41, 42]), Some((42, 0)));
}
