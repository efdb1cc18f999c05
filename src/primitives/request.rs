//! The properties of a request that backends and the engine act on.

use super::{registry::get_primitive, shared::Record};
use crate::{
    Millis,
    protocol::{BackendRequest, Operation, Outcome, QueueMode},
};

impl BackendRequest {
    /// Whether it ends other holders' leases.
    pub(crate) fn is_revocation(&self) -> bool {
        self.kind.is_leased()
            && matches!(self.operation, Operation::ForceRelease { .. } | Operation::Delete { .. })
    }

    /// Whether success must reach the replicas before it counts.
    pub(crate) fn needs_replicas(&self) -> bool {
        self.may_grant()
            || matches!(
                self.operation,
                Operation::Renew { .. } | Operation::Resume { .. } | Operation::RaiseToken { .. }
            )
    }

    /// Whether it may give the caller a hold or permits.
    pub(crate) fn may_grant(&self) -> bool {
        matches!(self.operation, Operation::Acquire(_)) && !self.kind.has_read_only_acquire()
    }

    /// Whether a refusal may leave its holder in a queue.
    pub(crate) fn may_register(&self) -> bool {
        let Operation::Acquire(arguments) = self.operation else { return false };
        self.kind.queues_on_server()
            || matches!(arguments.queue_mode, QueueMode::Join { .. } | QueueMode::Refresh { .. })
    }

    /// The maximum delay before a retry, which for a renewal is a fraction of its `ttl`.
    pub(crate) fn get_max_retry_delay(&self) -> Millis {
        match self.operation {
            Operation::Renew { .. } if self.ttl > 0 => (self.ttl / 30).max(10).into(),
            _ => Millis::MAX,
        }
    }

    /// Whether it may run after later requests, as it does when it is resent after `NOSCRIPT`.
    /// The others are always sent with their script's source.
    pub(crate) fn may_be_overtaken(&self) -> bool {
        !matches!(
            self.operation,
            Operation::ForceRelease { .. } | Operation::Delete { .. } | Operation::Set(_) | Operation::Drain
        )
    }

    /// Whether it is idempotent only through a receipt.
    pub(crate) fn has_receipt(&self) -> bool {
        match self.operation {
            Operation::ForceRelease { .. }
            | Operation::Set(_)
            | Operation::Add(_)
            | Operation::Drain
            | Operation::Delete { .. } => true,
            Operation::Acquire(_) | Operation::Release { .. } => get_primitive(self.kind).has_acquire_receipt,
            _ => false,
        }
    }

    /// Whether it may use keys other than its name, which must then be in the same cluster slot.
    pub(crate) fn has_auxiliary_keys(&self) -> bool {
        get_primitive(self.kind).redis.has_auxiliary_keys || self.has_receipt()
    }

    /// Applies its primitive's rules to `record`. The token of a grant is the caller's to assign.
    pub(crate) fn apply_to(&self, record: &mut Record, now: Millis) -> Outcome {
        record.remove_expired(now);
        match self.operation {
            Operation::Ping | Operation::Command(_) => {}
            Operation::DeleteReceipt => _ = record.remove_receipt(self.holder),
            _ => return (get_primitive(self.kind).apply)(record, now, self),
        }
        Outcome::from_integer(&self.operation, 0)
    }
}
