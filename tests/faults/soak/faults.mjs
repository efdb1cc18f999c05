// The faults injected into a server group. Each has ended when its promise resolves.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { TTL } from './workloads.mjs';

const pickRandom = (items) => items[randomInt(items.length)];

/** The fault lasts between 0 and 1.5 times the ttl. */
function createTemporaryFault(applyFault) {
  return async ({ proxy }) => {
    applyFault(proxy);
    await sleep(randomInt(1.5 * TTL));
    await proxy.restore();
  };
}

const FAULTS = {
  reset: ({ proxy }) => proxy.reset(),
  'black hole': createTemporaryFault((proxy) => proxy.blackHole()),
  'lost replies': async ({ proxy }) => {
    proxy.blackHole('replies');
    await sleep(randomInt(500));
    proxy.reset();
    await proxy.restore();
  },
  delay: createTemporaryFault((proxy) => proxy.delay(randomInt(300))),
  outage: createTemporaryFault((proxy) => proxy.stop()),
  'script flush': (server) => server.call('SCRIPT', 'FLUSH'),
};

const RESTART = { restart: (server) => server.restart() };
// Replaces restarts under Sentinel, where a primary that restarts empty wipes its replicas. The
// sentinels may abort a failover, so the clients' counters give the actual number.
const FAILOVER = {
  'failover request': (_, { sentinels, target }) =>
    pickRandom(sentinels)
      .call('SENTINEL', 'FAILOVER', target.name)
      .catch((error) => {
        if (!/^(INPROG|NOGOODSLAVE)/.test(error.message)) throw error;
      }),
};

/** Injects the faults round-robin until `isFinished()`, and counts them in `counts`. */
export async function injectFaults(group, counts, isFinished) {
  const faults = Object.entries({ ...FAULTS, ...(group.sentinels ? FAILOVER : RESTART) });
  for (let index = randomInt(faults.length); !isFinished(); index++) {
    const [name, injectFault] = faults[index % faults.length];
    await injectFault(pickRandom(group.servers), group);
    counts[name] = (counts[name] ?? 0) + 1;
    // A proxy records every command, which would grow without bound.
    for (const { proxy } of group.servers) proxy.clearCounts();
    await sleep(randomInt(2 * TTL));
  }
}
