// A contender with latency, on one side, against a lock that the other side keeps busy.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import {
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  stopAfter,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { assertNotStarved, GRANT_COUNT, startDelayedProxy } from '../queue/contention.mjs';
import { NAME, openQueueClient } from '../queue/fixture.mjs';

export function defineLatencyTests(getJvm) {
  it('Java with latency is granted beside 3 loops of ours', (t) =>
    assertNotStarved(t, 'a long-lived client', async (url) => {
      const java = await (await getJvm().connect(url))('lock', NAME);
      return async (hold) => {
        assert.equal(await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS), true);
        await hold();
        await java.release();
      };
    }));

  it('our client with latency is granted beside 2 loops of Java', async (t) => {
    const server = await stopAfter(t, startRedis());
    const createThread = await getJvm().connect(server.url);
    const threads = [await createThread('lock', NAME), await createThread('lock', NAME)];
    const readCounter = async () => Number(await server.call('GET', 'counter'));
    await server.call('SET', 'counter', 0);
    const loops = trackPromise(
      Promise.all(threads.map((java, index) => java.call('increment', 'counter', `java${index}`))),
    );
    const lock = openQueueClient(t, (await startDelayedProxy(t, server)).url).lock(NAME);
    try {
      for (let index = 0; index < GRANT_COUNT; index++) {
        const initialCount = await readCounter();
        await waitUntil(async () => (await readCounter()) > initialCount + 3);
        await lock.run(async (lease) => {
          const count = await readCounter();
          await lease.extend();
          assert.equal(await readCounter(), count);
        });
      }
    } finally {
      await Promise.all(threads.map((java) => java.call('stop')));
    }
    await loops;
  });
}
