//! Decides whether a single endpoint is a server, a cluster node or a sharding proxy.
//!
//! Such a proxy routes a script by its first key, so an acquire and its release can reach different
//! servers. An endpoint whose handshake is not that of a plain server is therefore probed.
//! `routing` checks the others.

use super::{
    fallback::{Fallback, RETRY_INTERVAL},
    info::Info,
    probe::{PROBE_KEY_COUNT, ProbeState},
    scope::{Fault, NodeScope},
};
use crate::{
    Code, Error, Millis,
    backend::redis::server_error::ServerError,
    error::Remedy,
    protocol::{BackendRequest, Kind},
};
use std::rc::Rc;

#[derive(Debug, Default)]
pub(super) struct KeyspaceCheck {
    /// The next handshake includes the probe, so no request may be pipelined after it.
    needs_probe: bool,
    /// Whether the probe has passed, or is not needed.
    is_single_server: bool,
    /// The leased names that have passed a routing check, until `is_single_server`.
    checked_names: Vec<(Kind, Rc<str>)>,
    /// The routing checks since the last probe.
    check_count: usize,
    /// Whether the latest `HELLO` gave `mode` as `cluster`.
    has_cluster_mode: bool,
    /// Active after `CLUSTER SLOTS` was rejected: any sign of a cluster is then a proxy's.
    no_slot_map: Fallback,
}

pub(super) enum EndpointKind {
    Server,
    ClusterNode,
    /// Only the probe can tell.
    Unknown,
}

impl KeyspaceCheck {
    pub(super) fn needs_probe(&self) -> bool {
        self.needs_probe
    }

    pub(super) fn may_have_slot_map(&self) -> bool {
        !self.no_slot_map.is_active()
    }

    pub(super) fn require_probe(&mut self) {
        self.needs_probe = !self.is_single_server;
    }

    pub(super) fn is_single_server(&self) -> bool {
        self.is_single_server
    }

    pub(super) fn record_single_server(&mut self) {
        (self.is_single_server, self.needs_probe, self.checked_names) = (true, false, Vec::new());
    }

    /// Whether a success of `request` must wait for a routing check.
    pub(super) fn needs_check(&self, request: &BackendRequest) -> bool {
        let is_checked = |(kind, name): &(Kind, Rc<str>)| *kind == request.kind && *name == request.name;
        // Each receipt has a key of its own, which a proxy that ignores hash tags routes anew.
        request.needs_routing_check() && (request.has_receipt() || !self.checked_names.iter().any(is_checked))
    }

    pub(super) fn record_passed_check(&mut self, request: &BackendRequest) {
        if !request.has_receipt() && self.checked_names.len() < PROBE_KEY_COUNT {
            self.checked_names.push((request.kind, request.name.clone()));
        }
    }

    /// Counts `count` more checks. Returns false, and starts again, once they would have paid for a probe.
    pub(super) fn try_reserve_checks(&mut self, count: usize) -> bool {
        let is_cheaper = self.check_count + count <= PROBE_KEY_COUNT;
        self.check_count = if is_cheaper { self.check_count + count } else { 0 };
        is_cheaper
    }

    pub(super) fn set_cluster_mode(&mut self, has_cluster_mode: bool) {
        self.has_cluster_mode = has_cluster_mode;
    }

    pub(super) fn record_missing_slot_map(&mut self, now: Millis) {
        self.no_slot_map.activate_until(now + RETRY_INTERVAL);
        self.require_probe();
    }

    pub(super) fn expire_fallback(&mut self, now: Millis) {
        self.no_slot_map.expire(now);
    }

    /// Called with the `INFO` that ends a handshake. A sharding proxy is a fault.
    pub(super) fn classify_endpoint(
        &mut self,
        info: &Info<'_>,
        probe: ProbeState,
        has_resp3: bool,
        scope: &NodeScope<'_>,
    ) -> Result<EndpointKind, Fault> {
        // Envoy reports `cluster_enabled:1` whatever is behind it, and has no replication section.
        let has_role = info.role.is_some();
        if self.may_have_slot_map() && (self.has_cluster_mode || (has_role && info.is_cluster)) {
            return Ok(EndpointKind::ClusterNode);
        }
        // A proxy that shares its upstream connections cannot pass both `HELLO` and `INFO` through.
        let has_own_info =
            has_role || info.is_upstash || info.error.is_some_and(|text| text.starts_with("NOPERM"));
        let is_plain_server = self.may_have_slot_map() && has_resp3 && has_own_info;
        match probe {
            // Upstash has one keyspace, and bills each command.
            ProbeState::NotSent if is_plain_server && info.is_upstash => self.record_single_server(),
            ProbeState::NotSent if is_plain_server || self.is_single_server => self.needs_probe = false,
            ProbeState::NotSent | ProbeState::Scheduled => {
                self.needs_probe = true;
                return Ok(EndpointKind::Unknown);
            }
            ProbeState::Consistent => self.record_single_server(),
            ProbeState::MissingKey => return Err(Fault::Fatal(create_sharding_error(scope))),
            ProbeState::Rejected(text) => match scope.parse_error(&text) {
                error if error.is_slot_error() => {
                    return if self.may_have_slot_map() && info.error.is_some() {
                        Ok(EndpointKind::ClusterNode)
                    } else {
                        Err(Fault::Fatal(create_sharding_error(scope)))
                    };
                }
                // A server that is out of memory, or a replica: its requests get the same error.
                _ if has_role => {}
                ServerError::Fatal(error) | ServerError::NotPrimary(error) => {
                    return Err(Fault::Fatal(error));
                }
                other => return Err(Fault::Transient(other.into_error(&scope.address))),
            },
        }
        Ok(EndpointKind::Server)
    }
}

pub(super) fn create_sharding_error(scope: &NodeScope<'_>) -> Error {
    let problem =
        "spreads keys over several shards or slots and gives no slot map, so a lock's keys would be split";
    scope.create_error(Code::UnsafeServer, problem).with_remedies(&[
        Remedy::new("give `prefix` a hash tag such as '{locks}:' and enable hash tags on the proxy"),
        Remedy::new("connect to the servers directly"),
    ])
}
