//! A server that stores no keys. Its replies depend on fields that the test sets.

use super::resp::{Command, bulk, bulk_list, error, integer_list};
use leasehold::resp::Value;

pub(crate) type Port = u16;

pub(crate) const HOST: &str = "mock";
/// The primary of slot 0 in a cluster. Its `CLUSTER NODES` is empty, so it confirms no other primary.
pub(crate) const OBSERVER: Port = 4;

#[derive(Clone, Default)]
pub(crate) struct MockServer {
    pub mode: Mode,
    pub run_id: &'static str,
    /// `master_replid` and `master_replid2`.
    pub replication_ids: [&'static str; 2],
    /// The replicas that INFO lists and WAIT counts.
    pub replica_count: u32,
    /// The primary and then its replicas, as this sentinel or cluster node reports them.
    pub view: Vec<Port>,
    pub scripts: ScriptBehavior,
    /// If set, each script reply increments it and uses it as the token. Otherwise the token is the port.
    pub token_counter: Option<i64>,
    /// Whether PUBLISH replies 0 instead of 1.
    pub lacks_subscribers: bool,
    pub lacks_resp3: bool,
    pub is_unresponsive: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Mode {
    #[default]
    Standalone,
    Sentinel,
    Cluster,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum ScriptBehavior {
    /// Acquires and renewals succeed.
    #[default]
    Succeed,
    /// Acquires succeed; renewals and releases find no lease.
    NotHeld,
    /// Another client holds every name.
    Busy,
    Redirect(Port),
}

impl MockServer {
    /// `port` is this server's port, and `ttl` is the remaining time that it reports for any lease.
    pub(super) fn execute(&mut self, port: Port, ttl: u32, command: &Command) -> Value {
        let args: Vec<&str> = command.iter().map(String::as_str).collect();
        match args[..] {
            ["HELLO", ..] if self.lacks_resp3 => error("ERR unknown command 'HELLO'"),
            ["HELLO", ..] => bulk_list(&["mode", ["standalone", "sentinel", "cluster"][self.mode as usize]]),
            ["PING"] => bulk("PONG"),
            ["INFO"] => bulk(self.format_info()),
            ["WAIT", ..] => Value::Int(self.replica_count.into()),
            [name @ ("subscribe" | "unsubscribe" | "ssubscribe" | "sunsubscribe"), channel] => {
                Value::Push(vec![bulk(name), bulk(channel), Value::Int(1)])
            }
            ["SENTINEL", "get-master-addr-by-name", _] => describe_node(self.view[0]),
            ["SENTINEL", ..] => Value::List(Vec::new()),
            ["CLUSTER", "SLOTS"] => {
                Value::List(vec![describe_slots(0, 0, &[OBSERVER]), describe_slots(1, 16_383, &self.view)])
            }
            ["CLUSTER", "NODES"] => bulk(""),
            ["HDEL", ..] if matches!(self.scripts, ScriptBehavior::NotHeld | ScriptBehavior::Busy) => {
                Value::Int(0)
            }
            ["PUBLISH" | "SPUBLISH", ..] => Value::Int((!self.lacks_subscribers).into()),
            ["HEXISTS" | "PEXPIRE" | "HDEL", ..] => Value::Int(1),
            // A routing check.
            ["EVAL", _, "2", _, _] => Value::Int(1),
            ["EVAL", _, _, key, ..] if key.contains(":probe:") => Value::Int(1),
            ["EVAL" | "EVALSHA", _, key_count, ref keys_and_args @ ..] => {
                let (_keys, args) = keys_and_args.split_at(key_count.parse().expect("a key count"));
                self.run_script(port, ttl.into(), args)
            }
            _ => panic!("the mock server has no reply to {args:?}"),
        }
    }

    /// `header.lua` describes `args` and the reply.
    fn run_script(&mut self, port: Port, ttl: i64, args: &[&str]) -> Value {
        let [operation, _, _, _, request_count, ..] = args else {
            panic!("too few script arguments: {args:?}")
        };
        let request_count = request_count.parse().expect("a request count");
        self.token_counter = self.token_counter.map(|token| token + 1);
        let (token, result) = match (self.scripts, *operation == "renew") {
            (ScriptBehavior::Redirect(target), _) => return error(format!("MOVED 15495 {HOST}:{target}")),
            (ScriptBehavior::Busy, _) => (0, integer_list(&[1, ttl, 0])),
            (ScriptBehavior::NotHeld, true) => (0, integer_list(&[2])),
            (_, true) => (0, Value::Int(ttl)),
            (_, false) => (self.token_counter.unwrap_or(port.into()), Value::Int(0)),
        };
        let results = std::iter::repeat_n(result, request_count);
        Value::List([Value::Int(token), Value::Int(0)].into_iter().chain(results).collect())
    }

    fn format_info(&self) -> String {
        let Self { run_id, replication_ids: [current_id, previous_id], .. } = self;
        let is_cluster = u8::from(matches!(self.mode, Mode::Cluster));
        let format_replica =
            |index| format!("slave{index}:ip=replica,port=700{index},state=online,offset=1,lag=0\n");
        let replicas: String = (0..self.replica_count).map(format_replica).collect();
        format!(
            "run_id:{run_id}\nuptime_in_seconds:86400\ncluster_enabled:{is_cluster}\nrole:master\n{replicas}\
             master_replid:{current_id}\nmaster_replid2:{previous_id}\n"
        )
    }
}

fn describe_node(port: Port) -> Value {
    Value::List(vec![bulk(HOST), Value::Int(port.into())])
}

fn describe_slots(first: i64, last: i64, ports: &[Port]) -> Value {
    let nodes = ports.iter().copied().map(describe_node);
    Value::List([Value::Int(first), Value::Int(last)].into_iter().chain(nodes).collect())
}
