//! The silent replicas that `WAIT` excludes, under the default `replicas`.

use super::info::Replica;
use crate::Millis;

/// A replica acknowledges once a second even when idle, so its lag is normally 0 or 1.
const MIN_SILENT_LAG_SECONDS: u64 = 2;
/// The age at which a confirmation of the primary is renewed.
const CONFIRMATION_REFRESH: Millis = 1_000;
/// The age at which it expires. An excluded replica can be promoted behind a partition, so the last
/// lease granted without it must end first: the default `cluster-node-timeout` less the default `ttl`.
const CONFIRMATION_TTL: Millis = 5_000;
/// A lag longer than the interval between an observer's pings, which is up to 7.5 s in a cluster.
const MIN_ESTABLISHED_LAG_SECONDS: u64 = 10;

#[derive(Debug, Default)]
pub(super) struct SilentReplicas {
    /// The addresses of the counted replicas that are silent.
    silent: Vec<String>,
    /// Those of them that were silent already when the primary was last confirmed.
    excluded: Vec<String>,
    /// Whether all were silent before any observer's latest ping, so that no new ping is needed.
    is_established: bool,
    confirmed_at: Millis,
    observed_at: Millis,
}

/// Whether the others, with the primary, are a majority. That implies at least one replica.
fn leaves_majority(silent_count: usize, replica_count: u32) -> bool {
    2 * silent_count <= replica_count as usize
}

impl SilentReplicas {
    /// Returns whether one of `counted` has become silent since the last call.
    pub(super) fn observe<'a>(&mut self, now: Millis, counted: impl Iterator<Item = &'a Replica>) -> bool {
        let is_confirmed = now < self.confirmed_at + CONFIRMATION_TTL;
        self.is_established = true;
        let mut silent = Vec::new();
        for replica in counted
            .filter(|replica| replica.reports_silence() && replica.lag_seconds >= MIN_SILENT_LAG_SECONDS)
        {
            silent.push(replica.address.clone());
            self.is_established &= replica.lag_seconds >= MIN_ESTABLISHED_LAG_SECONDS
                || (is_confirmed && self.excluded.contains(&replica.address));
        }
        let has_grown = silent.iter().any(|address| !self.silent.contains(address));
        self.excluded.retain(|address| silent.contains(address));
        (self.silent, self.observed_at) = (silent, now);
        has_grown
    }

    pub(super) fn is_established(&self) -> bool {
        self.is_established
    }

    pub(super) fn needs_confirmation(&self, replica_count: u32) -> bool {
        !self.silent.is_empty()
            && leaves_majority(self.silent.len(), replica_count)
            && (self.excluded != self.silent || self.confirmed_at + CONFIRMATION_REFRESH <= self.observed_at)
    }

    /// Excludes the silent replicas if a majority remains. Returns those that are newly excluded.
    pub(super) fn exclude(&mut self, now: Millis, replica_count: u32) -> Vec<String> {
        if !leaves_majority(self.silent.len(), replica_count) {
            return Vec::new();
        }
        self.confirmed_at = now;
        let previous = std::mem::replace(&mut self.excluded, self.silent.clone());
        self.silent.iter().filter(|address| !previous.contains(address)).cloned().collect()
    }

    /// How many of `replica_count` are not waited for.
    pub(super) fn count_excluded(&self, replica_count: u32) -> u32 {
        let is_valid = self.observed_at < self.confirmed_at + CONFIRMATION_TTL
            && leaves_majority(self.excluded.len(), replica_count);
        if is_valid { self.excluded.len() as u32 } else { 0 }
    }
}
