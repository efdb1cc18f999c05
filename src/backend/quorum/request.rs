//! The state of one request that is sent to every member of a quorum.

use super::{
    majority::{get_majority, merge_acceptances, merge_rejections},
    vote::{TokenRange, Vote},
};
use crate::{
    Millis,
    protocol::{AcquireArguments, BackendRequest, Holder, Operation, Origin, Outcome, RequestId, Response},
};
use smallvec::SmallVec;

/// The minimum time that a slow member gets to decide a split vote.
const MIN_GRACE_PERIOD: Millis = 20;

/// One vote for each member, in the members' order.
pub(super) type Votes = SmallVec<[Vote; 5]>;

pub(super) struct QuorumRequest {
    request: BackendRequest,
    origin: Origin,
    votes: Votes,
    stage: Stage,
    submitted_at: Millis,
    /// The earliest send time among the successful responses.
    first_sent_at: Millis,
    is_indeterminate: bool,
    /// The number of members that have reported a retry.
    retrying_count: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Voting,
    /// A majority has granted, and the highest of its tokens is being written back.
    RaisingToken(TokenRange),
    /// The response has been given, and slow members are still being waited for.
    Decided {
        /// For a renewal that a majority has accepted: the ttl with which to restore a missing hold.
        restore_ttl: Option<u32>,
    },
    /// An acquire that was not granted. It is kept to tell its undo which members may have the hold.
    Refused,
}

impl QuorumRequest {
    pub(super) fn new(now: Millis, request: BackendRequest, origin: Origin, votes: Votes) -> Self {
        Self {
            request,
            origin,
            votes,
            stage: Stage::Voting,
            submitted_at: now,
            first_sent_at: Millis::MAX,
            is_indeterminate: false,
            retrying_count: 0,
        }
    }

    pub(super) fn get_holder(&self) -> Holder {
        self.request.holder
    }

    pub(super) fn get_operation(&self) -> &Operation {
        &self.request.operation
    }

    pub(super) fn get_votes(&self) -> &[Vote] {
        &self.votes
    }

    pub(super) fn is_decided(&self) -> bool {
        matches!(self.stage, Stage::Decided { .. } | Stage::Refused)
    }

    pub(super) fn is_refused(&self) -> bool {
        self.stage == Stage::Refused
    }

    /// Whether it is a refused acquire whose response makes the engine send an undo.
    pub(super) fn needs_undo(&self) -> bool {
        self.is_refused() && self.is_indeterminate
    }

    pub(super) fn is_release(&self) -> bool {
        matches!(self.request.operation, Operation::Release { .. })
    }

    /// Whether it is an acquire or a renewal that may yet store the hold on a member, or may have
    /// stored it without a grant.
    pub(super) fn may_store_hold(&self) -> bool {
        self.request.may_grant() || matches!(self.stage, Stage::Decided { restore_ttl: Some(_) })
    }

    pub(super) fn count_successes(&self) -> usize {
        self.count_votes(|vote| !vote.is_pending() && vote.get_rejection().is_none())
    }

    fn count_votes(&self, predicate: fn(&Vote) -> bool) -> usize {
        self.votes.iter().filter(|vote| predicate(vote)).count()
    }

    fn get_majority(&self) -> usize {
        get_majority(self.votes.len())
    }

    pub(super) fn record_response(&mut self, member_index: usize, response: Response) {
        self.is_indeterminate |= response.is_indeterminate;
        if response.outcome.is_success() {
            self.first_sent_at = self.first_sent_at.min(response.sent);
        }
        self.votes[member_index].record_response(response);
        self.select_token();
    }

    /// Counts a member's retry. Returns the origin to notify, if too few members are left for a majority.
    pub(super) fn record_retry(&mut self) -> Option<Origin> {
        self.retrying_count += 1;
        (!self.is_decided() && self.retrying_count > self.votes.len() - self.get_majority())
            .then_some(self.origin)
    }

    /// Takes the highest token once a majority has granted, and accepts the grants that need no raise.
    fn select_token(&mut self) {
        let ranges = self.votes.iter().filter_map(Vote::get_token_range);
        if self.stage == Stage::Voting
            && ranges.clone().count() >= self.get_majority()
            && let Some(highest) = ranges.max()
        {
            self.stage = Stage::RaisingToken(highest);
        }
        // Concurrent holders can get one token from different members, so each claims it on a majority.
        if let Stage::RaisingToken(range) = self.stage
            && !self.request.kind.allows_several_holders()
        {
            self.votes.iter_mut().for_each(|vote| vote.accept_if_counter_reaches(range.get_last_token()));
        }
    }

    /// The next request for a member, if it needs one. Pass its id to `set_pending`.
    pub(super) fn create_follow_up(&self, member_index: usize) -> Option<BackendRequest> {
        let vote = &self.votes[member_index];
        let (operation, ttl) = match self.stage {
            Stage::RaisingToken(range) if vote.get_token_range().is_some() => {
                (Operation::RaiseToken { token: range.get_last_token() }, 0)
            }
            // A restored hold lets the lease survive the loss of another member. A member on which
            // another client holds the name refuses it, like any acquire.
            Stage::Decided { restore_ttl: Some(ttl) }
                if matches!(vote.get_rejection(), Some(Outcome::NotHeld)) =>
            {
                let arguments =
                    AcquireArguments { skip_writer_check: true, is_restore: true, ..Default::default() };
                (Operation::Acquire(arguments), ttl)
            }
            _ => return None,
        };
        Some(BackendRequest { operation, ttl, ..self.request.clone() })
    }

    pub(super) fn set_pending(&mut self, member_index: usize, member_request: RequestId) {
        self.votes[member_index].set_pending(member_request);
    }

    /// Whether enough members have responded to decide without the others, should those be slow.
    fn can_skip_pending_members(&self) -> bool {
        let response_count = self.count_votes(|vote| {
            !vote.is_pending() && !matches!(vote.get_rejection(), Some(Outcome::Failed(_)))
        });
        response_count >= self.get_majority()
            && match self.request.operation {
                Operation::Acquire(_) => self.stage == Stage::Voting,
                Operation::Renew { .. } | Operation::Resume { .. } => false,
                _ => true,
            }
    }

    /// The end of a grace period that starts at `now`, or `None` if the pending members are needed.
    pub(super) fn get_grace_deadline(&self, now: Millis) -> Option<Millis> {
        self.can_skip_pending_members().then(|| now + MIN_GRACE_PERIOD + (now - self.submitted_at))
    }

    /// The quorum's outcome, if the votes so far determine it.
    pub(super) fn find_outcome(&self, is_grace_over: bool) -> Option<Outcome> {
        let skips_pending = is_grace_over && self.can_skip_pending_members();
        let can_succeed = self.count_votes(|vote| vote.get_rejection().is_none()) >= self.get_majority();
        if !can_succeed || (skips_pending && self.request.may_grant()) {
            return Some(merge_rejections(&self.request, &self.votes));
        }
        let needs_all_members =
            matches!(self.request.operation, Operation::Inspect | Operation::ForceRelease { .. });
        let is_accepted = self.count_votes(|vote| vote.get_acceptance().is_some()) >= self.get_majority()
            && !(needs_all_members && self.votes.iter().any(Vote::is_pending));
        (is_accepted || skips_pending).then(|| match self.stage {
            Stage::RaisingToken(TokenRange { token, reserved_tokens }) => {
                Outcome::Granted { token, reserved_tokens, storage_hint: None }
            }
            _ => merge_acceptances(&self.request.operation, &self.votes),
        })
    }

    /// Ends the vote with `outcome`, and returns the response for the engine.
    pub(super) fn decide(&mut self, now: Millis, id: RequestId, outcome: Outcome) -> Response {
        if self.request.may_grant() && !matches!(outcome, Outcome::Granted { .. }) {
            self.is_indeterminate |= self.votes.iter().any(Vote::may_need_undo);
            self.stage = Stage::Refused;
        } else {
            self.stage = Stage::Decided { restore_ttl: self.get_restore_ttl(&outcome) };
        }
        let (origin, sent) = (self.origin, self.first_sent_at.min(now));
        Response { id, origin, outcome, sent, is_indeterminate: self.is_indeterminate }
    }

    /// The response to give if the engine abandons the request before it is decided.
    pub(super) fn create_dropped_response(&self, id: RequestId) -> Response {
        let (origin, sent) = (self.origin, self.submitted_at);
        Response { id, origin, outcome: Outcome::Dropped, sent, is_indeterminate: true }
    }

    fn get_restore_ttl(&self, outcome: &Outcome) -> Option<u32> {
        // An extension may be decided after its release, so only the hold's own renewal restores.
        let (Operation::Renew { .. }, Origin::Lease(_), Outcome::Extended { ttl: remaining }) =
            (&self.request.operation, self.origin, outcome)
        else {
            return None;
        };
        [self.request.ttl, *remaining].into_iter().find(|&ttl| ttl > 0)
    }

    /// How long to keep it after its decision.
    pub(super) fn get_retention(&self, timeout: Millis) -> Millis {
        // Half of an even number of members can decide a release, while the other half blocks the name.
        let clear_count = self.count_votes(|vote| !vote.is_pending() || !vote.may_have_hold());
        let may_block_name = self.is_release() && clear_count < self.get_majority();
        timeout + if may_block_name { self.request.ttl.into() } else { 0 }
    }
}
