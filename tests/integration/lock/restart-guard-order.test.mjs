// Calls that wait for the restart guard keep their order.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CONCURRENT,
  createArray,
  getSubscriberCount,
  getUptimeSeconds,
  LONG_DURATION_MS,
  startFixture,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const OPTIONS = { restartGuard: true, wait: LONG_DURATION_MS };
const NEW_SERVER = { skipUptimeWait: true };

describe("after the restart guard's delay", CONCURRENT, () => {
  const lockables = {
    'a fair lock': (client) => client.lock('job', { fair: true }),
    'a semaphore': (client) => client.semaphore('job', { permits: 1 }),
  };
  for (const [kind, getLockable] of Object.entries(lockables)) {
    it(`${kind} grants one client's calls in order`, async (t) => {
      const { createOtherClient } = await startFixture(t, NEW_SERVER);
      const lockable = getLockable(createOtherClient(OPTIONS));
      const [calls, order] = [[], []];
      for (let index = 0; index < 30; index++) {
        calls.push(lockable.run(() => order.push(index)));
        if (index % 3 === 0) await sleep(40);
      }
      await Promise.all(calls);
      assert.deepEqual(order, createArray(30, Number));
    });
  }

  it("a writer precedes another client's later reader", async (t) => {
    const { server, createOtherClient } = await startFixture(t, NEW_SERVER);
    const { read } = createOtherClient({ ...OPTIONS, restartGuard: false }).readWriteLock('job');
    const firstLease = await read.acquire();
    const { write } = createOtherClient(OPTIONS).readWriteLock('job');
    const writing = write.acquire();
    await waitUntil(async () => await getSubscriberCount(server, 'redisson_rwlock:{job}'));
    assert.ok((await getUptimeSeconds(server)) < 10);
    assert.equal(await read.tryAcquire(), null);
    await firstLease.release();
    await writing;
  });
});
