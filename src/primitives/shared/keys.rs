//! Builds keys and channels in the cluster slot of a name. They are in parts, which avoids an allocation.

/// Redisson's rule: `name` is put in braces unless it contains one.
pub(crate) fn add_hash_tag<'a>(prefix: &'a str, name: &'a str) -> [&'a str; 4] {
    if name.contains('{') { [prefix, "", name, ""] } else { [prefix, "{", name, "}"] }
}

/// The other name for which [`add_hash_tag`] gives the same text: `a` for `{a}`.
pub(crate) fn strip_braces(name: &str) -> Option<&str> {
    name.strip_prefix('{')?.strip_suffix('}').filter(|inner| !inner.contains('{'))
}

/// An auxiliary key in Redisson's format, which is the same for `a` and `{a}`.
pub(crate) fn get_redisson_key<'a>(prefix: &'a str, name: &'a str) -> [&'a str; 5] {
    let [separator, open, name, close] = add_hash_tag(":", name);
    [prefix, separator, open, name, close]
}

/// An auxiliary key that differs for `a` and `{a}`.
pub(crate) fn get_own_key<'a>(prefix: &'a str, name: &'a str) -> [&'a str; 5] {
    let [separator, open, name, close] =
        add_hash_tag(if strip_braces(name).is_some() { "=" } else { ":" }, name);
    [prefix, separator, open, name, close]
}
