//! How many replicas must acknowledge a write, and the errors for when they do not.

use super::{
    fallback::{Fallback, WAIT_RETRY_INTERVAL},
    info::{Info, Replica},
    silence::SilentReplicas,
};
use crate::{
    Address, Code, Config, Error, Event, Millis, Replicas,
    error::{Escaped, Remedy},
    protocol::Context,
};
use std::fmt::Write;

/// How long observers may need to confirm a primary: half the default `cluster-node-timeout`, which
/// is the longest interval between a cluster's pings, and a margin.
const MAX_CONFIRMATION_DELAY: Millis = 8_000;

#[derive(Debug, Default)]
pub(super) struct ReplicaTracker {
    /// Whether any INFO has been read.
    is_observed: bool,
    listed: Vec<Replica>,
    /// Replicas that are `online` but have acknowledged nothing, as while they load their first copy.
    loading: Vec<String>,
    online_count: u32,
    /// The number of replicas that `replicas: 'all'` waits for.
    count: u32,
    max_count: u32,
    /// Since when counted replicas have been offline or silent. A primary that is partitioned or
    /// replaced also sees its replicas leave, so under Sentinel or Cluster it needs observers to lower the count.
    unconfirmed_since: Option<Millis>,
    membership: Membership,
    silent: SilentReplicas,
    /// Active while the server denies `WAIT`.
    wait_denied: Fallback,
    /// `INFO` is denied, or has no `role`.
    is_info_unavailable: bool,
}

/// Whether the sentinels or a slot map have listed the server as a primary.
#[derive(Debug, Default, PartialEq, Eq)]
enum Membership {
    #[default]
    Standalone,
    /// A cluster node that no slot map has listed as a primary. It may have been replaced, and then it
    /// no longer shows the replica that took over.
    Unlisted,
    Listed,
}

impl ReplicaTracker {
    pub(super) fn unconfirmed_since(&self) -> Option<Millis> {
        self.unconfirmed_since
    }

    pub(super) fn is_wait_denied(&self) -> bool {
        self.wait_denied.is_active()
    }

    pub(super) fn record_wait_denied(&mut self, now: Millis) {
        self.wait_denied.activate_until(now + WAIT_RETRY_INTERVAL);
    }

    pub(super) fn expire_fallback(&mut self, now: Millis) {
        self.wait_denied.expire(now);
    }

    pub(super) fn set_info_unavailable(&mut self, is_unavailable: bool) {
        self.is_info_unavailable = is_unavailable;
    }

    /// Returns whether the count may fall without observers, by `accept_online`.
    pub(super) fn observe(
        &mut self,
        now: Millis,
        info: &Info<'_>,
        has_observers: bool,
        config: &Config,
    ) -> bool {
        let is_default = config.replicas == Replicas::Default;
        // A frozen replica may also have acknowledged nothing, but its lag grows. So one that has
        // been counted is treated as loading only if its lag is 0.
        let compute_max_lag = |replica: &Replica| {
            let was_online = |known: &Replica| known.address == replica.address && known.is_online();
            match (self.loading.contains(&replica.address), self.listed.iter().any(was_online)) {
                (false, true) => 0,
                _ if is_default => u64::MAX,
                (true, _) => 10,
                (false, false) => 2,
            }
        };
        let is_loading = |replica: &&Replica| {
            replica.reports_silence()
                && replica.offset == Some(0)
                && info.offset > 0
                && replica.lag_seconds <= compute_max_lag(replica)
        };
        let online = || info.replicas.iter().filter(|replica| replica.is_online());
        let loading: Vec<String> =
            online().filter(is_loading).map(|replica| replica.address.clone()).collect();
        let online_count = (online().count() - loading.len()) as u32 + info.count_unlisted_replicas();
        let previous_count = std::mem::replace(&mut self.online_count, online_count);
        let counted = online().filter(|replica| is_default && !loading.contains(&replica.address));
        let has_new_silence = self.silent.observe(now, counted);
        (self.loading, self.is_observed) = (loading, true);
        self.listed.clone_from(&info.replicas);
        if !has_observers {
            return true;
        }
        self.count = self.count.max(self.online_count);
        let needs_confirmation = self.online_count < self.count || self.silent.needs_confirmation(self.count);
        // Observers must have had a reply from it since the latest departure.
        let since =
            self.unconfirmed_since.filter(|_| self.online_count >= previous_count && !has_new_silence);
        self.unconfirmed_since = needs_confirmation.then(|| since.unwrap_or(now));
        false
    }

    /// Stops waiting for the replicas that have left, and for a silent minority.
    pub(super) fn accept_online(&mut self, now: Millis, server: &Address, context: &mut Context) {
        self.max_count = self.max_count.max(self.count);
        self.count = self.online_count;
        self.unconfirmed_since = None;
        for replica in self.silent.exclude(now, self.count) {
            context.emit(|| Event::ReplicaExcluded { server: server.to_string(), replica });
        }
    }

    /// Whether a WAIT asks for fewer replicas than could answer it.
    pub(super) fn has_exclusions(&self) -> bool {
        self.silent.count_excluded(self.count) > 0
    }

    /// Whether an observer must get a reply from the primary after `unconfirmed_since`; otherwise its latest ping suffices.
    pub(super) fn needs_new_ping(&self) -> bool {
        self.online_count < self.count || !self.silent.is_established()
    }

    /// Whether a silent minority is still waited for only because observers have yet to answer.
    pub(super) fn is_exclusion_pending(&self, now: Millis) -> bool {
        self.silent.needs_confirmation(self.count)
            && !self.has_exclusions()
            && self.unconfirmed_since.is_some_and(|since| now < since + MAX_CONFIRMATION_DELAY)
    }

    /// Whether an exclusion may lower the count while a WAIT that is sent `now` is blocked.
    pub(super) fn may_exclude_soon(&self, now: Millis, config: &Config) -> bool {
        self.is_exclusion_pending(now)
            || (!self.is_observed && self.count > 1 && config.replicas == Replicas::Default)
    }

    /// The sentinels or the cluster know of this many replicas.
    pub(super) fn expect_at_least(&mut self, count: u32) {
        self.count = self.count.max(count);
        self.membership = Membership::Listed;
    }

    pub(super) fn set_cluster_mode(&mut self, is_cluster: bool) {
        match (is_cluster, &self.membership) {
            (true, Membership::Standalone) => self.membership = Membership::Unlisted,
            (false, Membership::Unlisted) => self.membership = Membership::Standalone,
            _ => {}
        }
    }

    /// Whether the count cannot be relied on until a slot map has come.
    pub(super) fn is_provisional(&self, config: &Config) -> bool {
        self.membership == Membership::Unlisted && !matches!(config.replicas, Replicas::Count(_))
    }

    /// Whether a replica may be about to join or return. One that does so unseen, and is then
    /// promoted, would leave this primary looking as it did before.
    pub(super) fn expects_more(&self, config: &Config) -> bool {
        self.count < self.max_count.max(1)
            && !self.is_info_unavailable
            && !matches!(config.replicas, Replicas::Count(_))
    }

    /// The acknowledgements to wait for, or `None` if no WAIT is to be sent.
    pub(super) fn count_required(&self, config: &Config) -> Option<u32> {
        let required = match config.replicas {
            Replicas::Count(count) => count,
            _ if self.is_info_unavailable => 0,
            Replicas::Default => self.count - self.silent.count_excluded(self.count),
            Replicas::All => self.count,
            Replicas::Any => self.count.min(1),
        };
        (!self.wait_denied.is_active() && (required > 0 || config.wait_for_disk)).then_some(required)
    }

    /// The error if the server cannot honour an explicit `replicas` or `waitForDisk`.
    pub(super) fn check_config(&self, server: &Address, config: &Config) -> Option<Error> {
        let is_explicit = !matches!(config.replicas, Replicas::Default | Replicas::Count(0));
        let create_error = |problem| Error::new(Code::NotReplicated, format!("{server} {problem}"));
        let allow_command = Remedy::new("allow the command");
        if self.wait_denied.is_active() && config.wait_for_disk {
            Some(create_error(
                "refuses WAITAOF, so `waitForDisk` cannot be honoured; it needs Redis 7.2 with appendonly on",
            ))
        } else if self.wait_denied.is_active() && is_explicit {
            let remedies = [allow_command, Remedy::for_api("replicas", "pass replicas: 'none'")];
            Some(create_error("refuses WAIT, so `replicas` cannot be honoured").with_remedies(&remedies))
        } else if self.is_info_unavailable && matches!(config.replicas, Replicas::All | Replicas::Any) {
            let error = create_error("does not list its replicas in INFO, so `replicas` cannot be honoured");
            Some(error.with_remedies(&[allow_command, Remedy::new("give a number")]))
        } else {
            None
        }
    }

    pub(super) fn create_shortfall_error(&self, server: &Address, acknowledged: u32, required: u32) -> Error {
        let mut message =
            format!("{acknowledged} of {required} required replicas of {server} acknowledged the write");
        message +=
            if acknowledged < required { " in time (" } else { ", but it did not reach the disk in time (" };
        for replica in self.listed.iter().take(8) {
            let Replica { address, state, offset, lag_seconds, .. } = replica;
            let (address, state, offset) = (Escaped(address), Escaped(state), offset.unwrap_or(0));
            match replica.reports_silence() {
                true => write!(
                    message,
                    "{address} is {state}, at offset {offset}, last heard {lag_seconds} s ago; "
                ),
                false => write!(message, "{address} has lag {lag_seconds}; "),
            }
            .ok();
        }
        write!(message, "{} connected", self.listed.len().max(self.online_count as usize)).ok();
        if self.unconfirmed_since.is_some() {
            message += "; the missing ones count until this server is confirmed as the primary";
        }
        Error::new(Code::NotReplicated, message + ")").with_remedies(&[
            Remedy::new("repair or remove the replica"),
            Remedy::for_api("replicaTimeout", "raise `replicaTimeout`"),
            Remedy::for_api("replicas", "lower `replicas` and accept that a failover can lose a lock"),
        ])
    }
}
