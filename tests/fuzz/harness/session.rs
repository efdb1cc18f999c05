//! The fuzz host: a virtual clock, and connections whose events the fuzz input orders.

use super::{
    RunStats, Target,
    calls::Calls,
    corrupt::{corrupt_stream, corrupt_value},
    input::FuzzInput,
    server::Server,
};
use crate::support::{
    host::Host,
    resp::{decode_commands, encode},
};
use leasehold::{Address, Completion, Config, Credentials, Engine, LinkId, Millis, resp::Value};
use std::collections::BTreeMap;

const MAX_STEPS: usize = 200;
/// More turns than this in one millisecond are a busy loop.
const MAX_TURNS_PER_INSTANT: usize = 5_000;
/// Longer than the timeout of any call that the harness makes.
const CALL_TIMEOUT: Millis = 15_000;

pub(super) struct Session<'a> {
    pub target: Target,
    pub engine: Engine,
    pub now: Millis,
    pub input: FuzzInput<'a>,
    pub calls: Calls,
    pub stats: RunStats,
    connections: BTreeMap<LinkId, Connection>,
}

struct Connection {
    server: Server,
    is_open: bool,
    unread: Vec<u8>,
}

impl Host for Session<'_> {
    fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    fn now(&self) -> Millis {
        self.now
    }

    fn dial(&mut self, link: LinkId, address: Address) {
        let server =
            Server::new(address.host, self.engine.config().servers[0].cluster, self.target == Target::Queue);
        self.connections.insert(link, Connection { server, is_open: false, unread: Vec::new() });
    }

    fn send(&mut self, link: LinkId, bytes: Vec<u8>) {
        self.connections.get_mut(&link).expect("an open connection").unread.extend(bytes);
    }

    fn close(&mut self, link: LinkId) {
        self.connections.remove(&link);
    }

    fn handle_completion(&mut self, completion: Completion) {
        self.check_completion(completion);
    }
}

impl<'a> Session<'a> {
    pub(super) fn new(target: Target, config: Config, input: FuzzInput<'a>) -> Self {
        let (engine, connections) = (Engine::new(config, 1), BTreeMap::new());
        Self {
            target,
            engine,
            now: 0,
            input,
            calls: Calls::default(),
            stats: RunStats::default(),
            connections,
        }
    }

    pub(super) fn run(mut self) -> RunStats {
        let ends_unresponsive = self.input.read_one_in(4);
        for _ in 0..MAX_STEPS {
            if self.input.is_exhausted() {
                break;
            }
            self.run_step();
            self.run_until_idle();
        }
        self.input = FuzzInput::new(&[]);
        self.run_for(CALL_TIMEOUT, ends_unresponsive, |calls| calls.pending.is_empty());
        assert!(self.calls.pending.is_empty(), "calls never completed: {:?}", self.calls.pending);
        self.engine.close(self.now);
        self.run_until_idle();
        self.run_for(CALL_TIMEOUT, ends_unresponsive, |calls| calls.is_closed);
        assert!(self.calls.is_closed, "close never completed");
        assert!(self.connections.is_empty(), "connections were left open");
        self.stats
    }

    fn run_step(&mut self) {
        let link = self.connections.keys().nth(self.input.read_index(self.connections.len())).copied();
        match (self.input.read_index(16), link) {
            (0..=5, _) => self.make_call(),
            (6, _) => {
                let (time, is_unresponsive) =
                    (self.input.choose(&[1, 100, 1_100]), self.input.read_one_in(4));
                self.run_for(time, is_unresponsive, |_| false);
            }
            (7, Some(link)) => {
                if let Some((message, parser)) = self.connections[&link].server.create_message() {
                    self.deliver_reply(link, message, parser);
                }
            }
            (9, Some(link)) => self.deliver_notice(link),
            (8, Some(link)) if self.input.read_one_in(4) => {
                self.connections.remove(&link);
                self.engine.handle_closed(self.now, link, None);
            }
            _ if self.target == Target::Queue => self.run_for(3, false, |_| false),
            _ => drop(self.serve_connections()),
        }
    }

    /// Advances the clock by `time`, or until `is_done`. A round trip takes 1 ms.
    fn run_for(&mut self, time: Millis, is_unresponsive: bool, is_done: fn(&Calls) -> bool) {
        let end = self.now + time;
        while self.now < end && !is_done(&self.calls) {
            let was_busy = !is_unresponsive && self.serve_connections();
            self.now =
                if was_busy { self.now + 1 } else { self.engine.poll_timeout().unwrap_or(end).min(end) };
            self.run_until_idle();
            // A notice counts only between a waiter's attempts, where few steps would fall.
            if self.target == Target::Queue {
                self.connections
                    .keys()
                    .copied()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|link| self.deliver_notice(link));
                self.run_until_idle();
            }
        }
    }

    fn deliver_notice(&mut self, link: LinkId) {
        if self.input.read_one_in(2)
            && let Some(notice) = self.connections[&link].server.create_notice(&mut self.input)
        {
            self.deliver_reply(link, notice, Target::Queue);
        }
    }

    /// Runs turns until none is due at the current time.
    fn run_until_idle(&mut self) {
        for _ in 0..MAX_TURNS_PER_INSTANT {
            self.run_turn();
            if !self.is_turn_due() {
                return;
            }
        }
        panic!("busy loop: {MAX_TURNS_PER_INSTANT} turns at {} ms", self.now);
    }

    /// Accepts every dial and replies to every command. Returns whether there were any.
    fn serve_connections(&mut self) -> bool {
        let mut replies = Vec::new();
        let mut accepted = false;
        for (&id, link) in &mut self.connections {
            if !std::mem::replace(&mut link.is_open, true) {
                self.engine.handle_open(self.now, id, Credentials::default());
                accepted = true;
            }
            for command in decode_commands(&std::mem::take(&mut link.unread)) {
                let args: Vec<&str> = command.iter().map(String::as_str).collect();
                replies.push((id, link.server.execute(&args, self.now, &mut self.input)));
            }
        }
        let was_busy = accepted || !replies.is_empty();
        for (link, (reply, parser)) in replies {
            self.deliver_reply(link, reply, parser);
        }
        was_busy
    }

    fn deliver_reply(&mut self, link: LinkId, mut reply: Value, parser: Target) {
        if self.should_corrupt(parser, 3) {
            corrupt_value(&mut reply, &mut self.input);
        }
        let mut bytes = Vec::new();
        encode(&reply, true, &mut bytes);
        if self.should_corrupt(Target::Resp, 12) {
            corrupt_stream(&mut bytes, &mut self.input);
        }
        let (first, second) = bytes.split_at(self.input.read_index(bytes.len()));
        self.engine.handle_data(self.now, link, first);
        self.engine.handle_data(self.now, link, second);
    }

    pub(super) fn should_corrupt(&mut self, parser: Target, odds: usize) -> bool {
        let is_corrupt = self.target == parser && self.input.read_one_in(odds);
        self.stats.corrupted += u32::from(is_corrupt);
        is_corrupt
    }
}
