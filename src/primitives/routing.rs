//! Commands that show whether a request ran on the server that has its name. A sharding proxy routes
//! a script by its first key, which may be the token counter or a receipt, and other commands by the name.

use super::{
    names::create_token_key,
    registry::get_primitive,
    shared::{Side, constants::WRITER_SUFFIX},
};
use crate::{
    protocol::{BackendRequest, Operation},
    resp::CommandSink,
};

// In both scripts the first key only routes the call.
const RECEIPT_CHECK_SCRIPT: &str = "return redis.call('exists', KEYS[2])";
/// The counter must be from the last second, as a shard may have a copy from before it was a shard.
const COUNTER_CHECK_SCRIPT: &str =
    "return (redis.call('get', KEYS[2]) or 0) / 1e6 + 1 >= redis.call('time')[1] + 0 and 1 or 0";

#[derive(Default)]
struct KeyList(Vec<String>);

impl CommandSink for KeyList {
    fn begin(&mut self, _: usize) {}

    fn bytes(&mut self, key: &[u8]) {
        self.0.push(String::from_utf8_lossy(key).into());
    }

    fn joined(&mut self, parts: &[&str]) {
        self.0.push(parts.concat());
    }
}

impl BackendRequest {
    /// Whether its success would be wrong if it had run on another server than its name's.
    pub(crate) fn needs_routing_check(&self) -> bool {
        match self.operation {
            Operation::Acquire(_) => self.may_grant(),
            Operation::Release { .. } => false,
            _ => self.has_receipt(),
        }
    }

    /// Writes commands that all reply 1 if it has just succeeded on its name's server. Returns their number.
    pub(crate) fn write_routing_check(&self, out: &mut dyn CommandSink, prefix: &str) -> usize {
        if !self.has_receipt() && !self.kind.counts_permits() {
            let suffix = if self.kind.side() == Some(Side::Exclusive) { WRITER_SUFFIX } else { "" };
            out.command(&["HEXISTS", &self.name, &(self.holder.to_string() + suffix)]);
            return 1;
        }
        let mut keys = KeyList::default();
        self.write_keys(&mut keys);
        if self.has_receipt() {
            out.command(&["EVAL", RECEIPT_CHECK_SCRIPT, "2", &self.name, &keys.0[0]]);
            return 1;
        }
        // A semaphore's first two keys route its releases and renewals. A large lease may use another.
        if !get_primitive(self.kind).redis.is_expensive.is_some_and(|test| test(self)) {
            keys.0.truncate(2);
        }
        let token_key = create_token_key(prefix, None).concat();
        for key in &keys.0 {
            out.command(&["EVAL", COUNTER_CHECK_SCRIPT, "2", key, &token_key]);
        }
        keys.0.len()
    }
}
