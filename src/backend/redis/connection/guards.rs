//! The eviction guard and the restart guard: a server that may drop locks, or has, grants none.

use super::{
    info::{INFO_TTL, Info},
    restart::RestartDetector,
};
use crate::{
    Address, Code, Config, Error, Millis,
    error::{Escaped, Remedy},
    protocol::Outcome,
};

/// The assumed maximum rate at which a server's memory fills.
const MAX_BYTES_PER_MILLISECOND: u64 = 1_000_000;

#[derive(Debug, Default)]
pub(super) struct Guards {
    restart: RestartDetector,
    /// A restart has been observed since the last `take_restart`.
    has_restarted: bool,
    /// `maxmemory_policy`, while it evicts keys and memory is at least 90% full.
    eviction_policy: Option<String>,
    /// The bytes left below `maxmemory`, if the server evicts keys.
    free_bytes: Option<u64>,
}

impl Guards {
    pub(super) fn process_id(&self) -> Option<&str> {
        self.restart.process_id()
    }

    /// Returns whether the server has restarted since the previous `INFO`.
    pub(super) fn observe(&mut self, now: Millis, info: &Info<'_>, is_handshake: bool) -> bool {
        let (used, limit) = (info.used_memory.unwrap_or(0), info.max_memory.unwrap_or(0));
        let evicts = info.can_evict();
        self.eviction_policy = (evicts && info.is_nearly_full()).then(|| info.policy.into());
        self.free_bytes = evicts.then(|| limit.saturating_sub(used));
        let has_restarted = self.restart.observe(now, info, is_handshake);
        self.has_restarted |= has_restarted;
        has_restarted
    }

    pub(super) fn take_restart(&mut self) -> bool {
        std::mem::take(&mut self.has_restarted)
    }

    pub(super) fn record_loading(&mut self, now: Millis) {
        self.restart.record_loading(now);
    }

    pub(super) fn record_missing_lease(&mut self, now: Millis) {
        self.restart.record_missing_lease(now);
    }

    pub(super) fn discount_clock_jump(&mut self, now: Millis, duration: Millis) {
        self.restart.discount_clock_jump(now, duration);
    }

    /// How long the last `INFO` is valid for a grant: at most the time that memory needs to fill.
    pub(super) fn compute_info_ttl(&self, config: &Config) -> Millis {
        let free_bytes = self.free_bytes.filter(|_| config.eviction_guard);
        free_bytes.map_or(INFO_TTL, |bytes| (bytes / MAX_BYTES_PER_MILLISECOND).clamp(1, INFO_TTL))
    }

    /// The outcome of an acquire that is unsafe if it is sent at `sent_at`.
    pub(super) fn check_grant(
        &self,
        sent_at: Millis,
        ttl: u32,
        server: &Address,
        config: &Config,
    ) -> Option<Outcome> {
        if let Some(policy) = self.eviction_policy.as_deref().filter(|_| config.eviction_guard) {
            let problem =
                format!("{server} is nearly out of memory and its policy, {}, evicts locks", Escaped(policy));
            return Some(Outcome::Failed(Error::new(Code::UnsafeServer, problem).with_remedies(&[
                Remedy::new("set maxmemory-policy to noeviction"),
                Remedy::new("add memory"),
                Remedy::for_api("evictionGuard", "pass evictionGuard: false"),
            ])));
        }
        self.restart.check_grant(sent_at, ttl, server, config.restart_guard)
    }
}
