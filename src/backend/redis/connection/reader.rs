//! One read from a connection: passes each reply to the part of the node that it concerns.

use super::{
    confirmation::{apply_wait_result, parse_wait_reply, record_outcomes},
    handshake::Handshake,
    health::Health,
    info::{Info, decode_text},
    keyspace::create_sharding_error,
    queue::RequestQueue,
    routing::{handle_check_reply, handle_probe_result, hold_unchecked},
    scope::{Fault, NodeRole, NodeScope},
    socket::{Connection, ExpectedReply, Incoming, WaitCommand},
    status::ServerStatus,
    subscriptions::Subscriptions,
};
use crate::{
    Code, Error,
    backend::redis::{
        batcher::{BatchReply, WRONG_REPLY_TYPE},
        request_table::NodeEvent,
        server_error::ServerError,
    },
    protocol::{Outcome, RequestId},
    resp::{Malformed, Value},
};

/// Borrows the parts of a node for one read. It has no access to the pool, so it closes nothing.
pub(super) struct Reader<'a> {
    pub connection: &'a mut Connection,
    pub queue: &'a mut RequestQueue,
    pub status: &'a mut ServerStatus,
    pub health: &'a mut Health,
    pub handshake: &'a mut Handshake,
    pub subscriptions: &'a mut Subscriptions,
    pub outcomes: &'a mut Vec<(RequestId, Outcome)>,
}

impl Reader<'_> {
    /// Handles every complete value in `bytes`, and stops at the first fault.
    pub(super) fn read(mut self, mut bytes: &[u8], scope: &mut NodeScope<'_>) -> Result<(), Fault> {
        loop {
            match self.connection.read(scope.now, &mut bytes) {
                Ok(None) => return Ok(()),
                Ok(Some(Incoming::Reply(expected, reply))) => self.handle_reply(expected, reply, scope)?,
                Ok(Some(Incoming::Push(items))) => {
                    if self.subscriptions.handle_push(&items, self.connection, scope) {
                        self.health.record_success(scope);
                    }
                }
                Err(Malformed(received)) => return Err(scope.create_protocol_fault(received)),
            }
        }
    }

    fn handle_reply(
        &mut self,
        expected: Option<ExpectedReply>,
        reply: Value,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        if matches!(&reply, Value::Error(text) if text.starts_with("LOADING")) {
            self.status.guards_mut().record_loading(scope.now);
        }
        let Some(expected) = expected else {
            return Err(match reply {
                Value::Error(text) if self.connection.is_ready() => {
                    Fault::Transient(scope.parse_error(&text).into_error(&scope.address))
                }
                _ => scope.create_protocol_fault("a reply with no pending command"),
            });
        };
        match (expected, reply) {
            (ExpectedReply::Batch, reply) => self.handle_batch_reply(reply, scope)?,
            (ExpectedReply::DeferredWait, reply) => self.connection.defer_wait_reply(reply),
            (ExpectedReply::Wait(wait), reply) => self.handle_wait_reply(wait, reply, scope)?,
            (ExpectedReply::Probe, reply) => self.connection.record_probe_reply(reply),
            (ExpectedReply::PipelinedProbe, reply) => {
                if let Some(result) = self.connection.record_pipelined_probe_reply(reply) {
                    handle_probe_result(&result, self.handshake.keyspace_mut(), scope)?;
                }
            }
            (ExpectedReply::RoutingCheck(id), reply) => {
                let outcome =
                    handle_check_reply(id, &reply, self.handshake.keyspace_mut(), self.connection, scope)?;
                self.outcomes.extend(outcome.map(|outcome| (id, outcome)));
                record_outcomes(self.outcomes, self.connection, self.status, scope);
            }
            (ExpectedReply::Hello { has_password }, reply) => {
                self.handshake.handle_hello_reply(&reply, has_password, scope)?
            }
            (ExpectedReply::Auth, reply) => self.handshake.handle_auth_reply(&reply, scope)?,
            (ExpectedReply::Select, reply) => self.handshake.handle_select_reply(&reply, scope)?,
            (ExpectedReply::Info { ends_handshake }, reply) => {
                self.handle_info_reply(&reply, scope)?;
                if ends_handshake && self.connection.finish_handshake() && !self.connection.carries_commands()
                {
                    self.subscriptions.restore_all();
                }
            }
            (ExpectedReply::Subscription { channel, command, .. }, Value::Error(text)) => {
                self.subscriptions.handle_subscription_error(channel, command, &text, scope)?;
            }
            (ExpectedReply::Query(query), reply) => {
                self.health.record_success(scope);
                let result = match reply {
                    Value::Error(text) => Err(scope.parse_error(&text).into_error(&scope.address)),
                    reply => Ok(reply),
                };
                scope.push_event(NodeEvent::QueryReply(query, result));
            }
            (
                ExpectedReply::Ping | ExpectedReply::UnsubscribeBarrier,
                Value::Bytes(_) | Value::Error(_) | Value::List(_),
            ) => {}
            _ => return Err(scope.create_protocol_fault(WRONG_REPLY_TYPE.0)),
        }
        Ok(())
    }

    fn handle_batch_reply(&mut self, reply: Value, scope: &mut NodeScope<'_>) -> Result<(), Fault> {
        let result = self.connection.handle_batch_reply(reply, scope.requests, self.outcomes);
        hold_unchecked(self.outcomes, self.handshake.keyspace_mut(), self.connection, scope);
        record_outcomes(self.outcomes, self.connection, self.status, scope);
        match result.map_err(|Malformed(received)| scope.create_protocol_fault(received))? {
            BatchReply::Accepted => self.health.record_success(scope),
            BatchReply::Rejected { ids, text } => self.handle_rejection(&ids, &text, scope)?,
            BatchReply::PublishFailed { is_sharded, text } => {
                self.subscriptions.handle_publish_error(is_sharded, &text, scope)
            }
            BatchReply::Neutral => {}
        }
        Ok(())
    }

    fn handle_rejection(
        &mut self,
        ids: &[RequestId],
        text: &str,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        let error = match scope.parse_error(text) {
            ServerError::NoScript => {
                self.connection.defer_resend(ids);
                return Ok(());
            }
            // Under Sentinel or Cluster this is a failover in progress, not a wrong address.
            ServerError::NotPrimary(_) if scope.role != NodeRole::Standalone => {
                let message = format!("{} is no longer the primary", scope.address);
                ServerError::NotPrimary(Error::caused(Code::Unavailable, message, Some(text)))
            }
            error if error.is_slot_error() && !self.handshake.may_have_slot_map() => {
                ServerError::Fatal(create_sharding_error(scope))
            }
            error => error,
        };
        error.retry_or_fail(text, ids, scope.index, scope.requests);
        match error {
            // A new connection reaches the new primary if a DNS name or a proxy follows it.
            ServerError::NotPrimary(error) => Err(Fault::Transient(error)),
            _ => Ok(()),
        }
    }

    fn handle_wait_reply(
        &mut self,
        wait: WaitCommand,
        mut reply: Value,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        if let Some(wait_reply) = self.connection.take_wait_reply() {
            self.handle_info_reply(&reply, scope)?;
            reply = wait_reply;
        }
        let result = parse_wait_reply(&reply, self.status, scope)?;
        self.connection.unblock();
        self.queue.release_permit();
        apply_wait_result(wait, result, self.connection, self.status, scope);
        Ok(())
    }

    fn handle_info_reply(&mut self, reply: &Value, scope: &mut NodeScope<'_>) -> Result<(), Fault> {
        if !self.handshake.check_info_reply(reply, self.connection, scope)? {
            return Ok(());
        }
        let text;
        let info = match reply {
            Value::Bytes(bytes) => {
                text = decode_text(bytes);
                Info::parse(&text)
            }
            Value::Error(error) => Info::from_error(error),
            _ => return Err(scope.create_protocol_fault("an unexpected reply to INFO")),
        };
        let is_handshake = !self.connection.is_ready();
        if is_handshake && scope.role == NodeRole::Standalone {
            self.handshake.check_keyspace(&info, self.connection, scope)?;
        }
        self.status.observe(&info, is_handshake, info.is_cluster && self.handshake.may_have_slot_map(), scope)
    }
}
