// Builds one copy of the engine with every bug behind a switch. Enables each in turn, and expects one
// of the fixed seeds to fail. Arguments select bugs by a substring of their names.
import { spawnSync } from 'node:child_process';
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ensureTools, ROOT } from '../../tools/toolchain/index.mjs';
import { BUGS } from './planted-bugs.mjs';
import { plantBugs, RUST_SELECTOR } from './planting.mjs';

const TARGET_DIRECTORY = resolve(process.env.CARGO_TARGET_DIR ?? join(ROOT, 'target'));
const CRATE_COPY = join(TARGET_DIRECTORY, 'planted', 'crate');
const CRATE_PATHS = [
  'Cargo.toml',
  'Cargo.lock',
  'build.rs',
  'src',
  'tests/simulation',
  'tests/support',
];
const CARGO_ARGS =
  'test --locked --profile simulation --test simulation --no-run --message-format=json-render-diagnostics';
// A separate target directory, so that no other build reuses a library with planted bugs.
const env = {
  ...(await ensureTools('rust')),
  CARGO_TARGET_DIR: join(TARGET_DIRECTORY, 'planted', 'target'),
  RUST_BACKTRACE: '0',
};

function runProgram(program, args, extraEnv) {
  const options = { cwd: CRATE_COPY, encoding: 'utf8', maxBuffer: 1 << 28 };
  return spawnSync(program, args.split(' '), { ...options, env: { ...env, ...extraEnv } });
}

/** Returns the path of the simulation's executable. */
function buildPlantedCopy() {
  const sources = plantBugs(BUGS, (file) => readFileSync(join(ROOT, 'src', file), 'utf8'));
  rmSync(CRATE_COPY, { recursive: true, force: true });
  for (const path of CRATE_PATHS) {
    cpSync(join(ROOT, path), join(CRATE_COPY, path), { recursive: true });
  }
  for (const [file, source] of sources) writeFileSync(join(CRATE_COPY, 'src', file), source);
  appendFileSync(join(CRATE_COPY, 'src', 'lib.rs'), RUST_SELECTOR);
  const { status, stdout, stderr } = runProgram('cargo', CARGO_ARGS);
  if (status !== 0) throw new Error(`The copy with planted bugs did not compile:\n${stderr}`);
  const messages = stdout.trim().split('\n');
  return messages.map((line) => JSON.parse(line)).findLast(({ executable }) => executable)
    .executable;
}

/** The first seed that fails and the check that it fails, or null. */
function runSimulation(executable, extraEnv) {
  const { status, stdout, stderr } = runProgram(executable, '--nocapture every_seed', extraEnv);
  if (status === 0) return null;
  const [, seed, check] = /seed (\d+) failed: (.*?): /.exec(stdout) ?? [];
  if (!seed) throw new Error(`The simulation failed without a failing seed:\n${stderr}`);
  return { seed: Number(seed), check };
}

const filters = process.argv.slice(2);
const selected = [...BUGS.entries()].filter(
  ([, [name]]) => !filters.length || filters.some((part) => name.includes(part)),
);
if (selected.length === 0) throw new Error(`No bug name contains ${filters.join(' or ')}.`);

const executable = buildPlantedCopy();
let caughtCount = 0;
for (const [index, [name]] of selected) {
  const failure = runSimulation(executable, { PLANTED_BUG: `${index}` });
  if (failure && runSimulation(executable, { SEEDS: `${failure.seed}` })) {
    throw new Error(`Seed ${failure.seed} fails with no bug enabled.`);
  }
  console.log(`| ${name} | ${failure ? `${failure.check} | ${failure.seed}` : 'NOT CAUGHT |'} |`);
  if (failure) caughtCount += 1;
  else process.exitCode = 1;
}
console.log(`${caughtCount} of ${selected.length} caught, by seeds that pass without them.`);
