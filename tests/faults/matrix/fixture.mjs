// The servers and client processes of one scenario for one library. Each client has its own proxy.
import { setTimeout as sleep } from 'node:timers/promises';
import { startScript } from '../../support/child.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { readClock } from '../clock.mjs';

/** Resolves with the result of `scenario.run(fixture)`, and stops all servers and processes. */
export async function runScenario(scenario, library) {
  const resources = [];
  const trackResource = (resource) => resources[resources.push(resource) - 1];
  try {
    const group = scenario.replicated
      ? trackResource(await startReplicated({ proxied: true }))
      : undefined;
    const server = group ? await group.getPrimary() : trackResource(await startRedis());
    async function startClient(clientCount = 1) {
      const proxy = trackResource(await startProxy(server));
      const script = new URL('client.mjs', import.meta.url);
      const child = trackResource(startScript(script, [library, proxy.url, clientCount]));
      await child.nextMessage('ready', { timeout: 120_000 });
      return new ClientProcess(child, proxy);
    }
    // redis-semaphore puts "mutex:" before the name.
    const isLocked = async () => (await server.call('EXISTS', 'lock', 'mutex:lock')) > 0;
    const a = await startClient();
    const b = await startClient(scenario.clientCount);
    return await scenario.run({ server, group, a, b, isLocked });
  } finally {
    for (const resource of resources.reverse()) await resource.stop();
  }
}

class ClientProcess {
  constructor(child, proxy) {
    this.child = child;
    this.proxy = proxy;
  }

  /** Returns the time at which the command was sent. */
  sendCommand(type, details) {
    if (!this.findReport('crashed')) this.child.send({ type, ...details });
    return readClock();
  }

  /** Acquires before any fault is injected. Resolves with the `granted` report. */
  acquireLock() {
    this.sendCommand('acquire');
    return this.child.nextMessage('granted');
  }

  /** Returns the first report with one of `types`. */
  findReport(...types) {
    return this.child.messages.find(({ type }) => types.includes(type));
  }

  /** Like `findReport`, but waits up to `timeoutMs`, or until the process crashes. */
  async waitForReport(timeoutMs, ...types) {
    const deadline = readClock() + timeoutMs;
    while (!this.findReport(...types, 'crashed') && readClock() < deadline) await sleep(10);
    return this.findReport(...types);
  }
}

export function sleepUntil(time) {
  return sleep(Math.max(time - readClock(), 0));
}
