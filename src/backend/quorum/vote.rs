//! One member's part in a quorum request.

use crate::protocol::{Outcome, Output, RequestId, Response};

/// A member's token, and the number of tokens reserved after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TokenRange {
    pub token: u64,
    pub reserved_tokens: u32,
}

impl TokenRange {
    pub(super) fn get_last_token(self) -> u64 {
        self.token + u64::from(self.reserved_tokens)
    }
}

pub(super) struct Vote {
    state: VoteState,
    /// Whether the member may have stored the hold, apart from the effect of a pending request.
    may_have_hold: bool,
}

enum VoteState {
    /// The member has yet to respond to its request with this id.
    Pending(RequestId),
    /// Granted, with a token that may be lower than the lease's.
    Granted(TokenRange),
    Accepted(Outcome),
    Rejected(Outcome),
}

impl Vote {
    pub(super) fn new(member_request: RequestId, may_have_hold: bool) -> Self {
        Self { state: VoteState::Pending(member_request), may_have_hold }
    }

    /// Replaces the vote by the future response to a follow-up request.
    pub(super) fn set_pending(&mut self, member_request: RequestId) {
        self.state = VoteState::Pending(member_request);
    }

    pub(super) fn record_response(&mut self, response: Response) {
        self.may_have_hold |= response.is_indeterminate || response.outcome.is_success();
        self.state = match response.outcome {
            Outcome::Granted { token, reserved_tokens, .. } => {
                VoteState::Granted(TokenRange { token, reserved_tokens })
            }
            outcome if outcome.is_success() => VoteState::Accepted(outcome),
            outcome => VoteState::Rejected(outcome),
        };
    }

    /// Counts a grant as accepted if the member's counter has reached `last_token` already.
    pub(super) fn accept_if_counter_reaches(&mut self, last_token: u64) {
        if self.get_token_range().is_some_and(|range| range.get_last_token() >= last_token) {
            self.state = VoteState::Accepted(Outcome::Output(Output::Empty));
        }
    }

    /// Whether the member may have stored the hold. It does not count the effect of a pending request.
    pub(super) fn may_have_hold(&self) -> bool {
        self.may_have_hold
    }

    /// For a refused acquire: whether the member may have stored the hold, or may still do so.
    pub(super) fn may_need_undo(&self) -> bool {
        self.may_have_hold || self.is_pending()
    }

    pub(super) fn is_pending(&self) -> bool {
        self.get_pending_request().is_some()
    }

    pub(super) fn get_pending_request(&self) -> Option<RequestId> {
        if let VoteState::Pending(id) = self.state { Some(id) } else { None }
    }

    pub(super) fn get_token_range(&self) -> Option<TokenRange> {
        if let VoteState::Granted(range) = self.state { Some(range) } else { None }
    }

    pub(super) fn get_acceptance(&self) -> Option<&Outcome> {
        if let VoteState::Accepted(outcome) = &self.state { Some(outcome) } else { None }
    }

    pub(super) fn get_rejection(&self) -> Option<&Outcome> {
        if let VoteState::Rejected(outcome) = &self.state { Some(outcome) } else { None }
    }
}
