// npm run chaos -- [--failovers=50] [--frozen-replica] [sentinel] [cluster]
import { inspect, parseArgs } from 'node:util';
import { startClusterEnvironment, startSentinelEnvironment } from './environment.mjs';
import { FROZEN_REPLICA } from './faults.mjs';
import { runScenario } from './scenario.mjs';

const ENVIRONMENTS = { sentinel: startSentinelEnvironment, cluster: startClusterEnvironment };

const { values, positionals } = parseArgs({
  options: { failovers: { type: 'string', default: '50' }, 'frozen-replica': { type: 'boolean' } },
  allowPositionals: true,
});
const failovers = Number(values.failovers);
const names = positionals.length > 0 ? positionals : Object.keys(ENVIRONMENTS);
if (!Number.isInteger(failovers) || !names.every((name) => Object.hasOwn(ENVIRONMENTS, name))) {
  console.error('Usage: npm run chaos -- [--failovers=50] [--frozen-replica] [sentinel] [cluster]');
  process.exit(2);
}

const formatCounts = (lists) =>
  Object.entries(lists)
    .map(([kind, list]) => `${list.length} ${kind}`)
    .join(', ');

function formatDurations(durations) {
  const sorted = durations.map(Math.round).sort((a, b) => a - b);
  return `median ${sorted[sorted.length >> 1]} ms, longest ${sorted.at(-1)} ms`;
}

async function runTopology(name) {
  const log = (round) => console.log(`${name} ${round}`);
  const faults = values['frozen-replica'] ? [FROZEN_REPLICA] : undefined;
  const config = { failovers, faults, resharding: name === 'cluster' && !faults, log };
  const { rounds, violations, logs, ...statistics } = await runScenario(ENVIRONMENTS[name], config);
  const recoveryMs = formatDurations(rounds.map((round) => round.recoveryMs));
  console.log(`\n${name}: ${rounds.length} failovers, ${formatCounts(violations)}`);
  console.log({ ...statistics, 'from promotion to the next grant': recoveryMs });
  if (Object.values(violations).flat().length === 0) return;
  console.log(inspect({ violations, rounds }, { depth: null }), logs);
  process.exitCode = 1;
}

for (const { status, reason } of await Promise.allSettled(names.map(runTopology))) {
  if (status === 'fulfilled') continue;
  console.error(reason);
  process.exitCode = 1;
}
