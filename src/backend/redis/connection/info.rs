//! The fields that the client reads from `INFO`.

use crate::{Config, Millis, Replicas, RestartGuard};
use std::borrow::Cow;

/// The age at which `INFO` is requested again, to refresh the replica list and the memory usage.
pub(super) const INFO_TTL: Millis = 1_000;

/// A replica, as its primary sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Replica {
    pub address: String,
    pub state: String,
    /// Dragonfly gives none.
    pub offset: Option<u64>,
    pub lag_seconds: u64,
    /// It announced no port, so it cannot be promoted: `redis-cli --replica`, for one.
    is_stream_reader: bool,
}

#[derive(Debug, Default)]
pub(super) struct Info<'a> {
    /// The error reply, if `INFO` was rejected. All other fields are then empty.
    pub error: Option<&'a str>,
    run_id: Option<&'a str>,
    uptime_seconds: Option<u64>,
    clock_microseconds: u64,
    pub is_cluster: bool,
    /// Upstash has no replication section, and one keyspace.
    pub is_upstash: bool,
    pub role: Option<&'a str>,
    pub replication_id: Option<&'a str>,
    pub former_replication_id: &'a str,
    pub offset: u64,
    pub replicas: Vec<Replica>,
    pub connected_replicas: u16,
    pub used_memory: Option<u64>,
    pub max_memory: Option<u64>,
    pub policy: &'a str,
}

pub(super) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    // Validating is several times faster than a lossy conversion.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}

/// The `key:value` lines of `text`.
pub(super) fn parse_fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':'))
}

impl<'a> Info<'a> {
    pub(super) fn from_error(error: &'a str) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    pub(super) fn parse(text: &'a str) -> Self {
        let mut info = Self::default();
        // Every Worker request parses one reply, most of whose lines are in these sections.
        const SKIPPED_SECTIONS: [&str; 6] =
            [" Clients", " Persistence", " Threads", " Stats", " CPU", " Errorstats"];
        let sections =
            text.split('#').filter(|section| !SKIPPED_SECTIONS.iter().any(|name| section.starts_with(name)));
        for (key, value) in sections.flat_map(parse_fields) {
            let parse_number = || value.parse().ok();
            match key {
                "run_id" => info.run_id = Some(value),
                "uptime_in_seconds" => info.uptime_seconds = parse_number(),
                "server_time_usec" => info.clock_microseconds = parse_number().unwrap_or(0),
                "cluster_enabled" => info.is_cluster = value == "1",
                "upstash_version" => info.is_upstash = true,
                "role" => info.role = Some(value),
                "master_replid" => info.replication_id = Some(value),
                "master_replid2" => info.former_replication_id = value,
                "master_repl_offset" => info.offset = parse_number().unwrap_or(0),
                "connected_slaves" => info.connected_replicas = value.parse().unwrap_or(0),
                "used_memory" => info.used_memory = parse_number(),
                "maxmemory" => info.max_memory = parse_number(),
                "maxmemory_policy" => info.policy = value,
                _ if key.strip_prefix("slave").is_some_and(|index| index.parse::<u16>().is_ok()) => {
                    info.replicas.push(Replica::parse(value));
                }
                _ => {}
            }
        }
        info
    }

    /// Changes with each restart. Dragonfly has no `run_id`, but generates its replication id at startup.
    pub(super) fn process_id(&self) -> Option<&'a str> {
        self.run_id.or(self.replication_id)
    }

    /// A lower bound of the uptime. `uptime_in_seconds` is a difference of whole seconds, so the
    /// server may have started at the very end of the first.
    pub(super) fn min_uptime(&self) -> Option<Millis> {
        let subsecond = self.clock_microseconds / 1_000 % 1_000;
        Some(self.uptime_seconds?.saturating_mul(1_000).saturating_add(subsecond).saturating_sub(1_000))
    }

    pub(super) fn has_evicting_policy(&self) -> bool {
        !matches!(self.policy, "noeviction" | "")
    }

    /// Whether the server evicts keys when `used_memory` reaches `maxmemory`.
    pub(super) fn can_evict(&self) -> bool {
        self.max_memory.is_some_and(|limit| limit > 0) && self.has_evicting_policy()
    }

    /// Whether `used_memory` is at least 90% of a non-zero `maxmemory`.
    pub(super) fn is_nearly_full(&self) -> bool {
        self.max_memory.is_some_and(|limit| limit > 0 && self.used_memory.unwrap_or(0) >= limit / 10 * 9)
    }

    /// The replicas of a server that gives only their number, as a managed Dragonfly does.
    pub(super) fn count_unlisted_replicas(&self) -> u32 {
        if self.replicas.is_empty() { self.connected_replicas.into() } else { 0 }
    }

    /// A message for each missing field that a safeguard enabled in `config` depends on.
    pub(super) fn describe_missing_fields(
        &self,
        config: &Config,
    ) -> impl Iterator<Item = &'static str> + use<> {
        let counts_replicas = !matches!(config.replicas, Replicas::Count(_));
        let guards_restarts = config.restart_guard != RestartGuard::Off;
        let has_memory_fields = self.used_memory.and(self.max_memory).is_some() && !self.policy.is_empty();
        let is_incomplete = |replica: &Replica| !replica.reports_silence();
        [
            (
                counts_replicas && self.role.is_none(),
                "INFO has no `role`, so replicas are not counted or waited for; set `replicas` to a number",
            ),
            (
                counts_replicas && (self.count_unlisted_replicas() > 0 || self.replicas.iter().any(is_incomplete)),
                "INFO has no `state` or `offset` for a replica, so it is waited for even while it syncs or is silent",
            ),
            (
                guards_restarts && self.uptime_seconds.is_none(),
                "INFO has no `uptime_in_seconds`, so a new client does not hold back grants after a restart",
            ),
            (
                guards_restarts && self.process_id().is_none(),
                "INFO has no `run_id`, so only the uptime or a missing lease shows a restart",
            ),
            (
                config.eviction_guard && !has_memory_fields,
                "INFO has no `used_memory`, `maxmemory` or `maxmemory_policy`, so the eviction guard is off",
            ),
        ]
        .into_iter()
        .filter_map(|(is_missing, message)| is_missing.then_some(message))
    }
}

impl Replica {
    fn parse(fields: &str) -> Self {
        let get_field = |name: &str| {
            let mut pairs = fields.split(',').filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map_or("", |(_, value)| value)
        };
        Self {
            address: [get_field("ip"), ":", get_field("port")].concat(),
            state: get_field("state").into(),
            offset: get_field("offset").parse().ok(),
            lag_seconds: get_field("lag").parse().unwrap_or(0),
            is_stream_reader: get_field("port") == "0",
        }
    }

    /// Kvrocks gives no state, and lists a replica only once it is streaming.
    pub(super) fn is_online(&self) -> bool {
        matches!(self.state.as_str(), "online" | "stable_sync" | "") && !self.is_stream_reader
    }

    /// Whether its line has Redis's format. In those of Kvrocks and Dragonfly, `lag` counts writes.
    pub(super) fn reports_silence(&self) -> bool {
        !self.state.is_empty() && self.offset.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn min_uptime_never_exceeds_the_true_uptime() {
        for started in (0..2_000).step_by(37) {
            for now in (started..started + 3_000).step_by(41) {
                let seconds = now / 1_000 - started / 1_000;
                let text = format!("uptime_in_seconds:{seconds}\nserver_time_usec:{now}999");
                let (bound, uptime) = (Info::parse(&text).min_uptime().unwrap(), now - started);
                assert!(bound <= uptime && uptime <= bound + 1_000, "{bound} for {uptime}");
            }
        }
    }
}
