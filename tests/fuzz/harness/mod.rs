//! Drives an engine through its public API and corrupts one kind of input. Panics if the engine panics,
//! busy-loops, grants an invalid token, or completes a call twice or never.

mod calls;
mod corrupt;
mod input;
mod server;
mod session;

use input::FuzzInput;
use leasehold::{Config, Servers};
use session::Session;

/// The kind of input to corrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The bytes of any reply.
    Resp,
    /// The replies to HELLO, INFO and WAIT.
    Info,
    /// Slot maps and node lists.
    Cluster,
    /// A sentinel's replies and messages.
    Sentinel,
    /// The results of scripts and plain commands, redirections included, and messages.
    Scripts,
    /// The results of requests to join a wait queue, and its notices.
    Queue,
    /// The tickets that `detach` returns.
    Tickets,
}

/// The counters of a run, which show that it exercised the engine.
#[derive(Debug, Default)]
pub struct RunStats {
    /// Inputs corrupted.
    pub corrupted: u32,
    /// Calls granted.
    pub granted: u32,
    /// Calls granted by a notice.
    pub handed_over: u32,
    /// Calls that failed on a malformed reply or ticket.
    pub rejected: u32,
}

/// Runs the session that `bytes` encodes.
pub fn run(target: Target, bytes: &[u8]) -> RunStats {
    let mut input = FuzzInput::new(bytes);
    let servers = match (target, input.read_index(4)) {
        (Target::Cluster, _) => vec![create_cluster_target()],
        (Target::Sentinel, _) => vec![create_sentinel_target()],
        (_, 0) | (Target::Queue, 3) => vec![Servers::standalone("a", 1)],
        (_, 1) => vec![create_cluster_target()],
        (_, 2) => vec![create_sentinel_target()],
        _ => ["a", "b", "c"].map(|host| Servers::standalone(host, 1)).into(),
    };
    let config = Config {
        servers,
        prefix: input.choose(&["", "app:"]).into(),
        ttl: 3_000,
        wait: 4_000,
        timeout: 1_000,
        wait_for_disk: input.read_one_in(8),
        events: true,
        ..Config::default()
    };
    Session::new(target, config, input).run()
}

fn create_cluster_target() -> Servers {
    Servers { cluster: true, ..Servers::standalone("a", 1) }
}

fn create_sentinel_target() -> Servers {
    Servers { sentinel_name: Some("locks".into()), ..Servers::standalone(server::SENTINEL, 1) }
}
