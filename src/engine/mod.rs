//! The one mechanism that acquires, waits for, renews and releases every synchronizer.
//!
//! Each table owns its records and calls no other table: it queues an `Effect`, which `Dispatcher`
//! applies. [`Engine`] validates calls and sequences a turn.

mod acquisitions;
mod api;
mod dispatcher;
mod effect;
mod environment;
mod errors;
mod hold;
mod leases;
mod local_queues;
mod queries;
mod releases;
mod revocation;
mod waiters;

use crate::{
    Code, Config, Error, Event, Millis, Stats,
    backend::create_backend,
    lease::{LeaseOptions, Ticket},
    primitives::check_name,
    protocol::{Action, BackendRequest, Command, Context, Credentials, Kind, LinkId, Operation, RECEIPT_TTL},
};
pub use api::{Completion, Id, Load, MAX_CALLS, Query, Request, Resumed};
use dispatcher::{ActiveCounts, Dispatcher};
use environment::Environment;
use foldhash::fast::FixedState;
use std::num::NonZeroU32;

/// How many completions, wake-ups and timeouts one turn handles, of each. What their callers do
/// next is written before the rest are handled, which keeps client and server busy at once.
const BUDGET: usize = 64;
/// With many calls in flight a turn completes a quarter of them, up to this, to save writes.
const MAX_COMPLETIONS: usize = 256;
/// An event that completes no call, such as a renewal's response, is cheap.
const MAX_EVENTS: usize = 16 * BUDGET;

/// One client's locks.
///
/// The host does three things:
///
/// 1. It passes on calls (`acquire`, `release`, …) and socket events (`handle_*`).
/// 2. After any of those, soon but not necessarily at once, it calls [`turn`](Self::turn); also
///    when [`poll_timeout`](Self::poll_timeout) comes, and while [`Load::backlog`] is set.
/// 3. After each turn, and before any other call, it drains [`poll_action`](Self::poll_action),
///    [`poll_completion`](Self::poll_completion) and [`poll_event`](Self::poll_event).
///
/// `now` comes from a clock that never goes back and that counts time spent suspended.
pub struct Engine {
    env: Environment,
    dispatcher: Dispatcher,
    status: Status,
    /// How far the clock has jumped since the last turn.
    clock_jump: Millis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Open,
    Closing { deadline: Millis },
    Closed,
}

impl Engine {
    /// Creates an engine. `seed` must be random: it becomes the client's identity on the server.
    pub fn new(config: Config, seed: u64) -> Self {
        let backend = create_backend(&config);
        let mut context = Context::new(config, seed);
        let dispatcher = Dispatcher::new(&FixedState::with_seed(context.random.u64(..)));
        Self { env: Environment::new(backend, context), dispatcher, status: Status::Open, clock_jump: 0 }
    }

    /// Runs `call` at `now`, after the leases that have expired by then are lost, and applies its effects.
    fn dispatch<T>(&mut self, now: Millis, call: impl FnOnce(&mut Dispatcher, &mut Environment) -> T) -> T {
        self.advance_time(now);
        let result = call(&mut self.dispatcher, &mut self.env);
        self.dispatcher.apply_effects(&mut self.env);
        result
    }

    fn advance_time(&mut self, now: Millis) {
        self.env.set_now(now);
        self.dispatcher.leases_mut().fire_timers(&mut self.env);
        self.dispatcher.apply_effects(&mut self.env);
    }

    fn allocate_call_id(&mut self) -> Result<Id, Error> {
        match self.status {
            Status::Open if self.dispatcher.count_records() < MAX_CALLS => Ok(self.env.allocate_serial()),
            Status::Open => Err(errors::describe_overload(MAX_CALLS)),
            _ => Err(Error::closed()),
        }
    }

    fn resolve_kind(&self, kind: Kind, name: &str) -> Result<Kind, Error> {
        let kind = self.env.backend().0.resolve_kind(kind, name)?;
        check_name(name)?;
        Ok(kind)
    }

    fn resolve_options(&self, request: &Request<'_>) -> Result<LeaseOptions, Error> {
        let &Request { renew, permits, limit, adopt, .. } = request;
        let (kind, config) = (self.resolve_kind(request.kind, request.name)?, self.config());
        kind.check_permits(request.name, permits, limit)?;
        Ok(LeaseOptions {
            kind,
            ttl: if kind.is_leased() { request.ttl.unwrap_or(config.ttl).max(1) } else { RECEIPT_TTL },
            renew,
            max_hold: request.max_hold.and_then(|max_hold| NonZeroU32::new(max_hold.max(1))),
            permits: permits.max(1),
            limit,
            adopt,
            replica_timeout: request.replica_timeout.unwrap_or(config.replica_timeout),
        })
    }

    /// Starts a call that ends in `Granted`, `Refused` or `Failed`, unless it is cancelled.
    pub fn acquire(&mut self, now: Millis, request: &Request<'_>) -> Result<Id, Error> {
        let (options, key) = (self.resolve_options(request)?, self.env.add_prefix(request.name));
        request.kind.check_key(&key)?;
        let id = self.allocate_call_id()?;
        self.dispatch(now, |dispatcher, env| dispatcher.acquire(env, id, key, options, request));
        Ok(id)
    }

    /// Cancels a call that has not been granted. It then gets no completion. Returns false if it
    /// has had one already.
    pub fn cancel(&mut self, now: Millis, id: Id) -> bool {
        self.dispatch(now, |dispatcher, env| dispatcher.cancel(env, id))
    }

    /// Releases a lease. A live one ends in `Done`, `Failed` or `Lost`; one that has already had
    /// its `Lost` or been released gets nothing more.
    pub fn release(&mut self, now: Millis, lease: Id) {
        self.dispatch(now, |dispatcher, env| dispatcher.release(env, lease));
    }

    /// Makes a lease last at least `ttl` from now, or its own ttl. Later renewals are as before.
    /// Ends in `Done` or `Failed`.
    pub fn extend(&mut self, now: Millis, lease: Id, ttl: Option<u32>) -> Result<Id, Error> {
        self.advance_time(now);
        self.dispatcher.leases().get_end(lease).ok_or_else(errors::describe_ended_lease)?;
        let id = self.allocate_call_id()?;
        self.dispatcher.extend(&mut self.env, id, lease, ttl);
        Ok(id)
    }

    /// How much longer a lease is valid; 0 once it has ended.
    pub fn remaining(&self, now: Millis, lease: Id) -> Millis {
        self.dispatcher.leases().get_end(lease).map_or(0, |end| end.saturating_sub(now))
    }

    /// The owner of a lease that was given none.
    pub fn default_owner(&self, id: Id) -> String {
        self.env.get_holder(id).to_string()
    }

    /// Gives an owner to a lease that was acquired without one. A multi-lock's members all get
    /// the first one's, which spares them the bookkeeping while they are acquired.
    pub fn assign_owner(&mut self, lease: Id, owner: &str) {
        self.dispatcher.leases_mut().assign_owner(lease, owner);
    }

    /// Stops renewing a lease and forgets it, leaving it on the server for [`Self::resume`].
    pub fn detach(&mut self, now: Millis, lease: Id) -> Result<String, Error> {
        self.dispatch(now, |dispatcher, env| dispatcher.leases_mut().detach(env, lease))
            .map(|ticket| ticket.encode())
    }

    /// Whether [`Self::detach`] would succeed.
    pub fn check_detachable(&self, lease: Id) -> Result<(), Error> {
        self.dispatcher.leases().find_detachable(&self.env, lease).map(drop)
    }

    /// Whether [`Self::resume`] would accept this ticket.
    pub fn check_ticket(&self, ticket: &str) -> Result<(), Error> {
        self.parse_ticket(ticket).map(drop)
    }

    fn parse_ticket(&self, text: &str) -> Result<Ticket, Error> {
        let mut ticket = Ticket::decode(text).ok_or_else(errors::describe_malformed_ticket)?;
        let name = (ticket.name.strip_prefix(&self.config().prefix)).ok_or_else(|| {
            Error::new(Code::InvalidArgument, "the ticket is from a client with another `prefix`")
        })?;
        ticket.options.kind = self.resolve_kind(ticket.options.kind, name)?;
        Ok(ticket)
    }

    /// Starts to turn a ticket back into its lease. This renames the holder on the server, so a
    /// ticket works once.
    pub fn resume(&mut self, now: Millis, ticket: &str) -> Result<Resumed, Error> {
        let ticket = self.parse_ticket(ticket)?;
        let id = self.allocate_call_id()?;
        self.dispatch(now, |dispatcher, env| dispatcher.resume(env, id, &ticket));
        Ok(Resumed { id, name: self.env.strip_prefix(&ticket.name).into(), owner: ticket.owner })
    }

    /// Starts a call that ends in `Done` or `Failed`.
    pub fn query(&mut self, now: Millis, kind: Kind, name: &str, query: Query) -> Result<Id, Error> {
        self.query_with(now, &Request::new(kind, name), query)
    }

    /// As [`Self::query`], with the `kind`, `name`, `limit` and `adopt` of `request`.
    pub fn query_with(&mut self, now: Millis, request: &Request<'_>, query: Query) -> Result<Id, Error> {
        let (kind, key) = (self.resolve_kind(request.kind, request.name)?, self.env.add_prefix(request.name));
        request.kind.check_key(&key)?;
        let operation = queries::get_operation(self.config(), query);
        if !kind.supports_query(&operation) {
            return Err(Error::new(Code::InvalidArgument, "this kind of synchronizer has no such call"));
        }
        let limit =
            if let Query::Inspect { limit } = query { limit.max(request.limit) } else { request.limit };
        let id = self.allocate_call_id()?;
        let request = BackendRequest {
            limit,
            adopt: request.adopt,
            ..BackendRequest::new(key, kind, operation, self.env.get_holder(id))
        };
        self.dispatch(now, |dispatcher, env| dispatcher.query(env, id, request));
        Ok(id)
    }

    /// Sends any command that is safe to repeat to the primary that serves `slot`, for tools that
    /// look at a server. Ends in `Done` or `Failed`.
    pub fn command(&mut self, now: Millis, slot: u16, args: &[&[u8]]) -> Result<Id, Error> {
        if args.is_empty() || !self.env.get_capabilities().has_commands {
            return Err(Error::new(
                Code::InvalidArgument,
                "a command needs arguments, and one deployment to run on",
            ));
        }
        let id = self.allocate_call_id()?;
        let operation =
            Operation::Command(Command { slot, args: args.iter().map(|arg| arg.to_vec()).collect() }.into());
        let request = BackendRequest::new("".into(), Kind::Lock, operation, self.env.get_holder(id));
        self.dispatch(now, |dispatcher, env| dispatcher.query(env, id, request));
        Ok(id)
    }

    /// Fails every wait, releases every lease, and closes the connections once that is done or
    /// the command timeout has passed. Ends in [`Completion::Closed`].
    pub fn close(&mut self, now: Millis) {
        if self.status == Status::Open {
            self.status = Status::Closing { deadline: now + self.config().timeout };
            self.dispatch(now, |dispatcher, env| dispatcher.close(env, &Error::closed()));
        }
    }

    /// Makes the next turn close the connections that no call is using, as if they had been idle
    /// for [`Config::idle_timeout`].
    pub fn close_idle_connections(&mut self) {
        if self.is_idle() {
            self.env.backend_mut().1.request_idle_close();
        }
    }

    /// Takes a new identity, unless a call or lease is open. For a process that may have been
    /// restored from a snapshot, and so may have clones.
    pub fn reseed(&mut self, seed: u64) {
        if self.is_idle() {
            self.env.reseed(seed);
        }
    }

    /// The clock has jumped by `duration`, in a suspend or a step of the wall clock. That time counts
    /// against leases, but not against calls or hold-backs. Call this before passing the new time.
    pub fn postpone_calls(&mut self, duration: Millis) {
        self.clock_jump = self.clock_jump.saturating_add(duration);
        self.dispatcher.postpone_calls(duration);
    }

    /// A dial has succeeded.
    pub fn handle_open(&mut self, now: Millis, link: LinkId, credentials: Credentials<'_>) {
        self.env.backend_mut().0.handle_open(now, link, credentials);
    }

    /// Bytes have arrived. No call is completed by them before the next turn.
    pub fn handle_data(&mut self, now: Millis, link: LinkId, bytes: &[u8]) {
        self.advance_time(now);
        let (backend, context) = self.env.backend_mut();
        backend.handle_data(now, link, bytes, context);
    }

    /// A dial has failed or a connection has ended, with the socket's error if there was one.
    pub fn handle_closed(&mut self, now: Millis, link: LinkId, cause: Option<&str>) {
        let (backend, context) = self.env.backend_mut();
        backend.handle_closed(now, link, cause, context);
    }

    /// Does a bounded amount of work, and writes all that is ready. An early call does no harm.
    pub fn turn(&mut self, now: Millis) {
        if self.status == Status::Closed {
            return;
        }
        if self.clock_jump > 0 {
            self.env.backend_mut().0.discount_clock_jump(now, std::mem::take(&mut self.clock_jump));
        }
        self.dispatch(now, Dispatcher::begin_turn);
        let (backend, context) = self.env.backend_mut();
        backend.advance(now, context);
        self.handle_backend_events();
        self.dispatcher.finish_turn(&mut self.env, BUDGET);
        let (backend, context) = self.env.backend_mut();
        context.begin_flush(self.dispatcher.leases().count_live() > 0);
        backend.flush(now, context);
        if matches!(self.status, Status::Closing { deadline } if self.is_idle() || deadline <= now) {
            self.finish_closing();
        }
    }

    fn handle_backend_events(&mut self) {
        let ActiveCounts { acquisitions, releases, .. } = self.dispatcher.count_active();
        let budget = ((acquisitions + releases) as usize / 4).clamp(BUDGET, MAX_COMPLETIONS);
        let max_completions = self.env.count_completions() + budget;
        for _ in 0..MAX_EVENTS {
            let has_budget = self.env.count_completions() < max_completions;
            let Some(event) = has_budget.then(|| self.env.backend_mut().0.poll_event()).flatten() else {
                break;
            };
            self.dispatcher.handle_event(&mut self.env, event);
        }
    }

    fn finish_closing(&mut self) {
        let error = Error::new(Code::Unavailable, "the client was closed before the server answered");
        self.dispatcher.fail_callers(&mut self.env, &error);
        let (backend, context) = self.env.backend_mut();
        backend.disconnect(context);
        self.status = Status::Closed;
        self.env.complete(Completion::Closed);
    }

    /// The next thing to do to a socket.
    #[must_use]
    pub fn poll_action(&mut self) -> Option<Action> {
        self.env.backend_mut().1.poll_action()
    }

    /// The next result for a caller.
    #[must_use]
    pub fn poll_completion(&mut self) -> Option<Completion> {
        self.env.pop_completion()
    }

    /// The next event for an observer, if [`Config::events`] is set.
    #[must_use]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.env.backend_mut().1.poll_event()
    }

    /// When to turn next if nothing else happens. It may have passed already.
    #[must_use]
    pub fn poll_timeout(&self) -> Option<Millis> {
        let close_deadline = match self.status {
            Status::Open => None,
            Status::Closing { deadline } => Some(deadline),
            Status::Closed => return None,
        };
        let (backend, context) = self.env.backend();
        [close_deadline, self.dispatcher.poll_timeout(), backend.poll_timeout(context)]
            .into_iter()
            .flatten()
            .min()
    }

    fn is_idle(&self) -> bool {
        self.dispatcher.count_active() == ActiveCounts::default()
    }

    /// What is pending.
    pub fn load(&self) -> Load {
        let (is_live, (backend, _)) = (self.status != Status::Closed, self.env.backend());
        Load {
            busy: is_live && (!self.is_idle() || self.status != Status::Open),
            cleanup_pending: is_live && self.dispatcher.count_active().releases > 0,
            backlog: is_live && (backend.has_events() || self.dispatcher.has_wakeups()),
            in_flight: backend.has_replies_due(),
        }
    }

    /// Whether it has no record of any call or lease.
    pub fn is_empty(&self) -> bool {
        self.dispatcher.is_empty() && self.env.backend().0.is_empty()
    }

    /// The statistics so far.
    pub fn stats(&self) -> Stats {
        let (mut stats, counts) = (self.env.get_stats(), self.dispatcher.count_active());
        (stats.gauges.held, stats.gauges.waiting) = (counts.leases, counts.acquisitions);
        stats
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        self.env.config()
    }
}
