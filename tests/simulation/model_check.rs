//! Compares the model server's replies with those of a real `redis-server`.
//!
//! Each command runs on the real server inside `MULTI`, after `TIME`. Redis freezes its clock during a
//! transaction, so the model can run at the same time, and expiries and tokens must be equal.

use crate::{
    plan::{Topology, choose},
    redis::{ConnId, Deployment, Micros, Output, SECOND, store::Bytes},
    support::resp::{bulk, encode},
    trace,
    world::World,
};
use fastrand::Rng;
use leasehold::resp::{Decoder, Value};
use std::{
    collections::BTreeSet,
    env, fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    process::{self, Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const SEQUENCE_COUNT: usize = 400;
const COMMANDS: ConnId = 0;
const SUBSCRIBER: ConnId = 1;

/// Every command form that the model supports. Uppercase placeholders get random values.
const FORMS: &str = "time; get KEY; set KEY WORD; set KEY WORD px TTL; set KEY WORD keepttl; incr KEY; \
    incrby KEY NUMBER; decrby KEY NUMBER; del KEY; del KEY KEY; exists KEY KEY; pttl KEY; pexpire KEY TTL; \
    persist KEY; rename KEY KEY; hset KEY WORD WORD; hset KEY WORD WORD WORD WORD; hsetnx KEY WORD WORD; hdel KEY WORD; \
    hexists KEY WORD; hget KEY WORD; hgetall KEY; hrandfield KEY 50 withvalues; hrandfield KEY; hrandfield KEY 50; \
    llen KEY; lindex KEY NUMBER; rpush KEY WORD; lpop KEY; lrem KEY 1 WORD; zcard KEY; zscore KEY WORD; \
    zadd KEY NUMBER WORD; zrem KEY WORD; zrange KEY 0 0 withscores; zcount KEY -inf NUMBER; \
    zadd KEY NUMBER WORD NUMBER WORD; zrem KEY WORD WORD; zrange KEY -500 -1 withscores; \
    zadd KEY SCORE WORD SCORE WORD; zrange KEY NUMBER NUMBER withscores; zcount KEY SCORE SCORE; \
    pubsub numsub CHANNEL CHANNEL; pubsub shardnumsub CHANNEL CHANNEL; exists KEY KEY KEY; \
    zrangebyscore KEY 0 NUMBER limit 0 2; zrangebyscore KEY NUMBER +inf withscores limit 0 1; \
    zrangebyscore KEY NUMBER +inf withscores; zremrangebyscore KEY -inf NUMBER; publish CHANNEL WORD; \
    spublish CHANNEL WORD; pubsub numsub CHANNEL; pubsub shardnumsub CHANNEL; subscribe CHANNEL; \
    unsubscribe CHANNEL; ssubscribe CHANNEL; sunsubscribe CHANNEL";
/// The wait queue's bounds, a rank, a woken rank, a request time and a yield time.
const SCORES: [&str; 6] = [
    "-4503599627370496",
    "4503599627370496",
    "1800000000000000",
    "-2703599627370495",
    "4505399627370619",
    "-4505399627370619",
];
const READS: [&str; 5] =
    ["pttl KEY", "get KEY", "hgetall KEY", "lindex KEY -1", "zrangebyscore KEY -inf +inf withscores"];

struct ServerPair {
    server: Child,
    socket: PathBuf,
    streams: Vec<BufReader<UnixStream>>,
    model: Deployment,
    now: Micros,
    history: Vec<String>,
    compared_count: usize,
}

impl Drop for ServerPair {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
        fs::remove_file(&self.socket).ok();
    }
}

fn parse_command(line: &str) -> Vec<Bytes> {
    line.split(' ').map(Bytes::from).collect()
}

fn encode_commands(commands: &[&[Bytes]]) -> Bytes {
    let mut bytes = Vec::new();
    commands.iter().for_each(|args| encode(&Value::List(args.iter().map(bulk).collect()), false, &mut bytes));
    bytes
}

/// Compares errors by their code only, as the engine does.
fn are_equivalent(real: &Value, model: &Value) -> bool {
    match (real, model) {
        (Value::Error(real), Value::Error(model)) => real.split(' ').next() == model.split(' ').next(),
        _ => real == model,
    }
}

impl ServerPair {
    fn start() -> Self {
        let socket = env::temp_dir().join(format!("leasehold-conformance-{}.sock", process::id()));
        let mut server = Command::new("redis-server");
        server
            .args(["--port", "0", "--save", "", "--enable-debug-command", "yes", "--unixsocket"])
            .arg(&socket)
            .stdout(Stdio::null());
        let server = server.spawn().expect("redis-server 7.2 or later is on PATH");
        let mut model = Deployment::new(1, 0, 0);
        model.nodes[0].epoch = 0;
        let mut servers = Self {
            server,
            socket,
            streams: Vec::new(),
            model,
            now: 0,
            history: Vec::new(),
            compared_count: 0,
        };
        let deadline = Instant::now() + Duration::from_secs(60);
        while servers.streams.len() <= SUBSCRIBER {
            assert!(Instant::now() < deadline, "redis-server did not start");
            match UnixStream::connect(&servers.socket) {
                Ok(stream) => {
                    servers.model.accept(servers.streams.len(), 0);
                    servers.streams.push(BufReader::new(stream));
                }
                Err(_) => thread::sleep(Duration::from_millis(20)),
            }
        }
        // Active expiry may delete a key in its last millisecond, in which a command would still find
        // it.
        assert_eq!(
            servers.send_to_redis(COMMANDS, &[&parse_command("debug set-active-expire 0")]),
            [bulk("OK")]
        );
        servers.send_to_redis(SUBSCRIBER, &[&parse_command("hello 3")]);
        servers.send_to_model(SUBSCRIBER, &parse_command("hello 3"));
        servers
    }

    /// Sends `commands` and an ECHO, and returns all replies before that of the ECHO.
    fn send_to_redis(&mut self, conn: ConnId, commands: &[&[Bytes]]) -> Vec<Value> {
        let stream = &mut self.streams[conn];
        stream
            .get_mut()
            .write_all(&[encode_commands(commands), encode_commands(&[&parse_command("echo end")])].concat())
            .expect("a write");
        let (mut decoder, mut replies) = (Decoder::default(), Vec::new());
        loop {
            let mut bytes = stream.fill_buf().expect("a read");
            let length = bytes.len();
            assert!(length > 0, "redis-server closed the connection");
            let reply = decoder.decode(&mut bytes).expect("RESP");
            let used = length - bytes.len();
            stream.consume(used);
            match reply {
                Some(reply) if reply == bulk("end") => return replies,
                reply => replies.extend(reply),
            }
        }
    }

    /// Returns the model's output on each connection.
    fn send_to_model(&mut self, conn: ConnId, command: &[Bytes]) -> [Vec<Value>; 2] {
        self.model.receive(self.now, conn, &encode_commands(&[command]));
        let mut replies: [Vec<Value>; 2] = Default::default();
        for (conn, output) in self.model.outbox.drain(..) {
            let Output::Data(bytes) = output else { panic!("the model closed the connection") };
            replies[conn].extend(trace::decode_values(&bytes));
        }
        replies
    }

    fn compare(&mut self, command: &[Bytes]) {
        self.compared_count += 1;
        self.history.push(trace::format_traffic(&encode_commands(&[command])));
        if command[0].ends_with(b"subscribe") {
            let (real, [_, model]) =
                (self.send_to_redis(SUBSCRIBER, &[command]), self.send_to_model(SUBSCRIBER, command));
            return assert_eq!(real, model, "after {:#?}", self.history);
        }
        let replies = self.send_to_redis(
            COMMANDS,
            &[&parse_command("multi"), &parse_command("time"), command, &parse_command("exec")],
        );
        let [time, real] = replies[3].items() else { panic!("{replies:?} after {:#?}", self.history) };
        self.now = time.items().iter().fold(0, |sum, part| sum * SECOND + part.int().expect("a time") as u64);
        let pushes = self.send_to_redis(SUBSCRIBER, &[]);
        // HRANDFIELD may return any field, so each result of a batch must match for some
        // `random_index`.
        let before = self.model.nodes[0].store.clone();
        let (mut model, mut unmatched) = (Default::default(), Vec::from_iter(0..real.items().len()));
        for random_index in 0..200 {
            self.model.nodes[0].store = before.clone();
            self.model.nodes[0].store.random_index = random_index;
            model = self.send_to_model(COMMANDS, command);
            let (results, is_script) = (model[COMMANDS][0].items(), command[0].starts_with(b"eval"));
            let is_batch = is_script && !results.is_empty() && results.len() == real.items().len();
            unmatched.retain(|&index| !is_batch || results[index] != real.items()[index]);
            if (are_equivalent(real, &model[COMMANDS][0]) || (is_batch && unmatched.is_empty()))
                && pushes == model[SUBSCRIBER]
            {
                return;
            }
        }
        let (real, model) = (trace::format_value(real), trace::format_value(&Value::List(model.concat())));
        panic!("Redis replied {real} and {pushes:?}; the model replied {model}; after {:#?}", self.history);
    }

    /// Compares every key that either side has, and removes it.
    fn compare_and_clear_keys(&mut self) {
        let listed = self.send_to_redis(COMMANDS, &[&parse_command("keys *")]);
        let real = listed[0]
            .items()
            .iter()
            .filter_map(|key| if let Value::Bytes(key) = key { Some(key) } else { None });
        for key in real.chain(self.model.nodes[0].store.keys.keys()).cloned().collect::<BTreeSet<_>>() {
            for form in READS.iter().chain(&["del KEY"]) {
                let mut command = parse_command(form);
                command[1].clone_from(&key);
                self.compare(&command);
            }
        }
        self.history.clear();
    }
}

fn generate_command(random: &mut Rng) -> Vec<Bytes> {
    let form = choose(random, &FORMS.split("; ").collect::<Vec<_>>());
    let fill = |arg| match arg {
        "KEY" => choose(
            random,
            &[
                "1",
                "2",
                "{1}:timeout",
                "redisson_lock_queue:{1}",
                "leasehold:token:queue:1",
                "a",
                "a",
                "b",
                "b",
            ],
        ),
        "WORD" => choose(random, &["1", "-7", "x", "mode", "read", "y:1", ""]),
        "NUMBER" => choose(random, &["0", "1", "-1", "3", "1800000000123"]),
        "SCORE" => choose(random, &SCORES),
        "TTL" => choose(random, &["0", "1", "3", "60000", "1.5"]),
        "CHANNEL" => {
            choose(random, &["c", "redisson_lock__channel:{1}", "redisson_rwlock:{1}", "redisson_sc:{1}"])
        }
        literal => literal,
    };
    form.split(' ').map(fill).map(Bytes::from).collect()
}

/// The commands that the engines send in the run of `seed`, if its topology is standalone.
fn record_commands(seed: u64) -> Option<Vec<Vec<Bytes>>> {
    let mut world = World::new(seed, false);
    (world.plan.topology == Topology::Standalone).then_some(())?;
    world.deployment.command_log = Some(Vec::new());
    // `every_seed_satisfies_the_invariants` reports violations; this test needs only the commands.
    crate::run_and_catch(&mut world);
    let mut commands = world.deployment.command_log?;
    commands.retain(|command| !matches!(&command[0][..], b"hello" | b"info" | b"select" | b"ping"));
    commands.truncate(300);
    Some(commands)
}

#[test]
fn model_matches_redis() {
    let (mut servers, mut random, mut script_count) = (ServerPair::start(), Rng::with_seed(1), 0);
    for commands in (0..).filter_map(record_commands).take(SEQUENCE_COUNT) {
        let random_command_rate = choose(&mut random, &[0.0, 0.2, 0.8]);
        for mut command in commands {
            while random.f32() < random_command_rate {
                servers.compare(&generate_command(&mut random));
            }
            if command[0].starts_with(b"eval") {
                script_count += 1;
                // Leases this short expire during the sequence.
                if random.u32(..5) == 0 {
                    let ttl = 4 + crate::redis::parse_number::<usize>(&command[2]).expect("a key count");
                    // The keyspace probe has no arguments.
                    if let Some(ttl) = command.get_mut(ttl) {
                        *ttl = random.u32(1..4).to_string().into();
                    }
                }
            }
            servers.compare(&command);
        }
        servers.compare_and_clear_keys();
    }
    assert!(script_count > SEQUENCE_COUNT, "the engines sent only {script_count} scripts");
    println!(
        "the model agreed with Redis on {} commands, {script_count} of them scripts",
        servers.compared_count
    );
}
