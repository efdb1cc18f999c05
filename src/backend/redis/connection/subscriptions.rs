//! The channels that a node subscribes to. They are restored on each new subscriber connection.

use super::{
    fallback::{Fallback, RETRY_INTERVAL},
    scope::{Fault, NodeRole, NodeScope},
    socket::{Connection, ExpectedReply},
};
use crate::{
    Feature, Millis, Set,
    backend::redis::{request_table::NodeEvent, server_error::ServerError},
    primitives::parse_notice,
    protocol::BackendEvent,
    resp::Value,
};
use std::rc::Rc;

#[derive(Debug, Default)]
pub(super) struct Subscriptions {
    channels: Set<Rc<str>>,
    /// Subscribes (true) and unsubscribes (false) that are not yet written.
    changes: Vec<(Rc<str>, bool)>,
    /// Active while the server lacks or denies shard channels.
    no_shard_channels: Fallback,
    /// Active while it denies `SUBSCRIBE` or `PUBLISH`.
    denied: Fallback,
}

impl Subscriptions {
    pub(super) fn count_channels(&self) -> usize {
        self.channels.len()
    }

    pub(super) fn needs_connection(&self) -> bool {
        !self.channels.is_empty() || !self.changes.is_empty()
    }

    /// Redisson may use either kind of channel on a cluster, so both are used there.
    pub(super) fn has_shard_channels(&self, role: NodeRole) -> bool {
        role == NodeRole::ClusterNode && !self.no_shard_channels.is_active()
    }

    /// Without `has_subscriber`, the change takes effect in the next `restore_all`.
    pub(super) fn set(&mut self, channel: &Rc<str>, is_subscribed: bool, has_subscriber: bool) {
        let has_changed =
            if is_subscribed { self.channels.insert(channel.clone()) } else { self.channels.remove(channel) };
        if has_changed && has_subscriber {
            self.changes.push((channel.clone(), is_subscribed));
        }
    }

    /// The subscriber connection has closed.
    pub(super) fn discard_changes(&mut self) {
        self.changes.clear();
    }

    /// Queues a subscribe for every channel, for a new subscriber connection.
    pub(super) fn restore_all(&mut self) {
        self.discard_changes();
        self.resubscribe();
    }

    pub(super) fn resubscribe(&mut self) {
        self.changes.extend(self.channels.iter().map(|channel| (channel.clone(), true)));
    }

    /// Returns whether a denied command is due to be tried again, by `resubscribe`.
    pub(super) fn expire_fallbacks(&mut self, now: Millis) -> bool {
        self.denied.expire(now) | self.no_shard_channels.expire(now)
    }

    pub(super) fn write_changes(&mut self, connection: &mut Connection, scope: &NodeScope<'_>) {
        let (now, is_sharded) = (scope.now, self.has_shard_channels(scope.role));
        for (channel, is_subscribed) in self.changes.drain(..) {
            connection.mark_used(now);
            let [plain, sharded] =
                if is_subscribed { ["subscribe", "ssubscribe"] } else { ["unsubscribe", "sunsubscribe"] };
            let mut write_command = |command, is_last| {
                let reply = ExpectedReply::Subscription { channel: channel.clone(), command, is_last };
                connection.write_command(now, &[command, &channel], reply);
            };
            write_command(plain, !is_sharded);
            if is_sharded {
                write_command(sharded, true);
            }
            // When a slot moves, the server sends an unsolicited `sunsubscribe` that looks like the
            // reply. The actual reply, a redirection, must not be matched to the next command.
            if is_sharded && !is_subscribed {
                connection.write_command(now, &["PING"], ExpectedReply::UnsubscribeBarrier);
            }
        }
    }

    /// Returns whether the push is the reply to a command.
    pub(super) fn handle_push(
        &self,
        items: &[Value],
        connection: &mut Connection,
        scope: &mut NodeScope<'_>,
    ) -> bool {
        let get_text = |index: usize| items.get(index).and_then(Value::text);
        let (Some(kind), Some(name)) = (get_text(0), get_text(1)) else { return false };
        let channel = self.channels.get(name).cloned();
        if let Some(is_last) = connection.acknowledge_subscription(scope.now, kind, name) {
            if let Some(channel) = channel.filter(|_| is_last && !is_unsubscribe(kind)) {
                report_subscribed(channel, scope);
            }
            return true;
        }
        match (kind, channel) {
            ("message", _) if scope.role == NodeRole::Sentinel => {
                scope.push_event(NodeEvent::PrimarySwitched(get_text(2).unwrap_or("").into()));
            }
            ("message" | "smessage", Some(channel)) => {
                scope.requests.push_event(match get_text(2).and_then(parse_notice) {
                    Some((serial, notice)) => BackendEvent::Notice(serial, notice),
                    None => BackendEvent::Message(channel),
                })
            }
            ("sunsubscribe", Some(_)) => scope.push_event(NodeEvent::TopologyStale),
            _ => {}
        }
        false
    }

    /// Handles the error reply `text` to `command`, which subscribes to or unsubscribes from `channel`.
    pub(super) fn handle_subscription_error(
        &mut self,
        channel: Rc<str>,
        command: &str,
        text: &str,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        match (scope.parse_error(text), command) {
            (ServerError::Transient(error), "subscribe") => return Err(Fault::Transient(error)),
            // Discovery then finds a failover, once the primary is unresponsive.
            _ if scope.role == NodeRole::Sentinel => return Ok(()),
            (_, "subscribe") => self.record_denial(false, scope),
            (ServerError::Fatal(_), "ssubscribe") => self.record_denial(true, scope),
            (_, "ssubscribe") => scope.push_event(NodeEvent::TopologyStale),
            _ => {}
        }
        // Its waiter retries, and then polls unless the plain channel works.
        if !is_unsubscribe(command) {
            report_subscribed(channel, scope);
        }
        Ok(())
    }

    pub(super) fn handle_publish_error(&mut self, is_sharded: bool, text: &str, scope: &mut NodeScope<'_>) {
        if let ServerError::Fatal(_) = scope.parse_error(text) {
            self.record_denial(is_sharded, scope);
        }
    }

    fn record_denial(&mut self, is_sharded: bool, scope: &mut NodeScope<'_>) {
        let retry_at = scope.now + RETRY_INTERVAL;
        if is_sharded {
            self.no_shard_channels.activate_until(retry_at);
        } else {
            self.denied.activate_until(retry_at);
            scope.context.poll_until(retry_at);
            scope.degrade(Feature::PubSub);
        }
    }
}

fn is_unsubscribe(command: &str) -> bool {
    command.ends_with("unsubscribe")
}

fn report_subscribed(channel: Rc<str>, scope: &mut NodeScope<'_>) {
    match scope.role {
        // A `+switch-master` message may have been missed before the subscription.
        NodeRole::Sentinel => scope.push_event(NodeEvent::TopologyStale),
        _ => scope.requests.push_event(BackendEvent::Subscribed(channel)),
    }
}
