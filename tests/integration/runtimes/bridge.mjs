// Runs websockify as a WebSocket proxy to a server.
import { once } from 'node:events';
import { connect } from 'node:net';
import { ensureTools } from '../../../tools/toolchain/index.mjs';
import { spawnWithCleanup } from '../../support/cleanup.mjs';
import { findFreePort, LOOPBACK } from '../../support/ports.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** Resolves with `{ url, stop }`. With a `certificate`, the URL is a `wss:` one. */
export async function startBridge(server, certificate) {
  const port = await findFreePort();
  const tls = certificate && [
    '--ssl-only',
    '--cert',
    certificate.certFile,
    '--key',
    certificate.keyFile,
  ];
  const args = [...(tls ?? []), `${LOOPBACK}:${port}`, `${server.host}:${server.port}`];
  const child = spawnWithCleanup('websockify', args, {
    env: await ensureTools('websockify'),
    stdio: 'ignore',
  });
  await waitUntil(
    async () => {
      const socket = connect(port, LOOPBACK);
      await once(socket, 'connect');
      return socket.destroy();
    },
    { timeout: 120_000, interval: 100 },
  );
  return {
    url: `${tls ? 'wss' : 'ws'}://${LOOPBACK}:${port}`,
    stop() {
      // On SIGTERM, websockify also terminates its per-connection processes.
      child.kill('SIGTERM');
      return child.exited;
    },
  };
}
