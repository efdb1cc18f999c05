// npm run soak -- [--minutes 20] [standalone sentinel cluster quorum]
import { parseArgs } from 'node:util';
import { runSoak, TOPOLOGIES } from './soak.mjs';

/** The limit on growth of the median from the second quarter of the run to the last. */
const MAX_GROWTH_BYTES = 512 * 1024;

const { values, positionals } = parseArgs({
  options: { minutes: { type: 'string', default: '20' } },
  allowPositionals: true,
});
const topologies = positionals.length > 0 ? positionals : Object.keys(TOPOLOGIES);
if (!(Number(values.minutes) > 0) || !topologies.every((name) => Object.hasOwn(TOPOLOGIES, name))) {
  console.error(`npm run soak -- [--minutes 20] [${Object.keys(TOPOLOGIES).join(' ')}]`);
  process.exit(2);
}

const formatKilobytes = (bytes) => `${Math.round(bytes / 1000)} kB`;
const computeMedian = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

const { memory, stats, faults, outcomes, completed, violations, leaks } = await runSoak({
  duration: values.minutes * 60_000,
  topologies,
  cleanupTimeoutMs: 180_000,
  awaitReceipts: true,
  onSample: ({ js, wasm }, progress) =>
    console.log(
      `${Math.round(progress * 100)}%: JavaScript ${formatKilobytes(js)}, wasm ${formatKilobytes(wasm)}`,
    ),
});

const counters = {};
for (const [name, count] of stats.flatMap((client) => Object.entries(client.counters))) {
  counters[name] = (counters[name] ?? 0) + count;
}
console.log({ faults, outcomes, counters });

const problems = [...violations, ...leaks.map((leak) => `leaked: ${leak}`)];
for (const [label, count] of Object.entries(completed)) {
  if (count === 0) problems.push(`never succeeded: ${label}`);
}
for (const kind of ['js', 'wasm']) {
  const samplesPerQuarter = memory.length / 4;
  const [early, late] = [1, 3].map((quarter) =>
    computeMedian(
      memory
        .slice(quarter * samplesPerQuarter, (quarter + 1) * samplesPerQuarter)
        .map((sample) => sample[kind]),
    ),
  );
  console.log(
    `${kind}: ${formatKilobytes(early)} in the second quarter, ${formatKilobytes(late)} in the last`,
  );
  if (late - early > MAX_GROWTH_BYTES)
    problems.push(`${kind} memory grew by ${formatKilobytes(late - early)}`);
}
console.log(problems.length > 0 ? `FAILED\n${problems.join('\n')}` : 'ok: no leaks');
process.exitCode = problems.length > 0 ? 1 : 0;
