//! Makes calls on the engine, and checks that each completes once.

use super::{Target, corrupt::corrupt_ticket, server::HANDOVER_TOKEN, session::Session};
use leasehold::{Code, Completion, Id, Kind, Query, Request};
use std::collections::{BTreeMap, BTreeSet};

const NAMES: [&str; 4] = ["a", "b", "{a} 1 2 ", "é鍵"];
const QUERIES: [Query; 8] = [
    Query::Ready,
    Query::Inspect { limit: 3 },
    Query::ForceRelease,
    Query::Set(3),
    Query::Add(1),
    Query::Drain,
    Query::Delete,
    Query::Count,
];

#[derive(Default)]
pub(super) struct Calls {
    /// The pending calls, each with whether its grant is a lease.
    pub pending: BTreeMap<Id, bool>,
    leases: BTreeSet<Id>,
    pub is_closed: bool,
}

impl Session<'_> {
    pub(super) fn make_call(&mut self) {
        let (now, kind, name) = (self.now, self.input.choose(&Kind::ALL), self.input.choose(&NAMES));
        let Calls { pending, leases, .. } = &mut self.calls;
        let lease = leases.iter().nth(self.input.read_index(leases.len())).copied();
        let started = match (self.input.read_index(10), lease) {
            (5, _) => self.engine.query(now, kind, name, self.input.choose(&QUERIES)),
            (6, Some(lease)) => self.engine.extend(now, lease, None),
            (7, Some(lease)) => {
                leases.remove(&lease);
                self.engine.release(now, lease);
                Ok(lease)
            }
            (8, Some(lease)) => return self.detach_and_resume(lease),
            (2..=4, Some(lease)) if self.target == Target::Tickets => return self.detach_and_resume(lease),
            (9, _) => {
                if pending.last_key_value().is_some_and(|(&id, _)| self.engine.cancel(now, id)) {
                    pending.pop_last();
                }
                return;
            }
            _ => return self.acquire(kind, name),
        };
        pending.extend(started.map(|id| (id, false)));
    }

    fn acquire(&mut self, kind: Kind, name: &str) {
        // Only a plain lock is handed over.
        let kind = if self.target == Target::Queue && !self.input.read_one_in(3) { Kind::Lock } else { kind };
        let request = Request {
            optional: self.input.read_one_in(3),
            renew: !self.input.read_one_in(4),
            max_hold: self.input.read_one_in(4).then_some(5_000),
            owner: self.input.read_one_in(4).then_some("an owner"),
            limit: 3,
            ..Request::new(kind, name)
        };
        let is_leased = !matches!(kind, Kind::Permits | Kind::Latch);
        self.calls.pending.extend(self.engine.acquire(self.now, &request).map(|id| (id, is_leased)));
    }

    fn detach_and_resume(&mut self, lease: Id) {
        let Ok(valid_ticket) = self.engine.detach(self.now, lease) else { return };
        self.calls.leases.remove(&lease);
        let is_corrupt = self.should_corrupt(Target::Tickets, 2);
        let ticket = if is_corrupt { corrupt_ticket(&valid_ticket, &mut self.input) } else { valid_ticket };
        match self.engine.resume(self.now, &ticket) {
            Ok(resumed) => {
                // A corrupt ticket may be valid for another name.
                let is_known_name = NAMES.contains(&resumed.name.as_str());
                assert!(is_known_name || self.stats.corrupted > 0, "{ticket} resumed as {resumed:?}");
                self.calls.pending.insert(resumed.id, true);
            }
            Err(error) => {
                let is_rejection = matches!(error.code(), Code::InvalidArgument | Code::NameConflict);
                assert!(is_corrupt && is_rejection, "{ticket} failed: {error}");
                self.stats.rejected += 1;
            }
        }
    }

    pub(super) fn check_completion(&mut self, completion: Completion) {
        let Calls { pending, leases, is_closed } = &mut self.calls;
        let id = match &completion {
            Completion::Closed => return *is_closed = true,
            Completion::Lost(id, _) if leases.remove(id) => return self.engine.release(self.now, *id),
            Completion::Granted { id, .. }
            | Completion::Refused(id)
            | Completion::Done(id, _)
            | Completion::Failed(id, _)
            | Completion::Lost(id, _) => *id,
        };
        let is_leased = pending.remove(&id).unwrap_or_else(|| panic!("{completion:?} has no pending call"));
        match completion {
            Completion::Granted { token, .. } if is_leased => {
                assert!((1..1 << 53).contains(&token), "the token {token} is not a safe integer");
                leases.insert(id);
                self.stats.granted += 1;
                self.stats.handed_over += u32::from(token == HANDOVER_TOKEN);
            }
            Completion::Failed(_, error) if error.code() == Code::Protocol => self.stats.rejected += 1,
            _ => {}
        }
    }
}
