// `npm test` runs every check. `npm test -- clippy tests/support` runs only the named steps, test
// files and directories. An argument that starts with `--` is passed to `node --test`.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { DEFAULT_FLAVOR, FLAVORS } from '../tests/support/redis.mjs';
import { ensureTools, ROOT, runCommand } from './toolchain/index.mjs';

const DENY_WARNINGS = ['--', '-D', 'warnings'];
const FUZZ = '--manifest-path=tests/fuzz/Cargo.toml';

// `tools` are put on the command's PATH. `installs` are only installed beforehand, so that no
// download counts against a test's timeout.
const STEPS = {
  fmt: { tools: ['rust'], command: ['cargo', 'fmt', '--check'] },
  'fmt-fuzz': { tools: ['rust'], command: ['cargo', 'fmt', FUZZ, '--check'] },
  clippy: {
    tools: ['rust'],
    command: ['cargo', 'clippy', '--locked', '--all-targets', '--all-features', ...DENY_WARNINGS],
  },
  'clippy-fuzz': {
    tools: ['rust'],
    command: [
      ...['cargo', 'clippy', '--locked', FUZZ, '--no-default-features', '--target-dir=target'],
      ...DENY_WARNINGS,
    ],
  },
  biome: { tools: ['packages'], command: ['biome', 'ci', '--error-on-warnings'] },
  types: { tools: ['packages'], command: ['tsc', '-p', '.'] },
  build: {
    tools: ['wasm', 'packages'],
    command: [process.execPath, 'tools/build/package.mjs', '--check'],
  },
  cargo: { tools: ['rust'], command: ['cargo', 'test', '--locked'] },
  simulation: {
    tools: ['rust', 'redis'],
    command: 'cargo test --locked --profile simulation --test simulation -- --nocapture'.split(' '),
  },
  browser: {
    tools: ['wasm', 'chromium', 'websockify'],
    command: [process.execPath, 'tests/integration/runtimes/browser-engine.mjs'],
  },
  demo: { tools: ['redis'], command: [process.execPath, 'tools/demo/run.mjs'] },
  node: {
    tools: ['packages'],
    installs: [DEFAULT_FLAVOR, ...FLAVORS, 'redis-7.2.4', 'kvrocks', 'openssl'],
    // Most test files are idle most of the time, so two at once suit even a small machine.
    command: [
      process.execPath,
      '--test',
      '--test-reporter=spec',
      '--test-timeout=900000',
      '--test-concurrency=2',
    ],
    takesTestFiles: true,
  },
};

function selectSteps(args) {
  const flags = args.filter((arg) => arg.startsWith('--'));
  const names = args.filter((arg) => Object.hasOwn(STEPS, arg));
  const paths = args.filter((arg) => !flags.includes(arg) && !names.includes(arg));
  const isSelected = ([name, step]) =>
    args.length === 0 ||
    names.includes(name) ||
    (step.takesTestFiles && paths.length + flags.length > 0);
  const files = (paths.length > 0 ? paths : [join(ROOT, 'tests')]).flatMap(resolveTestFiles);
  return Object.entries(STEPS)
    .filter(isSelected)
    .map(([name, step]) => ({
      name,
      ...step,
      command: step.takesTestFiles ? [...step.command, ...flags, ...files] : step.command,
    }));
}

function resolveTestFiles(argument) {
  // npm changes to the package root, and sets INIT_CWD to the caller's directory.
  const path = [resolve(process.env.INIT_CWD ?? '', argument), resolve(argument)].find(existsSync);
  const files = path ? findTestFiles(path) : [];
  if (files.length > 0) return files.map((file) => relative(ROOT, file));
  const steps = Object.keys(STEPS).join(', ');
  throw new Error(`"${argument}" has no *.test.mjs files and is not a step (${steps}).`);
}

function findTestFiles(path) {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    return path.endsWith('.test.mjs') ? [path] : [];
  }
  return readdirSync(path)
    .filter((name) => name !== 'node_modules' && !name.startsWith('.'))
    .sort()
    .flatMap((name) => findTestFiles(join(path, name)));
}

async function runTimedStep(name, action) {
  console.log(`\n=== ${name} ===`);
  const start = performance.now();
  let passed = true;
  try {
    await action();
  } catch (error) {
    console.error(error.message);
    passed = false;
  }
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const line = `${passed ? 'ok    ' : 'FAILED'} ${name.padEnd(12)} ${seconds.padStart(6)} s`;
  console.log(line);
  return { passed, line };
}

async function main(args) {
  const steps = selectSteps(args);
  const groups = new Set(steps.flatMap((step) => [...step.tools, ...(step.installs ?? [])]));
  const results = [await runTimedStep('tools', () => ensureTools(...groups))];
  if (!results[0].passed) return false;
  for (const step of steps) {
    const [program, ...rest] = step.command;
    const action = async () => runCommand(program, rest, { env: await ensureTools(...step.tools) });
    results.push(await runTimedStep(step.name, action));
  }
  console.log(`\n=== summary ===\n${results.map(({ line }) => line).join('\n')}`);
  return results.every(({ passed }) => passed);
}

try {
  if (!(await main(process.argv.slice(2)))) process.exitCode = 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
