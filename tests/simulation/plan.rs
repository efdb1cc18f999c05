//! The parameters that a seed determines before its run. Most fault rates are 0 in any one run, so that
//! a frequent fault does not mask a rare one.

use crate::redis::{Deployment, HOST, MS, Micros, NodeId, SECOND, Slots};
use fastrand::Rng;
use leasehold::{Address, Config, Endpoint, Kind, Replicas, Servers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    Memory,
    Standalone,
    /// Replicas, with one address that follows the primary.
    Replicated,
    Sentinel,
    Cluster,
    Quorum,
}

/// The fault that can affect the servers' data. A run has one kind, so that its exemptions cannot mask
/// a bug under another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServerFault {
    None,
    Restarts,
    Failovers,
    SlotMigrations,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    PauseClient,
    CloseClient,
    KillClient,
    Partition,
    PauseServer,
    /// Long enough for a replica to be excluded.
    FreezeReplica,
    FlushScripts,
    DropReplica,
    /// The run's [`ServerFault`].
    Server,
}

/// Probabilities per write to a stream.
#[derive(Debug, Default)]
pub(crate) struct NetworkFaultRates {
    pub split: f32,
    pub stall: f32,
    pub reset: f32,
    pub blackhole: f32,
    /// Per notice of a handover.
    pub late_notice: f32,
}

/// Probabilities per call or lease.
#[derive(Debug)]
pub(crate) struct OperationRates {
    pub cancel: f32,
    pub reenter: f32,
    pub extend: f32,
    pub detach: f32,
    pub query: f32,
    pub force: f32,
    pub custom_options: f32,
}

/// An index into `Plan::names`.
pub(crate) type NameId = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Name {
    pub text: &'static str,
    /// `Write` means a read-write lock, in either mode.
    pub kind: Kind,
    /// A semaphore's permits, or a counter's initial value.
    pub limit: u32,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub topology: Topology,
    pub server_fault: ServerFault,
    pub group_count: usize,
    pub replica_count: usize,
    pub worker_count: usize,
    /// Workers with a lower index start a new client for each call.
    pub short_lived_worker_count: usize,
    pub names: Vec<Name>,
    pub call_count: usize,
    /// The calls that are left for the contention phase.
    pub contention_call_count: usize,
    /// The duration of the phase with random calls and faults.
    pub fault_phase_duration: Micros,
    /// The longest one-way delay of any client.
    pub latency: Micros,
    /// Whether many workers make calls with short holds on one name.
    pub is_contended: bool,
    pub max_hold_time: Micros,
    pub network_fault_rates: NetworkFaultRates,
    pub operation_rates: OperationRates,
    pub faults: Vec<Fault>,
    pub config: Config,
}

/// Returns `name` with a hash tag, as it appears in the name's auxiliary keys.
pub(crate) fn add_hash_tag(name: &str) -> String {
    if name.contains('{') { name.into() } else { format!("{{{name}}}") }
}

pub(crate) fn choose<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A duration in `0..=max`, biased so that both very short and long ones are frequent.
pub(crate) fn draw_duration(random: &mut Rng, max: Micros) -> Micros {
    let scale = choose(random, &[1, 1, 8, 64]);
    random.u64(..=max / scale)
}

impl Plan {
    pub(crate) fn new(random: &mut Rng) -> Self {
        use ServerFault::{Failovers, Restarts, SlotMigrations};
        use Topology::*;
        let topology = choose(
            random,
            &[Memory, Standalone, Standalone, Standalone, Replicated, Sentinel, Cluster, Quorum],
        );
        let server_fault = match topology {
            Memory => ServerFault::None,
            Standalone | Quorum => choose(random, &[ServerFault::None, ServerFault::None, Restarts]),
            Replicated | Sentinel => choose(random, &[ServerFault::None, Restarts, Failovers, Failovers]),
            Cluster => {
                choose(random, &[ServerFault::None, Restarts, Failovers, SlotMigrations, SlotMigrations])
            }
        };
        let (group_count, replica_count) = match topology {
            Memory | Standalone => (1, 0),
            Replicated | Sentinel => (1, random.usize(1..=2)),
            Cluster => (3, usize::from(server_fault == Failovers || random.bool())),
            Quorum => (choose(random, &[3, 3, 3, 4, 5]), 0),
        };
        let ttl = choose(random, &[400, 1_000, 3_000, 10_000]);
        let is_high_contention = random.u32(..200) == 0;
        let mut plan = Self {
            topology,
            server_fault,
            group_count,
            replica_count,
            worker_count: if topology == Memory { 1 } else { random.usize(2..=3) },
            short_lived_worker_count: if topology == Memory || is_high_contention {
                0
            } else {
                choose(random, &[0, 0, 1, 3])
            },
            names: draw_names(random, topology, server_fault),
            call_count: if is_high_contention { 150 } else { random.usize(3..=14) },
            contention_call_count: 0,
            is_contended: false,
            fault_phase_duration: u64::from(ttl) * choose(random, &[10, 300, 1_000, 3_000]),
            latency: choose(random, &[100, MS, 10 * MS]),
            max_hold_time: u64::from(ttl)
                * if is_high_contention { 2 } else { choose(random, &[2, 100, 1_500]) },
            network_fault_rates: NetworkFaultRates {
                split: draw_rate(random, 0.5),
                stall: draw_rate(random, 0.1),
                reset: draw_rate(random, 0.15),
                blackhole: draw_rate(random, 0.05),
                late_notice: 0.0,
            },
            operation_rates: OperationRates {
                cancel: draw_rate(random, 0.7),
                reenter: draw_rate(random, 0.5),
                extend: draw_rate(random, 0.5),
                detach: draw_rate(random, 0.4),
                query: draw_rate(random, 0.3),
                force: draw_rate(random, 1.0).min(draw_rate(random, 0.2)),
                custom_options: draw_rate(random, 0.6),
            },
            faults: draw_faults(random, topology, server_fault),
            config: Config {
                ttl,
                timeout: choose(random, &[300, 1_000, 3_000]),
                connect_timeout: choose(random, &[300, 3_000]),
                idle_timeout: choose(random, &[500, 30_000]),
                pool_size: choose(random, &[1, 2, 4]),
                replica_timeout: choose(random, &[100, 1_000]),
                replicas: choose(
                    random,
                    &[Replicas::Default, Replicas::All, Replicas::Count(replica_count as u32)],
                ),
                events: random.bool(),
                ..Config::default()
            },
        };
        plan.config.servers = plan.create_targets(random);
        if !is_high_contention
            && topology != Memory
            && random.u32(..if topology == Quorum { 24 } else { 3 }) == 0
        {
            plan.make_contended(random);
        } else if !is_high_contention && random.u32(..50) == 0 {
            // Forced releases of holds that outlast `timeout`, so that only a notification ends them in time.
            plan.operation_rates.force = 0.3;
            (plan.config.timeout, plan.max_hold_time) = (300, plan.ttl());
        }
        plan
    }

    fn make_contended(&mut self, random: &mut Rng) {
        self.is_contended = true;
        self.names.truncate(1);
        if self.names[0].kind == Kind::Latch {
            self.names[0].kind = Kind::Lock;
        }
        self.worker_count = random.usize(3..=5);
        self.short_lived_worker_count = choose(random, &[0, 0, 2, self.worker_count]);
        self.max_hold_time = choose(random, &[MS, 10 * MS, 60 * MS, 250 * MS]);
        self.network_fault_rates.late_notice = draw_rate(random, 0.5);
        // A run has most of its calls in one of the two phases.
        (self.call_count, self.contention_call_count) =
            if random.bool() { (random.usize(8..=16), 0) } else { (3, random.usize(6..=14)) };
    }

    fn create_targets(&self, random: &mut Rng) -> Vec<Servers> {
        let create_target = |nodes: std::ops::Range<NodeId>| {
            let endpoint =
                |node| Endpoint { address: Address { host: HOST.into(), port: node as u16 + 1 }, profile: 0 };
            Servers { endpoints: nodes.map(endpoint).collect(), ..Servers::standalone(HOST, 1) }
        };
        match self.topology {
            Topology::Memory => vec![],
            Topology::Standalone | Topology::Replicated => {
                vec![Servers { database: random.u32(..2), ..create_target(0..1) }]
            }
            Topology::Sentinel => {
                vec![Servers {
                    sentinel_name: Some("main".into()),
                    ..create_target(1 + self.replica_count..4 + self.replica_count)
                }]
            }
            Topology::Cluster if random.bool() => vec![create_target(0..1)],
            Topology::Cluster => vec![Servers { cluster: true, ..create_target(0..3) }],
            Topology::Quorum => (0..self.group_count).map(|node| create_target(node..node + 1)).collect(),
        }
    }

    pub(crate) fn create_deployment(&self, random: &mut Rng) -> Deployment {
        let sentinels = if self.topology == Topology::Sentinel { 3 } else { 0 };
        let mut deployment = Deployment::new(self.group_count, self.replica_count, sentinels);
        deployment.slots = (self.topology == Topology::Cluster).then(|| Slots::new(self.group_count));
        deployment.lacks_resp3 = random.u32(..8) == 0;
        // Servers that exchange keys or token counters need clocks within 1 ms of each other.
        let skew = if self.topology == Topology::Quorum && self.server_fault == ServerFault::None {
            60 * SECOND
        } else {
            MS
        };
        for node in &mut deployment.nodes {
            node.epoch += draw_duration(random, skew);
            node.lag = draw_duration(random, 20 * MS);
        }
        deployment
    }

    /// Whether a server may be unreachable from a client.
    pub(crate) fn has_faults(&self) -> bool {
        let NetworkFaultRates { stall, reset, blackhole, late_notice, .. } = self.network_fault_rates;
        stall + reset + blackhole + late_notice > 0.0 || !self.faults.is_empty()
    }

    pub(crate) fn ttl(&self) -> Micros {
        u64::from(self.config.ttl) * MS
    }
}

fn draw_rate(random: &mut Rng, max: f32) -> f32 {
    if random.u32(..5) < 2 { random.f32() * max } else { 0.0 }
}

fn draw_names(random: &mut Rng, topology: Topology, server_fault: ServerFault) -> Vec<Name> {
    use Kind::*;
    let kinds: &[Kind] = match (topology, server_fault) {
        (Topology::Quorum, _) => &[Lock, Write],
        // Ownerless permits have no guarantee after data loss.
        (_, ServerFault::Restarts) => &[Lock, Lock, Fenced, Fair, Write, Semaphore, Latch],
        _ => &[Lock, Lock, Lock, Fenced, Fair, Fair, Write, Write, Semaphore, Semaphore, Permits, Latch],
    };
    // The first two share a slot, and the engine finds hash tags for these slots quickly. Only "3" is
    // on the node that a single cluster URL addresses.
    let texts = choose(random, &[["1", "{1}b", "2"], ["3", "{3}b", "2"]])
        .into_iter()
        .take(choose(random, &[1, 1, 1, 2, 3]));
    let create_name = |text| {
        let kind = choose(random, kinds);
        // Above a total of 1,000, a large lease is stored as one member.
        let limit = if kind == Kind::Semaphore && random.u32(..4) == 0 { 1001 } else { random.u32(1..=3) };
        Name { text, kind, limit }
    };
    texts.map(create_name).collect()
}

fn draw_faults(random: &mut Rng, topology: Topology, server_fault: ServerFault) -> Vec<Fault> {
    use Fault::*;
    let kinds: &[Fault] = match topology {
        Topology::Memory => &[PauseClient],
        _ => &[
            PauseClient,
            CloseClient,
            KillClient,
            Partition,
            PauseServer,
            FlushScripts,
            DropReplica,
            FreezeReplica,
        ],
    };
    let mut faults: Vec<Fault> = (0..choose(random, &[0, 1, 2, 5])).map(|_| choose(random, kinds)).collect();
    if server_fault != ServerFault::None {
        faults.extend(std::iter::repeat_n(Server, random.usize(1..=3)));
    }
    faults
}
