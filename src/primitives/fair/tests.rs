use crate::primitives::tests::support::*;

#[test]
fn a_request_has_the_keys_of_the_data_layout() {
    const KEYS: &str = "job redisson_lock_queue:{job} redisson_lock_timeout:{job} leasehold_alive:{job}";
    assert_keys(Fair, &[ACQUIRE, RELEASE, Inspect], &[KEYS]);
    assert_keys(Fair, &[RENEW, RESUME], &["job"]);
    assert_keys(Fair, &[FORCE], &[RECEIPT, KEYS]);
}

#[test]
fn each_rule_gets_its_arguments() {
    assert_rule(Fair, ACQUIRE, "acquire(holder=H, will_wait=0)");
    assert_rule(Fair, Operation::Acquire(WAITING), "acquire(holder=H, will_wait=1)");
    assert_rule(Fair, RENEW, "renew(holder=H)");
    assert_rule(Fair, RESUME, "resume(holder=H, previous_holder=P)");
    assert_rule(Fair, RELEASE, "release(holder=H)");
    assert_rule(Fair, Inspect, "inspect()");
    assert_rule(Fair, FORCE, "force_release(placeholder_ttl=300)");
}

#[test]
fn a_grant_has_its_batchs_token() {
    assert_eq!(parse_grant(Fair, &[500, 3, 0, 0]), Some((500, 0)));
}
