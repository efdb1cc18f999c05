//! What `leasehold doctor` reports from `INFO`, by the rules that the engine itself applies.

use super::{
    info::{Info, parse_fields},
    replicas::ReplicaTracker,
};
use crate::{Config, Replicas};
use serde::Serialize;
use tsify::Tsify;

/// The oldest supported `redis_version`, as its major and minor numbers.
const MIN_VERSION: [u32; 2] = [6, 2];

/// An interpreted reply to `INFO`. A part is absent if the reply lacks its fields.
#[derive(Debug, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerSummary {
    version: Option<VersionSummary>,
    memory: Option<MemorySummary>,
    has_append_only_file: Option<bool>,
    replication: Option<ReplicationSummary>,
}

#[derive(Debug, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct VersionSummary {
    /// The product and its version, such as `Valkey 9.0.1`.
    label: String,
    is_supported: bool,
}

#[derive(Debug, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct MemorySummary {
    policy: String,
    has_evicting_policy: bool,
    can_evict: bool,
    is_nearly_full: bool,
    /// `used_memory / maxmemory`. Absent if `maxmemory` is not set.
    used_fraction: Option<f64>,
}

#[derive(Debug, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct ReplicationSummary {
    is_primary: bool,
    /// For a replica, `host:port` of its primary.
    primary_address: String,
    connected_count: u16,
    /// The replicas that a new client with `replicas: 'all'` waits for.
    required_count: u32,
}

impl ServerSummary {
    pub(crate) fn parse(text: &str) -> Self {
        let info = Info::parse(text);
        // `Info` omits the fields that only this report needs, to keep the handshake fast.
        let find_field = |name| parse_fields(text).find_map(|(key, value)| (key == name).then_some(value));
        Self {
            version: find_field("redis_version")
                .map(|version| summarize_version(version, find_field("valkey_version"))),
            memory: (!info.policy.is_empty()).then(|| summarize_memory(&info)),
            has_append_only_file: find_field("aof_enabled").map(|value| value != "0"),
            replication: info.role.map(|role| ReplicationSummary {
                is_primary: role == "master",
                primary_address: ["master_host", "master_port"]
                    .map(|name| find_field(name).unwrap_or(""))
                    .join(":"),
                connected_count: info.connected_replicas,
                required_count: count_required_replicas(&info),
            }),
        }
    }
}

fn summarize_version(redis_version: &str, valkey_version: Option<&str>) -> VersionSummary {
    let numbers = redis_version.split('.').map(|number| number.parse().unwrap_or(0));
    VersionSummary {
        label: valkey_version
            .map_or_else(|| format!("Redis {redis_version}"), |version| format!("Valkey {version}")),
        is_supported: numbers.ge(MIN_VERSION),
    }
}

fn summarize_memory(info: &Info<'_>) -> MemorySummary {
    let limit = info.max_memory.filter(|&limit| limit > 0);
    MemorySummary {
        policy: info.policy.into(),
        has_evicting_policy: info.has_evicting_policy(),
        can_evict: info.can_evict(),
        is_nearly_full: info.is_nearly_full(),
        used_fraction: limit.map(|limit| info.used_memory.unwrap_or(0) as f64 / limit as f64),
    }
}

fn count_required_replicas(info: &Info<'_>) -> u32 {
    let config = Config { replicas: Replicas::All, ..Config::default() };
    let mut tracker = ReplicaTracker::default();
    // A supervised tracker adopts the count of its first observation without an event queue.
    tracker.observe(0, info, true, &config);
    tracker.count_required(&config).unwrap_or(0)
}
