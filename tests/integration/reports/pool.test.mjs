// These shift the process's wall clock, so they run sequentially.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  openClient,
  shiftWallClock,
  stopAfter,
  waitUntilKeyExists,
} from '../../support/fixture/index.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** A client whose pool has grown to three, because each connection was blocked in WAIT. */
async function openClientWithGrownPool(t) {
  const [primary, replica] = (await stopAfter(t, startReplicated())).servers;
  const proxy = await stopAfter(t, startProxy(primary));
  const locks = openClient(t, proxy.url, {
    ttl: LONG_DURATION_MS,
    replicaTimeout: LONG_TIMEOUT_MS,
    replicas: 1,
  });
  replica.pause();
  const burst = [];
  for (const name of ['a', 'b', 'c']) {
    burst.push(locks.lock(name).run(() => {}));
    await waitUntilKeyExists(primary, name);
  }
  replica.resume();
  await Promise.all(burst);
  assert.ok(proxy.openConnections >= 3);
  return { proxy, locks };
}

test('a pool shrinks back under light traffic', async (t) => {
  const { proxy, locks } = await openClientWithGrownPool(t);
  proxy.clearCounts();
  for (let step = 0; step < 20; step++) {
    shiftWallClock(t, 2_000);
    await locks.lock('job').run(() => {});
  }
  assert.equal(locks.stats().gauges.connections, 1);
  await waitUntil(() => proxy.openConnections === 1);
  assert.equal(proxy.connections, 0);
});

test('closed connections are not reused', async (t) => {
  const { proxy, locks } = await openClientWithGrownPool(t);
  proxy.reset();
  proxy.clearCounts();
  await locks.lock('job').run(() => {}, { wait: 20_000 });
  assert.ok(proxy.connections > 0);
  assert.equal(locks.stats().gauges.connections, proxy.openConnections);
});
