// npm run bench: leasehold against its peers. See USAGE.
import { execFileSync } from 'node:child_process';
import { cpus, totalmem, type } from 'node:os';
import { parseArgs } from 'node:util';
import { ensureTools } from '../toolchain/index.mjs';
import { CASES } from './cases.mjs';
import { LIBRARIES } from './libraries.mjs';
import { formatCase, formatCheck, writeDocs } from './report.mjs';

const USAGE = `npm run bench -- [filter...] [options]

A filter is a group (core), a case (core/hot), or otherwise a substring of a case's name.

  --with a,b     only these libraries (leasehold is not implied)
  --without a,b  all but these
                 "redisson" stands for both of its APIs; the names are:
                 ${Object.keys(LIBRARIES).join(', ')}
  --rounds n     timed rounds of each library
  --seconds s    length of a round
  --cpu-prof     profile leasehold's processes into tools/bench/profiles/ (not in workerd)
  --write        save the table and the chart in docs/
  --verbose      show every round, and the log of a peer that fails
  --list         show the selected cases and their libraries`;

function exitWithUsage(message) {
  console.error(`${message}\n\n${USAGE}`);
  process.exit(2);
}

function parseCommandLine() {
  const [booleanOption, text] = [{ type: 'boolean' }, { type: 'string' }];
  const options = {
    with: text,
    without: text,
    rounds: text,
    seconds: text,
    'cpu-prof': booleanOption,
    write: booleanOption,
    verbose: booleanOption,
    list: booleanOption,
    help: booleanOption,
  };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    exitWithUsage(error.message);
  }
}

function parsePositiveNumber(option, text) {
  if (text === undefined) return undefined;
  return Number(text) > 0
    ? Number(text)
    : exitWithUsage(`--${option} must be a number above 0, not "${text}".`);
}

function findCases(filter) {
  const exact = CASES.filter(({ id }) => id === filter || id.startsWith(`${filter}/`));
  const matches = exact.length > 0 ? exact : CASES.filter(({ id }) => id.includes(filter));
  return matches.length > 0 ? matches : exitWithUsage(`No case matches "${filter}".`);
}

function parseLibraryList(list) {
  return list?.split(',').flatMap((name) => {
    if (name === 'redisson') return ['redisson-async', 'redisson-blocking'];
    return Object.hasOwn(LIBRARIES, name) ? name : exitWithUsage(`Unknown library "${name}".`);
  });
}

async function describeMachine() {
  const env = await ensureTools('redis', 'packages', 'java');
  const programs = { Node: 'node', Deno: 'deno', Bun: 'bun', Java: 'java', Redis: 'redis-server' };
  const versions = Object.entries(programs).map(
    ([name, command]) =>
      `${name} ${/\d+(\.\d+)*/.exec(execFileSync(command, ['--version'], { env }))[0]}`,
  );
  const hardware = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}`;
  return `${hardware}, shared by clients and servers; ${versions.join(', ')}`;
}

const { values, positionals } = parseCommandLine();
if (values.help) {
  console.log(USAGE);
  process.exit(0);
}
const options = {
  rounds: parsePositiveNumber('rounds', values.rounds),
  seconds: parsePositiveNumber('seconds', values.seconds),
  profile: values['cpu-prof'],
  verbose: values.verbose,
};
const [included, excluded = []] = [parseLibraryList(values.with), parseLibraryList(values.without)];
const plan = [...new Set(positionals.length > 0 ? positionals.flatMap(findCases) : CASES)]
  .map((benchCase) => {
    const selected = included ?? [
      'leasehold',
      ...(benchCase.defaultLibraries ?? Object.keys(LIBRARIES)),
    ];
    const names = Object.keys(LIBRARIES).filter(
      (name) =>
        selected.includes(name) && !excluded.includes(name) && LIBRARIES[name].supports(benchCase),
    );
    return { benchCase, names };
  })
  .filter(({ names }) => names.length > 0);
if (plan.length === 0) exitWithUsage('None of these libraries can run these cases.');
if (values.list) {
  for (const { benchCase, names } of plan) console.log(benchCase.id.padEnd(28) + names.join(', '));
  process.exit(0);
}

// The modules below import the packages that this installs.
await ensureTools('packages');
const { measureCase } = await import('./measure.mjs');
const { stopJava } = await import('./library-runner.mjs');
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const outcomes = [];
for (const { benchCase, names } of plan) {
  console.log(`\n${benchCase.id} (at ${Math.round(process.uptime())} s)`);
  outcomes.push(await measureCase(benchCase, names, options));
  console.log(formatCase(outcomes.at(-1)));
}
await stopJava();

console.log(`\nFinished in ${Math.round(process.uptime())} s.`);
for (const { benchCase, results, checks } of outcomes) {
  for (const { name, error } of results.filter(({ error }) => error)) {
    console.log(`${benchCase.id}: ${name} failed: ${error}`);
    if (name === 'leasehold') process.exitCode = 1;
  }
  for (const missed of checks.filter(({ status }) => status === 'missed')) {
    console.log(`${benchCase.id}: ${formatCheck(missed)}`);
  }
}
if (values.write) {
  const command = ['npm run bench --', ...process.argv.slice(2)].join(' ');
  writeDocs(outcomes, { command, machine: await describeMachine() });
}
