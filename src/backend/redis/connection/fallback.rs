//! A denied feature is tried again later, since an ACL or a configuration can be corrected.

use crate::Millis;

/// The retry interval for `WAIT`, without which a failover can lose a lock.
pub(super) const WAIT_RETRY_INTERVAL: Millis = 1_000;
/// The retry interval for features that safety does not depend on.
pub(super) const RETRY_INTERVAL: Millis = 10_000;

/// Active from a denial until the feature is due to be tried again.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fallback {
    retry_at: Option<Millis>,
}

impl Fallback {
    pub(super) fn activate_until(&mut self, retry_at: Millis) {
        self.retry_at = Some(retry_at);
    }

    pub(super) fn is_active(self) -> bool {
        self.retry_at.is_some()
    }

    /// Deactivates it if the retry is due. Returns whether it did.
    pub(super) fn expire(&mut self, now: Millis) -> bool {
        self.retry_at.take_if(|retry_at| *retry_at <= now).is_some()
    }
}
