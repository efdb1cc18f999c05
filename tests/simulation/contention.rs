//! The last phase of a contended run: workers acquire the first name in a loop, with no fault but
//! waiters that are cancelled, killed or frozen. `checks/waiting.rs` checks its order and delays.

use crate::{
    client::ClientId,
    operations::ClientOperation,
    oracle::Acquisition,
    plan::{NameId, choose, draw_duration},
    queue_observer::{WAITER_TTL, WaiterId},
    redis::{Micros, SECOND},
    trace::trace,
    world::{Event, World},
};
use leasehold::{Id, Kind};

pub(crate) const CONTENDED_NAME: NameId = 0;
/// The restart guard's hold-back, and a margin.
const MAX_HOLD_BACK: Micros = 12 * SECOND;

#[derive(Clone, Copy, Debug)]
pub(crate) enum ContentionStep {
    /// Repeats until every earlier call and lease has ended.
    AwaitIdle,
    Start,
    Acquire {
        worker_index: usize,
    },
    /// Starts this many clients with one call each, and interrupts them all at one time.
    AddInterrupted(usize),
    Interrupt(WaiterId),
    Release(WaiterId, u32),
    CheckRemoved(WaiterId),
}

impl World {
    pub(crate) fn schedule_contention_step(&mut self, delay: Micros, step: ContentionStep) {
        self.schedule(self.now + delay, Event::ContentionStep(step));
    }

    pub(crate) fn run_contention_step(&mut self, step: ContentionStep) {
        trace!(self, "STEP {step:?}");
        match step {
            ContentionStep::AwaitIdle => self.await_idle(),
            ContentionStep::Start => self.start_contention(),
            ContentionStep::Acquire { worker_index } if self.plan.contention_call_count > 0 => {
                self.plan.contention_call_count -= 1;
                self.replace_short_lived_client(worker_index);
                self.start_waiter(self.get_current_client(worker_index), true);
            }
            ContentionStep::Acquire { .. } => {}
            ContentionStep::AddInterrupted(count) => {
                let max_delay = 24 * self.plan.latency + 2 * self.plan.max_hold_time;
                let delay = self.random.u64(..max_delay);
                for _ in 0..count {
                    self.start_client(self.plan.worker_count);
                    let waiter = self.start_waiter(self.clients.len() - 1, false);
                    self.schedule_contention_step(delay, ContentionStep::Interrupt(waiter));
                }
            }
            ContentionStep::Interrupt(waiter) => self.interrupt(waiter),
            ContentionStep::Release(waiter, permits) => self.release_contended(waiter, permits),
            ContentionStep::CheckRemoved(waiter) => self.check_removed(waiter),
        }
    }

    fn await_idle(&mut self) {
        // A hold that no client renews lasts for at most twice the default ttl.
        let delay = (2 * self.plan.ttl() + SECOND).max(WAITER_TTL);
        let has_operations = self.events.values().any(|event| matches!(event, Event::ClientOperation(..)));
        if has_operations || self.clients.iter().any(|client| !client.calls.is_empty()) {
            self.schedule_contention_step(SECOND, ContentionStep::AwaitIdle);
        } else if self.plan.names[CONTENDED_NAME].kind != Kind::Permits || self.oracle.counters_are_exact {
            let hold_back = (self.server_fault_end + MAX_HOLD_BACK).saturating_sub(self.now);
            self.schedule_contention_step(delay.max(hold_back), ContentionStep::Start);
        }
    }

    fn start_contention(&mut self) {
        let max_delay = 8 * self.plan.latency + self.plan.max_hold_time;
        for worker_index in 0..self.plan.worker_count {
            for _ in 0..choose(&mut self.random, &[1, 1, 1, 3]) {
                let delay = draw_duration(&mut self.random, max_delay);
                self.schedule_contention_step(delay, ContentionStep::Acquire { worker_index });
            }
        }
        if let count @ 1.. = choose(&mut self.random, &[0, 0, 1, 1, 3]) {
            let delay = self.random.u64(..2 * max_delay);
            self.schedule_contention_step(delay, ContentionStep::AddInterrupted(count));
        }
    }

    fn start_waiter(&mut self, client: ClientId, is_probe: bool) -> WaiterId {
        let (call, acquisition) = self.acquire_without_timeout(client, CONTENDED_NAME, is_probe);
        self.contention.add_waiter(call, &acquisition);
        self.schedule_turn(client);
        (client, call)
    }

    fn interrupt(&mut self, waiter @ (client, call): WaiterId) {
        if !self.contention.is_waiting(waiter) {
            return;
        }
        // A grant of ownerless permits never expires, so their waiter is stopped only between attempts.
        let may_suspend = self.plan.names[CONTENDED_NAME].kind != Kind::Permits || self.is_idle(client);
        match self.random.u32(..3) {
            0 if may_suspend => {
                trace!(self, "FAULT client {client} is killed");
                self.kill(client);
                self.record_suspension(waiter, Micros::MAX);
            }
            1 if may_suspend => {
                let end = self.now + choose(&mut self.random, &[2, 4, 8]) * SECOND;
                trace!(self, "FAULT client {client} is frozen until {end} us");
                self.clients[client].paused_until = end;
                self.record_suspension(waiter, end);
            }
            _ => {
                self.run_operation(client, ClientOperation::Cancel(call));
                self.record_cancellation(waiter);
            }
        }
    }

    /// Returns false if `call` belongs to an earlier phase.
    pub(crate) fn handle_contended_grant(&mut self, call: Id, acquisition: &Acquisition) -> bool {
        let waiter = (acquisition.client, call);
        if !self.contention.is_waiting(waiter) {
            return false;
        }
        self.check_waiting(waiter, acquisition.token);
        let hold_time = draw_duration(&mut self.random, self.plan.max_hold_time);
        self.schedule_contention_step(hold_time, ContentionStep::Release(waiter, acquisition.permits));
        true
    }

    fn release_contended(&mut self, waiter @ (client, call): WaiterId, permits: u32) {
        self.contention.record_release(waiter, self.now);
        let operation = match self.plan.names[CONTENDED_NAME].kind {
            Kind::Permits => ClientOperation::Add(CONTENDED_NAME, permits),
            _ => ClientOperation::Release(call),
        };
        self.run_operation(client, operation);
        let worker_index = self.clients[client].worker_index;
        if worker_index < self.plan.worker_count {
            let delay = choose(&mut self.random, &[0, 0, 4 * self.plan.latency]);
            self.schedule_contention_step(delay, ContentionStep::Acquire { worker_index });
        }
    }
}
