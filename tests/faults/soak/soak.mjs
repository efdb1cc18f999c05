// Runs every synchronizer on every topology under faults, then checks for leaks.
import { setTimeout as sleep } from 'node:timers/promises';
import { startScript } from '../../support/child.mjs';
import { startCluster, startQuorum, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { injectFaults } from './faults.mjs';

const SAMPLE_COUNT = 20;
const TOKEN_COUNTER = /^(leasehold:token|redisson_lock_token:)/;
/** A latch's status key is the receipt of its last count-down, and has a receipt's ttl. */
const RECEIPT = /^leasehold_(receipt|latch):/;
const SENTINEL_CHANNEL = '__sentinel__:hello';

export const TOPOLOGIES = {
  async standalone(options) {
    const group = await startQuorum(1, options);
    return { ...group, target: group.target.quorum[0] };
  },
  sentinel: startSentinel,
  cluster: startCluster,
  quorum: (options) => startQuorum(3, options),
};

/**
 * Resolves with the observations. `leaks` lists what remains `cleanupTimeoutMs` after the last
 * fault, with the clients still open. Without `awaitReceipts`, a receipt only needs a ttl.
 */
export async function runSoak({ duration, topologies, cleanupTimeoutMs, awaitReceipts, onSample }) {
  const groups = {};
  let child;
  const sendRequest = async (type) => {
    child.send(type);
    return (await child.nextMessage(type, { timeout: 120_000 })).result;
  };
  try {
    for (const name of topologies) groups[name] = await TOPOLOGIES[name]({ proxied: true });
    const targets = Object.fromEntries(topologies.map((name) => [name, groups[name].target]));
    child = startScript(new URL('clients.mjs', import.meta.url), [JSON.stringify(targets)]);
    await child.nextMessage('ready', { timeout: 120_000 });

    const faults = {};
    const memory = [];
    const isFinished = () => memory.length === SAMPLE_COUNT;
    async function sampleMemory() {
      while (!isFinished()) {
        await sleep(duration / SAMPLE_COUNT);
        memory.push(await sendRequest('memory'));
        onSample?.(memory.at(-1), memory.length / SAMPLE_COUNT);
      }
    }
    const injectors = Object.values(groups).map((group) => injectFaults(group, faults, isFinished));
    await Promise.all([sampleMemory(), ...injectors]);

    const report = await sendRequest('stop');
    await waitUntil(() => sendRequest('deleteCounts'), { interval: 500 });
    const servers = Object.values(groups).flatMap((group) => group.servers);
    const deadline = performance.now() + cleanupTimeoutMs;
    for (;;) {
      const stats = await sendRequest('stats');
      const serverLeaks = await Promise.all(
        servers.map((server) => findServerLeaks(server, awaitReceipts)),
      );
      const leaks = [...stats.flatMap(findClientLeaks), ...serverLeaks.flat()];
      if (leaks.length === 0 || performance.now() > deadline) {
        return { ...report, faults, memory, stats, leaks };
      }
      await sleep(500);
    }
  } finally {
    await child?.stop();
    await Promise.all(Object.values(groups).map((group) => group.stop()));
  }
}

function findClientLeaks({ topology, gauges }) {
  // A Sentinel client listens for failovers for as long as it is connected.
  const allowed = { connections: Infinity, subscriptions: topology === 'sentinel' ? 1 : 0 };
  return Object.entries(gauges)
    .filter(([gauge, level]) => level > (allowed[gauge] ?? 0))
    .map(([gauge, level]) => `${topology} client: ${gauge} = ${level}`);
}

async function findServerLeaks(server, awaitReceipts) {
  const leaks = [];
  for (const key of await server.call('KEYS', '*')) {
    if (TOKEN_COUNTER.test(key)) continue;
    const ttl = await server.call('PTTL', key).catch((error) => error.message);
    if (awaitReceipts || !RECEIPT.test(key) || ttl === -1) leaks.push(`key ${key}, PTTL ${ttl}`);
  }
  const sharded = Number.parseInt((await server.getInfo('server')).redis_version, 10) >= 7;
  for (const kind of sharded ? ['CHANNELS', 'SHARDCHANNELS'] : ['CHANNELS']) {
    const channels = await server.call('PUBSUB', kind);
    leaks.push(
      ...channels.filter((name) => name !== SENTINEL_CHANNEL).map((name) => `channel ${name}`),
    );
  }
  return leaks;
}
