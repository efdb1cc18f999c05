//! What every table works with: the time, the backend, and the queues of effects and completions.

use super::{
    api::{Completion, Id},
    effect::Effect,
};
use crate::{
    Config, Counters, Error, Event, Histogram, Millis, Stats,
    error::Quoted,
    protocol::{Backend, BackendRequest, Capabilities, Context, Holder, Kind, Origin, RequestId},
};
use std::{collections::VecDeque, rc::Rc};

const MAX_ROUND_TRIP: Millis = 250;

pub(super) struct Environment {
    now: Millis,
    backend: Box<dyn Backend>,
    context: Context,
    effects: VecDeque<Effect>,
    completions: VecDeque<Completion>,
    client_id: u64,
    last_serial: u64,
    /// Counts notifications, to tell which came after a request was submitted.
    epoch: u64,
    round_trip: Millis,
    wait_time: Histogram,
    hold_time: Histogram,
}

impl Environment {
    pub(super) fn new(backend: Box<dyn Backend>, mut context: Context) -> Self {
        Self {
            now: 0,
            backend,
            client_id: context.random.u64(..),
            context,
            effects: VecDeque::new(),
            completions: VecDeque::new(),
            last_serial: 0,
            epoch: 0,
            round_trip: 0,
            wait_time: Histogram::default(),
            hold_time: Histogram::default(),
        }
    }

    pub(super) fn now(&self) -> Millis {
        self.now
    }

    pub(super) fn set_now(&mut self, now: Millis) {
        self.now = now;
    }

    pub(super) fn config(&self) -> &Config {
        &self.context.config
    }

    pub(super) fn random(&mut self) -> &mut fastrand::Rng {
        &mut self.context.random
    }

    pub(super) fn counters(&mut self) -> &mut Counters {
        &mut self.context.counters
    }

    pub(super) fn backend(&self) -> (&dyn Backend, &Context) {
        (&*self.backend, &self.context)
    }

    pub(super) fn backend_mut(&mut self) -> (&mut dyn Backend, &mut Context) {
        (&mut *self.backend, &mut self.context)
    }

    pub(super) fn get_capabilities(&self) -> Capabilities {
        self.backend.get_capabilities(&self.context)
    }

    /// Whether waiters of `kind` join the store's queue, for which they must be able to receive notices.
    pub(super) fn can_use_queue(&self, kind: Kind) -> bool {
        kind.has_wait_queue()
            && matches!(
                self.get_capabilities(),
                Capabilities { has_wait_queue: true, has_notifications: true, .. }
            )
    }

    pub(super) fn submit(&mut self, request: BackendRequest, origin: Origin) -> RequestId {
        self.backend.submit(self.now, request, origin, &self.context)
    }

    pub(super) fn abandon(&mut self, request: RequestId) {
        self.backend.abandon(request);
    }

    pub(super) fn set_subscription(&mut self, channel: &Rc<str>, name: &str, is_subscribed: bool) {
        self.backend.set_subscription(channel, name, is_subscribed);
    }

    /// `None` if the request's response is queued already.
    pub(super) fn explain_delay(&self, request: RequestId) -> Option<Error> {
        self.backend.explain_delay(self.now, request, &self.context)
    }

    pub(super) fn find_fault(&self, name: &str, request: Option<RequestId>) -> Option<Error> {
        self.backend.find_fault(self.now, name, request, &self.context)
    }

    pub(super) fn push_effect(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    pub(super) fn pop_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    pub(super) fn complete(&mut self, completion: Completion) {
        self.completions.push_back(completion);
    }

    pub(super) fn pop_completion(&mut self) -> Option<Completion> {
        self.completions.pop_front()
    }

    pub(super) fn count_completions(&self) -> usize {
        self.completions.len()
    }

    /// A number that this client has not used for any call or holder.
    pub(super) fn allocate_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub(super) fn last_serial(&self) -> u64 {
        self.last_serial
    }

    pub(super) fn get_holder(&self, serial: u64) -> Holder {
        Holder { client: self.client_id, serial }
    }

    pub(super) fn allocate_holder(&mut self) -> Holder {
        let serial = self.allocate_serial();
        self.get_holder(serial)
    }

    pub(super) fn reseed(&mut self, seed: u64) {
        self.context.random.seed(seed);
        self.client_id = self.context.random.u64(..);
    }

    pub(super) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(super) fn advance_epoch(&mut self) -> u64 {
        self.epoch += 1;
        self.epoch
    }

    /// Of the last refused attempt, or of a faster grant since.
    pub(super) fn round_trip(&self) -> Millis {
        self.round_trip
    }

    pub(super) fn record_round_trip(&mut self, sent: Millis) {
        self.round_trip = self.now.saturating_sub(sent).min(MAX_ROUND_TRIP);
    }

    pub(super) fn limit_round_trip(&mut self, sent: Millis) {
        self.round_trip = self.round_trip.min(self.now.saturating_sub(sent));
    }

    /// The key of a user's `name`.
    pub(super) fn add_prefix(&self, name: &str) -> Rc<str> {
        match self.config().prefix.as_str() {
            "" => name.into(),
            prefix => [prefix, name].concat().into(),
        }
    }

    pub(super) fn strip_prefix<'a>(&self, key: &'a str) -> &'a str {
        &key[self.config().prefix.len()..]
    }

    /// The user's name of `key`, for a message.
    pub(super) fn quote_name<'a>(&self, key: &'a str) -> Quoted<'a> {
        Quoted(self.strip_prefix(key))
    }

    pub(super) fn emit(&mut self, key: &str, create_event: impl FnOnce(Rc<str>) -> Event) {
        let name = self.strip_prefix(key);
        self.context.emit(|| create_event(name.into()));
    }

    pub(super) fn report_grant(&mut self, id: Id, key: &str, token: u64, waited: Millis) {
        self.wait_time.record(waited);
        self.counters().acquired += 1;
        self.complete(Completion::Granted { id, token });
        self.emit(key, |name| Event::Acquired { name, token, waited });
    }

    pub(super) fn report_release(&mut self, id: Id, key: &str, granted_at: Millis) {
        let held = self.now.saturating_sub(granted_at);
        self.hold_time.record(held);
        self.counters().released += 1;
        self.complete(Completion::Done(id, crate::Output::Empty));
        self.emit(key, |name| Event::Released { name, held });
    }

    pub(super) fn report_loss(&mut self, id: Id, key: &str, granted_at: Millis, error: &Error) {
        let held = self.now.saturating_sub(granted_at);
        self.hold_time.record(held);
        self.counters().losses += 1;
        self.complete(Completion::Lost(id, error.clone()));
        self.emit(key, |name| Event::Lost { name, held, error: error.clone() });
    }

    /// The statistics, without the gauges that the tables keep.
    pub(super) fn get_stats(&self) -> Stats {
        let mut stats = Stats {
            counters: self.context.counters.clone(),
            wait_time: self.wait_time.clone(),
            hold_time: self.hold_time.clone(),
            ..Stats::default()
        };
        stats.gauges.connections = self.context.count_connections();
        self.backend.add_gauges(&mut stats.gauges);
        stats
    }
}
