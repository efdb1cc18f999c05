//! Encodes requests as Redis commands. `shared/header.lua` describes a script call.

use super::{
    registry::get_primitive,
    shared::{
        RedisRules, Script,
        constants::{
            ADOPT_FLAG, HEADER_LENGTH, QUEUE_KEY_INFIX, RECEIPT_KEY_PREFIX, SHARDED_FLAG, WILL_JOIN_FLAG,
        },
        keys::add_hash_tag,
    },
};
use crate::{
    protocol::{AcquireArguments, BackendRequest, Operation, QueueMode, TokenReservation},
    resp::CommandSink,
};

/// What a script call needs to know about its server and connection.
pub(crate) struct CallOptions<'a> {
    /// In parts.
    pub token_key: &'a [&'a str],
    pub is_sharded: bool,
    /// Whether to send the script's hash instead of its source.
    pub is_cached: bool,
}

/// Counts arguments without encoding them.
#[derive(Default)]
struct ArgumentCounter(usize);

impl CommandSink for ArgumentCounter {
    fn begin(&mut self, _: usize) {}

    fn bytes(&mut self, _: &[u8]) {
        self.0 += 1;
    }

    fn joined(&mut self, _: &[&str]) {
        self.0 += 1;
    }
}

impl BackendRequest {
    fn get_redis_rules(&self) -> &'static RedisRules {
        &get_primitive(self.kind).redis
    }

    /// The script that serves it, unless plain commands do.
    pub(crate) fn get_script(&self) -> Option<&'static Script> {
        match self.operation {
            Operation::Ping | Operation::DeleteReceipt | Operation::Command(_) => None,
            _ => (self.get_redis_rules().get_script)(&self.operation),
        }
    }

    /// Whether one script call can serve both.
    pub(crate) fn batches_with(&self, other: &Self) -> bool {
        let ignores_ttl = matches!(self.operation, Operation::Release { .. }) && self.kind.is_leased();
        self.kind == other.kind
            && self.adopt == other.adopt
            && (self.ttl == other.ttl || ignores_ttl)
            && std::mem::discriminant(&self.operation) == std::mem::discriminant(&other.operation)
            && self.get_script().map(|script| script.bit) == other.get_script().map(|script| script.bit)
            && self.uses_queue() == other.uses_queue()
            && !self.get_redis_rules().is_expensive.is_some_and(|test| test(self) || test(other))
    }

    /// Makes a release ignore the queue, if its kind can do without the queue's key.
    pub(crate) fn convert_to_plain_release(&mut self) {
        let Operation::Release { quiet, .. } = self.operation else { return };
        let operation = Operation::Release { quiet, uses_queue: false };
        if !(self.get_redis_rules().uses_queue)(&operation) {
            self.operation = operation;
        }
    }

    fn uses_queue(&self) -> bool {
        (self.get_redis_rules().uses_queue)(&self.operation)
    }

    /// Whether one of its keys is, or starts with, the token counter's.
    pub(crate) fn uses_token_key(&self) -> bool {
        self.get_token_reservation().is_some() || self.uses_queue()
    }

    /// Writes its keys, of which a receipt is the first.
    pub(crate) fn write_keys(&self, out: &mut dyn CommandSink) {
        let deletes_receipt = matches!(self.operation, Operation::DeleteReceipt);
        if deletes_receipt || self.has_receipt() {
            let [colon, open, name, close] = add_hash_tag(":", &self.name);
            out.joined(&[RECEIPT_KEY_PREFIX, colon, open, name, close, ":", &self.holder.to_string()]);
        }
        if !deletes_receipt {
            (self.get_redis_rules().write_keys)(self, out);
        }
    }

    /// The tokens to reserve for it, or `None` if it does not use the token counter.
    pub(crate) fn get_token_reservation(&self) -> Option<TokenReservation> {
        match self.operation {
            Operation::Acquire(arguments) if self.kind.is_leased() => Some(arguments.reservation),
            Operation::Release { uses_queue: true, .. } if self.kind.supports_handover() => {
                Some(TokenReservation::Many)
            }
            Operation::RaiseToken { .. } => Some(TokenReservation::None),
            _ => None,
        }
    }

    /// Its function in the script's `rules` or `receipt_rules`.
    fn get_rule_name(&self) -> &'static str {
        match self.operation {
            Operation::Acquire(_) if self.kind.has_read_only_acquire() => "wait",
            Operation::Acquire(_) => "acquire",
            Operation::Renew { .. } => "renew",
            Operation::Resume { .. } => "resume",
            Operation::RaiseToken { .. } => "raise_token",
            Operation::Release { .. } => "release",
            Operation::Inspect => "inspect",
            Operation::ForceRelease { .. } => "force_release",
            Operation::CheckPlaceholders => "check_placeholders",
            Operation::Set(_) => "set",
            Operation::Add(_) => "add",
            Operation::Drain => "drain",
            Operation::Delete { .. } => "delete",
            Operation::Count => "count",
            Operation::DeleteReceipt | Operation::Ping | Operation::Command(_) => "",
        }
    }
}

/// Writes one call of `script` for `requests`, which [batch together](BackendRequest::batches_with)
/// and so have equal numbers of keys and of arguments.
pub(crate) fn encode_batch(
    out: &mut dyn CommandSink,
    script: &Script,
    requests: &[&BackendRequest],
    options: &CallOptions<'_>,
) {
    let Some(first) = requests.first() else { return };
    let write_arguments = first.get_redis_rules().write_arguments;
    let reservation = requests.iter().filter_map(|request| request.get_token_reservation()).max();
    let (mut keys, mut arguments) = <(ArgumentCounter, ArgumentCounter)>::default();
    let uses_queue = first.uses_queue();
    first.write_keys(&mut keys);
    write_arguments(first, &mut arguments);
    let key_count = usize::from(reservation.is_some()) + (keys.0 + usize::from(uses_queue)) * requests.len();

    out.begin(3 + key_count + HEADER_LENGTH + arguments.0 * requests.len());
    out.text(if options.is_cached { "EVALSHA" } else { "EVAL" });
    out.joined(if options.is_cached { std::slice::from_ref(&script.sha) } else { script.parts });
    out.int(key_count as i64);
    if reservation.is_some() {
        out.joined(options.token_key);
    }
    // The queue's key starts with the counter's, so it is in the same slot and matches the same ACL rule.
    let queue_key_prefix =
        if uses_queue { options.token_key.concat() + QUEUE_KEY_INFIX } else { String::new() };
    for request in requests {
        request.write_keys(out);
        if uses_queue {
            out.joined(&[&queue_key_prefix, &request.name]);
        }
    }
    out.text(first.get_rule_name());
    out.int(first.ttl.into());
    out.int(reservation.map_or(-1, |reservation| reservation as i64));
    let will_join = matches!(
        first.operation,
        Operation::Acquire(AcquireArguments { queue_mode: QueueMode::Check, waited: Some(_), .. })
    );
    let flags = [(SHARDED_FLAG, options.is_sharded), (ADOPT_FLAG, first.adopt), (WILL_JOIN_FLAG, will_join)];
    out.int(flags.into_iter().map(|(flag, is_set)| flag * i64::from(is_set)).sum());
    out.int(requests.len() as i64);
    for request in requests {
        write_arguments(request, out);
    }
}
