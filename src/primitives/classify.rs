//! Identifies the synchronizer that a Redis key belongs to, by the layout in docs/data-layout.md.

use super::{
    fair::redis::QUEUE_KEY_PREFIX,
    semaphore::constants::{BULK_KEY_PREFIX, TAKEN_KEY_SUFFIX},
    shared::{
        constants::{MODE_FIELD, WRITER_SUFFIX},
        keys::{add_hash_tag, get_own_key, get_redisson_key, strip_braces},
    },
};
use crate::resp::Value;
use serde::Serialize;
use tsify::Tsify;

const NO_EXPIRY: i64 = -1;

/// What a key holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Tsify)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyClass {
    /// A plain or fenced lock, or a fair lock with an empty queue.
    Lock,
    Fair,
    Read,
    Write,
    /// A semaphore with at least one lease.
    Semaphore,
    /// A string with an expiry, which is how most other libraries store a lock.
    Other,
    /// The key does not exist.
    None,
    /// Anything else, including latches and idle semaphores.
    Data,
}

/// The read-only commands whose replies [`classify_key`] needs next. Argument 1 of each is its key.
pub(crate) type PendingCommands = Vec<Vec<String>>;

/// The replies that have not been consumed yet.
struct Replies<'a>(&'a [Value]);

impl<'a> Replies<'a> {
    fn query<const N: usize>(&mut self, commands: [&[&str]; N]) -> Result<&'a [Value; N], PendingCommands> {
        let Some((replies, rest)) = self.0.split_first_chunk() else {
            return Err(commands.map(|args| args.iter().map(|&arg| arg.into()).collect()).into());
        };
        self.0 = rest;
        Ok(replies)
    }

    /// Whether the auxiliary key that `get_key` derives from `key` has the type `key_type`.
    fn has_auxiliary_key(
        &mut self,
        key: &str,
        get_key: fn(&str) -> String,
        key_type: &str,
    ) -> Result<bool, PendingCommands> {
        // The keys that Redisson's layout derives from `{a}` belong to `a`.
        if strip_braces(key).is_some() {
            return Ok(false);
        }
        let [actual_type] = self.query([&["TYPE", &get_key(key)]])?;
        Ok(actual_type.text() == Some(key_type))
    }
}

/// Classifies `key`, or returns the commands to send first. Start with no `replies`, and call it
/// again with the replies to all commands so far, in order. That takes at most four round trips.
pub(crate) fn classify_key(key: &str, replies: &[Value]) -> Result<KeyClass, PendingCommands> {
    let mut replies = Replies(replies);
    let [key_type, ttl] = replies.query([&["TYPE", key], &["PTTL", key]])?;
    let has_expiry = ttl.int() != Some(NO_EXPIRY);
    let class = match key_type.text() {
        Some("string") if has_permit_leases(key, &mut replies)? => KeyClass::Semaphore,
        Some("string") if has_expiry => KeyClass::Other,
        Some("hash") if has_expiry => classify_hash(key, &mut replies)?,
        Some("none") => KeyClass::None,
        _ => KeyClass::Data,
    };
    let is_fair = matches!(class, KeyClass::Lock | KeyClass::None)
        && replies.has_auxiliary_key(key, get_fair_queue_key, "list")?;
    Ok(if is_fair { KeyClass::Fair } else { class })
}

fn has_permit_leases(key: &str, replies: &mut Replies<'_>) -> Result<bool, PendingCommands> {
    // Only the start is read, as a string of other data may be large.
    let [value] = replies.query([&["GETRANGE", key, "0", "24"]])?;
    Ok(value.int().is_some()
        && (replies.has_auxiliary_key(key, get_taken_key, "zset")?
            || replies.has_auxiliary_key(key, get_bulk_key, "zset")?))
}

fn classify_hash(key: &str, replies: &mut Replies<'_>) -> Result<KeyClass, PendingCommands> {
    // Only a sample is read, as a hash of other data may be large.
    let [mode, fields] = replies.query([&["HGET", key, MODE_FIELD], &["HRANDFIELD", key, "3"]])?;
    if !fields.items().iter().all(|field| field.text().is_some_and(is_lock_field)) {
        return Ok(KeyClass::Data);
    }
    Ok(match mode.text() {
        Some("read") => KeyClass::Read,
        Some("write") => KeyClass::Write,
        _ if *mode == Value::Null => KeyClass::Lock,
        _ => KeyClass::Data,
    })
}

/// Whether a lock's hash can have `field`: the mode, or a holder as leasehold and Redisson write
/// it, `<client id>:<number or UUID>`, with `:write` appended for a writer.
pub(crate) fn is_lock_field(field: &str) -> bool {
    let is_id = |text: &str, min_length| {
        text.len() >= min_length && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    let holder = field.strip_suffix(WRITER_SUFFIX).unwrap_or(field).split_once(':');
    field == MODE_FIELD || holder.is_some_and(|(client, serial)| is_id(client, 16) && is_id(serial, 1))
}

/// The arguments of one SCAN pass. A key that it finds is `key_prefix`, a candidate for
/// [`classify_key`], and `key_suffix`.
#[derive(Debug, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScanFilter {
    key_type: &'static str,
    glob: String,
    key_prefix: String,
    key_suffix: String,
}

/// The passes that find every held synchronizer whose key is the literal `prefix` followed by a
/// match for the glob `pattern`.
pub(crate) fn create_scan_filters(prefix: &str, pattern: &str) -> Vec<ScanFilter> {
    let create_filter = |key_type, (key_prefix, key_suffix): (&str, &str)| ScanFilter {
        key_type,
        glob: [key_prefix, &escape_glob(prefix), pattern, key_suffix].concat(),
        key_prefix: key_prefix.into(),
        key_suffix: key_suffix.into(),
    };
    let mut filters = vec![create_filter("hash", ("", ""))];
    for get_key in [get_taken_key, get_bulk_key] {
        // An auxiliary key has one form for a name without a hash tag, and another for one with.
        for placeholder in ["*", "*{*}"] {
            let key = get_key(placeholder);
            filters.extend(key.split_once(placeholder).map(|affixes| create_filter("zset", affixes)));
        }
    }
    filters
}

fn get_fair_queue_key(key: &str) -> String {
    get_redisson_key(QUEUE_KEY_PREFIX, key).concat()
}

fn get_taken_key(key: &str) -> String {
    add_hash_tag("", key).concat() + TAKEN_KEY_SUFFIX
}

fn get_bulk_key(key: &str) -> String {
    get_own_key(BULK_KEY_PREFIX, key).concat()
}

fn escape_glob(text: &str) -> String {
    let get_escape = |character| "\\*?[]".contains(character).then_some('\\');
    text.chars().flat_map(|character| get_escape(character).into_iter().chain([character])).collect()
}
