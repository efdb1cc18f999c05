//! An engine's configuration.

use crate::{Millis, error::Escaped};
use serde::Serialize;
use std::fmt;

/// A server's address. The engine only compares addresses; the host connects to them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Address {
    /// A host name or IP address, or the path of a Unix socket.
    pub host: String,
    /// The TCP port, or 0 for a Unix socket.
    pub port: u16,
}

impl Address {
    /// Whether it is a Unix socket or the standard loopback address.
    pub(crate) fn is_local(&self) -> bool {
        self.port == 0 || matches!(self.host.as_str(), "127.0.0.1" | "::1" | "localhost")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Escaped(&self.host), self.port) {
            (path, 0) => write!(formatter, "{path}"),
            (host, port) if self.host.contains(':') => write!(formatter, "[{host}]:{port}"),
            (host, port) => write!(formatter, "{host}:{port}"),
        }
    }
}

/// A server named in the configuration.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Its address.
    pub address: Address,
    /// The host's index of its credentials and TLS settings, which each dial action includes.
    pub profile: u32,
}

/// One primary, or the primaries of one cluster.
#[derive(Clone, Debug)]
pub struct Servers {
    /// The server itself, the sentinels, or some nodes of the cluster. At least one.
    pub endpoints: Vec<Endpoint>,
    /// The primary's name, if the endpoints are sentinels.
    pub sentinel_name: Option<String>,
    /// Whether the endpoints are known to be cluster nodes.
    pub cluster: bool,
    /// The profile for dialling servers that are discovered through the endpoints.
    pub profile: u32,
    /// The database number.
    pub database: u32,
}

impl Servers {
    /// One server with profile 0 and database 0.
    pub fn standalone(host: &str, port: u16) -> Self {
        Self {
            endpoints: vec![Endpoint { address: Address { host: host.into(), port }, profile: 0 }],
            sentinel_name: None,
            cluster: false,
            profile: 0,
            database: 0,
        }
    }
}

/// How many replicas must acknowledge a grant or a renewal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replicas {
    /// As `All`, but an unresponsive minority is not waited for, and a server that denies `INFO` or
    /// `WAIT` causes an event instead of an error.
    #[default]
    Default,
    /// Every replica that the primary lists as online.
    All,
    /// One, if there are any.
    Any,
    /// A fixed number.
    Count(u32),
}

/// Whether to delay grants on a server that may have lost locks in a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RestartGuard {
    /// As `Strict`, but on a local address only for as long as a local holder needs to reconnect.
    #[default]
    Default,
    /// Until the server's uptime is 10 s, on any address.
    Strict,
    /// Never.
    Off,
}

/// A client's settings. `docs/api.md` describes each.
#[derive(Clone, Debug)]
pub struct Config {
    /// Empty for `memory:`. More than one form a quorum.
    pub servers: Vec<Servers>,
    /// Prepended to every name.
    pub prefix: String,
    /// The default lease duration.
    pub ttl: u32,
    /// The default timeout of an acquire.
    pub wait: Millis,
    /// The timeout for a command's reply.
    pub timeout: Millis,
    /// The timeout for opening a connection.
    pub connect_timeout: Millis,
    /// How long an unused connection stays open.
    pub idle_timeout: Millis,
    /// The maximum number of command connections to one server.
    pub pool_size: u32,
    /// The maximum number of connections to all servers.
    pub max_connections: u32,
    /// Whether the host's clock does not advance during computation, as in a Worker.
    pub frozen_clock: bool,
    /// How many replicas must acknowledge a grant.
    pub replicas: Replicas,
    /// The timeout for the replicas' acknowledgements.
    pub replica_timeout: u32,
    /// Whether a grant must also reach the append-only file.
    pub wait_for_disk: bool,
    /// Whether to delay grants on a server that may have lost locks in a restart.
    pub restart_guard: RestartGuard,
    /// Whether to refuse grants on a server that is about to evict keys.
    pub eviction_guard: bool,
    /// Whether to produce [`Event`](crate::Event)s.
    pub events: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            prefix: String::new(),
            ttl: 10_000,
            wait: 30_000,
            timeout: 3_000,
            connect_timeout: 3_000,
            idle_timeout: 30_000,
            pool_size: 4,
            max_connections: u32::MAX,
            frozen_clock: false,
            replicas: Replicas::Default,
            replica_timeout: 1_000,
            wait_for_disk: false,
            restart_guard: RestartGuard::Default,
            eviction_guard: true,
            events: false,
        }
    }
}
