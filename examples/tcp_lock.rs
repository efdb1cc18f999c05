//! A complete host for the engine, over one blocking `TcpStream`. It acquires a lock on a standalone
//! server, holds it while the engine renews it, and releases it.
//!
//! ```sh
//! cargo run --example tcp_lock -- 127.0.0.1:6379 report 5000
//! ```

use leasehold::{Action, Completion, Config, Credentials, Engine, Kind, LinkId, Millis, Request, Servers};
use std::{
    error::Error,
    hash::{BuildHasher, RandomState},
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    process::ExitCode,
    time::{Duration, Instant},
};

struct Host {
    engine: Engine,
    start_time: Instant,
    socket: Option<(LinkId, TcpStream)>,
}

impl Host {
    /// `Instant` may not advance during a suspend. A production host adds that time, as the JavaScript
    /// host does.
    fn now(&self) -> Millis {
        self.start_time.elapsed().as_millis() as Millis
    }

    /// Runs the engine until it completes a call, or until `deadline`.
    fn run_until(&mut self, deadline: Millis) -> Option<Completion> {
        loop {
            self.engine.turn(self.now());
            let actions: Vec<Action> = std::iter::from_fn(|| self.engine.poll_action()).collect();
            // With one pending call at a time, a turn has at most one completion.
            let completion = self.engine.poll_completion();
            let has_more = !actions.is_empty() || self.engine.load().backlog;
            actions.into_iter().for_each(|action| self.perform_action(action));
            if completion.is_some() || self.now() >= deadline {
                return completion;
            }
            if !has_more {
                self.read_until(self.engine.poll_timeout().map_or(deadline, |time| time.min(deadline)));
            }
        }
    }

    fn perform_action(&mut self, action: Action) {
        match action {
            Action::Dial { link, address, .. } => match TcpStream::connect((&*address.host, address.port)) {
                Ok(stream) => {
                    self.socket = Some((link, stream));
                    self.engine.handle_open(self.now(), link, Credentials::default());
                }
                Err(error) => self.handle_closed(link, Some(error)),
            },
            Action::Send { link, bytes } => {
                if let Some(Err(error)) = self.socket.as_mut().map(|(_, stream)| stream.write_all(&bytes)) {
                    self.handle_closed(link, Some(error));
                }
            }
            Action::Close { .. } => self.socket = None,
        }
    }

    fn read_until(&mut self, deadline: Millis) {
        let timeout = Duration::from_millis(deadline.saturating_sub(self.now()).max(1));
        let Some((link, stream)) = &mut self.socket else { return std::thread::sleep(timeout) };
        let (link, mut buffer) = (*link, [0; 4096]);
        match stream.set_read_timeout(Some(timeout)).and_then(|()| stream.read(&mut buffer)) {
            Ok(0) => self.handle_closed(link, None),
            Ok(length) => self.engine.handle_data(self.now(), link, &buffer[..length]),
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => {}
                _ => self.handle_closed(link, Some(error)),
            },
        }
    }

    fn handle_closed(&mut self, link: LinkId, error: Option<std::io::Error>) {
        self.socket = None;
        self.engine.handle_closed(self.now(), link, error.map(|error| error.to_string()).as_deref());
    }
}

fn hold_lock() -> Result<(), Box<dyn Error>> {
    const USAGE: &str = "usage: tcp_lock HOST:PORT NAME MILLISECONDS";
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [address, name, duration] = &args[..] else { return Err(USAGE.into()) };
    let (server, port) = address.rsplit_once(':').ok_or(USAGE)?;
    let duration: Millis = duration.parse()?;
    let config = Config {
        servers: vec![Servers::standalone(server, port.parse()?)],
        ttl: 3_000,
        max_connections: 1,
        ..Config::default()
    };
    let seed = RandomState::new().hash_one(());
    let mut host = Host { engine: Engine::new(config, seed), start_time: Instant::now(), socket: None };

    let lease = host.engine.acquire(host.now(), &Request::new(Kind::Lock, name))?;
    match host.run_until(Millis::MAX) {
        Some(Completion::Granted { token, .. }) => println!("acquired with token {token}"),
        other => return Err(to_error(other)),
    }
    if let loss @ Some(_) = host.run_until(host.now().saturating_add(duration)) {
        return Err(to_error(loss));
    }
    host.engine.release(host.now(), lease);
    match host.run_until(Millis::MAX) {
        Some(Completion::Done(..)) => {
            println!("released after {} renewals", host.engine.stats().counters.renewals)
        }
        other => return Err(to_error(other)),
    }
    Ok(())
}

fn to_error(completion: Option<Completion>) -> Box<dyn Error> {
    match completion {
        Some(Completion::Failed(_, error) | Completion::Lost(_, error)) => error.into(),
        other => format!("unexpected {other:?}").into(),
    }
}

fn main() -> ExitCode {
    hold_lock().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
