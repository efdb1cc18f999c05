// One interface to every runtime. `start(certificates)` returns `{ run(job, input), stop() }` for
// the jobs of fixtures/jobs.mjs, on a runtime that trusts the CA of `certificates`.
import { ensureTools, findExecutable } from '../../../tools/toolchain/index.mjs';
import { runAndCapture } from '../packaging/project.mjs';
import { startChromium } from './chromium.mjs';
import { getFixturePath, project } from './project.mjs';
import { bundleWorker, startWorker } from './workerd.mjs';

function createProcessHost(name, [program, ...args], { socketArgs = () => [] } = {}) {
  /** Resolves with the script's stdout once it exits. */
  async function runScript(script, scriptArgs, variables, runtimeArgs = []) {
    const env = {
      ...(await ensureTools('packages')),
      DENO_NO_UPDATE_CHECK: '1',
      DO_NOT_TRACK: '1',
      ...variables,
    };
    return runAndCapture(
      findExecutable(program, env),
      [...args, ...runtimeArgs, script, ...scriptArgs],
      {
        cwd: project,
        env,
      },
    );
  }
  const start = ({ ca }) => ({
    async run(job, input) {
      const caVariables = { NODE_EXTRA_CA_CERTS: ca.certFile, DENO_CERT: ca.certFile };
      const { protocol, pathname } = new URL(input.target);
      const permissionArgs = protocol === 'unix:' ? socketArgs(pathname) : [];
      const request = JSON.stringify([job, input]);
      return JSON.parse(
        await runScript(getFixturePath('process.mjs'), [request], caVariables, permissionArgs),
      );
    },
    stop() {},
  });
  return {
    name,
    supports: { tcp: true, unix: true, tlsOptions: true },
    start,
    runScript,
  };
}

export const PROCESSES = [
  createProcessHost('Node', ['node']),
  createProcessHost('Deno', ['deno', 'run', '--no-prompt', '--allow-net'], {
    socketArgs: (path) => [`--allow-read=${path}`, `--allow-write=${path}`],
  }),
  createProcessHost('Bun', ['bun', '--no-install']),
];

const workerd = {
  name: 'workerd',
  supports: { tcp: true },
  async start({ ca }) {
    const files = await bundleWorker(getFixturePath('jobs-worker.mjs'));
    const { call, stop } = await startWorker(files, { caFile: ca.certFile });
    return { run: call, stop };
  },
};

export const chromium = {
  name: 'Chromium',
  supports: {},
  async start({ server }) {
    const args = [getFixturePath('page.mjs'), '--bundle', '--format=esm', '--outfile=page.js'];
    await runAndCapture('esbuild', args, { cwd: project, env: await ensureTools('packages') });
    const { call, stop } = await startChromium(project, server?.cert);
    return { run: (job, input) => call('/page.js', job, input), stop };
  },
};

export const HOSTS = [...PROCESSES, workerd, chromium];
