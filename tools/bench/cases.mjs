// The benchmark cases. Each lists its overrides of DEFAULTS; the id's first segment is its group.

const DEFAULTS = {
  workload: 'spread', // a name in worker/workloads.mjs or worker/requests.mjs
  kind: 'lock', // lock, fair, fenced, read, write, multi, each, semaphore, permits, latch
  style: 'acquire', // acquire, try, run, using
  runtime: 'node', // node, deno, bun, workerd
  topology: 'standalone', // standalone, tls, replica, cluster, quorum
  delay: 0, // added round-trip time, ms
  processes: 1,
  clients: 1,
  tasks: 256,
  permits: 1,
  // For the peers: leasehold's default ttl, which they renew only if `renew` is set.
  ttl: 10_000,
  retryDelay: 10,
  unit: 'cycles',
  // Optional, in ms, for all libraries: an untimed `warmUp` round, and `pauseBeforeRound`.
};

// A target is a ratio to the best peer (within `category`, if given), or an absolute limit.
const requireRatio = (metric, required, aim, category) => ({ metric, required, aim, category });
const requireAtMost = (metric, limit, aim) => ({ metric, atMost: limit, aim });
// No starvation: every process gets at least half of an equal share of the grants.
const FAIRNESS_TARGET = { metric: 'smallestShare', atLeast: 0.5 };
const PARITY_TARGETS = [requireRatio('rate', 1, 1.1)];
const LOCK_TARGETS = [requireRatio('rate', 2, 2.5)];
const OTHER_TARGETS = [
  requireRatio('rate', 2, 3, 'Java'),
  requireRatio('rate', 1.5, 2, 'JavaScript'),
];
const HOT_TARGETS = [requireRatio('rate', 5, 10), requireRatio('p99', 5, 10), FAIRNESS_TARGET];
const COMMAND_TARGET = requireAtMost('commandsPerGrant', 35, 20);
const BARE_QUEUE_TARGETS = [requireRatio('rate', 0.85, 0.95, 'reference')];
const OTHER_QUEUE_TARGETS = [{ ...requireRatio('rate', 4), orRatioToBare: 0.85 }];

// `defaultLibraries` omits the peers that are much slower in the core cases; --with overrides it.
const FASTEST_JS = ['redis-semaphore', 'redis-semaphore-pipelined', 'redlock-universal'];
const FASTEST = [...FASTEST_JS, 'redisson-async', 'bare'];
const ASYNC = ['redisson-async'];
const style = {
  targets: LOCK_TARGETS,
  defaultLibraries: ['redis-semaphore-pipelined', 'redlock-universal'],
};
const runtime = { targets: LOCK_TARGETS, defaultLibraries: [...FASTEST_JS, 'bare'] };
const hot = { workload: 'hot', processes: 4, tasks: 16, unit: 'grants', rounds: 3, seconds: 1.5 };
const countsCommands = { countsCommands: true, tasks: 1, rounds: 1 };
// `fixedSeconds` slightly exceeds one renewal period, which is a third of the ttl.
const held = { workload: 'held', renew: true, unit: 'renewals', fixedSeconds: 3.5, rounds: 1 };
const cold = { workload: 'cold', tasks: 1, usesDefaultOptions: true, unit: 'starts', rounds: 5 };
const requests = {
  workload: 'requests',
  runtime: 'workerd',
  unit: 'requests',
  warmUp: 3000,
  rounds: 3,
  seconds: 1.5,
  defaultLibraries: ['redis-semaphore', 'redis-semaphore-unclosed', 'bare-socket'],
};
const queue = {
  workload: 'queue',
  runtime: 'workerd',
  unit: 'grants',
  tasks: 200,
  holdMs: 1,
  warmUp: 1000,
  rounds: 3,
  seconds: 1.5,
  defaultLibraries: ['redis-semaphore-unclosed', 'bare-queue'],
};

// biome-ignore format: one case per line
const CASE_OVERRIDES = {
  'core/spread': { seconds: 0.6, targets: [requireRatio('rate', 2.5, 3)] },
  'core/hot': { ...hot, targets: [requireRatio('rate', 10, 25), requireRatio('p99', 5, 10), FAIRNESS_TARGET] },
  'core/single': { tasks: 1, warmUp: 2500, rounds: 9, seconds: 0.25, targets: PARITY_TARGETS },
  'core/single-trips': { ...countsCommands, workload: 'sequence', targets: [requireAtMost('roundTrips', 2)] },
  'core/reentry': { ...countsCommands, workload: 'sequence', reenter: true, targets: [requireAtMost('roundTrips', 0)] },
  'core/held-10k': { ...held, countsCommands: true, locks: 10_000, countTimers: true, targets: [requireAtMost('commandsPerPass', 100), requireAtMost('timers', 1)] },
  'core/waiting-50': { ...countsCommands, workload: 'waiting', clients: 50, renew: true, fixedSeconds: 3.5, targets: [requireAtMost('commandRate', 99)] },

  'style/try': { ...style, style: 'try' },
  'style/run': { ...style, style: 'run' },
  'style/using': { ...style, style: 'using' },
  'style/acquire-signal': { ...style, signal: true },
  'style/run-signal': { ...style, style: 'run', signal: true },

  'runtime/deno': { ...runtime, runtime: 'deno' },
  'runtime/bun': { ...runtime, runtime: 'bun' },
  'runtime/workerd': { ...runtime, runtime: 'workerd' },

  'load/16-tasks': { tasks: 16, defaultLibraries: FASTEST, targets: [requireRatio('rate', 1)] },
  'load/4096-tasks': { tasks: 4096, rounds: 3, seconds: 0.8, defaultLibraries: FASTEST, targets: LOCK_TARGETS },
  'load/long-names': { longNames: true, defaultLibraries: FASTEST, targets: LOCK_TARGETS },

  'kind/fair': { kind: 'fair', targets: OTHER_TARGETS },
  'kind/fenced': { kind: 'fenced', namePerTask: true, defaultLibraries: ASYNC, targets: OTHER_TARGETS },
  'kind/read': { kind: 'read', style: 'run', defaultLibraries: ASYNC, targets: OTHER_TARGETS },
  'kind/write': { kind: 'write', style: 'using', defaultLibraries: ASYNC, targets: OTHER_TARGETS },
  'kind/multi': { kind: 'multi', namesPerCycle: 3, defaultLibraries: ['redlock', ...ASYNC], targets: OTHER_TARGETS },
  'kind/each': { kind: 'each', namesPerCycle: 16, defaultLibraries: FASTEST, targets: OTHER_TARGETS },
  'kind/semaphore': { kind: 'semaphore', namePerTask: true, targets: OTHER_TARGETS },
  'kind/permits': { kind: 'permits', namePerTask: true, defaultLibraries: ASYNC, targets: OTHER_TARGETS },
  'kind/latch': { kind: 'latch', defaultLibraries: ASYNC, targets: OTHER_TARGETS },

  'topology/tls': { topology: 'tls', defaultLibraries: FASTEST, targets: OTHER_TARGETS },
  'topology/replica': { topology: 'replica', targets: OTHER_TARGETS },
  'topology/no-wait-peers': { topology: 'replica', withoutWait: true, defaultLibraries: FASTEST_JS, targets: [requireRatio('rate', 1)] },
  'topology/cluster': { topology: 'cluster', defaultLibraries: FASTEST, targets: OTHER_TARGETS },
  'topology/quorum': { topology: 'quorum', defaultLibraries: FASTEST, targets: OTHER_TARGETS },

  'delay/1ms': { delay: 1, defaultLibraries: FASTEST, targets: LOCK_TARGETS },
  'delay/30ms': { delay: 30, tasks: 4096, rounds: 3, seconds: 0.8, defaultLibraries: [...FASTEST_JS, 'bare'], targets: LOCK_TARGETS },
  'delay/1ms-single': { delay: 1, tasks: 1, defaultLibraries: ['redis-semaphore', 'redlock', 'bare'], targets: [requireRatio('rate', 1)] },

  'hot/1ms': { ...hot, delay: 1, defaultLibraries: FASTEST, targets: HOT_TARGETS },
  'hot/16-processes': { ...hot, processes: 16, tasks: 1, holdMs: 1, warmUp: 6000, defaultLibraries: ['redis-semaphore', 'redlock', 'redisson-async', 'bare-queue'], targets: [requireRatio('rate', 1.2, 1.5), requireRatio('p99', 4, 6)] },

  'queue/25-requests': { ...queue, tasks: 25, rounds: 1, targets: [COMMAND_TARGET] },
  'queue/200-requests': { ...queue, seconds: 3, targets: [requireRatio('rate', 5, 8), requireRatio('p99', 5, 10), COMMAND_TARGET] },
  // The polling peer is omitted: it needs longer than a step's timeout to serve 1,000 requests.
  'queue/1000-requests': { ...queue, tasks: 1000, baselineTasks: 25, rounds: 1, seconds: 3, defaultLibraries: ['bare-queue'], targets: [COMMAND_TARGET, requireAtMost('commandGrowth', 1.25)] },
  'queue/5ms-hold': { ...queue, tasks: 50, holdMs: 5, targets: BARE_QUEUE_TARGETS },
  'queue/5ms-hold-delay': { ...queue, tasks: 50, holdMs: 5, delay: 5, targets: BARE_QUEUE_TARGETS },
  'queue/fair': { ...queue, kind: 'fair', targets: OTHER_QUEUE_TARGETS },
  'queue/write': { ...queue, kind: 'write', targets: OTHER_QUEUE_TARGETS },
  // Every `readInterval`-th request takes the read lock.
  'queue/read-write': { ...queue, kind: 'write', readInterval: 2, targets: OTHER_QUEUE_TARGETS },
  // With a 1 ms hold, 4 permits would be limited by workerd's CPU and not by the waiting.
  'queue/semaphore': { ...queue, kind: 'semaphore', permits: 4, holdMs: 5, targets: OTHER_QUEUE_TARGETS },

  'renew/100k': { ...held, locks: 100_000, rounds: 3, pauseBeforeRound: 3500, defaultLibraries: ['redis-semaphore-pipelined', ...ASYNC], targets: [requireRatio('clientCpu', 5, 10)] },

  'request/one-lock': { ...requests, tasks: 20, targets: [requireRatio('clientCpu', 1.5, 2)] },
  'request/800-overlapping': { ...requests, tasks: 800, baselineTasks: 100, targets: [requireRatio('clientCpu', 1.5, 2), requireAtMost('cpuGrowth', 1.25)] },

  'cold/worker-trips': { ...cold, ...countsCommands, runtime: 'workerd', keepsLock: true, defaultLibraries: ['redis-semaphore'], targets: [requireAtMost('roundTrips', 1)] },
  'cold/unclosed-clients': { workload: 'unclosed', clients: 10_000, fixedSeconds: 30, rounds: 1, defaultLibraries: [], targets: [requireAtMost('peakMemory', 400), requireAtMost('descriptors', 200)] },
  'cold/worker': { ...cold, runtime: 'workerd', delay: 30, targets: [requireRatio('p50', 2, 3)] },
  'cold/import': { ...cold, newProcess: true, targets: [requireRatio('p50', 2)] },
};

export const CASES = Object.entries(CASE_OVERRIDES).map(([id, overrides]) => ({
  id,
  ...DEFAULTS,
  ...overrides,
}));
