// npm run faults: real faults, on leasehold and its peers. Prints the table in docs/guarantees.md.
import { parseArgs } from 'node:util';
import { ensureTools } from '../../../tools/toolchain/index.mjs';
import { runScenario } from './fixture.mjs';
import { LIBRARIES } from './libraries.mjs';
import { fail } from './results.mjs';
import { CONTENTION } from './scenarios/contention.mjs';
import { NETWORK } from './scenarios/network.mjs';
import { PROCESS } from './scenarios/process.mjs';
import { CONTROL, SERVER } from './scenarios/server.mjs';

const SCENARIOS = { ...CONTROL, ...NETWORK, ...PROCESS, ...SERVER, ...CONTENTION };
const LEASEHOLD = 'leasehold';

const { values, positionals } = parseArgs({
  options: { ours: { type: 'boolean' }, jobs: { type: 'string', default: '6' } },
  allowPositionals: true,
});
const scenarioNames = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
if (!(values.jobs >= 1) || !scenarioNames.every((scenario) => Object.hasOwn(SCENARIOS, scenario))) {
  console.error(
    `npm run faults -- [--ours] [--jobs 6] [scenario...]\n\n${Object.keys(SCENARIOS).join(' ')}`,
  );
  process.exit(2);
}
const libraries = values.ours ? [LEASEHOLD] : Object.keys(LIBRARIES);
if (!values.ours) await ensureTools('packages');

const cells = scenarioNames.flatMap((scenario) =>
  libraries.map((library) => ({ scenario, library })),
);

async function runQueue(queue) {
  for (let cell = queue.shift(); cell; cell = queue.shift()) {
    try {
      Object.assign(cell, await runScenario(SCENARIOS[cell.scenario], cell.library));
    } catch (error) {
      Object.assign(cell, fail('not measured'), { error });
    }
    console.error(`${cell.scenario}, ${cell.library}: ${cell.error?.stack ?? cell.text}`);
  }
}

const concurrentCells = cells.filter(({ scenario }) => !SCENARIOS[scenario].serial);
await Promise.all(Array.from({ length: values.jobs }, () => runQueue(concurrentCells)));
await runQueue(cells.filter(({ scenario }) => SCENARIOS[scenario].serial));

const printRow = (texts) => console.log(`| ${texts.join(' | ')} |`);
printRow(['Fault', ...libraries]);
printRow(Array(libraries.length + 1).fill('---'));
for (const scenario of scenarioNames) {
  printRow([
    SCENARIOS[scenario].title,
    ...cells.filter((cell) => cell.scenario === scenario).map(({ text }) => text),
  ]);
}

const failures = cells.filter(
  ({ library, passed, error }) => error || (library === LEASEHOLD && !passed),
);
for (const { scenario, library, text } of failures)
  console.error(`FAILED ${scenario}, ${library}: ${text}`);
process.exitCode = failures.length > 0 ? 1 : 0;
