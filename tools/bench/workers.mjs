// Runs a library in workerd, with the same `call(message)` and `stop()` as in processes.mjs.
import { builtinModules } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import pidusage from 'pidusage';
import workerd from 'workerd';
import { sendRequests } from '../../tests/support/http-load.mjs';
import { startWorkerd } from '../../tests/support/workerd.mjs';
import { ROOT } from '../toolchain/index.mjs';
import { REQUEST_WORKLOADS } from './worker/requests.mjs';

const BENCH_DIRECTORY = join(ROOT, 'tools/bench');

async function bundleWorker(adapter) {
  const outfile = join(BENCH_DIRECTORY, '.work/workerd', adapter, 'worker.js');
  await build({
    entryPoints: [join(BENCH_DIRECTORY, 'worker/workerd.mjs')],
    outfile,
    alias: { 'bench:adapter': join(BENCH_DIRECTORY, `adapters/${adapter}.mjs`) },
    external: ['node:*', 'cloudflare:*', '*.wasm', ...builtinModules],
    banner: {
      js: `import { createRequire } from 'node:module'; const require = createRequire('/');`,
    },
    plugins: [
      {
        name: 'workerd-entry',
        setup: (bundler) =>
          bundler.onResolve({ filter: /\/pkg\/node\.js$/ }, () => ({
            path: join(ROOT, 'pkg/workerd.js'),
          })),
      },
    ],
    bundle: true,
    format: 'esm',
    mainFields: ['main'],
    logLevel: 'silent',
  });
  return adapter === 'leasehold' ? [outfile, join(ROOT, 'pkg/leasehold.wasm')] : [outfile];
}

/** Keeps `tasks` requests in flight for `ms`, then waits for their responses. */
async function generateLoad(origin, isContended, { prefix, ms, tasks }) {
  const startTime = performance.now();
  const isRunning = () => performance.now() - startTime < ms;
  const [latencies, holds] = [[], []];
  let operations = 0;
  let timedOperations = 0;
  await sendRequests(origin, {
    concurrency: tasks,
    nextPath() {
      if (!isRunning()) return undefined;
      operations++;
      return isContended ? `/${prefix}` : `/${prefix}:${operations}`;
    },
    onResponse(body, latency) {
      latencies.push(latency);
      if (isContended) holds.push(JSON.parse(body));
      if (isRunning()) timedOperations++;
    },
  });
  // Contention decreases while the last requests finish, so their grants are not part of the rate.
  if (isContended) return { operations, timedOperations, latencies, holds, elapsed: ms };
  return { operations, latencies, elapsed: performance.now() - startTime };
}

export async function startWorker(spec) {
  const worker = await startWorkerd(workerd.default, {
    files: await bundleWorker(spec.adapter),
    compatibilityDate: workerd.compatibilityDate,
    objects: { sessions: 'SessionObject' },
  });
  // A Worker cannot read its own CPU time.
  const readCpuMicros = async () => (await pidusage(worker.pid)).ctime * 1000;
  let round;

  async function measureCpu(action) {
    const before = await readCpuMicros();
    return { ...(await action()), cpu: (await readCpuMicros()) - before };
  }

  async function forwardMessage(message) {
    const request = { method: 'POST', body: JSON.stringify(message) };
    const response = await fetch(new URL(spec.workload, worker.url), request);
    return response.ok ? response.json() : { error: `HTTP ${response.status}` };
  }

  return {
    log: () => worker.log,
    stop: worker.stop,
    call(message) {
      if (message.step === 'before') round = message.argument;
      // The OS reports CPU time with a resolution of 10 ms, too coarse for one cold request.
      if (message.step !== 'measure' || spec.workload === 'cold') return forwardMessage(message);
      return measureCpu(() =>
        spec.workload in REQUEST_WORKLOADS
          ? generateLoad(worker.url, spec.workload === 'queue', round)
          : forwardMessage(message),
      );
    },
  };
}
