//! A [`Host`] with a virtual clock and in-memory connections to [`MockServer`]s.

use super::{
    host::Host,
    mock_server::{HOST, MockServer, Port},
    resp::{Command, decode_commands, encode},
};
use leasehold::{
    Address, Completion, Config, Credentials, Endpoint, Engine, Id, LinkId, Millis, Request, Servers,
};
use std::collections::BTreeMap;

pub(crate) struct MockHost {
    pub engine: Engine,
    pub now: Millis,
    /// Logs of the engine's output, which a test may clear.
    pub completions: Vec<Completion>,
    pub written: Vec<Command>,
    closed_count: usize,
    servers: BTreeMap<Port, MockServer>,
    connections: BTreeMap<LinkId, Connection>,
}

struct Connection {
    port: Port,
    pending_commands: Vec<Command>,
}

/// The client-side configuration of the mock servers on `ports`.
pub(crate) fn create_target(ports: &[Port]) -> Servers {
    let create_endpoint = |&port| Endpoint { address: Address { host: HOST.into(), port }, profile: 0 };
    Servers { endpoints: ports.iter().map(create_endpoint).collect(), ..Servers::standalone(HOST, 1) }
}

impl Host for MockHost {
    fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    fn now(&self) -> Millis {
        self.now
    }

    fn dial(&mut self, link: LinkId, address: Address) {
        self.connections.insert(link, Connection { port: address.port, pending_commands: Vec::new() });
        self.engine.handle_open(self.now, link, Credentials::default());
    }

    fn send(&mut self, link: LinkId, bytes: Vec<u8>) {
        let commands = decode_commands(&bytes);
        self.written.extend_from_slice(&commands);
        self.connections.get_mut(&link).expect("an open connection").pending_commands.extend(commands);
    }

    fn close(&mut self, link: LinkId) {
        self.closed_count += 1;
        self.connections.remove(&link);
    }

    fn handle_completion(&mut self, completion: Completion) {
        self.completions.push(completion);
    }
}

impl MockHost {
    pub(crate) fn new(config: Config, servers: impl IntoIterator<Item = (Port, MockServer)>) -> Self {
        Self {
            engine: Engine::new(config, 1),
            now: 0,
            completions: Vec::new(),
            written: Vec::new(),
            closed_count: 0,
            servers: servers.into_iter().collect(),
            connections: BTreeMap::new(),
        }
    }

    pub(crate) fn server_mut(&mut self, port: Port) -> &mut MockServer {
        self.servers.get_mut(&port).expect("a server on this port")
    }

    /// The number of connections that the engine has closed.
    pub(crate) fn closed_count(&self) -> usize {
        self.closed_count
    }

    pub(crate) fn acquire(&mut self, request: Request<'_>) -> Id {
        self.engine.acquire(self.now, &request).expect("a valid request")
    }

    /// The token of `call`, if `completions` has its grant.
    pub(crate) fn find_token(&self, call: Id) -> Option<u64> {
        self.completions.iter().find_map(|completion| match *completion {
            Completion::Granted { id, token } if id == call => Some(token),
            _ => None,
        })
    }

    pub(crate) fn is_held(&self, lease: Id) -> bool {
        self.engine.remaining(self.now, lease) > 0
    }

    pub(crate) fn has_pending_commands(&self) -> bool {
        self.connections.values().any(|connection| !connection.pending_commands.is_empty())
    }

    /// Executes the pending commands of `link`, and returns their replies without delivering them.
    pub(crate) fn take_replies(&mut self, link: LinkId) -> Vec<u8> {
        let Connection { port, pending_commands } =
            self.connections.get_mut(&link).expect("an open connection");
        let server = self.servers.get_mut(port).expect("a server on this port");
        let mut replies = Vec::new();
        for command in pending_commands.drain(..) {
            let reply = server.execute(*port, self.engine.config().ttl, &command);
            encode(&reply, !server.lacks_resp3, &mut replies);
        }
        replies
    }

    /// Delivers the replies of every responsive server, without running a turn.
    pub(crate) fn deliver_replies(&mut self) {
        for link in self.connections.keys().copied().collect::<Vec<_>>() {
            if !self.servers[&self.connections[&link].port].is_unresponsive {
                let replies = self.take_replies(link);
                self.engine.handle_data(self.now, link, &replies);
            }
        }
    }

    pub(crate) fn reset_connections(&mut self, port: Port) {
        for (link, _) in self.connections.extract_if(.., |_, connection| connection.port == port) {
            self.engine.handle_closed(self.now, link, None);
        }
    }

    /// Advances the clock by `duration`, with one round trip per millisecond.
    pub(crate) fn run_for(&mut self, duration: Millis) {
        for _ in 0..duration {
            self.now += 1;
            self.deliver_replies();
            self.run_turn();
        }
    }
}
