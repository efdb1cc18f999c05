import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

/**
 * A loopback port that was free just now. It is below the range that the system gives to
 * outgoing connections, so it stays free while its server is down, and so does the cluster bus
 * port 10,000 above it. The same number is bound for UDP until this process ends, which keeps
 * other test processes from choosing it.
 */
export async function findFreePort() {
  for (;;) {
    const port = randomInt(10_000, 20_000);
    const [reservation, server] = [createSocket('udp4').unref(), createServer()];
    try {
      await once(reservation.bind(port, LOOPBACK), 'listening');
      await once(server.listen(port, LOOPBACK), 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      reservation.close();
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Calls `listen(port)`, again with another port if another process has bound it. */
export async function listenOnFreePort(listen) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await listen(await findFreePort());
    } catch (error) {
      if (attempt === 10 || !/address already in use/i.test(error.message)) throw error;
    }
  }
}
