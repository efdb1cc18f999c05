// Java threads and leasehold clients that continuously contend for one synchronizer.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import {
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const MIN_GRANT_COUNT = 10;

export function defineContentionTest(fixture, kind) {
  it(`${kind}: loses no update, and starves no holder`, async (t) => {
    const { name, java } = await fixture.createPeers(t, kind);
    const threads = [java, await fixture.createThread(kind, name)];
    const counterKey = `{${createUniqueName()}}`;
    const store = await (await fixture.getServer(counterKey)).connect();
    t.after(store.close);
    await store.call('SET', counterKey, 0);

    // All keep running until each has MIN_GRANT_COUNT grants, so that contention never decreases.
    let stopped = false;
    const clientGrantCounts = [0, 0];
    const readJavaGrantCounts = () =>
      Promise.all(threads.map((_, i) => store.call('GET', counterKey + i)));
    async function increment(lock, index) {
      while (!stopped) {
        const lease = await lock.acquire({ ttl: LONG_DURATION_MS });
        await store.call('SET', counterKey, Number(await store.call('GET', counterKey)) + 1);
        clientGrantCounts[index]++;
        await lease.release();
      }
    }
    const loops = trackPromise(
      Promise.all([
        ...threads.map((thread, i) => thread.call('increment', counterKey, counterKey + i)),
        ...clientGrantCounts.flatMap((_, index) => {
          const lock = LOCKABLE_FACTORIES[kind](fixture.openClient(t), name);
          return [increment(lock, index), increment(lock, index), increment(lock, index)];
        }),
      ]),
    );
    const readGrantCounts = async () => [
      ...clientGrantCounts,
      ...(await readJavaGrantCounts()).map(Number),
    ];
    try {
      await waitUntil(async () => (await readGrantCounts()).every((count) => count > 0), {
        timeout: 60_000,
      });
      const initialCounts = await readGrantCounts();
      await waitUntil(
        async () =>
          (await readGrantCounts()).every(
            (count, i) => count >= initialCounts[i] + MIN_GRANT_COUNT,
          ),
        {
          timeout: 60_000,
        },
      );
    } finally {
      stopped = true;
      await Promise.all(threads.map((thread) => thread.call('stop')));
      t.diagnostic(`grants of two clients and two Java threads: ${await readGrantCounts()}`);
    }
    await loops;
    const total = (await readGrantCounts()).reduce((sum, count) => sum + count);
    assert.equal(Number(await store.call('GET', counterKey)), total);
  });
}
