//! The first commands on a connection: protocol version, login, database and keyspace check.

use super::{
    fallback::{Fallback, RETRY_INTERVAL},
    info::Info,
    keyspace::{EndpointKind, KeyspaceCheck},
    scope::{Fault, NodeRole, NodeScope},
    socket::{Connection, ConnectionState, ExpectedReply},
};
use crate::{
    Code, Feature, Millis,
    backend::redis::{request_table::NodeEvent, server_error::ServerError},
    error::Remedy,
    protocol::Credentials,
    resp::Value,
};

/// What earlier handshakes with a server have shown, which decides the next one.
#[derive(Debug, Default)]
pub(super) struct Handshake {
    database: u32,
    resp2: Fallback,
    keyspace: KeyspaceCheck,
    /// Whether the latest login had a user name and no password.
    has_username_only: bool,
}

impl Handshake {
    pub(super) fn new(database: u32) -> Self {
        Self { database, ..Self::default() }
    }

    pub(super) fn has_resp3(&self) -> bool {
        !self.resp2.is_active()
    }

    pub(super) fn keyspace_mut(&mut self) -> &mut KeyspaceCheck {
        &mut self.keyspace
    }

    pub(super) fn may_have_slot_map(&self) -> bool {
        self.keyspace.may_have_slot_map()
    }

    pub(super) fn record_missing_slot_map(&mut self, now: Millis) {
        self.keyspace.record_missing_slot_map(now);
    }

    /// Call only while no connection is open, as all must agree on these.
    pub(super) fn expire_fallbacks(&mut self, now: Millis) {
        self.resp2.expire(now);
        self.keyspace.expire_fallback(now);
    }

    /// Writes the handshake. Returns whether it includes `INFO`.
    pub(super) fn write(
        &mut self,
        now: Millis,
        connection: &mut Connection,
        credentials: Credentials<'_>,
        role: NodeRole,
        is_failing: bool,
    ) -> bool {
        let username = credentials.username.filter(|&username| username != "default");
        self.has_username_only = username.is_some() && credentials.password.is_none();
        // A rejected handshake does not stop the commands after it, so they are pipelined only
        // if they cannot then run as another user or in another database.
        let may_pipeline = username.is_none() && self.database == 0 && !is_failing;
        let needs_probe = role == NodeRole::Standalone && self.keyspace.needs_probe();
        connection.begin_handshake(may_pipeline && !needs_probe);
        self.write_login(now, connection, username, credentials.password.or(username.map(|_| "")));
        if self.database != 0 {
            let args = ["SELECT", &self.database.to_string()];
            connection.write_command(now, &args, ExpectedReply::Select);
        }
        let has_info = uses_info(role, connection);
        if has_info && needs_probe && may_pipeline {
            connection.schedule_probe();
        } else {
            let command = if has_info { "INFO" } else { "PING" };
            connection.write_command(now, &[command], ExpectedReply::Info { ends_handshake: true });
        }
        has_info
    }

    fn write_login(
        &self,
        now: Millis,
        connection: &mut Connection,
        username: Option<&str>,
        password: Option<&str>,
    ) {
        let hello = ExpectedReply::Hello { has_password: password.is_some() };
        let (args, reply): (&[&str], _) = match (self.has_resp3(), username, password) {
            (true, _, None) => (&["HELLO", "3"], hello),
            (true, _, Some(password)) => {
                (&["HELLO", "3", "AUTH", username.unwrap_or("default"), password], hello)
            }
            (false, Some(username), Some(password)) => (&["AUTH", username, password], ExpectedReply::Auth),
            (false, None, Some(password)) => (&["AUTH", password], ExpectedReply::Auth),
            (false, _, None) => return,
        };
        connection.write_command(now, args, reply);
    }

    pub(super) fn handle_hello_reply(
        &mut self,
        reply: &Value,
        has_password: bool,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        match reply {
            // Kvrocks accepts `HELLO 3` even where it stays on RESP2.
            Value::List(_) if reply.field("proto").and_then(Value::int) == Some(2) => {
                return Err(self.fall_back_to_resp2(scope));
            }
            Value::List(_) => {}
            Value::Error(text) => {
                let is_unavailable = text.starts_with("NOPROTO")
                    || text.contains("unknown command")
                    || text.contains("unsupported command")
                    || text.starts_with("NOPERM")
                    || (has_password && text.starts_with("NOAUTH"));
                return Err(if is_unavailable {
                    self.fall_back_to_resp2(scope)
                } else {
                    self.create_login_fault(text, scope)
                });
            }
            _ => return Err(scope.create_protocol_fault("an unexpected reply to HELLO")),
        }
        let mode = reply.text_field("mode");
        self.keyspace.set_cluster_mode(mode == Some("cluster"));
        let (problem, remedy) = match (mode, scope.role) {
            (Some("sentinel"), NodeRole::Sentinel) | (None, _) => return Ok(()),
            (Some("sentinel"), _) => {
                ("is a sentinel", Remedy::for_api("sentinels", "connect with { sentinels: [url], name }"))
            }
            (_, NodeRole::Sentinel) => ("is not a sentinel", Remedy::new("connect with its URL alone")),
            _ => return Ok(()),
        };
        Err(Fault::Fatal(scope.create_error(Code::InvalidArgument, problem).with_remedies(&[remedy])))
    }

    fn fall_back_to_resp2(&mut self, scope: &mut NodeScope<'_>) -> Fault {
        self.resp2.activate_until(scope.now + RETRY_INTERVAL);
        self.keyspace.require_probe();
        scope.degrade(Feature::Resp3);
        Fault::WrongHandshake
    }

    pub(super) fn handle_auth_reply(&self, reply: &Value, scope: &NodeScope<'_>) -> Result<(), Fault> {
        match reply {
            // As `HELLO` does, accept a password where the default user needs none.
            Value::Error(text) if !text.contains("without any password configured") => {
                Err(self.create_login_fault(text, scope))
            }
            _ => Ok(()),
        }
    }

    /// `text` may quote the password, so only its error code is reported.
    fn create_login_fault(&self, text: &str, scope: &NodeScope<'_>) -> Fault {
        let (problem, remedies): (_, &[Remedy]) = match (scope.parse_error(text), text.split(' ').next()) {
            (ServerError::Transient(_), _) => {
                let problem = "is not ready for logins, or has too many clients";
                return Fault::Transient(scope.create_error(Code::Unavailable, problem));
            }
            (_, Some("NOAUTH")) => (
                "requires a password (NOAUTH)",
                &[Remedy::new("put it in the URL"), Remedy::for_api("password", "pass `password`")],
            ),
            (_, Some("DENIED")) => ("is in protected mode (DENIED)", &[Remedy::new("give it a password")]),
            _ if self.has_username_only => (
                "refused a login with a user name and no password (WRONGPASS)",
                &[Remedy::new("in a URL, a password alone follows a colon, as in redis://:password@host")],
            ),
            _ => ("refused the login (WRONGPASS)", &[Remedy::new("check the user name and the password")]),
        };
        Fault::Fatal(scope.create_error(Code::Auth, problem).with_remedies(remedies))
    }

    pub(super) fn handle_select_reply(&self, reply: &Value, scope: &NodeScope<'_>) -> Result<(), Fault> {
        let Value::Error(text) = reply else { return Ok(()) };
        Err(match scope.parse_error(text) {
            ServerError::Fatal(error) => {
                Fault::Fatal(error.after(format_args!("cannot use database {}", self.database)))
            }
            other => Fault::Transient(other.into_error(&scope.address)),
        })
    }

    /// Checks a reply to `INFO`, or to the `PING` that replaces it, for a missing login or a
    /// transient error. Returns whether the reply describes the server.
    pub(super) fn check_info_reply(
        &self,
        reply: &Value,
        connection: &Connection,
        scope: &NodeScope<'_>,
    ) -> Result<bool, Fault> {
        if let Value::Error(text) = reply {
            match scope.parse_error(text) {
                _ if text.starts_with("NOAUTH") => return Err(self.create_login_fault(text, scope)),
                ServerError::Transient(error) if !connection.is_ready() => {
                    return Err(Fault::Transient(error));
                }
                ServerError::Transient(_) => return Ok(false),
                _ => {}
            }
        }
        Ok(uses_info(scope.role, connection))
    }

    /// Acts on the `INFO` of a handshake with a single endpoint, which may extend it with the probe.
    pub(super) fn check_keyspace(
        &mut self,
        info: &Info<'_>,
        connection: &mut Connection,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        match self.keyspace.classify_endpoint(info, connection.take_probe(), self.has_resp3(), scope)? {
            EndpointKind::Server => {}
            EndpointKind::ClusterNode => scope.push_event(NodeEvent::ClusterDetected),
            // Requests have been written already, and their replies would precede the probe's.
            EndpointKind::Unknown
                if connection.state() == (ConnectionState::Handshaking { is_pipelined: true }) =>
            {
                return Err(Fault::WrongHandshake);
            }
            EndpointKind::Unknown => connection.write_probe(scope.now, scope.context),
        }
        Ok(())
    }
}

fn uses_info(role: NodeRole, connection: &Connection) -> bool {
    role != NodeRole::Sentinel && connection.carries_commands()
}
