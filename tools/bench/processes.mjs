// Starts a library's process. Each has `call(message)`, which resolves with the reply, and
// `stop()`.
import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { ensureTools, ROOT, runCommand } from '../toolchain/index.mjs';
import { startWorker } from './workers.mjs';

const BENCH_DIRECTORY = join(ROOT, 'tools/bench');
const WORK_DIRECTORY = join(BENCH_DIRECTORY, '.work');
const RUNTIME_ARGS = {
  node: [],
  deno: ['run', '--allow-all', '--no-lock', '--node-modules-dir=manual'],
  bun: [],
};

const environments = new Map();
async function getEnvironment(group) {
  if (!environments.has(group)) environments.set(group, await ensureTools(group));
  return environments.get(group);
}

const children = new Set();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

function startProcess(command, args, env) {
  const child = spawn(command, args, { cwd: BENCH_DIRECTORY, env });
  children.add(child);
  let log = '';
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-4000);
  });
  // A write to a dead process is reported through `exited`.
  child.stdin.on('error', () => {});
  const exited = once(child, 'close').then(([code, signal]) => {
    children.delete(child);
    const reason = /^\w*Error.*/m.exec(log)?.[0] ?? 'no error in stderr';
    return { error: `process exited with ${signal ?? code}: ${reason}` };
  });
  return { child, exited, log: () => log };
}

function createStdioChannel({ child, exited, log }) {
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    log,
    async call(message) {
      child.stdin.write(`${JSON.stringify(message)}\n`);
      for (;;) {
        const { value, done } = await lines.next();
        if (done) return exited;
        if (value.startsWith('{')) return JSON.parse(value);
      }
    },
    async stop() {
      // The CPU profile is written only on a normal exit.
      child.stdin.end();
      const timer = setTimeout(() => child.kill('SIGKILL'), 5000);
      await exited;
      clearTimeout(timer);
    },
  };
}

export async function startJavaScript(spec, { profile }) {
  if (spec.runtime === 'workerd') return startWorker(spec);
  const args = RUNTIME_ARGS[spec.runtime];
  const directory = join(BENCH_DIRECTORY, 'profiles', spec.id);
  if (profile) mkdirSync(directory, { recursive: true });
  const profiling = profile ? ['--cpu-prof', `--cpu-prof-dir=${directory}`] : [];
  return createStdioChannel(
    startProcess(
      spec.runtime,
      [...args, ...profiling, 'worker/stdio.mjs'],
      await getEnvironment('packages'),
    ),
  );
}

export async function startJava() {
  const env = await getEnvironment('java');
  const sourceDirectory = join(BENCH_DIRECTORY, 'java');
  const [jarDirectory, classDirectory] = [
    join(
      WORK_DIRECTORY,
      `lib-${hash('sha256', readFileSync(join(sourceDirectory, 'pom.xml'))).slice(0, 12)}`,
    ),
    join(WORK_DIRECTORY, 'classes'),
  ];
  if (!existsSync(jarDirectory)) {
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies';
    await runCommand('mvn', ['-q', '-B', goal, `-DoutputDirectory=${jarDirectory}`], {
      cwd: sourceDirectory,
      env,
    });
  }
  const classPath = ['-cp', [classDirectory, join(jarDirectory, '*')].join(delimiter)];
  const files = readdirSync(sourceDirectory).filter((file) => file.endsWith('.java'));
  await runCommand('javac', [...classPath, '-d', classDirectory, ...files], {
    cwd: sourceDirectory,
    env,
  });
  return createStdioChannel(
    startProcess('java', ['-XX:+UseParallelGC', '-Xms1g', ...classPath, 'Main'], env),
  );
}
