use super::support::*;
use crate::primitives::shared::keys::get_own_key;

#[test]
fn a_name_in_braces_is_refused_where_redissons_keys_would_be_shared() {
    assert_eq!(filter_kinds(|kind| kind.check_key("{a}").is_err()), [Fair, Read, Write, Semaphore]);
    for key in ["a", "{a}b", "b{a}", "{{a}}", "{a}{b}", "{a"] {
        assert_eq!(filter_kinds(|kind| kind.check_key(key).is_err()), [], "{key}");
    }
}

#[test]
fn another_names_auxiliary_key_is_refused() {
    for key in ["leasehold_marker:{a}", "leasehold_next={a}", "redisson_lock_token:a{t}"] {
        assert_eq!(filter_kinds(|kind| kind.check_key(key).is_ok()), [], "{key}");
    }
    for key in ["leasehold_marker:a", "leasehold_nextjs:{a}"] {
        assert_eq!(filter_kinds(|kind| kind.check_key(key).is_err()), [], "{key}");
    }
}

#[test]
fn our_keys_differ_for_a_name_and_the_same_in_braces() {
    assert_eq!(["a", "{a}", "{a}b"].map(|key| get_own_key("p", key).concat()), ["p:{a}", "p={a}", "p:{a}b"]);
}
