//! Detects a former primary, which a discovery node that has missed a failover may still name.
//! The client's leases would seem to be lost there.
//!
//! A promoted replica takes a new replication id, and keeps its old primary's as its second. A server
//! whose first id is still that one has been a primary ever since, so it has not been promoted again.

use super::info::Info;
use crate::Millis;

/// An operator may return to the former primary on purpose, so it is rejected for this long only.
const REJECTION_PERIOD: Millis = 30_000;

#[derive(Debug, Default)]
pub(super) struct StalePrimaryDetector {
    /// The `master_replid2` of the last server that was accepted as the primary.
    predecessor_id: String,
    state: DetectorState,
}

#[derive(Clone, Copy, Debug, Default)]
enum DetectorState {
    #[default]
    Accepted,
    /// The client has switched primaries, and has accepted none since.
    Unverified,
    /// Further switches do not extend the deadline, or discovery nodes that disagree would do so for ever.
    RejectingUntil(Millis),
}

impl StalePrimaryDetector {
    /// The detector for the server that the client switches to from this one.
    pub(super) fn create_for_successor(&self) -> Self {
        let state =
            if let DetectorState::Accepted = self.state { DetectorState::Unverified } else { self.state };
        Self { predecessor_id: self.predecessor_id.clone(), state }
    }

    /// Returns false if a server whose `role` is `master` is known to have been replaced.
    pub(super) fn accept(&mut self, now: Millis, info: &Info<'_>) -> bool {
        let is_stale = info.replication_id == Some(&self.predecessor_id)
            // A Redis-compatible server may give the same text for both ids.
            && info.former_replication_id != self.predecessor_id;
        match self.state {
            DetectorState::Unverified if is_stale => {
                self.state = DetectorState::RejectingUntil(now + REJECTION_PERIOD)
            }
            DetectorState::RejectingUntil(deadline) if is_stale && now < deadline => {}
            _ => {
                *self =
                    Self { predecessor_id: info.former_replication_id.into(), state: DetectorState::Accepted }
            }
        }
        matches!(self.state, DetectorState::Accepted)
    }
}
