//! The leases, from grant until release or loss. Re-entry lets several leases share one hold.

mod checks;
mod index;
mod leased_hold;

use super::{
    api::{Completion, Id},
    effect::{Effect, Release, ReleaseReason},
    environment::Environment,
    errors::{self, KnownHolder},
    hold::{Grant, Hold, Owner},
    local_queues::{QueueId, QueueSlot},
};
use crate::{
    Code, Error, IdMap, Map, Millis, Output,
    lease::{LeaseOptions, Ticket},
    primitives::Side,
    protocol::{BackendRequest, Holder, Kind, Operation, Origin, Report, Response},
    time::{Timer, Timers, earliest},
};
use checks::CheckQueue;
use foldhash::fast::FixedState;
pub(super) use index::HoldId;
use index::HoldIndex;
use leased_hold::LeasedHold;
use slotmap::{Key, KeyData, SlotMap};
use smallvec::{SmallVec, smallvec};

pub(super) struct LeaseTable {
    holds: SlotMap<HoldId, Box<Entry>>,
    leases: IdMap<Lease>,
    live_count: u32,
    /// Lists the holds in `State::Live`.
    index: HoldIndex,
    timers: Timers,
    /// The holds in `State::HandingOver`.
    handovers: Vec<HoldId>,
    checks: CheckQueue,
}

struct Entry {
    leased: LeasedHold,
    state: State,
    leases: SmallVec<[Id; 1]>,
    timer: Option<Timer>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Live,
    /// Released by its last lease. The next turn hands it over or releases it in the store.
    HandingOver,
    /// Its leases are kept, so that their release can free the key before it expires.
    Lost,
}

#[derive(Clone, Copy)]
struct Lease {
    hold: HoldId,
    granted_at: Millis,
    /// In its hold's list.
    index: u32,
}

/// What an acquisition can do with the holds that its owner has on its name.
pub(super) enum Reentry {
    Share(HoldId),
    /// Take a read hold beside this write hold.
    Downgrade(HoldId),
    /// The owner has a read hold, so its write hold would wait for itself.
    Upgrade,
}

impl LeaseTable {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self {
            holds: SlotMap::with_key(),
            leases: IdMap::default(),
            live_count: 0,
            index: HoldIndex::new(hasher),
            timers: Timers::default(),
            handovers: Vec::new(),
            checks: CheckQueue::default(),
        }
    }

    /// Lost leases included.
    pub(super) fn len(&self) -> usize {
        self.leases.len()
    }

    pub(super) fn count_live(&self) -> u32 {
        self.live_count
    }

    pub(super) fn has_handovers(&self) -> bool {
        !self.handovers.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.holds.is_empty() && self.leases.is_empty() && self.index.is_empty() && self.live_count == 0
    }

    pub(super) fn poll_timeout(&self) -> Option<Millis> {
        earliest(self.timers.get_next(), self.checks.poll_timeout())
    }

    /// The local queue's permits that belong to live leases.
    pub(super) fn count_permits(&self, queue: QueueId) -> u32 {
        self.index.count_permits(queue)
    }

    fn find_live(&self, lease: Id) -> Option<(HoldId, &Entry)> {
        let id = self.leases.get(&lease)?.hold;
        Some((id, &*self.holds[id])).filter(|(_, entry)| entry.state == State::Live)
    }

    /// When a lease's validity ends, if it is live.
    pub(super) fn get_end(&self, lease: Id) -> Option<Millis> {
        self.find_live(lease).map(|(_, entry)| entry.leased.grant().validity.end())
    }

    /// Makes room for a lease on each of `name_count` names. Growing step by step through a burst of
    /// grants would leave 100 bytes a lease in buffers that nothing reuses.
    pub(super) fn reserve(&mut self, name_count: usize) {
        if name_count > self.holds.capacity() {
            self.holds.reserve(name_count - self.holds.len());
            self.leases.reserve(name_count.saturating_sub(self.leases.len()));
            self.index.reserve(self.holds.capacity());
            self.timers.reserve(name_count);
        }
    }

    /// Makes the call `lease` the first lease on a granted hold.
    pub(super) fn insert(
        &mut self,
        env: &mut Environment,
        lease: Id,
        (hold, owner): (Hold, Option<Owner>),
        grant: Grant,
        needs_check: bool,
    ) {
        let leased = LeasedHold::new(hold, owner, grant, needs_check);
        let id = self.holds.insert(Box::new(Entry {
            leased,
            state: State::Live,
            leases: smallvec![],
            timer: None,
        }));
        self.activate(env, id, lease);
    }

    fn activate(&mut self, env: &mut Environment, id: HoldId, lease: Id) {
        let entry = &mut self.holds[id];
        entry.state = State::Live;
        self.index.insert(id, entry.leased.hold(), entry.leased.owner());
        self.add_lease(env, id, lease);
        self.schedule(env, id);
    }

    fn deactivate(&mut self, id: HoldId, state: State) {
        let entry = &mut self.holds[id];
        self.index.remove(id, entry.leased.hold(), entry.leased.owner());
        if std::mem::replace(&mut entry.state, state) == State::Live {
            self.live_count -= entry.leases.len() as u32;
        }
    }

    fn add_lease(&mut self, env: &Environment, id: HoldId, lease: Id) {
        let leases = &mut self.holds[id].leases;
        self.leases.insert(lease, Lease { hold: id, granted_at: env.now(), index: leases.len() as u32 });
        leases.push(lease);
        self.live_count += 1;
    }

    fn remove_lease(&mut self, id: Id) -> Option<Lease> {
        let lease = self.leases.remove(&id)?;
        let entry = &mut self.holds[lease.hold];
        entry.leases.swap_remove(lease.index as usize);
        self.live_count -= u32::from(entry.state == State::Live);
        if let Some(moved) = entry.leases.get(lease.index as usize).and_then(|id| self.leases.get_mut(id)) {
            moved.index = lease.index;
        }
        Some(lease)
    }

    /// Forgets a hold and its leases.
    fn remove_hold(&mut self, env: &mut Environment, id: HoldId) -> Hold {
        self.deactivate(id, State::Lost);
        let mut entry = self.holds.remove(id).expect("deactivate has just found it");
        self.timers.set(id.data().as_ffi(), &mut entry.timer, None);
        for lease in &entry.leases {
            self.leases.remove(lease);
        }
        entry.leased.into_hold(env)
    }

    fn release_hold(&mut self, env: &mut Environment, id: HoldId, reason: ReleaseReason) {
        let hold = self.remove_hold(env, id);
        env.push_effect(Effect::Release(Release { hold, reason }));
    }

    /// Sends a live hold's check if one is due, and sets its timer.
    fn schedule(&mut self, env: &mut Environment, id: HoldId) {
        if self.holds[id].leased.needs_check() {
            self.holds[id].leased.renew(env, Origin::Lease(id.data().as_ffi()), false);
        }
        let entry = &mut self.holds[id];
        self.timers.set(id.data().as_ffi(), &mut entry.timer, Some(entry.leased.get_deadline(env.now())));
    }

    fn renew(&mut self, env: &mut Environment, id: HoldId, suspects_data_loss: bool) {
        self.holds[id].leased.renew(env, Origin::Lease(id.data().as_ffi()), suspects_data_loss);
        self.schedule(env, id);
    }

    /// Renews or expires every hold that is due. No budget applies, as losses are among them.
    pub(super) fn fire_timers(&mut self, env: &mut Environment) {
        while self.timers.get_due(env.now()).is_some() {
            self.timers.list_due(env.now()).into_iter().for_each(|key| self.fire_timer(env, key));
        }
    }

    fn fire_timer(&mut self, env: &mut Environment, key: u64) {
        let id = HoldId::from(KeyData::from_ffi(key));
        let entry = &mut self.holds[id];
        let validity = entry.leased.grant().validity;
        match entry.state {
            State::Live if env.now() < validity.end() => self.renew(env, id, false),
            State::Live => {
                let reason = entry.leased.explain_expiry(env);
                // Until the key expires, the holder has time to stop.
                self.mark_lost(env, id, &reason, validity.expiry());
            }
            State::HandingOver => self.timers.set(key, &mut entry.timer, None),
            State::Lost => self.release_hold(env, id, ReleaseReason::Expired),
        }
    }

    pub(super) fn handle_response(&mut self, env: &mut Environment, key: u64, response: &Response) {
        let id = HoldId::from(KeyData::from_ffi(key));
        if self.holds.get_mut(id).is_some_and(|entry| entry.leased.finish_request(response.id)) {
            self.confirm(env, id, response);
        }
    }

    pub(super) fn handle_retry(&mut self, env: &mut Environment, key: u64, error: Error) {
        if let Some(entry) =
            self.holds.get_mut(KeyData::from_ffi(key).into()).filter(|entry| entry.state == State::Live)
        {
            entry.leased.report_renewal_failure(env, error);
        }
    }

    fn confirm(&mut self, env: &mut Environment, id: HoldId, response: &Response) {
        match self.holds[id].leased.confirm(env, response) {
            Ok(()) => self.schedule(env, id),
            Err(reason) => self.mark_lost(env, id, &reason, env.now()),
        }
    }

    /// Ends every lease on a live hold. What is left in the store is removed at `release_at`.
    fn mark_lost(&mut self, env: &mut Environment, id: HoldId, reason: &Error, release_at: Millis) {
        self.deactivate(id, State::Lost);
        let entry = &mut self.holds[id];
        let name = entry.leased.hold().name();
        let error = errors::describe_loss(env.quote_name(name), reason);
        for lease in &entry.leases {
            env.report_loss(*lease, name, self.leases[lease].granted_at, &error);
        }
        entry.leased.abandon_request(env);
        env.push_effect(Effect::LeaveQueue {
            slot: entry.leased.hold_mut().slot_mut().take(),
            was_held: true,
        });
        self.timers.set(id.data().as_ffi(), &mut entry.timer, Some(release_at));
    }

    /// `has_waiters` says whether a local queue has a call to hand the lock over to.
    pub(super) fn release(
        &mut self,
        env: &mut Environment,
        lease: Id,
        has_waiters: impl FnOnce(QueueId) -> bool,
    ) {
        let Some(&Lease { hold: id, granted_at, .. }) = self.leases.get(&lease) else { return };
        let Entry { leased, state, leases, .. } = &*self.holds[id];
        match (state, leases.len()) {
            (State::HandingOver, _) => {}
            (State::Lost, 1) => self.release_hold(env, id, ReleaseReason::Cleanup),
            (State::Lost, _) => drop(self.remove_lease(lease)),
            (State::Live, 1) if leased.may_be_handed_over() && has_waiters(leased.hold().queue()) => {
                self.deactivate(id, State::HandingOver);
                self.handovers.push(id);
            }
            (State::Live, 1) => {
                let valid_until = leased.grant().validity.end();
                self.release_hold(env, id, ReleaseReason::Lease { id: lease, granted_at, valid_until });
            }
            (State::Live, _) => {
                env.report_release(lease, leased.hold().name(), granted_at);
                self.remove_lease(lease);
            }
        }
    }

    /// Ends every live lease with `error`, and releases its hold.
    pub(super) fn release_all(&mut self, env: &mut Environment, error: &Error) {
        for id in self.list_live(|_| true) {
            for &lease in &self.holds[id].leases {
                env.complete(Completion::Lost(lease, error.clone()));
            }
            self.release_hold(env, id, ReleaseReason::Cleanup);
        }
    }

    /// A hold that must now be passed to [`Self::hand_over`] or [`Self::cancel_handover`].
    pub(super) fn pop_handover(&mut self) -> Option<(HoldId, QueueId)> {
        self.handovers.pop().map(|id| (id, self.holds[id].leased.hold().queue()))
    }

    pub(super) fn can_hand_over(&self, env: &Environment, id: HoldId, options: &LeaseOptions) -> bool {
        self.holds[id].leased.can_serve(env, options)
    }

    /// Completes the release of the hold's lease, and makes `lease` the next. Returns its token.
    pub(super) fn hand_over(
        &mut self,
        env: &mut Environment,
        id: HoldId,
        lease: Id,
        owner: Option<Owner>,
    ) -> u64 {
        let previous = self.holds[id].leases[0];
        if let Some(Lease { granted_at, .. }) = self.remove_lease(previous) {
            env.report_release(previous, self.holds[id].leased.hold().name(), granted_at);
        }
        env.counters().handovers += 1;
        let leased = &mut self.holds[id].leased;
        leased.advance_token(env);
        leased.set_owner(owner);
        self.activate(env, id, lease);
        self.holds[id].leased.grant().token
    }

    pub(super) fn cancel_handover(&mut self, env: &mut Environment, id: HoldId) {
        let Entry { leased, leases, .. } = &*self.holds[id];
        let (granted_at, valid_until) = (self.leases[&leases[0]].granted_at, leased.grant().validity.end());
        self.release_hold(env, id, ReleaseReason::Lease { id: leases[0], granted_at, valid_until });
    }

    /// What a call for `options` can do with the live holds of `owner` on `queue`, if it has any.
    pub(super) fn find_reentry(
        &self,
        env: &Environment,
        queue: QueueId,
        owner: &Owner,
        options: &LeaseOptions,
    ) -> Option<Reentry> {
        // A default owner is named after its lease, and is not indexed.
        let default_owned = Holder::parse(owner)
            .filter(|holder| *holder == env.get_holder(holder.serial))
            .and_then(|holder| self.find_live(holder.serial))
            .filter(|(_, entry)| entry.leased.owner().is_none() && entry.leased.hold().queue() == queue)
            .map(|(id, _)| id);
        let find_hold = |side: Option<Side>| {
            let mut owned =
                default_owned.into_iter().chain(self.index.get_owned_holds(queue, owner).iter().copied());
            owned.find(|&id| {
                let held = self.holds[id].leased.hold().options();
                held.kind.side() == side && held.permits >= options.permits
            })
        };
        (find_hold(options.kind.side()).map(Reentry::Share))
            .or_else(|| find_hold(Some(Side::Exclusive)).map(Reentry::Downgrade))
            .or_else(|| find_hold(Some(Side::Shared)).map(|_| Reentry::Upgrade))
    }

    /// Adds `lease` to a live hold of `owner`. Returns its token.
    pub(super) fn share(&mut self, env: &Environment, id: HoldId, lease: Id, owner: Option<Owner>) -> u64 {
        if self.holds[id].leased.owner().is_none() {
            self.reindex(id, |leased| leased.set_owner(owner));
        }
        self.add_lease(env, id, lease);
        self.holds[id].leased.grant().token
    }

    /// Gives one of a write hold's local permits to a reader's `slot`. Returns the writer's holder.
    pub(super) fn downgrade(&mut self, id: HoldId, slot: &mut QueueSlot) -> Holder {
        self.reindex(id, |leased| leased.hold_mut().slot_mut().transfer_permit(slot));
        self.holds[id].leased.hold().holder()
    }

    pub(super) fn assign_owner(&mut self, lease: Id, owner: &str) {
        if let Some((id, _)) = self.find_live(lease).filter(|(_, entry)| entry.leased.owner().is_none()) {
            self.reindex(id, |leased| leased.set_owner(Some(Owner::new(owner.into()))));
        }
    }

    fn reindex(&mut self, id: HoldId, update: impl FnOnce(&mut LeasedHold)) {
        let leased = &mut self.holds[id].leased;
        self.index.remove(id, leased.hold(), leased.owner());
        update(leased);
        self.index.insert(id, leased.hold(), leased.owner());
    }

    /// The request that extends a live lease to `ttl`, or to its own ttl.
    pub(super) fn start_extension(&mut self, lease: Id, ttl: Option<u32>) -> Option<BackendRequest> {
        let (id, _) = self.find_live(lease)?;
        let leased = &mut self.holds[id].leased;
        // The key may now outlast the ttl of the next local waiter, which needs a grant of its own.
        leased.forbid_handover();
        let ttl = ttl.unwrap_or(leased.hold().options().ttl).max(1);
        Some(leased.hold().create_request(Operation::Renew { suspects_data_loss: false }, ttl))
    }

    pub(super) fn finish_extension(
        &mut self,
        env: &mut Environment,
        call: Id,
        lease: Id,
        result: Result<Response, Error>,
    ) {
        if let (Some((id, _)), Ok(response)) = (self.find_live(lease), &result) {
            self.confirm(env, id, response);
        }
        env.complete(match (self.find_live(lease), result) {
            (None, _) => Completion::Failed(call, errors::describe_ended_lease()),
            (Some(_), Err(error)) => Completion::Failed(call, error),
            (Some(_), Ok(_)) => Completion::Done(call, Output::Empty),
        });
    }

    pub(super) fn find_detachable(&self, env: &Environment, lease: Id) -> Result<HoldId, Error> {
        match self.find_live(lease).ok_or_else(errors::describe_ended_lease)? {
            (id, entry) if entry.leases.len() == 1 => Ok(id),
            (_, entry) => Err(errors::describe_reentered_detach(env.quote_name(entry.leased.hold().name()))),
        }
    }

    /// Forgets a lease, and leaves its hold in the store.
    pub(super) fn detach(&mut self, env: &mut Environment, lease: Id) -> Result<Ticket, Error> {
        let id = self.find_detachable(env, lease)?;
        let leased = &self.holds[id].leased;
        let (owner, Grant { validity, token, .. }) = (leased.format_owner(env, lease), *leased.grant());
        let mut hold = self.remove_hold(env, id);
        env.push_effect(Effect::LeaveQueue { slot: hold.slot_mut().take(), was_held: true });
        env.backend_mut().0.detach(hold.holder());
        let options =
            LeaseOptions { max_hold: validity.get_remaining_max_hold(env.now()), ..*hold.options() };
        Ok(Ticket { name: hold.name().to_string(), owner, holder: hold.holder(), token, options })
    }

    fn list_live(&self, is_selected: impl Fn(&LeasedHold) -> bool) -> Vec<HoldId> {
        let live =
            self.holds.iter().filter(|(_, entry)| entry.state == State::Live && is_selected(&entry.leased));
        live.map(|(id, _)| id).collect()
    }

    /// Renews every hold at once, since the server may have lost them.
    pub(super) fn verify_all(&mut self, env: &mut Environment) {
        for id in self.list_live(|leased| !leased.has_request()) {
            self.renew(env, id, true);
        }
    }

    /// When the hold that has gone unconfirmed the longest was last confirmed.
    pub(super) fn find_oldest_confirmation(&self) -> Option<Millis> {
        let live = self.holds.values().filter(|entry| entry.state == State::Live);
        live.map(|entry| entry.leased.grant().validity.sent()).min()
    }

    pub(super) fn has_queued_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    /// Queues a check for a forced release of every hold, or of those whose server is healthy.
    pub(super) fn queue_checks(&mut self, env: &Environment, includes_unreachable: bool) {
        let is_selected = |leased: &LeasedHold| {
            includes_unreachable || env.find_fault(leased.hold().name(), None).is_none()
        };
        self.checks = CheckQueue::new(self.list_live(is_selected));
    }

    pub(super) fn send_checks(&mut self, env: &mut Environment) {
        let has_request = |id| self.holds.get(id).is_some_and(|entry| entry.leased.has_request());
        for id in self.checks.take_batch(env.now(), has_request) {
            self.request_check(env, id);
        }
    }

    fn request_check(&mut self, env: &mut Environment, id: HoldId) {
        if let Some(entry) = self.holds.get_mut(id).filter(|entry| entry.state == State::Live) {
            entry.leased.request_check();
            self.schedule(env, id);
        }
    }

    /// Ends this client's leases that its own forced release of `kind` applies to, and checks the rest.
    pub(super) fn revoke(&mut self, env: &mut Environment, queue: QueueId, kind: Kind) {
        let holds = self.index.get_holds(queue).to_vec();
        let is_writing =
            holds.iter().any(|&id| self.holds[id].leased.hold().kind().side() == Some(Side::Exclusive));
        // Each side of a read-write lock is force-released only in its own mode.
        let applies = kind.side().is_none_or(|side| is_writing == (side == Side::Exclusive));
        let reason = Error::new(Code::Lost, "it was force-released by this client");
        for id in holds {
            if applies { self.mark_lost(env, id, &reason, env.now()) } else { self.request_check(env, id) }
        }
        for &id in &self.handovers {
            let leased = &mut self.holds[id].leased;
            if leased.hold().queue() == queue {
                leased.forbid_handover();
            }
        }
    }

    pub(super) fn find_local_holder(&self, env: &Environment, queue: QueueId) -> Option<KnownHolder<'_>> {
        let Entry { leased, leases, .. } = &*self.holds[*self.index.get_holds(queue).first()?];
        let remaining = leased.grant().validity.end().saturating_sub(env.now());
        Some(KnownHolder::Local { owner: leased.format_owner(env, *leases.first()?), remaining })
    }

    /// Replaces this client's holders in `report` by their owners, as the store knows nothing of re-entry.
    pub(super) fn add_owners(&self, env: &Environment, queue: QueueId, report: &mut Report) {
        let entries = self.index.get_holds(queue).iter().map(|&id| &*self.holds[id]);
        let by_holder: Map<Holder, &Entry> =
            entries.map(|entry| (entry.leased.hold().holder(), entry)).collect();
        for row in &mut report.holders {
            if let Some(entry) = Holder::parse(&row.owner).and_then(|holder| by_holder.get(&holder)) {
                row.owner = entry.leased.format_owner(env, entry.leases[0]);
                if !entry.leased.hold().kind().counts_permits() {
                    row.count = entry.leases.len() as u32;
                }
            }
        }
    }
}
