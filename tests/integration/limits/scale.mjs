// npm run scale -- [--max-size 100000] [workload... | renewing]
import { parseArgs } from 'node:util';
import { MAX_BYTES_PER_LOCK, measureWorkload } from './measure.mjs';
import { WORKLOADS } from './workloads.mjs';

const SIZES = [10_000, 100_000, 1_000_000];
const MILLION_SCALE_WORKLOADS = ['held', 'waiters', 'waiters-on-many'];
/** The maximum growth of the cost per item when `size` grows tenfold. Quadratic would be 10. */
const MAX_COST_GROWTH = 3;
const RENEWING = { size: 100_000, holdMs: 30_000 };

const { values, positionals } = parseArgs({
  options: { 'max-size': { type: 'string', default: '1000000' } },
  allowPositionals: true,
});
const validNames = [...Object.keys(WORKLOADS), 'renewing'];
const selectedNames = positionals.length > 0 ? positionals : validNames;
if (
  !(values['max-size'] >= SIZES[0]) ||
  !selectedNames.every((name) => validNames.includes(name))
) {
  console.error(`npm run scale -- [--max-size 100000] [${validNames.join(' ')}]`);
  process.exit(2);
}

const failures = [];
const formatNumber = (number) => Math.round(number).toLocaleString('en');

async function measureScaling(workload) {
  const maxSize = Math.min(
    values['max-size'],
    MILLION_SCALE_WORKLOADS.includes(workload) ? SIZES[2] : SIZES[1],
  );
  let previousCosts;
  for (const size of SIZES.filter((candidate) => candidate <= maxSize)) {
    const label = `${workload} | ${formatNumber(size)}`;
    const { cpu, bytes, served } = await measureWorkload(workload, size);
    const unitCosts = {
      'client CPU': cpu.client / size,
      'server CPU': cpu.server / size,
      memory: (bytes.js + bytes.wasm) / size,
    };
    const [client, server] = [cpu.client, cpu.server].map((total) => (total / size).toFixed(1));
    const memory = `${formatNumber(bytes.js / size)} + ${formatNumber(bytes.wasm / size)}`;
    console.log(`| ${label} | ${client} | ${server} | ${memory} |`);
    if (served !== size) failures.push(`${label}: served ${served}`);
    if (workload === 'held' && unitCosts.memory >= MAX_BYTES_PER_LOCK)
      failures.push(`${label}: too large`);
    for (const [metric, cost] of Object.entries(previousCosts ? unitCosts : {})) {
      // Costs under one microsecond are measurement noise.
      if (cost > MAX_COST_GROWTH * Math.max(previousCosts[metric], 1))
        failures.push(`${label}: ${metric} grew superlinearly`);
    }
    previousCosts = unitCosts;
  }
}

async function measureRenewal() {
  const { size, holdMs } = RENEWING;
  const { counters, served, keys } = await measureWorkload('held', size, { holdMs });
  console.log(
    `\n${formatNumber(size)} held for ${holdMs / 1000} s with default settings: ` +
      `${formatNumber(counters.renewals)} renewals, ${formatNumber(counters.losses)} lost`,
  );
  // The other key is the token counter.
  if (counters.losses > 0 || served !== size || keys !== size + 1) {
    failures.push(`renewing: ${keys} keys, served ${served}`);
  }
}

console.log(
  '| Workload | Size | Client CPU, µs each | Server CPU, µs each | Bytes each, JS + wasm |',
);
console.log('| --- | --: | --: | --: | --: |');
for (const name of selectedNames) {
  await (name === 'renewing' ? measureRenewal() : measureScaling(name)).catch((error) =>
    failures.push(`${name}: ${error.message}`),
  );
}
if (failures.length > 0) console.error(`\nFAILED\n${failures.join('\n')}`);
process.exitCode = failures.length > 0 ? 1 : 0;
