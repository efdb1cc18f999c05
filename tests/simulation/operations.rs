//! Makes the workload's calls on an engine, and records them for the checks.

use crate::{
    client::{ClientId, ClientState},
    oracle::{Acquisition, Call, CallType, Lease, TurnState},
    plan::{Name, NameId, ServerFault, choose, draw_duration},
    redis::MS,
    trace::trace,
    world::{Event, World},
};
use leasehold::{Code, Id, Kind, Millis, Query, Request};

#[derive(Clone, Debug)]
pub(crate) enum ClientOperation {
    /// A random call, made by the current client of this client's worker.
    Start(NameId),
    /// An acquire with no timeout, made after the last fault. It must succeed.
    Probe(NameId),
    Cancel(Id),
    Reenter(Id),
    Extend(Id),
    Release(Id),
    Detach(Id),
    Resume {
        ticket: String,
        original: Acquisition,
    },
    /// Returns ownerless permits, or counts a latch down.
    Add(NameId, u32),
    Close,
}

impl World {
    pub(crate) fn run_operation(&mut self, id: ClientId, operation: ClientOperation) {
        let id = match operation {
            ClientOperation::Start(_) | ClientOperation::Resume { .. } => {
                self.get_current_client(self.clients[id].worker_index)
            }
            _ => id,
        };
        let client = &self.clients[id];
        if client.state != ClientState::Open {
            return;
        } else if self.now < client.paused_until {
            self.schedule(client.paused_until, Event::ClientOperation(id, operation));
            return;
        }
        let now = client.read_clock(self.now);
        trace!(self, "client {id} runs {operation:?}");
        match operation {
            ClientOperation::Start(name) => self.start_random_call(id, name),
            ClientOperation::Probe(name) => drop(self.acquire_without_timeout(id, name, true)),
            ClientOperation::Cancel(call) => self.cancel(id, call),
            ClientOperation::Reenter(lease) => {
                if let Some(Lease { acquisition, .. }) = self.clients[id].leases.get(&lease) {
                    self.acquire(id, acquisition.name, Some(acquisition.owner.clone()));
                }
            }
            ClientOperation::Extend(lease) => self.extend(id, lease),
            ClientOperation::Release(lease) => {
                self.clients[id].engine.release(now, lease);
                if let Some(released) = self.clients[id].leases.remove(&lease) {
                    self.record_call(
                        id,
                        lease,
                        CallType::Release(released, TurnState::BeforeTurn),
                        Some(2 * self.plan.config.timeout),
                    );
                }
            }
            ClientOperation::Detach(lease) => self.detach(id, lease),
            ClientOperation::Resume { ticket, original } => {
                let call = self.clients[id].engine.resume(now, &ticket).expect("a ticket is accepted").id;
                self.record_call(
                    id,
                    call,
                    CallType::Resume(ticket, original),
                    Some(2 * self.plan.config.timeout),
                );
            }
            ClientOperation::Add(name, amount) => {
                let kind = self.plan.names[name].kind;
                self.oracle.names[name].added += amount;
                self.query(id, name, kind, Query::Add(amount.into()), CallType::Add);
            }
            ClientOperation::Close => {
                self.clients[id].engine.close(now);
                self.clients[id].state = ClientState::Closing;
                self.record_call(id, Id::MAX, CallType::Close, Some(self.plan.config.timeout));
            }
        }
        self.schedule_turn(id);
    }

    /// Records a call that must complete within `timeout`.
    fn record_call(&mut self, client: ClientId, id: Id, call_type: CallType, timeout: Option<Millis>) {
        let call = Call { call_type, started_at: self.now, timeout };
        assert!(
            self.clients[client].calls.insert(id, call).is_none(),
            "single completion: the id {id} is in use"
        );
    }

    fn choose_mode(&mut self, name: NameId) -> Kind {
        match self.plan.names[name].kind {
            Kind::Write if self.random.bool() => Kind::Read,
            kind => kind,
        }
    }

    fn start_random_call(&mut self, id: ClientId, name: NameId) {
        let (kind, limit) = (self.choose_mode(name), self.plan.names[name].limit);
        let is_counter = matches!(kind, Kind::Permits | Kind::Latch);
        if self.draw_bool(self.plan.operation_rates.query) {
            let read_query = if is_counter { Query::Count } else { Query::Inspect { limit } };
            let query = choose(&mut self.random, &[Query::Ready, read_query, read_query]);
            self.query(id, name, kind, query, CallType::Query);
        } else if !is_counter && self.draw_bool(self.plan.operation_rates.force) {
            let history = &mut self.oracle.names[name];
            history.force_times.push(self.now);
            history.pending_force_count += 1;
            self.query(id, name, kind, Query::ForceRelease, CallType::Force(name));
        } else if kind == Kind::Latch && self.random.bool() {
            self.run_operation(id, ClientOperation::Add(name, 1));
        } else {
            let owner = self.draw_bool(self.plan.operation_rates.reenter / 2.0).then(|| format!("job-{id}"));
            self.acquire(id, name, owner);
        }
    }

    pub(crate) fn query(
        &mut self,
        id: ClientId,
        name: NameId,
        kind: Kind,
        query: Query,
        call_type: CallType,
    ) {
        let now = self.clients[id].read_clock(self.now);
        let call = self.clients[id].engine.query(now, kind, self.plan.names[name].text, query);
        trace!(self, "  {call:?} is {query:?} on {kind:?}");
        // A forced release also waits for the holders, and then for its last poll.
        let timeout_count = if query == Query::ForceRelease { 5 } else { 2 };
        let timeout = Some(timeout_count * self.plan.config.timeout);
        self.record_call(id, call.expect("a query is accepted"), call_type, timeout);
        self.schedule_turn(id);
    }

    /// The restart guard delays a new client for 10 s, so runs with restarts use no `ttl` above that.
    fn draw_custom_ttl(&mut self) -> Option<u32> {
        let ttl = self.plan.config.ttl;
        let ttl = choose(&mut self.random, &[ttl / 2, ttl, 2 * ttl]);
        (ttl <= 10_000 || self.plan.server_fault != ServerFault::Restarts).then_some(ttl)
    }

    fn draw_request(&mut self, name: NameId) -> Request<'static> {
        let (Name { text, limit, .. }, kind) = (self.plan.names[name], self.choose_mode(name));
        let permits =
            if matches!(kind, Kind::Semaphore | Kind::Permits) { self.random.u32(1..=limit) } else { 1 };
        Request { limit, permits, ..Request::new(kind, text) }
    }

    /// With `is_probe`, the call must be granted and its lease must not be lost.
    pub(crate) fn acquire_without_timeout(
        &mut self,
        id: ClientId,
        name: NameId,
        is_probe: bool,
    ) -> (Id, Acquisition) {
        let request = Request { wait: Some(Millis::MAX), ..self.draw_request(name) };
        let (call, acquisition) = self.submit_acquire(id, name, &request);
        let acquisition = Acquisition { is_probe, ..acquisition };
        self.record_call(id, call, CallType::Acquire(acquisition.clone()), None);
        (call, acquisition)
    }

    fn submit_acquire(&mut self, id: ClientId, name: NameId, request: &Request<'_>) -> (Id, Acquisition) {
        self.oracle.names[name].call_count += 1;
        let client = &mut self.clients[id];
        let call =
            client.engine.acquire(client.read_clock(self.now), request).expect("a request is accepted");
        let owner = request.owner.map_or_else(|| client.engine.default_owner(call), String::from);
        trace!(self, "  {call} of client {id} is {request:?}");
        let &Request { kind, permits, .. } = request;
        (call, Acquisition { name, kind, owner, permits, ..Acquisition::new(id, self.now) })
    }

    fn acquire(&mut self, id: ClientId, name: NameId, owner: Option<String>) {
        let ttl = self.plan.ttl() / MS;
        let mut request =
            Request { owner: owner.as_deref(), optional: self.random.bool(), ..self.draw_request(name) };
        // Ownerless permits are lost permanently if their client or a reply is lost.
        let max_wait = if request.kind == Kind::Permits { 4 * ttl } else { Millis::MAX };
        let short_wait = draw_duration(&mut self.random, 2 * ttl);
        let wait = choose(&mut self.random, &[0, short_wait, max_wait, max_wait]);
        if self.draw_bool(self.plan.operation_rates.custom_options) {
            request.ttl = self.draw_custom_ttl();
            request.renew = self.random.bool();
            request.until_busy = self.random.u32(..4) == 0;
            request.max_hold = (self.random.u32(..4) == 0).then(|| self.random.u32(1..2 * ttl as u32));
        }
        let has_default_wait = wait == 0 && request.optional && self.random.bool();
        request.wait = (!has_default_wait).then_some(wait);
        let (call, acquisition) = self.submit_acquire(id, name, &request);
        let timeout = self.plan.config.timeout;
        let call_timeout = match wait {
            // It waits for the restart guard, and then makes its attempt.
            0 if has_default_wait => 2 * timeout + 10_100,
            0 => timeout,
            _ => wait,
        };
        self.record_call(
            id,
            call,
            CallType::Acquire(acquisition),
            Some(call_timeout).filter(|&time| time < Millis::MAX),
        );
        if self.draw_bool(self.plan.operation_rates.cancel) {
            let max_delay = choose(&mut self.random, &[8 * self.plan.latency, self.plan.ttl()]);
            self.schedule_within(max_delay, id, ClientOperation::Cancel(call));
        }
    }

    fn cancel(&mut self, id: ClientId, call: Id) {
        let client = &mut self.clients[id];
        let is_pending =
            matches!(client.calls.get(&call), Some(Call { call_type: CallType::Acquire(_), .. }));
        if is_pending && client.engine.cancel(client.read_clock(self.now), call) {
            client.calls.remove(&call);
        }
    }

    fn extend(&mut self, id: ClientId, lease: Id) {
        let (ttl, now) = (self.draw_custom_ttl(), self.clients[id].read_clock(self.now));
        let client = &mut self.clients[id];
        if ttl.is_some() && self.plan.has_faults() {
            client.orphan_exempt_names.extend(client.leases.get(&lease).map(|lease| lease.acquisition.name));
        }
        match client.engine.extend(now, lease, ttl) {
            Ok(call) => self.record_call(id, call, CallType::Extend, Some(2 * self.plan.config.timeout)),
            Err(error) => {
                assert_eq!(error.code(), Code::Lost, "unexpected result: extend failed with {error}")
            }
        }
    }

    fn detach(&mut self, id: ClientId, lease: Id) {
        let client = &mut self.clients[id];
        let Ok(ticket) = client.engine.detach(client.read_clock(self.now), lease) else { return };
        let original =
            client.leases.remove(&lease).expect("loss finality: a lost lease was detached").acquisition;
        client.orphan_exempt_names.push(original.name);
        for _ in 0..choose(&mut self.random, &[0, 1, 1, 2]) {
            let worker_index = self.random.usize(..self.plan.worker_count);
            self.schedule_within(
                self.plan.ttl(),
                worker_index,
                ClientOperation::Resume { ticket: ticket.clone(), original: original.clone() },
            );
        }
    }
}
