//! The events and statistics that an engine reports.

use crate::{Error, Millis};
use serde::Serialize;
use std::rc::Rc;

/// A feature that a server may lack or deny.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Feature {
    /// Protocol version 3.
    Resp3,
    /// The INFO command, or one of its fields.
    Info,
    /// The WAIT command.
    Wait,
    /// Publishing or subscribing.
    PubSub,
}

impl Feature {
    /// The message of the `Degraded` event.
    pub(crate) fn describe_absence(self) -> &'static str {
        match self {
            Self::Resp3 => "the server has no RESP3, so waiting takes a second connection",
            Self::Info => {
                "INFO is unavailable, so replicas are not counted or waited for, and the eviction guard and restart detection are off; allow INFO, or set `replicas` to a number"
            }
            Self::Wait => {
                "WAIT is unavailable, so grants are not confirmed by replicas and a failover can lose a lock"
            }
            Self::PubSub => "publishing or subscribing is unavailable, so waiters poll",
        }
    }
}

/// An event for the host. `docs/monitoring.md` describes each type and its fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(tag = "type", rename_all = "camelCase")]
#[allow(missing_docs, reason = "documented in docs/monitoring.md")]
pub enum Event {
    /// A lease was granted.
    Acquired { name: Rc<str>, token: u64, waited: Millis },
    /// A call that found the name held has stopped waiting.
    Waited { name: Rc<str>, waited: Millis, acquired: bool },
    /// A lease was released.
    Released { name: Rc<str>, held: Millis },
    /// A renewal failed, and will be retried until the lease expires.
    RenewalFailed { name: Rc<str>, error: Error },
    /// A lease ended before it was released.
    Lost { name: Rc<str>, held: Millis, error: Error },
    /// Too few replicas acknowledged a batch of writes.
    ReplicaShortfall { server: String, acknowledged: u32, required: u32 },
    /// A replica has stopped acknowledging writes, and is not waited for until it resumes.
    ReplicaExcluded { server: String, replica: String },
    /// A server is reachable again.
    Reconnected { server: String },
    /// Another server has become the primary.
    Failover { from: String, to: String },
    /// A server lacks `feature`, and the client uses a fallback.
    Degraded { server: String, feature: Feature, message: &'static str },
}

/// A histogram of durations.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
pub struct Histogram {
    /// The upper bound of each bucket but the last.
    pub bounds: &'static [Millis],
    /// `counts[i]` durations were above `bounds[i - 1]` and at most `bounds[i]`.
    pub counts: [u64; BOUNDS.len() + 1],
    /// The sum of the durations.
    pub sum: Millis,
}

const BOUNDS: [Millis; 14] = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 10_000, 30_000, 300_000];

impl Default for Histogram {
    fn default() -> Self {
        Self { bounds: &BOUNDS, counts: Default::default(), sum: 0 }
    }
}

impl Histogram {
    pub(crate) fn record(&mut self, duration: Millis) {
        self.counts[BOUNDS.iter().take_while(|&&bound| bound < duration).count()] += 1;
        self.sum += duration;
    }
}

/// Totals since the engine was created.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Counters {
    /// Leases granted.
    pub acquired: u64,
    /// Leases passed to a local waiter without a round trip.
    pub handovers: u64,
    /// Leases released.
    pub released: u64,
    /// Calls that timed out because the name was held.
    pub timeouts: u64,
    /// Renewals confirmed.
    pub renewals: u64,
    /// Renewals that had to be retried.
    pub renewal_failures: u64,
    /// Leases that ended before they were released.
    pub losses: u64,
    /// Commands written.
    pub commands: u64,
    /// Reconnections to a server.
    pub reconnects: u64,
    /// Changes of primary.
    pub failovers: u64,
    /// Batches that too few replicas acknowledged.
    pub replica_shortfalls: u64,
}

/// Current values.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Gauges {
    /// Leases held.
    pub held: u32,
    /// Calls waiting for a lease.
    pub waiting: u32,
    /// Connections open or being dialled.
    pub connections: u32,
    /// Channels subscribed to.
    pub subscriptions: u32,
    /// Requests that wait for a pooled connection to finish its WAIT.
    pub pool_queue: u32,
    /// Requests not yet written, for that or any other reason.
    pub unwritten: u32,
}

/// An engine's statistics.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    /// Totals.
    pub counters: Counters,
    /// Current values.
    pub gauges: Gauges,
    /// From call to grant.
    pub wait_time: Histogram,
    /// From grant to release or loss.
    pub hold_time: Histogram,
}
