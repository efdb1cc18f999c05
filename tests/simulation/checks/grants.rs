//! Checks grants: valid holders never exceed the limit, and tokens increase.

use crate::{
    faults::MIN_DOWNTIME,
    oracle::Acquisition,
    plan::Topology,
    redis::{EPOCH, Micros},
    world::World,
};
use leasehold::{Id, Kind};

/// The maximum by which a token may be ahead of simulation time.
const MAX_TOKEN_LEAD: Micros = MIN_DOWNTIME / 2;

impl Acquisition {
    fn is_shared(&self) -> bool {
        matches!(self.kind, Kind::Read | Kind::Semaphore)
    }

    /// Whether both are entries of the same reentrant hold.
    fn shares_hold(&self, other: &Self) -> bool {
        (self.kind, self.token, &self.owner) == (other.kind, other.token, &other.owner)
    }
}

impl World {
    pub(crate) fn check_grant(&mut self, mut new: Acquisition) -> Acquisition {
        if new.kind == Kind::Latch && self.may_have_missed_latch(&new) {
            return new;
        }
        let (limit, history) = (self.plan.names[new.name].limit, &mut self.oracle.names[new.name]);
        match new.kind {
            Kind::Latch => assert!(history.added >= limit, "exclusion: a latch opened early for {new:?}"),
            Kind::Permits => {
                history.taken += new.permits;
                assert!(history.taken <= limit + history.added, "exclusion: too many permits with {new:?}");
            }
            _ => match history.grants.iter().find(|old| old.shares_hold(&new)) {
                Some(outer) => new.created_at = outer.created_at,
                None => {
                    // A token is the time of the server's grant, which precedes the call after a
                    // handover.
                    if self.plan.topology != Topology::Memory {
                        new.created_at = new.token.saturating_sub(EPOCH + MAX_TOKEN_LEAD);
                    }
                    self.check_token(&new);
                    self.oracle.names[new.name].grants.push(new.clone());
                }
            },
        }
        new
    }

    fn check_token(&self, new: &Acquisition) {
        assert!((1..1 << 53).contains(&new.token), "token order: {new:?} has no safe token");
        for old in &self.oracle.names[new.name].grants {
            // Compatible grants are ordered only if `old` was granted before `new` was requested.
            let may_overlap =
                (new.is_shared() && old.is_shared()) || (new.kind != old.kind && new.owner == old.owner);
            let is_ordered = !may_overlap || old.granted_at < new.requested_at;
            assert!(new.token != old.token, "token order: {new:?} repeats {old:?}");
            assert!(
                new.token > old.token || !is_ordered || self.is_forced_unacknowledged(new),
                "token order: {new:?} came after {old:?}"
            );
        }
    }

    /// Checking at each grant suffices, because `check_leases` verifies that no expired lease becomes
    /// valid again.
    pub(crate) fn check_exclusion(&mut self, id: Id, new: &Acquisition) {
        let mut conflicts: Vec<&Acquisition> = Vec::new();
        let mut exempted_count = 0;
        for client in &self.clients {
            for (&lease, old) in client.leases.iter().map(|(lease, old)| (lease, &old.acquisition)) {
                let is_valid = client.engine.remaining(client.read_clock(self.now), lease) > 0;
                let is_downgrade = new.kind != old.kind && new.owner == old.owner;
                let is_compatible = is_downgrade || (new.kind, old.kind) == (Kind::Read, Kind::Read);
                let is_counted = conflicts.iter().chain([&new]).any(|other| other.shares_hold(old));
                if old.name != new.name || !is_valid || is_compatible || is_counted {
                    continue;
                }
                if self.is_forced_unacknowledged(old) || self.is_forced_unacknowledged(new) {
                    exempted_count += 1;
                } else {
                    conflicts.push(old);
                }
            }
        }
        let limit = if new.kind == Kind::Semaphore { self.plan.names[new.name].limit } else { 1 };
        let used = new.permits + conflicts.iter().map(|conflict| conflict.permits).sum::<u32>();
        assert!(used <= limit, "exclusion: lease {id}, {new:?}, overlaps {conflicts:?}");
        self.oracle.counters.exempted_overlaps += exempted_count;
    }
}
