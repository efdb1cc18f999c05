//! Well-formed replies to every command that the engine sends. The fuzz input chooses their values; no
//! keys are stored.

use super::{Target, input::FuzzInput};
use crate::support::resp::{bulk, bulk_list, integer_list};
use leasehold::{Millis, resp::Value};

pub(super) const SENTINEL: &str = "sentinel";
/// The token in a notice of a grant. No script returns it.
pub(super) const HANDOVER_TOKEN: u64 = 2_000;

struct QueuedWaiter {
    serial: String,
    timestamp: Millis,
}

fn to_integers(items: &[i64]) -> Vec<Value> {
    items.iter().copied().map(Value::Int).collect()
}

/// The server side of one connection.
pub(super) struct Server {
    host: String,
    is_cluster: bool,
    is_resp3: bool,
    /// Whether it refuses every first attempt, and has no replica to confirm a handover.
    is_contended: bool,
    channel: Option<String>,
    /// The waiter that it last put in a queue.
    waiter: Option<QueuedWaiter>,
}

impl Server {
    pub(super) fn new(host: String, is_cluster: bool, is_contended: bool) -> Self {
        Self { host, is_cluster, is_contended, is_resp3: false, channel: None, waiter: None }
    }

    /// Returns the reply, and the target that covers its parser.
    pub(super) fn execute(
        &mut self,
        args: &[&str],
        now: Millis,
        input: &mut FuzzInput<'_>,
    ) -> (Value, Target) {
        match args {
            ["HELLO", ..] => (self.execute_hello(input), Target::Info),
            ["INFO", ..] => (self.execute_info(input), Target::Info),
            ["WAIT", count, _] => (Value::Int(input.choose(&[count.parse().unwrap_or(0), 0])), Target::Info),
            ["WAITAOF", ..] => (integer_list(&[1, 1]), Target::Info),
            ["CLUSTER", "SLOTS"] => (describe_slots(input), Target::Cluster),
            ["CLUSTER", ..] => (bulk(["a", "b"].map(|id| format_node(id, now)).concat()), Target::Cluster),
            ["SENTINEL", subcommand, _] => (execute_sentinel(subcommand, input), Target::Sentinel),
            ["EVAL", _, _, key, ..] | ["PEXPIRE", key, _] if key.contains(":probe:") => {
                (Value::Int(1), Target::Info)
            }
            // The routing checks.
            ["HEXISTS", ..] | ["EVAL", _, "2", _, _] => (Value::Int(1), Target::Scripts),
            ["EVAL" | "EVALSHA", _, keys, rest @ ..] => {
                let keys: usize = keys.parse().expect("a key count");
                let reply = run_script(&rest[keys..], now, self, input);
                let is_join = find_joining_serial(rest).is_some();
                (reply, if is_join { Target::Queue } else { Target::Scripts })
            }
            [command, channel] if command.ends_with("subscribe") => {
                self.channel = Some((*channel).into());
                (self.create_push(&[command, channel, "1"]), Target::Scripts)
            }
            ["PING"] if !self.is_resp3 && self.channel.is_some() => (bulk_list(&["pong", ""]), Target::Resp),
            ["PING" | "SELECT" | "AUTH", ..] => (bulk("OK"), Target::Resp),
            _ => (Value::Int(input.choose(&[1, 1, 1, 0])), Target::Scripts),
        }
    }

    /// A message on the channel of the last subscription command.
    pub(super) fn create_message(&self) -> Option<(Value, Target)> {
        let channel = self.channel.as_deref()?;
        Some(match self.host == SENTINEL {
            true => (self.create_push(&["message", channel, "locks a 1 b 1"]), Target::Sentinel),
            false => (self.create_push(&["message", channel, "0"]), Target::Scripts),
        })
    }

    /// A notice for the last waiter that was queued. The engine accepts one on any channel.
    pub(super) fn create_notice(&self, input: &mut FuzzInput<'_>) -> Option<Value> {
        let QueuedWaiter { serial, timestamp } = self.waiter.as_ref()?;
        let notice = match input.read_index(4) {
            0 => format!("{serial} wake"),
            1 => format!("{serial} next"),
            _ => format!("{serial} granted {HANDOVER_TOKEN} 3 {timestamp}"),
        };
        Some(self.create_push(&["message", self.channel.as_deref()?, &notice]))
    }

    fn create_push(&self, args: &[&str]) -> Value {
        if self.is_resp3 { Value::Push(bulk_list(args).items().to_vec()) } else { bulk_list(args) }
    }

    fn execute_hello(&mut self, input: &mut FuzzInput<'_>) -> Value {
        if input.read_one_in(16) {
            return Value::Error("ERR unknown command".into());
        }
        self.is_resp3 = true;
        let mode = if self.is_cluster { "cluster" } else { "standalone" };
        bulk_list(&["proto", "3", "mode", if self.host == SENTINEL { "sentinel" } else { mode }])
    }

    fn execute_info(&self, input: &mut FuzzInput<'_>) -> Value {
        let replica = "slave0:ip=replica,port=1,state=online,offset=90,lag=0\r\n";
        bulk(format!(
            "# Server\r\nrun_id:{}\r\nuptime_in_seconds:60\r\nused_memory:10\r\nmaxmemory:100\r\n\
             maxmemory_policy:volatile-lru\r\nrole:master\r\n{}master_repl_offset:99\r\ncluster_enabled:{}\r\n",
            if input.read_one_in(16) { "restarted" } else { &self.host },
            if self.is_contended { "" } else { input.choose(&["", replica]) },
            u8::from(self.is_cluster),
        ))
    }
}

fn describe_slots(input: &mut FuzzInput<'_>) -> Value {
    let node = |id| Value::List(vec![bulk(id), Value::Int(1), bulk(id)]);
    let range = |first, last, primary| {
        Value::List([to_integers(&[first, last]), vec![node(primary), node("replica")]].concat())
    };
    Value::List(vec![range(0, 8_191, "a"), range(8_192, 16_383, input.choose(&["b", "b", "b", "c"]))])
}

fn format_node(id: &str, now: Millis) -> String {
    format!("{id} {id}:1@2 master - 0 {now} 1 connected 0-8191\n")
}

fn execute_sentinel(subcommand: &str, input: &mut FuzzInput<'_>) -> Value {
    let describe_node =
        |ip, port, flags| bulk_list(&["ip", ip, "port", port, "flags", flags, "last-ok-ping-reply", "1"]);
    match subcommand {
        "replicas" => Value::List(vec![describe_node("replica", "1", "slave")]),
        // With a single sentinel, one corrupt reply fails the call.
        "sentinels" if input.read_one_in(2) => Value::List(Vec::new()),
        "sentinels" => Value::List(vec![describe_node(SENTINEL, "2", "sentinel")]),
        "master" => describe_node("a", "1", "master"),
        _ => bulk_list(&[input.choose(&["a", "a", "a", "b"]), "1"]),
    }
}

/// The serial of a request's waiter, if its arguments ask to join the queue.
fn find_joining_serial<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    let pair = arguments.windows(2).find(|pair| matches!(pair[1], "join" | "yield" | "refresh"))?;
    pair[0].split([':', ' ']).nth(1)
}

/// `header.lua` describes the arguments and the reply.
fn run_script(arguments: &[&str], now: Millis, server: &mut Server, input: &mut FuzzInput<'_>) -> Value {
    let [operation, ttl, reserved_tokens, _, request_count, request_arguments @ ..] = arguments else {
        panic!("too few script arguments: {arguments:?}")
    };
    let number = |text: &str| text.parse::<i64>().expect("a number");
    let mut reply = to_integers(&[1_000, number(reserved_tokens).max(0)]);
    let argument_count = request_arguments.len() / number(request_count) as usize;
    for index in 0..number(request_count) as usize {
        let joining_serial =
            find_joining_serial(&request_arguments[index * argument_count..][..argument_count]);
        reply.push(match *operation {
            "acquire" if let Some(serial) = joining_serial.filter(|_| !input.read_one_in(4)) => {
                server.waiter = Some(QueuedWaiter { serial: serial.into(), timestamp: now });
                let busy = to_integers(&[7, input.choose(&[500, -1]), input.choose(&[0, 2])]);
                let position = to_integers(&[1_000_000, now as i64, input.choose(&[1, 0, -1])]);
                Value::List([busy, vec![bulk("other:1")], position].concat())
            }
            "acquire" | "wait"
                if input.read_one_in(3) || (server.is_contended && joining_serial.is_none()) =>
            {
                Value::List(
                    [to_integers(&[1, 500, input.choose(&[0, 1, 2, 3, 4])]), vec![bulk("other:1")]].concat(),
                )
            }
            "renew" | "resume" | "raise_token" | "release" if input.read_one_in(8) => integer_list(&[2]),
            "renew" | "resume" | "raise_token" => Value::Int(number(ttl).max(1_000)),
            "inspect" => {
                let holders = Value::List(vec![bulk("sixteen bytes: 1"), Value::Int(1)]);
                Value::List([to_integers(&[5, 500, 1]), vec![holders], to_integers(&[3, 2])].concat())
            }
            _ => Value::Int(1),
        });
    }
    Value::List(reply)
}
