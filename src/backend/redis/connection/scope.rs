//! What a node passes to its parts, and the failure that they return.

use crate::{
    Address, Code, Config, Error, Feature, Millis,
    backend::redis::{
        request_table::{NodeEvent, RequestTable},
        server_error::ServerError,
    },
    error::Remedy,
    protocol::{Context, RequestId},
};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeRole {
    Standalone,
    /// A primary that sentinels have named.
    SentinelPrimary,
    ClusterNode,
    Sentinel,
}

/// Why a connection must be closed.
pub(super) enum Fault {
    /// Its requests are retried on another connection.
    Transient(Error),
    /// A retry cannot succeed until the configuration changes, so its requests fail.
    Fatal(Error),
    /// Its handshake used the wrong protocol version, or lacked the keyspace probe.
    WrongHandshake,
}

/// The identity of a node, the time, and the queues for effects, for the duration of one call.
pub(super) struct NodeScope<'a> {
    pub now: Millis,
    pub index: usize,
    pub role: NodeRole,
    pub address: Rc<Address>,
    pub requests: &'a mut RequestTable,
    pub context: &'a mut Context,
}

impl NodeScope<'_> {
    pub(super) fn config(&self) -> &Config {
        &self.context.config
    }

    pub(super) fn push_event(&mut self, event: NodeEvent) {
        self.requests.push_node_event(self.index, event);
    }

    pub(super) fn reroute(&mut self, id: RequestId) {
        self.push_event(NodeEvent::Reroute { id, redirect: None });
    }

    pub(super) fn degrade(&mut self, feature: Feature) {
        self.context.degrade(&self.address, feature);
    }

    pub(super) fn parse_error(&self, text: &str) -> ServerError {
        ServerError::parse(text, &self.address)
    }

    /// An error whose message is the node's address, followed by `predicate`.
    pub(super) fn create_error(&self, code: Code, predicate: &str) -> Error {
        Error::new(code, format!("{} {predicate}", self.address))
    }

    /// `received` describes what the server sent.
    pub(super) fn create_protocol_fault(&self, received: &str) -> Fault {
        let remedy = Remedy::new("check that the address is a Redis server's, and whether it needs TLS");
        Fault::Fatal(self.create_error(Code::Protocol, &format!("sent {received}")).with_remedies(&[remedy]))
    }
}
