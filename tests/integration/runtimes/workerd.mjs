// Workers, bundled as wrangler would deploy them and run in workerd.
import { on, once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ensureTools } from '../../../tools/toolchain/index.mjs';
import { createTemporaryDirectory } from '../../support/cleanup.mjs';
import { startWorkerd } from '../../support/workerd.mjs';
import { runAndCapture } from '../packaging/project.mjs';

const COMPATIBILITY_DATE = '2026-12-25';

const env = await ensureTools('packages');
const { WebSocket } = await import('ws');

/** Resolves with the paths of what would be uploaded for the Worker at `main`, the script first. */
export async function bundleWorker(main) {
  const { path } = createTemporaryDirectory();
  const [config, outputDirectory] = [join(path, 'wrangler.json'), join(path, 'out')];
  const settings = { name: 'test', main, compatibility_date: COMPATIBILITY_DATE };
  writeFileSync(config, JSON.stringify(settings));
  await runAndCapture(
    'wrangler',
    ['deploy', '--dry-run', '--config', config, '--outdir', outputDirectory],
    {
      cwd: path,
      env: {
        ...env,
        WRANGLER_SEND_METRICS: 'false',
        WRANGLER_SEND_ERROR_REPORTS: 'false',
        // Printing the banner also checks for a newer version.
        WRANGLER_HIDE_BANNER: 'true',
        XDG_CONFIG_HOME: path,
      },
    },
  );
  const modules = readdirSync(outputDirectory).filter((file) => file.endsWith('.wasm'));
  return [basename(main).replace(/\.\w+$/, '.js'), ...modules].map((file) =>
    join(outputDirectory, file),
  );
}

/**
 * Starts a bundle that trusts the CA in `caFile`. Other options go to Miniflare. `log` is the
 * output of the Worker and of workerd.
 */
export async function startWorker(files, { caFile, ...options } = {}) {
  // Miniflare reads this once, when it is first imported.
  if (caFile) process.env.NODE_EXTRA_CA_CERTS = caFile;
  const { convertV4MiniflareOptions, Miniflare } = await import('miniflare');
  const worker = { log: '' };
  const settings = {
    modulesRoot: join(files[0], '..'),
    modules: files.map((path, index) => ({ path, type: index ? 'CompiledWasm' : 'ESModule' })),
    compatibilityDate: COMPATIBILITY_DATE,
    host: '127.0.0.1',
    // Otherwise it downloads sample values for `request.cf`.
    cf: false,
    // A direct socket, because an intermediate Worker would hide a client's disconnect.
    unsafeDirectSockets: [{ host: '127.0.0.1' }],
    handleStructuredLogs({ message }) {
      worker.log += `${message}\n`;
    },
    ...options,
  };
  const miniflare = new Miniflare(convertV4MiniflareOptions(settings));
  const url = await miniflare.unsafeGetDirectURL();
  return Object.assign(worker, {
    url,
    miniflare,
    stop: () => miniflare.dispose(),
    call: createCaller(worker),
  });
}

/** Starts a bundle on a release from before workerd changed its checks across requests. */
export async function startAprilWorker(files, options) {
  const { default: april } = await import('workerd-april');
  const worker = await startWorkerd(april.default, {
    files,
    compatibilityDate: '2026-04-01',
    ...options,
  });
  return Object.assign(worker, { call: createCaller(worker) });
}

/** Returns a function that posts JSON, and resolves with the JSON of a 2xx response. */
function createCaller(worker) {
  return async (path, input = {}, signal = AbortSignal.timeout(120_000)) => {
    // On a busy machine, workerd may close a keep-alive connection just as it is reused.
    const headers = { connection: 'close' };
    const request = { method: 'POST', headers, body: JSON.stringify(input), signal };
    const response = await fetch(new URL(path, worker.url), request);
    if (!response.ok) throw new Error(`${path}: ${await response.text()}\n${worker.log}`);
    return response.json();
  };
}

/**
 * Runs a garbage collection in a Worker with an `inspectorPort`, and resolves with the used heap
 * bytes.
 */
export async function measureLiveHeap({ miniflare }) {
  const socket = new WebSocket(new URL('/core:user:', await miniflare.getInspectorURL()));
  await once(socket, 'open');
  const messages = on(socket, 'message', { signal: AbortSignal.timeout(120_000) });
  async function callInspector(id, method) {
    socket.send(JSON.stringify({ id, method }));
    for (;;) {
      const message = JSON.parse((await messages.next()).value[0]);
      if (message.id === id) return message.result;
    }
  }
  // A snapshot begins with a full collection.
  await callInspector(1, 'HeapProfiler.takeHeapSnapshot');
  const { usedSize } = await callInspector(2, 'Runtime.getHeapUsage');
  // The inspector takes one client at a time.
  socket.close();
  await once(socket, 'close');
  return usedSize;
}
