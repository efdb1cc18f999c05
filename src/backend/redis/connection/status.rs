//! What `INFO` has shown about a server, and when to request it again.

use super::{
    guards::Guards,
    info::{INFO_TTL, Info},
    replicas::ReplicaTracker,
    scope::{Fault, NodeRole, NodeScope},
    socket::{Connection, ExpectedReply},
    stale_primary::StalePrimaryDetector,
};
use crate::{
    Address, Code, Config, Error, Feature, Millis,
    protocol::{BackendEvent, BackendRequest, Outcome},
};

#[derive(Debug, Default)]
pub(super) struct ServerStatus {
    replicas: ReplicaTracker,
    guards: Guards,
    stale_primary: StalePrimaryDetector,
    info_requested_at: Option<Millis>,
    /// Whether an acquire or a renewal has been written. A discovery node gets only queries.
    has_written: bool,
}

impl ServerStatus {
    pub(super) fn replicas(&self) -> &ReplicaTracker {
        &self.replicas
    }

    pub(super) fn replicas_mut(&mut self) -> &mut ReplicaTracker {
        &mut self.replicas
    }

    pub(super) fn guards(&self) -> &Guards {
        &self.guards
    }

    pub(super) fn guards_mut(&mut self) -> &mut Guards {
        &mut self.guards
    }

    /// The detector for the server that replaces this one as the primary.
    pub(super) fn create_successor_detector(&self) -> StalePrimaryDetector {
        self.stale_primary.create_for_successor()
    }

    pub(super) fn set_stale_primary_detector(&mut self, detector: StalePrimaryDetector) {
        self.stale_primary = detector;
    }

    pub(super) fn record_write(&mut self) {
        self.has_written = true;
    }

    pub(super) fn record_info_request(&mut self, now: Millis) {
        self.info_requested_at = Some(now);
    }

    pub(super) fn write_info(&mut self, now: Millis, connection: &mut Connection) {
        self.record_info_request(now);
        connection.write_command(now, &["INFO"], ExpectedReply::Info { ends_handshake: false });
    }

    /// Makes the next write request `INFO`.
    pub(super) fn invalidate_info(&mut self) {
        self.info_requested_at = None;
    }

    pub(super) fn is_info_expired(&self, now: Millis, config: &Config) -> bool {
        self.info_requested_at.is_none_or(|time| time + self.guards.compute_info_ttl(config) <= now)
    }

    /// Whether `INFO` was requested before `now`, and within `INFO_TTL`.
    pub(super) fn is_info_recent(&self, now: Millis) -> bool {
        self.info_requested_at.is_some_and(|time| time < now && now < time + INFO_TTL)
    }

    /// When to request `INFO` on `connection`, without a write, to see whether a replica has joined.
    pub(super) fn schedule_replica_check(
        &self,
        connection: &Connection,
        role: NodeRole,
        config: &Config,
    ) -> Option<Millis> {
        let is_needed = matches!(role, NodeRole::SentinelPrimary | NodeRole::ClusterNode)
            && self.has_written
            && connection.is_idle()
            && connection.carries_commands()
            && self.replicas.expects_more(config);
        is_needed.then(|| self.info_requested_at.unwrap_or(connection.silent_since()) + INFO_TTL)
    }

    /// The outcome of `request` if this server must not grant it when it is sent at `sent_at`.
    pub(super) fn check_grant(
        &self,
        request: &BackendRequest,
        sent_at: Millis,
        server: &Address,
        config: &Config,
    ) -> Option<Outcome> {
        if !request.may_grant() || request.is_restore() {
            return None;
        }
        match self.replicas.check_config(server, config) {
            Some(error) => Some(Outcome::Failed(error)),
            None if request.kind.is_leased() => self.guards.check_grant(sent_at, request.ttl, server, config),
            None => None,
        }
    }

    /// `is_cluster` is whether the server is a cluster node with a usable slot map.
    pub(super) fn observe(
        &mut self,
        info: &Info<'_>,
        is_handshake: bool,
        is_cluster: bool,
        scope: &mut NodeScope<'_>,
    ) -> Result<(), Fault> {
        self.replicas.set_info_unavailable(info.role.is_none());
        if info.error.is_some() {
            scope.degrade(Feature::Info);
        } else {
            for message in info.describe_missing_fields(scope.config()) {
                scope.context.report_degraded(&scope.address, Feature::Info, message);
            }
        }
        if self.guards.observe(scope.now, info, is_handshake) {
            scope.requests.push_event(BackendEvent::ConnectionLost);
        }
        let problem = match info.role {
            Some("master") if self.stale_primary.accept(scope.now, info) => {
                self.replicas.set_cluster_mode(is_cluster);
                if self.replicas.observe(scope.now, info, scope.role != NodeRole::Standalone, scope.config())
                {
                    self.replicas.accept_online(scope.now, &scope.address, scope.context);
                }
                return Ok(());
            }
            Some("master") => " is no longer the primary",
            Some(_) if scope.role == NodeRole::SentinelPrimary => ", which the sentinels named, is a replica",
            _ => return Ok(()),
        };
        Err(Fault::Transient(Error::new(Code::Unavailable, format!("{}{problem}", scope.address))))
    }
}
