// Headless Chromium, on a page that a test serves.
import { createHash, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { ensureTools, ROOT } from '../../../tools/toolchain/index.mjs';
import { createTemporaryDirectory, spawnWithCleanup } from '../../support/cleanup.mjs';
import { LOOPBACK } from '../../support/ports.mjs';
import { withTimeout } from '../../support/wait.mjs';

const { args: FLAGS } = JSON.parse(readFileSync(join(ROOT, 'webdriver.json')))[
  'goog:chromeOptions'
];

// The page long-polls /next for a call; each request's body is the previous call's result.
const PAGE = `<!doctype html><script type="module">
for (let result = {}; ; ) {
  const reply = await fetch('/next', { method: 'POST', body: JSON.stringify(result) });
  const { path, name, input } = await reply.json();
  result = await import(path)
    .then((module) => module[name](input))
    .then((value) => ({ value }), (error) => ({ error: error.stack ?? String(error) }));
}
</script>`;

/** Serves the modules in `directory`. The browser additionally trusts only `certificate` (PEM). */
export async function startChromium(directory, certificate) {
  const server = createServer((request, response) => {
    if (request.url === '/next') server.emit('next', request, response);
    else if (request.url === '/') response.setHeader('content-type', 'text/html').end(PAGE);
    else if (!request.url.endsWith('js')) response.writeHead(404).end();
    else {
      response.setHeader('content-type', 'text/javascript');
      response.end(readFileSync(join(directory, request.url)));
    }
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const args = [
    ...FLAGS,
    '--headless',
    '--no-sandbox',
    `--user-data-dir=${createTemporaryDirectory().path}`,
    ...(certificate
      ? [`--ignore-certificate-errors-spki-list=${computeKeyHash(certificate)}`]
      : []),
    `http://${LOOPBACK}:${server.address().port}/`,
  ];
  const child = spawnWithCleanup('chromium', args, {
    env: await ensureTools('chromium'),
    stdio: 'ignore',
  });
  let pendingResponse;
  async function waitForResult() {
    const [request, response] = await withTimeout(240_000, once(server, 'next'), 'the page');
    pendingResponse = response;
    return json(request);
  }
  let queue = waitForResult();
  return {
    /** Calls an export of the module at `path`. Calls run one after another. */
    async call(path, name, input) {
      queue = queue.then(() => {
        pendingResponse.end(JSON.stringify({ path, name, input }));
        return waitForResult();
      });
      const { value, error } = await queue;
      if (error) throw new Error(`In Chromium: ${error}`);
      return value;
    },
    async stop() {
      child.kill('SIGTERM');
      await child.exited;
      server.close().closeAllConnections();
    },
  };
}

function computeKeyHash(certificate) {
  const key = new X509Certificate(certificate).publicKey.export({ type: 'spki', format: 'der' });
  return createHash('sha256').update(key).digest('base64');
}
