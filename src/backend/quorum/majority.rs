//! Merging the members' outcomes into the quorum's.

use super::vote::Vote;
use crate::{
    Code, Error,
    error::Remedy,
    protocol::{BackendRequest, Busy, Operation, Outcome, Output, Report, RetryTrigger},
};

pub(super) fn get_majority(member_count: usize) -> usize {
    member_count / 2 + 1
}

/// The outcome of an `operation`, other than an acquire, that the quorum has accepted.
pub(super) fn merge_acceptances(operation: &Operation, votes: &[Vote]) -> Outcome {
    let mut outcomes = votes.iter().filter_map(Vote::get_acceptance);
    let is_true = |outcome: &Outcome| matches!(outcome, Outcome::Output(Output::Boolean(true)));
    match operation {
        Operation::Renew { .. } | Operation::Resume { .. } => {
            let ttls = outcomes.map(|outcome| if let Outcome::Extended { ttl } = outcome { *ttl } else { 0 });
            Outcome::Extended { ttl: ttls.min().unwrap_or(0) }
        }
        Operation::Release { .. } => {
            let counts = outcomes
                .map(|outcome| if let Outcome::Released { listeners } = outcome { *listeners } else { 0 });
            Outcome::Released { listeners: counts.max().unwrap_or(0).saturating_mul(votes.len() as u32) }
        }
        Operation::Inspect => Outcome::Output(Output::Report(Box::new(merge_reports(votes)))),
        Operation::ForceRelease { .. } => Outcome::Output(Output::Boolean(outcomes.any(is_true))),
        Operation::CheckPlaceholders => Outcome::Output(Output::Boolean(outcomes.all(is_true))),
        _ => Outcome::Output(Output::Empty),
    }
}

/// The first report of a hold, if a majority may have one. Otherwise the name is free.
fn merge_reports(votes: &[Vote]) -> Report {
    let mut held_reports = votes.iter().filter_map(|vote| match vote.get_acceptance()? {
        Outcome::Output(Output::Report(report)) if report.held => Some(&**report),
        _ => None,
    });
    let pending_count = votes.iter().filter(|vote| vote.is_pending()).count();
    let may_be_held = held_reports.clone().count() + pending_count >= get_majority(votes.len());
    held_reports.next().filter(|_| may_be_held).cloned().unwrap_or_default()
}

/// The outcome of a `request` that no majority has accepted.
pub(super) fn merge_rejections(request: &BackendRequest, votes: &[Vote]) -> Outcome {
    if let Some(busy) = merge_busy(request, votes) {
        return Outcome::Busy(busy.into());
    }
    let has_error = |outcome: &&Outcome| matches!(outcome, Outcome::Deferred { .. } | Outcome::Failed(_));
    match votes.iter().filter_map(Vote::get_rejection).find(has_error) {
        Some(outcome) => outcome.clone(),
        None if !request.may_grant() => Outcome::NotHeld,
        // `RaiseToken` was rejected, as a concurrent holder has claimed the same token.
        None if request.kind.allows_several_holders() => Outcome::TokenConflict,
        None => {
            let error =
                Error::new(Code::Unavailable, "the hold expired on a majority before its token was stored")
                    .with_remedies(&[Remedy::for_api("ttl", "raise `ttl`")]);
            Outcome::Deferred { error, pause: None }
        }
    }
}

/// The `Busy` outcome that ends first, if any member is busy.
fn merge_busy(request: &BackendRequest, votes: &[Vote]) -> Option<Busy> {
    let outcomes = votes.iter().filter_map(|vote| match vote.get_rejection()? {
        Outcome::Busy(busy) => Some(&**busy),
        _ => None,
    });
    let earliest = outcomes.clone().min_by_key(|busy| busy.remaining)?;
    // Clients undo a split vote without a notification, so only a majority's holder will publish one.
    let has_same_holder =
        |busy: &&Busy| !request.kind.reports_blocking_holder() || busy.holder == earliest.holder;
    let will_notify = outcomes.filter(has_same_holder).count() >= get_majority(votes.len());
    Some(Busy {
        trigger: if will_notify { earliest.trigger } else { RetryTrigger::Poll },
        ..earliest.clone()
    })
}
