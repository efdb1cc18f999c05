//! The connections to one server: dialling, deadlines and closing.

use super::{
    scope::NodeScope,
    socket::{Connection, ConnectionRole, ConnectionState, ExpectedReply},
};
use crate::{
    Address, Code, Error, Millis,
    error::{Escaped, Remedy},
    protocol::{Context, LinkId},
};
use std::ops::{Index, IndexMut};

/// After this long without a reply, a server counts as unresponsive.
const UNRESPONSIVE_AFTER: Millis = 500;

#[derive(Debug)]
pub(super) struct Pool {
    /// Oldest first. Requests go to the first that is free, so the surplus becomes idle and closes.
    connections: Vec<Connection>,
    profile: u32,
}

/// Which idle connections are pinged instead of closed.
#[derive(Clone, Copy)]
pub(super) struct KeepAlive {
    pub oldest: bool,
    pub subscriber: bool,
}

/// Why a connection that has reached its deadline must be closed.
pub(super) enum Expiry {
    Idle,
    TimedOut(Error),
}

impl KeepAlive {
    fn includes(self, index: usize, connection: &Connection) -> bool {
        (self.oldest && index == 0) || (self.subscriber && connection.carries_subscriptions())
    }
}

impl Pool {
    pub(super) fn new(profile: u32) -> Self {
        Self { connections: Vec::new(), profile }
    }

    pub(super) fn len(&self) -> usize {
        self.connections.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    pub(super) fn iter(&self) -> std::slice::Iter<'_, Connection> {
        self.connections.iter()
    }

    pub(super) fn iter_mut(&mut self) -> std::slice::IterMut<'_, Connection> {
        self.connections.iter_mut()
    }

    pub(super) fn find_index(&self, id: LinkId) -> Option<usize> {
        self.iter().position(|connection| connection.id() == id)
    }

    pub(super) fn has_ready_subscriber(&self) -> bool {
        self.iter().any(|connection| connection.carries_subscriptions() && connection.is_ready())
    }

    /// Whether a connection for commands, open or not yet, is not blocked in `WAIT`.
    pub(super) fn has_unblocked_connection(&self) -> bool {
        self.iter().any(|connection| connection.carries_commands() && !connection.is_blocked())
    }

    pub(super) fn count_in_flight_acquires(&self) -> usize {
        self.iter().map(Connection::count_in_flight_acquires).sum()
    }

    /// When the first busy connection will have been silent for `UNRESPONSIVE_AFTER`.
    pub(super) fn unresponsive_at(&self) -> Option<Millis> {
        let busy = self.iter().filter(|connection| !connection.is_idle());
        busy.map(|connection| connection.silent_since() + UNRESPONSIVE_AFTER).min()
    }

    /// Opens a connection, unless one is being opened or the limit for `role` is reached.
    pub(super) fn dial(&mut self, role: ConnectionRole, scope: &mut NodeScope<'_>) {
        let is_pooled = role != ConnectionRole::Subscriptions;
        let peers = || self.iter().filter(|connection| connection.carries_commands() == is_pooled);
        let limit = if is_pooled { scope.config().pool_size as usize } else { 1 };
        if peers().any(|connection| !connection.is_ready()) || peers().count() >= limit {
            return;
        }
        // A second connection is optional, so it must not make another server close its only one.
        if peers().next().is_some() && scope.context.count_connections() >= scope.config().max_connections {
            return;
        }
        if let Some(id) = scope.context.dial(&scope.address, self.profile) {
            self.connections.push(Connection::new(id, role, scope.now));
        }
    }

    pub(super) fn close(&mut self, index: usize, context: &mut Context) -> Connection {
        let connection = self.connections.remove(index);
        context.close(connection.id());
        connection
    }

    pub(super) fn poll_timeout(&self, keep_alive: KeepAlive, context: &Context) -> Option<Millis> {
        if context.should_close_idle() && self.iter().any(Connection::is_idle) {
            return Some(0);
        }
        let compute_deadline = |(index, connection): (usize, &Connection)| {
            connection.compute_deadline(&context.config, keep_alive.includes(index, connection))
        };
        self.iter().enumerate().map(compute_deadline).min()
    }

    /// Pings the connection at `index` if that is due, or returns why it must be closed.
    pub(super) fn check_deadline(
        &mut self,
        index: usize,
        keep_alive: KeepAlive,
        scope: &NodeScope<'_>,
    ) -> Option<Expiry> {
        let connection = &mut self.connections[index];
        let is_kept_alive = keep_alive.includes(index, connection);
        if scope.context.should_close_idle() && connection.is_idle() {
            return Some(Expiry::Idle);
        }
        if connection.compute_deadline(scope.config(), is_kept_alive) > scope.now {
            return None;
        }
        if !connection.is_idle() {
            return Some(Expiry::TimedOut(create_timeout_error(connection, scope)));
        }
        if !is_kept_alive {
            return Some(Expiry::Idle);
        }
        connection.write_command(scope.now, &["PING"], ExpectedReply::Ping);
        None
    }
}

impl Index<usize> for Pool {
    type Output = Connection;

    fn index(&self, index: usize) -> &Connection {
        &self.connections[index]
    }
}

impl IndexMut<usize> for Pool {
    fn index_mut(&mut self, index: usize) -> &mut Connection {
        &mut self.connections[index]
    }
}

fn create_timeout_error(connection: &Connection, scope: &NodeScope<'_>) -> Error {
    let (server, elapsed) = (&scope.address, scope.now - connection.silent_since());
    if matches!(connection.state(), ConnectionState::Dialling) {
        return Error::new(Code::Unavailable, format!("could not connect to {server} within {elapsed} ms"))
            .with_remedies(&[Remedy::new("check the address, the network, and whether it speaks TLS")]);
    }
    let pending_count = connection.count_pending_replies();
    Error::new(
        Code::Unavailable,
        format!("{server} left {pending_count} written commands unanswered for {elapsed} ms"),
    )
}

/// The error for a connection that the host has reported closed, with the host's `cause`.
pub(super) fn create_close_error(connection: &Connection, server: &Address, cause: Option<&str>) -> Error {
    let reason = Escaped(cause.unwrap_or("closed by the other end"));
    let create_error = |problem| Error::caused(Code::Unavailable, problem, cause);
    match connection.state() {
        ConnectionState::Dialling => create_error(format!("could not connect to {server} ({reason})"))
            .with_remedies(&[Remedy::new("check the address, and that the server is running")]),
        ConnectionState::Handshaking { .. } => {
            create_error(format!("{server} ended the connection during the handshake ({reason})"))
                .with_remedies(&[Remedy::new("check whether it needs TLS")])
        }
        ConnectionState::Ready => create_error(format!("the connection to {server} was lost ({reason})")),
    }
}
