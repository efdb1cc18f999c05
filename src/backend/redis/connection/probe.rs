//! The keyspace probe: one script sets several keys, and each is then deleted by a command of its own.
//! Behind a sharding proxy, some of those reach a server that did not run the script.

use crate::{
    primitives::create_token_key,
    protocol::Context,
    resp::{CommandSink, Value},
};

/// Two equal shards pass the probe with a probability of 2^-32.
pub(super) const PROBE_KEY_COUNT: usize = 32;
const PROBE_SCRIPT: &str = "for i = 2, #KEYS do redis.call('set', KEYS[i], '1', 'px', 5000) end return 1";

/// The progress of one connection's probe.
#[derive(Debug, Default)]
pub(super) enum ProbeState {
    #[default]
    NotSent,
    /// The next flush writes it, as the end of the handshake.
    Scheduled,
    /// It has been written, and every reply so far is that of a single server.
    Consistent,
    MissingKey,
    /// The text of the first error reply.
    Rejected(String),
}

impl ProbeState {
    pub(super) fn record_reply(&mut self, reply: Value) {
        match (&*self, reply) {
            (Self::Consistent, Value::Error(text)) => *self = Self::Rejected(text),
            (Self::Consistent, reply) if reply != Value::Int(1) => *self = Self::MissingKey,
            _ => {}
        }
    }
}

/// Returns the number of commands written.
pub(super) fn write_probe(sink: &mut dyn CommandSink, context: &mut Context) -> usize {
    let (stem, nonce) = (create_token_key(&context.config.prefix, None).concat(), context.random.u64(..));
    let keys: Vec<String> =
        (0..=PROBE_KEY_COUNT).map(|index| format!("{stem}:probe:{nonce}:{index}")).collect();
    sink.begin(3 + keys.len());
    sink.text("EVAL");
    sink.text(PROBE_SCRIPT);
    sink.int(keys.len() as i64);
    keys.iter().for_each(|key| sink.text(key));
    // The first key only routes the script. The minimal ACL has no `DEL`.
    for key in keys.iter().skip(1) {
        sink.command(&["PEXPIRE", key, "0"]);
    }
    1 + PROBE_KEY_COUNT
}
