//! The calls that need a reply from the store and wait in no queue.

use super::{
    api::{Completion, Id, Query},
    effect::Effect,
    environment::Environment,
    errors,
};
use crate::{
    Config, Error, IdMap, Millis,
    protocol::{
        BackendRequest, Holder, Kind, Operation, Origin, Outcome, Output, RECEIPT_TTL, RequestId, Response,
    },
    time::{Timer, Timers},
};
use std::rc::Rc;

const MAX_POLL_INTERVAL: Millis = 100;

#[derive(Default)]
pub(super) struct QueryTable {
    queries: IdMap<Box<PendingQuery>>,
    timers: Timers,
    /// How many queries have a caller.
    awaited_count: u32,
}

struct PendingQuery {
    /// `None` between two polls.
    request: Option<RequestId>,
    name: Rc<str>,
    kind: Kind,
    purpose: Purpose,
    timer: Option<Timer>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Read,
    /// Leaves a receipt.
    Update,
    /// An update that leaves placeholders.
    Revoke,
    /// Polls until the placeholders are gone, as they are by `deadline`.
    AwaitHolders {
        deadline: Millis,
    },
    Extend {
        lease: Id,
    },
    /// Has no caller.
    Cleanup,
}

fn get_placeholder_ttl(config: &Config) -> u32 {
    config.timeout.min(RECEIPT_TTL.into()) as u32
}

pub(super) fn get_operation(config: &Config, query: Query) -> Operation {
    let placeholder_ttl = get_placeholder_ttl(config);
    match query {
        Query::Ready => Operation::Ping,
        Query::Inspect { .. } => Operation::Inspect,
        Query::ForceRelease => Operation::ForceRelease { placeholder_ttl },
        Query::Set(count) => Operation::Set(count),
        Query::Add(count) => Operation::Add(count),
        Query::Drain => Operation::Drain,
        Query::Delete => Operation::Delete { placeholder_ttl },
        Query::Count => Operation::Count,
    }
}

impl QueryTable {
    pub(super) fn len(&self) -> usize {
        self.queries.len()
    }

    pub(super) fn count_awaited(&self) -> u32 {
        self.awaited_count
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        self.timers.get_next()
    }

    pub(super) fn start(&mut self, env: &mut Environment, id: Id, request: BackendRequest) {
        // An update gets the time to lose one reply and retry.
        let (purpose, attempt_count) = match (request.is_revocation(), request.has_receipt()) {
            (true, _) => (Purpose::Revoke, 2),
            (_, true) => (Purpose::Update, 2),
            _ => (Purpose::Read, 1),
        };
        self.send(env, id, request, purpose, env.now() + attempt_count * env.config().timeout);
    }

    pub(super) fn start_extension(
        &mut self,
        env: &mut Environment,
        id: Id,
        request: BackendRequest,
        lease: Id,
        lease_end: Millis,
    ) {
        self.send(
            env,
            id,
            request,
            Purpose::Extend { lease },
            lease_end.min(env.now() + 2 * env.config().timeout),
        );
    }

    /// Deletes the receipt of `holder`'s request, of which no other copy may be in flight.
    pub(super) fn delete_receipt(
        &mut self,
        env: &mut Environment,
        name: Rc<str>,
        kind: Kind,
        holder: Holder,
    ) {
        let (id, request) =
            (env.allocate_serial(), BackendRequest::new(name, kind, Operation::DeleteReceipt, holder));
        self.send(env, id, request, Purpose::Cleanup, env.now() + env.config().timeout);
    }

    fn send(
        &mut self,
        env: &mut Environment,
        id: Id,
        request: BackendRequest,
        purpose: Purpose,
        deadline: Millis,
    ) {
        let (name, kind) = (request.name.clone(), request.kind);
        let request = Some(env.submit(request, Origin::Query(id)));
        self.insert(id, PendingQuery { request, name, kind, purpose, timer: None }, deadline);
    }

    fn insert(&mut self, id: Id, mut query: PendingQuery, deadline: Millis) {
        self.timers.set(id, &mut query.timer, Some(deadline));
        self.awaited_count += u32::from(query.purpose != Purpose::Cleanup);
        self.queries.insert(id, Box::new(query));
    }

    fn remove(&mut self, id: Id) -> Option<PendingQuery> {
        let mut query = self.queries.remove(&id)?;
        self.timers.set(id, &mut query.timer, None);
        self.awaited_count -= u32::from(query.purpose != Purpose::Cleanup);
        Some(*query)
    }

    fn poll_placeholders(&mut self, env: &mut Environment, id: Id, query: PendingQuery, deadline: Millis) {
        let request =
            BackendRequest::new(query.name, query.kind, Operation::CheckPlaceholders, env.get_holder(id));
        let timeout = deadline.max(env.now() + env.config().timeout);
        self.send(env, id, request, Purpose::AwaitHolders { deadline }, timeout);
    }

    pub(super) fn handle_response(&mut self, env: &mut Environment, id: Id, response: Response) {
        let Some(query) = self.remove(id) else { return };
        if matches!(query.purpose, Purpose::Update | Purpose::Revoke)
            && response.outcome.is_success()
            && !response.is_indeterminate
        {
            self.delete_receipt(env, query.name.clone(), query.kind, env.get_holder(id));
        }
        if let Purpose::Extend { lease } = query.purpose {
            return env.push_effect(Effect::FinishExtension { id, lease, result: Ok(response) });
        }
        let placeholder_ttl = Millis::from(get_placeholder_ttl(env.config()));
        match (query.purpose, response.outcome) {
            (Purpose::Cleanup, _) => {}
            (Purpose::Revoke, Outcome::Output(Output::Boolean(true))) if env.get_capabilities().is_shared => {
                // The margin is for a server clock that runs 1% slower.
                self.poll_placeholders(
                    env,
                    id,
                    query,
                    env.now() + placeholder_ttl + placeholder_ttl / 100 + 2,
                );
            }
            (Purpose::AwaitHolders { deadline }, Outcome::Output(Output::Boolean(false)))
                if response.sent < deadline =>
            {
                // Poll more often while the revocation is recent.
                let elapsed = (env.now() + placeholder_ttl).saturating_sub(deadline);
                let next_poll = (env.now() + elapsed.clamp(2, MAX_POLL_INTERVAL)).min(deadline);
                self.insert(id, PendingQuery { request: None, ..query }, next_poll);
            }
            (Purpose::AwaitHolders { .. }, _) => env.complete(Completion::Done(id, Output::Boolean(true))),
            (_, Outcome::Output(Output::Report(report))) => {
                env.push_effect(Effect::FinishInspection { id, name: query.name, kind: query.kind, report });
            }
            (_, Outcome::Output(output)) => env.complete(Completion::Done(id, output)),
            (_, Outcome::Failed(error)) => env.complete(Completion::Failed(id, error)),
            _ => env.complete(Completion::Failed(id, errors::describe_unexpected_outcome())),
        }
    }

    pub(super) fn fire_timers(&mut self, env: &mut Environment, budget: usize) {
        for _ in 0..budget {
            let Some(id) = self.timers.get_due(env.now()) else { return };
            let Some(query) = self.remove(id) else { return };
            match (query.request, query.purpose) {
                (Some(request), _) => self.handle_timeout(env, id, query, request),
                (None, Purpose::AwaitHolders { deadline }) => {
                    self.poll_placeholders(env, id, query, deadline)
                }
                (None, _) => {}
            }
        }
    }

    fn handle_timeout(&mut self, env: &mut Environment, id: Id, query: PendingQuery, request: RequestId) {
        let Some(error) = env.explain_delay(request) else { return self.insert(id, query, env.now() + 1) };
        env.abandon(request);
        match query.purpose {
            Purpose::Cleanup => {}
            // The placeholders have expired by now.
            Purpose::AwaitHolders { .. } => env.complete(Completion::Done(id, Output::Boolean(true))),
            Purpose::Extend { lease } => {
                env.push_effect(Effect::FinishExtension { id, lease, result: Err(error) })
            }
            _ => env.complete(Completion::Failed(id, error)),
        }
    }

    /// An extension's deadline is its lease's end, which a clock jump does not move.
    pub(super) fn postpone(&mut self, duration: Millis) {
        for (&id, query) in &mut self.queries {
            if let Purpose::AwaitHolders { deadline } = &mut query.purpose {
                *deadline += duration;
            }
            if !matches!(query.purpose, Purpose::Extend { .. }) {
                self.timers.postpone(id, &mut query.timer, duration);
            }
        }
    }

    /// Fails every query that has a caller. For an engine that has closed.
    pub(super) fn fail_callers(&self, env: &mut Environment, error: &Error) {
        for (&id, _) in self.queries.iter().filter(|(_, query)| query.purpose != Purpose::Cleanup) {
            env.complete(Completion::Failed(id, error.clone()));
        }
    }
}
