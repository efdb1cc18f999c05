//! Checks how each call completes and how each lease ends.

use crate::{
    client::{ClientId, ClientState},
    oracle::{Acquisition, Call, CallType, Lease, NameHistory},
    plan::{ServerFault, Topology},
    redis::MS,
    world::World,
};
use leasehold::{Code, Completion, Error, Id, Kind};

impl World {
    pub(crate) fn check_completion(&mut self, client: ClientId, completion: Completion) {
        use Completion::*;
        let id = match completion {
            Granted { id, .. } | Refused(id) | Done(id, _) | Failed(id, _) | Lost(id, _) => id,
            Closed => Id::MAX,
        };
        if let Lost(_, error) = &completion
            && let Some(lease) = self.clients[client].leases.remove(&id)
        {
            return self.check_loss(&lease, error);
        }
        let Some(call) = self.clients[client].calls.remove(&id) else {
            panic!("single completion: client {client} has no pending call for {completion:?}")
        };
        self.check_deadline(client, &call);
        match (call.call_type, completion) {
            (CallType::Acquire(acquisition), Granted { token, .. }) => {
                let acquisition =
                    self.check_grant(Acquisition { token, granted_at: self.now, ..acquisition });
                self.record_grant(id, acquisition);
            }
            (CallType::Resume(ticket, original), Granted { token, .. }) => {
                self.check_resume(&original, ticket, token);
                self.record_grant(id, Acquisition { client, ..original });
            }
            (CallType::Acquire(acquisition), Failed(_, error))
                if acquisition.kind == Kind::Latch && error.code() == Code::Lost =>
            {
                let had_data_loss = self
                    .oracle
                    .data_losses
                    .iter()
                    .any(|data_loss| data_loss.names.contains(&acquisition.name));
                assert!(had_data_loss, "unexpected result: {acquisition:?} failed with {error:?}");
            }
            (CallType::Acquire(acquisition), completion) if acquisition.is_probe => {
                panic!("liveness: {acquisition:?} ended in {completion:?}")
            }
            (CallType::Acquire(acquisition), Refused(_)) => self.check_refusal(&acquisition),
            (CallType::Release(lease, _), Lost(_, error)) => self.check_loss(&lease, &error),
            (CallType::Force(name), Done(..)) => {
                // A quorum's slow members can apply it after the majority has replied.
                self.oracle.names[name].pending_force_count -=
                    u32::from(self.plan.topology != Topology::Quorum);
                self.oracle.names[name].last_force_time = Some(self.now);
            }
            (CallType::Release(..) | CallType::Extend | CallType::Query | CallType::Add, Done(..)) => {}
            (CallType::Close, Closed) => {
                let closed = &mut self.clients[client];
                closed.state = ClientState::Terminated;
                assert!(closed.calls.is_empty(), "single completion: close left {:?}", closed.calls);
                assert!(
                    closed.leases.is_empty() && closed.links.is_empty(),
                    "leak: leases or connections remain after close"
                );
            }
            (call_type, Failed(_, error)) => self.check_failure(client, &call_type, &error),
            (call_type, completion) => panic!("single completion: {call_type:?} ended in {completion:?}"),
        }
    }

    fn check_resume(&mut self, original: &Acquisition, ticket: String, token: u64) {
        assert_eq!(token, original.token, "token order: a resumed lease has another token");
        // A delayed duplicate of the acquire can recreate the ticket's hold after its release.
        let is_used = self.oracle.used_tickets.contains(&ticket);
        assert!(
            !is_used || self.has_late_write(original.client, original.name),
            "exclusion: a ticket was resumed twice"
        );
        self.oracle.used_tickets.push(ticket);
    }

    fn check_refusal(&self, acquisition: &Acquisition) {
        let has_competing_call =
            self.oracle.names[acquisition.name].call_count > 1 || acquisition.kind == Kind::Latch;
        // A resent attempt can conflict with the placeholder of its first send.
        let was_forced = !self.oracle.names[acquisition.name].force_times.is_empty();
        let may_self_conflict = was_forced || self.may_lose_release(acquisition.client, acquisition.name);
        assert!(
            has_competing_call || may_self_conflict,
            "unexpected result: {acquisition:?} was refused with no competing call"
        );
    }

    fn record_grant(&mut self, id: Id, acquisition: Acquisition) {
        self.oracle.counters.grants += 1;
        self.count_handover((acquisition.client, id), acquisition.token);
        if !self.handle_contended_grant(id, &acquisition) {
            self.schedule_lease_operations(acquisition.client, id, &acquisition);
        }
        if !matches!(acquisition.kind, Kind::Permits | Kind::Latch) {
            self.check_exclusion(id, &acquisition);
            let client = &mut self.clients[acquisition.client];
            let now = client.read_clock(self.now);
            client.leases.insert(id, Lease { acquisition, expiry: now + client.engine.remaining(now, id) });
        }
    }

    fn check_deadline(&self, client: ClientId, call: &Call) {
        let Some(timeout) = call.timeout else { return };
        // The client's clock may be 1% slow, and its process may have been paused. After a pause, a
        // forced release must still poll for its placeholders.
        let poll_time =
            if let CallType::Force(_) = call.call_type { 3 * self.plan.config.timeout * MS } else { 0 };
        let due = (call.started_at + timeout * (MS + 10)).max(self.clients[client].paused_until + poll_time)
            + 5 * MS;
        assert!(self.now <= due, "deadline: client {client} was {} us late with {call:?}", self.now - due);
    }

    fn check_failure(&mut self, client: ClientId, call_type: &CallType, error: &Error) {
        let is_expected = match (error.code(), call_type) {
            (Code::Unavailable, CallType::Release(lease, _)) => !lease.acquisition.is_probe,
            (Code::Unavailable, _) | (Code::Timeout, CallType::Acquire(_)) => true,
            (Code::Lost, CallType::Extend | CallType::Resume(..)) => true,
            (Code::Closed, _) => self.clients[client].state == ClientState::Closing,
            (Code::NotReplicated, _) => self.plan.replica_count > 0,
            // After a reconnect, a force-released lease is indistinguishable from data loss on the
            // server.
            (Code::UnsafeServer, _) => {
                let was_forced =
                    |name: &NameHistory| name.pending_force_count > 0 || name.last_force_time.is_some();
                self.plan.server_fault != ServerFault::None || self.oracle.names.iter().any(was_forced)
            }
            (Code::Server, _) => self.oracle.failover_count > 0 && error.to_string().contains("replica"),
            (Code::InvalidArgument, _) => error.to_string().contains("upgrade"),
            _ => false,
        };
        assert!(is_expected, "unexpected result: {call_type:?} failed with {error:?}");
        self.oracle.counters_are_exact &= !matches!(call_type, CallType::Add);
    }

    /// Checks that a lease is lost before its expiry only if the server may have deleted it.
    fn check_loss(&mut self, Lease { acquisition, expiry }: &Lease, error: &Error) {
        self.oracle.counters.losses += 1;
        let client = &self.clients[acquisition.client];
        let is_due = client.read_clock(self.now) >= *expiry && !acquisition.is_probe;
        assert!(
            is_due || self.may_be_dropped(acquisition) || client.state == ClientState::Closing,
            "spurious loss: {acquisition:?}: {error}"
        );
    }

    /// Checks after a turn that each lease is valid or reported lost, and that no expired lease is
    /// valid again.
    pub(crate) fn check_leases(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        let now = client.read_clock(self.now);
        for (&lease, Lease { acquisition, expiry }) in &mut client.leases {
            let remaining = client.engine.remaining(now, lease);
            assert!(remaining > 0, "loss notification: no loss was reported for the expired {acquisition:?}");
            assert!(now < *expiry, "loss finality: {acquisition:?} expired and is valid again");
            *expiry = now + remaining;
        }
        let client = &self.clients[id];
        client
            .leases
            .values()
            .for_each(|lease| self.check_stored(&lease.acquisition, client.to_simulation_time(lease.expiry)));
    }
}
