//! One connection: its buffers, and the replies that it expects.

use super::probe::{ProbeState, write_probe};
use crate::{
    Config, Millis,
    backend::redis::{
        batcher::{BatchReply, BatchTarget, Batcher},
        request_table::{RequestTable, TopologyQuery},
    },
    protocol::{BackendRequest, Context, LinkId, Outcome, RequestId},
    resp::{CommandSink, Decoder, Encoder, Malformed, Value},
};
use std::{collections::VecDeque, rc::Rc};

/// How long a connection that is kept alive may be silent before it is pinged.
const PING_INTERVAL: Millis = 5_000;
/// An idle server ends a `WAIT` up to this long after its timeout.
const WAIT_TIMEOUT_MARGIN: Millis = 100;

#[derive(Debug)]
pub(super) struct Connection {
    id: LinkId,
    state: ConnectionState,
    role: ConnectionRole,
    encoder: Encoder,
    /// The number of commands in `encoder`.
    unsent_count: u64,
    decoder: Decoder,
    expected: VecDeque<ExpectedReply>,
    batcher: Batcher,
    /// Successful writes that await a routing check.
    unchecked: Vec<(RequestId, Outcome)>,
    /// Successful writes that no `WAIT` has confirmed yet.
    unconfirmed: Vec<(RequestId, Outcome)>,
    /// Requests that got `NOSCRIPT`. To keep their order, nothing is written until all replies are in.
    awaiting_resend: Vec<RequestId>,
    /// How long the pending `WAIT` may block. Only subscriptions and checks are written after it.
    max_block_time: Option<Millis>,
    /// The reply to a `WAIT` whose `INFO` is still pending.
    wait_reply: Option<Value>,
    probe: ProbeState,
    /// A probe that is not part of the handshake.
    pipelined_probe: ProbeState,
    /// The time of the dial, of the last reply, or of the first write after the last reply.
    silent_since: Millis,
    last_used_at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ConnectionState {
    Dialling,
    /// Requests may follow the handshake before its reply if `is_pipelined`.
    Handshaking {
        is_pipelined: bool,
    },
    Ready,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ConnectionRole {
    Commands,
    CommandsAndSubscriptions,
    /// RESP2 allows no other command on a subscribed connection.
    Subscriptions,
}

/// The command that a reply will answer.
#[derive(Debug)]
pub(super) enum ExpectedReply {
    /// A command of the connection's `Batcher`.
    Batch,
    Hello {
        has_password: bool,
    },
    Auth,
    Select,
    Probe,
    PipelinedProbe,
    RoutingCheck(RequestId),
    Info {
        ends_handshake: bool,
    },
    Ping,
    /// The `PING` after `SUNSUBSCRIBE`. Redirections that precede its reply belong to that command.
    UnsubscribeBarrier,
    /// A `WAIT` that is evaluated after the `INFO` which follows it. That `INFO` is then the `Wait`.
    DeferredWait,
    Wait(WaitCommand),
    /// `is_last` is false if another command for the same change follows.
    Subscription {
        channel: Rc<str>,
        command: &'static str,
        is_last: bool,
    },
    Query(TopologyQuery),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WaitCommand {
    pub replica_count: u32,
    pub timeout: u32,
    /// Whether `timeout` is only a part of `replicaTimeout`.
    pub is_partial: bool,
}

pub(super) enum Incoming {
    Push(Vec<Value>),
    /// A reply, and its command if one is pending.
    Reply(Option<ExpectedReply>, Value),
}

impl Connection {
    pub(super) fn new(id: LinkId, role: ConnectionRole, now: Millis) -> Self {
        Self {
            id,
            state: ConnectionState::Dialling,
            role,
            encoder: Encoder::default(),
            unsent_count: 0,
            decoder: Decoder::default(),
            expected: VecDeque::new(),
            batcher: Batcher::default(),
            unchecked: Vec::new(),
            unconfirmed: Vec::new(),
            awaiting_resend: Vec::new(),
            max_block_time: None,
            wait_reply: None,
            probe: ProbeState::NotSent,
            pipelined_probe: ProbeState::NotSent,
            silent_since: now,
            last_used_at: now,
        }
    }

    pub(super) fn id(&self) -> LinkId {
        self.id
    }

    pub(super) fn state(&self) -> ConnectionState {
        self.state
    }

    pub(super) fn silent_since(&self) -> Millis {
        self.silent_since
    }

    pub(super) fn is_ready(&self) -> bool {
        self.state == ConnectionState::Ready
    }

    pub(super) fn carries_commands(&self) -> bool {
        self.role != ConnectionRole::Subscriptions
    }

    pub(super) fn carries_subscriptions(&self) -> bool {
        self.role != ConnectionRole::Commands
    }

    /// Whether a `WAIT` is pending.
    pub(super) fn is_blocked(&self) -> bool {
        self.max_block_time.is_some()
    }

    pub(super) fn accepts_requests(&self) -> bool {
        matches!(self.state, ConnectionState::Ready | ConnectionState::Handshaking { is_pipelined: true })
            && self.carries_commands()
            && !self.is_blocked()
            && self.awaiting_resend.is_empty()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.is_ready() && self.expected.is_empty() && self.unconfirmed.is_empty()
    }

    pub(super) fn count_pending_replies(&self) -> usize {
        self.expected.len()
    }

    pub(super) fn count_in_flight_acquires(&self) -> usize {
        self.batcher.count_in_flight_acquires()
    }

    /// When it times out. If it is idle: when to ping it if `is_kept_alive`, or else to close it.
    pub(super) fn compute_deadline(&self, config: &Config, is_kept_alive: bool) -> Millis {
        match self.state {
            ConnectionState::Dialling => self.silent_since + config.connect_timeout,
            _ if !self.expected.is_empty() => {
                self.silent_since + config.timeout + self.max_block_time.unwrap_or(0)
            }
            _ if is_kept_alive => self.silent_since + PING_INTERVAL,
            _ => self.last_used_at + config.idle_timeout,
        }
    }

    /// Every request that was written to it and has not completed, oldest first.
    pub(super) fn list_requests(&self) -> Vec<RequestId> {
        let mut ids: Vec<RequestId> =
            self.unconfirmed.iter().chain(&self.unchecked).map(|(id, _)| *id).collect();
        ids.extend(&self.awaiting_resend);
        self.batcher.list_requests(&mut ids);
        ids
    }

    pub(super) fn list_queries(&self) -> impl Iterator<Item = TopologyQuery> {
        self.expected.iter().filter_map(|expected| match expected {
            ExpectedReply::Query(query) => Some(*query),
            _ => None,
        })
    }

    pub(super) fn begin_handshake(&mut self, is_pipelined: bool) {
        self.state = ConnectionState::Handshaking { is_pipelined };
    }

    /// Returns false if a probe has extended the handshake.
    pub(super) fn finish_handshake(&mut self) -> bool {
        let is_finished = matches!(self.probe, ProbeState::NotSent);
        if is_finished {
            self.state = ConnectionState::Ready;
        }
        is_finished
    }

    pub(super) fn enable_subscriptions(&mut self) {
        self.role = ConnectionRole::CommandsAndSubscriptions;
    }

    /// Restarts the idle timeout.
    pub(super) fn mark_used(&mut self, now: Millis) {
        self.last_used_at = now;
    }

    fn expect_reply(&mut self, now: Millis, reply: ExpectedReply) {
        if self.expected.is_empty() {
            self.silent_since = now;
        }
        self.expected.push_back(reply);
        self.unsent_count += 1;
    }

    pub(super) fn write_command(&mut self, now: Millis, args: &[&str], reply: ExpectedReply) {
        self.encoder.command(args);
        self.expect_reply(now, reply);
    }

    pub(super) fn write_requests(
        &mut self,
        now: Millis,
        ids: &[RequestId],
        requests: &mut RequestTable,
        target: &mut BatchTarget<'_>,
    ) {
        for _ in 0..self.batcher.write_requests(now, ids, requests, target, &mut self.encoder) {
            self.expect_reply(now, ExpectedReply::Batch);
            self.last_used_at = now;
        }
    }

    /// Writes `WAIT`, or `WAITAOF` if `waits_for_disk`, and then `INFO` if `needs_info`.
    pub(super) fn write_wait(
        &mut self,
        now: Millis,
        wait: WaitCommand,
        waits_for_disk: bool,
        needs_info: bool,
    ) {
        let args: &[&str] = if waits_for_disk { &["WAITAOF", "1"] } else { &["WAIT"] };
        self.encoder.begin(args.len() + 2);
        args.iter().for_each(|arg| self.encoder.text(arg));
        self.encoder.int(wait.replica_count.into());
        self.encoder.int(wait.timeout.into());
        if needs_info {
            self.expect_reply(now, ExpectedReply::DeferredWait);
            self.encoder.command(&["INFO"]);
        }
        self.expect_reply(now, ExpectedReply::Wait(wait));
        self.max_block_time = Some(Millis::from(wait.timeout) + WAIT_TIMEOUT_MARGIN);
    }

    pub(super) fn schedule_probe(&mut self) {
        self.probe = ProbeState::Scheduled;
    }

    pub(super) fn is_probe_scheduled(&self) -> bool {
        matches!(self.probe, ProbeState::Scheduled)
    }

    /// Ends a handshake. It must not follow an `AUTH` or a `SELECT` that can still be rejected.
    pub(super) fn write_probe(&mut self, now: Millis, context: &mut Context) {
        self.probe = ProbeState::Consistent;
        for _ in 0..write_probe(&mut self.encoder, context) {
            self.expect_reply(now, ExpectedReply::Probe);
        }
        self.write_command(now, &["INFO"], ExpectedReply::Info { ends_handshake: true });
    }

    /// Writes a probe whose result precedes the replies to the requests that follow it.
    pub(super) fn write_pipelined_probe(&mut self, now: Millis, context: &mut Context) {
        self.pipelined_probe = ProbeState::Consistent;
        for _ in 0..write_probe(&mut self.encoder, context) {
            self.expect_reply(now, ExpectedReply::PipelinedProbe);
        }
    }

    pub(super) fn write_routing_check(
        &mut self,
        now: Millis,
        id: RequestId,
        request: &BackendRequest,
        prefix: &str,
    ) {
        for _ in 0..request.write_routing_check(&mut self.encoder, prefix) {
            self.expect_reply(now, ExpectedReply::RoutingCheck(id));
        }
    }

    /// Passes the buffered commands to the host.
    pub(super) fn send(&mut self, context: &mut Context) {
        context.counters.commands += std::mem::take(&mut self.unsent_count);
        if let Some(bytes) = self.encoder.take() {
            context.send(self.id, bytes);
        }
    }

    /// Consumes `bytes` up to the end of the next value. `None` means that all were consumed.
    pub(super) fn read(&mut self, now: Millis, bytes: &mut &[u8]) -> Result<Option<Incoming>, Malformed> {
        Ok(Some(match self.decoder.decode(bytes)? {
            None => return Ok(None),
            // A message does not reset `silent_since`: it does not show that commands get through.
            Some(Value::Push(items)) => Incoming::Push(items),
            Some(Value::List(items)) if self.is_push_array(&items) => Incoming::Push(items),
            Some(reply) => {
                self.silent_since = now;
                Incoming::Reply(self.pop_expected(&reply), reply)
            }
        }))
    }

    fn is_push_array(&self, items: &[Value]) -> bool {
        match self.role {
            ConnectionRole::Commands => false,
            // Kvrocks sends messages as plain arrays under RESP3 too.
            ConnectionRole::CommandsAndSubscriptions => {
                matches!(items, [kind, _, _] if kind.text() == Some("message"))
            }
            ConnectionRole::Subscriptions => items.first().and_then(Value::text) != Some("pong"),
        }
    }

    fn pop_expected(&mut self, reply: &Value) -> Option<ExpectedReply> {
        match (self.expected.front(), reply) {
            (Some(ExpectedReply::UnsubscribeBarrier), Value::Error(text))
                if ["MOVED", "ASK", "CLUSTERDOWN"].iter().any(|code| text.starts_with(code)) =>
            {
                Some(ExpectedReply::UnsubscribeBarrier)
            }
            _ => self.expected.pop_front(),
        }
    }

    /// If the push of `kind` for `name` answers the oldest pending command, returns its `is_last`.
    pub(super) fn acknowledge_subscription(&mut self, now: Millis, kind: &str, name: &str) -> Option<bool> {
        let ExpectedReply::Subscription { channel, command, is_last } = self.expected.front()? else {
            return None;
        };
        let is_last = (*command == kind && **channel == *name).then_some(*is_last)?;
        self.expected.pop_front();
        self.silent_since = now;
        Some(is_last)
    }

    pub(super) fn handle_batch_reply(
        &mut self,
        reply: Value,
        requests: &RequestTable,
        outcomes: &mut Vec<(RequestId, Outcome)>,
    ) -> Result<BatchReply, Malformed> {
        self.batcher.handle_reply(reply, requests, outcomes)
    }

    pub(super) fn record_probe_reply(&mut self, reply: Value) {
        self.probe.record_reply(reply);
    }

    pub(super) fn take_probe(&mut self) -> ProbeState {
        std::mem::take(&mut self.probe)
    }

    pub(super) fn has_pipelined_probe(&self) -> bool {
        !matches!(self.pipelined_probe, ProbeState::NotSent)
    }

    /// Returns the probe's result after its last reply.
    pub(super) fn record_pipelined_probe_reply(&mut self, reply: Value) -> Option<ProbeState> {
        self.pipelined_probe.record_reply(reply);
        let is_last = !matches!(self.expected.front(), Some(ExpectedReply::PipelinedProbe));
        is_last.then(|| std::mem::take(&mut self.pipelined_probe))
    }

    /// Whether a routing check for `id` is unanswered.
    pub(super) fn has_routing_check(&self, id: RequestId) -> bool {
        self.expected.iter().any(|reply| matches!(reply, ExpectedReply::RoutingCheck(other) if *other == id))
    }

    pub(super) fn is_unchecked(&self, id: RequestId) -> bool {
        self.unchecked.iter().any(|(other, _)| *other == id)
    }

    pub(super) fn push_unchecked(&mut self, id: RequestId, outcome: Outcome) {
        self.unchecked.push((id, outcome));
    }

    pub(super) fn take_unchecked(&mut self, id: RequestId) -> Option<Outcome> {
        let index = self.unchecked.iter().position(|(other, _)| *other == id)?;
        Some(self.unchecked.remove(index).1)
    }

    pub(super) fn defer_wait_reply(&mut self, reply: Value) {
        self.wait_reply = Some(reply);
    }

    pub(super) fn take_wait_reply(&mut self) -> Option<Value> {
        self.wait_reply.take()
    }

    pub(super) fn unblock(&mut self) {
        self.max_block_time = None;
    }

    pub(super) fn list_unconfirmed(&self) -> impl Iterator<Item = RequestId> {
        self.unconfirmed.iter().map(|(id, _)| *id)
    }

    pub(super) fn push_unconfirmed(&mut self, id: RequestId, outcome: Outcome) {
        self.unconfirmed.push((id, outcome));
    }

    pub(super) fn take_unconfirmed(&mut self) -> Vec<(RequestId, Outcome)> {
        std::mem::take(&mut self.unconfirmed)
    }

    pub(super) fn defer_resend(&mut self, ids: &[RequestId]) {
        self.awaiting_resend.extend(ids);
    }

    /// The requests of `defer_resend`, once no reply is pending.
    pub(super) fn take_resendable(&mut self) -> Vec<RequestId> {
        if self.expected.is_empty() { std::mem::take(&mut self.awaiting_resend) } else { Vec::new() }
    }
}
