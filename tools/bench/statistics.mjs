// Computes statistics from the rounds, and checks them against a case's targets.
import { isPeer, LIBRARIES } from './libraries.mjs';

const BARE_LOOP_MARGIN = 0.8;

export const METRICS = {
  rate: { label: 'rate', higherIsBetter: true },
  p50: { label: 'p50' },
  p99: { label: 'p99' },
  clientCpu: { label: 'client CPU' },
  serverCpu: { label: 'server CPU' },
  roundTrips: { label: 'round trips per cycle' },
  commandsPerPass: { label: 'commands per pass' },
  commandRate: { label: 'commands/s' },
  commandsPerGrant: { label: 'commands per grant' },
  commandGrowth: { label: 'times the commands at 25 requests' },
  cpuGrowth: { label: 'times the CPU at 100 requests' },
  peakMemory: { label: 'MB at the peak' },
  descriptors: { label: 'descriptors' },
  timers: { label: 'timers' },
  smallestShare: { label: 'smallest share' },
  stuckTasks: { label: 'tasks left waiting' },
};

const sum = (values) => values.reduce((total, value) => total + value, 0);

function computePercentile(values, fraction) {
  return Float64Array.from(values).sort()[Math.floor(values.length * fraction)];
}

/** A hold is `[acquiredAt, releasedAt, isShared]`. All shared holds together count as one holder. */
function checkExclusion(holds, permits) {
  const changes = holds.flatMap(([acquiredAt, releasedAt, isShared]) => [
    [acquiredAt, 1, isShared],
    [releasedAt, -1, isShared],
  ]);
  let [exclusiveCount, sharedCount] = [0, 0];
  for (const [, change, isShared] of changes.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    if (isShared) sharedCount += change;
    else exclusiveCount += change;
    if (exclusiveCount + Math.min(sharedCount, 1) > permits)
      throw new Error(
        `exclusion violated: ${exclusiveCount + sharedCount} holders, limit ${permits}`,
      );
  }
}

/** Returns the statistics of one round. Throws if it violated exclusion or did no operations. */
export function computeStatistics({ reports, timers, before, after, baseline }, spec) {
  const collectField = (field) => reports.flatMap((report) => report[field] ?? []);
  const getCounterDelta = (counter) => after[counter] - before[counter];
  checkExclusion(collectField('holds'), spec.permits);
  const seconds = Math.max(...collectField('elapsed')) / 1000;
  if (spec.workload === 'waiting') return { commandRate: getCounterDelta('commands') / seconds };

  const operations =
    spec.workload === 'held' ? getCounterDelta('expiriesSet') : sum(collectField('operations'));
  if (!(operations > 0)) throw new Error(`no ${spec.unit} in a round`);
  const statistics = {
    p50: computePercentile(collectField('latencies'), 0.5),
    p99: computePercentile(collectField('latencies'), 0.99),
    clientCpu: collectField('cpu').length > 0 ? sum(collectField('cpu')) / operations : undefined,
    serverCpu: getCounterDelta('cpuMicros') / operations,
    timers,
    peakMemory: reports[0].peakMemory,
    descriptors: reports[0].descriptors,
  };
  if (spec.workload !== 'cold') statistics.rate = operations / seconds;
  if (spec.workload === 'sequence' || spec.keepsLock)
    statistics.roundTrips = getCounterDelta('roundTrips') / operations;
  if (spec.workload === 'held' && spec.countsCommands) {
    statistics.commandsPerPass = getCounterDelta('commands') / (operations / spec.locks);
  }
  if (spec.workload === 'queue') {
    statistics.rate = reports[0].timedOperations / seconds;
    statistics.commandsPerGrant = getCounterDelta('executedCommands') / operations;
  }
  if (baseline) {
    const { clientCpu, commandsPerGrant } = computeStatistics(baseline, spec);
    if (commandsPerGrant) statistics.commandGrowth = statistics.commandsPerGrant / commandsPerGrant;
    else statistics.cpuGrowth = statistics.clientCpu / clientCpu;
  }
  if (spec.workload === 'hot') {
    statistics.shares = collectField('shares').map((grants) => grants / operations);
    statistics.smallestShare = Math.min(...statistics.shares) * statistics.shares.length;
    statistics.stuckTasks = sum(collectField('stuckTasks')) || undefined;
  }
  return statistics;
}

/** Returns each metric's median. `shares` comes from the round with the median `smallestShare`. */
export function computeMedians(rounds) {
  const statistics = {};
  for (const metric of Object.keys(METRICS)) {
    const values = rounds.map((round) => round[metric]).filter(Number.isFinite);
    if (values.length > 0) statistics[metric] = computePercentile(values, 0.5);
  }
  statistics.shares = rounds.find(
    (round) => round.smallestShare === statistics.smallestShare,
  )?.shares;
  return statistics;
}

function checkLimit(target, leaseholdStatistics) {
  const value = leaseholdStatistics[target.metric];
  const isMet = 'atMost' in target ? value <= target.atMost : value >= target.atLeast;
  return { target, value, status: isMet ? 'met' : 'missed' };
}

function checkRatio(target, leaseholdStatistics, results) {
  const { metric, category, required, aim, orRatioToBare } = target;
  const computeAdvantage = (a, b) =>
    METRICS[metric].higherIsBetter ? a[metric] / b[metric] : b[metric] / a[metric];
  const [best] = results
    .filter(
      ({ name, statistics }) =>
        statistics && (category ? LIBRARIES[name].category === category : isPeer(name)),
    )
    .sort((a, b) => computeAdvantage(b.statistics, a.statistics) - 1);
  if (!best) return [];
  const ratio = computeAdvantage(leaseholdStatistics, best.statistics);
  const bare = results.find(({ name }) => LIBRARIES[name].category === 'reference')?.statistics;
  const ratioToBare = bare && computeAdvantage(leaseholdStatistics, bare);
  // If the bare loop also misses the ratio, the server or the network is the bottleneck.
  const isBound = bare && computeAdvantage(bare, best.statistics) < required;
  let status = 'missed';
  if (ratio >= aim) status = 'aim met';
  else if (ratio >= required || ratioToBare >= orRatioToBare) status = 'met';
  else if (isBound && !orRatioToBare && ratioToBare >= BARE_LOOP_MARGIN) status = 'bound';
  return { target, peer: best.name, ratio, ratioToBare, status };
}

export function checkTargets({ targets }, results) {
  const leaseholdStatistics = results.find(({ name }) => name === 'leasehold')?.statistics;
  if (!leaseholdStatistics) return [];
  return targets.flatMap((target) =>
    'required' in target
      ? checkRatio(target, leaseholdStatistics, results)
      : checkLimit(target, leaseholdStatistics),
  );
}
