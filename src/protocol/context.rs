//! The configuration and the output queues that the engine and its backend share.

use crate::{Address, Config, Counters, Event, Feature, Millis};
use std::collections::VecDeque;

/// The number of a connection. None is used twice.
pub type LinkId = u32;

/// Something for the host to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Open a connection, then call `handle_open` or `handle_closed`.
    Dial {
        /// The new connection.
        link: LinkId,
        /// The server to connect to.
        address: Address,
        /// Whose credentials and TLS settings to use.
        profile: u32,
    },
    /// Write these bytes.
    Send {
        /// The connection.
        link: LinkId,
        /// Whole commands.
        bytes: Vec<u8>,
    },
    /// Close a connection, or stop dialling it. The engine has already forgotten it.
    Close {
        /// The connection.
        link: LinkId,
    },
}

/// The login of a connection. The host gives it for each connection, so it can rotate.
#[derive(Clone, Copy, Default)]
pub struct Credentials<'a> {
    /// An ACL user; `None` for the default one.
    pub username: Option<&'a str>,
    /// The password, if there is one.
    pub password: Option<&'a str>,
}

/// The configuration, and the queues of actions and events that the host polls.
pub(crate) struct Context {
    pub config: Config,
    pub random: fastrand::Rng,
    pub counters: Counters,
    actions: VecDeque<Action>,
    events: VecDeque<Event>,
    budget: ConnectionBudget,
    degraded: DegradedFeatures,
    has_leases: bool,
    /// The host has asked for the idle connections to be closed in this turn.
    is_idle_close_requested: bool,
}

/// Counts the connections of all servers against `max_connections`.
#[derive(Default)]
struct ConnectionBudget {
    /// Connections that are open or being dialled.
    connection_count: u32,
    last_id: LinkId,
    /// A dial has been refused since the last flush began.
    has_refused_dial: bool,
}

/// What the servers lack, and which of it has been reported.
#[derive(Default)]
struct DegradedFeatures {
    /// Set while any server denies publishing or subscribing.
    polling_until: Option<Millis>,
    reported_messages: Vec<&'static str>,
}

impl ConnectionBudget {
    fn allocate(&mut self, max_connections: u32) -> Option<LinkId> {
        if self.connection_count >= max_connections {
            self.has_refused_dial = true;
            return None;
        }
        self.connection_count += 1;
        self.last_id = self.last_id.wrapping_add(1);
        Some(self.last_id)
    }

    fn release(&mut self) {
        self.connection_count -= 1;
    }
}

impl DegradedFeatures {
    /// Returns whether `message` is new.
    fn record_message(&mut self, message: &'static str) -> bool {
        let is_new = !self.reported_messages.contains(&message);
        if is_new {
            self.reported_messages.push(message);
        }
        is_new
    }
}

impl Context {
    pub(crate) fn new(config: Config, seed: u64) -> Self {
        Self {
            config,
            random: fastrand::Rng::with_seed(seed),
            counters: Counters::default(),
            actions: VecDeque::new(),
            events: VecDeque::new(),
            budget: ConnectionBudget::default(),
            degraded: DegradedFeatures::default(),
            has_leases: false,
            is_idle_close_requested: false,
        }
    }

    /// Calls `create_event` only if events are enabled.
    pub(crate) fn emit(&mut self, create_event: impl FnOnce() -> Event) {
        if self.config.events {
            self.events.push_back(create_event());
        }
    }

    pub(crate) fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(crate) fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Called before each `flush`.
    pub(crate) fn begin_flush(&mut self, has_leases: bool) {
        self.has_leases = has_leases;
        self.is_idle_close_requested = false;
        self.budget.has_refused_dial = false;
    }

    /// Whether leases are held. Connections then stay open, to detect a restart.
    pub(crate) fn has_leases(&self) -> bool {
        self.has_leases
    }

    /// Makes the next `advance` close the idle connections.
    pub(crate) fn request_idle_close(&mut self) {
        self.is_idle_close_requested = true;
    }

    /// Whether idle connections must close now: at the host's request, or so that another can open.
    pub(crate) fn should_close_idle(&self) -> bool {
        self.is_idle_close_requested || self.budget.has_refused_dial
    }

    pub(crate) fn count_connections(&self) -> u32 {
        self.budget.connection_count
    }

    /// Returns `None` if `max_connections` are in use.
    pub(crate) fn dial(&mut self, address: &Address, profile: u32) -> Option<LinkId> {
        let link = self.budget.allocate(self.config.max_connections)?;
        self.actions.push_back(Action::Dial { link, address: address.clone(), profile });
        Some(link)
    }

    pub(crate) fn send(&mut self, link: LinkId, bytes: Vec<u8>) {
        self.actions.push_back(Action::Send { link, bytes });
    }

    pub(crate) fn close(&mut self, link: LinkId) {
        self.budget.release();
        self.actions.push_back(Action::Close { link });
    }

    pub(crate) fn lacks(&self, feature: Feature) -> bool {
        feature == Feature::PubSub && self.degraded.polling_until.is_some()
    }

    /// Makes waiters poll until `deadline`, as a server has denied publishing or subscribing.
    pub(crate) fn poll_until(&mut self, deadline: Millis) {
        self.degraded.polling_until = Some(deadline);
    }

    pub(crate) fn expire_polling(&mut self, now: Millis) {
        self.degraded.polling_until.take_if(|deadline| *deadline <= now);
    }

    /// Reports that `server` lacks all of `feature`.
    pub(crate) fn degrade(&mut self, server: &Address, feature: Feature) {
        self.report_degraded(server, feature, feature.describe_absence());
    }

    /// Emits each distinct `message` once.
    pub(crate) fn report_degraded(&mut self, server: &Address, feature: Feature, message: &'static str) {
        if self.degraded.record_message(message) {
            self.emit(|| Event::Degraded { server: server.to_string(), feature, message });
        }
    }
}
