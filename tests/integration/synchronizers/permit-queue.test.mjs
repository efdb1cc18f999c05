// The wait queue of semaphores and permits: order, wakeups, dead waiters and command counts.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  createArray,
  createUniqueName,
  LONG_DURATION_MS,
  openLongWaitClient,
  openProxiedClient,
  stopAfter,
  trackPromise,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';

const server = useSharedServer();
const WAITER_TTL_MS = 3_000;
const OPTIONS = { ttl: LONG_DURATION_MS };

/** `(client, name, total) => acquire` by kind. `acquire` resolves with a function that releases. */
const ACQUIRE_FACTORIES = {
  semaphore: (client, name, total) => async (permits, options) => {
    const semaphore = client.semaphore(name, { permits: total });
    const lease = await semaphore.acquire({ permits, ...options });
    return () => lease.release();
  },
  permits: (client, name) => async (count, options) => {
    await client.permits(name).acquire(count, options);
    return () => client.permits(name).release(count);
  },
};

async function setUp(t, kind, total, redis = server) {
  const [name, client] = [createUniqueName(), openLongWaitClient(t, redis.url, OPTIONS)];
  if (kind === 'permits') await client.permits(name).trySet(total);
  const queueKey = `leasehold:token:queue:${name}`;
  const reservationKey = `leasehold_next:{${name}}`;
  const getWaiterCount = () => redis.call('ZCOUNT', queueKey, -(2 ** 52), 2 ** 52);
  return {
    name,
    client,
    queueKey,
    reservationKey,
    getWaiterCount,
    acquire: ACQUIRE_FACTORIES[kind](client, name, total),
    countWaitKeys: () => redis.call('EXISTS', queueKey, reservationKey),
    /** Resolves with `{ waiting }` when the waiter, by default of a new client, is in the queue. */
    async enqueue(permits, options, waitingClient = openLongWaitClient(t, redis.url, OPTIONS)) {
      const expectedCount = (await getWaiterCount()) + 1;
      const acquire = ACQUIRE_FACTORIES[kind](waitingClient, name, total);
      const waiting = trackPromise(acquire(permits, options));
      await waitUntil(async () => (await getWaiterCount()) === expectedCount, { interval: 2 });
      return { waiting };
    },
  };
}

async function getCallCounts(redis) {
  const entries = Object.entries(await redis.getInfo('commandstats'));
  return Object.fromEntries(
    entries
      .map(([key, value]) => [key.replace('cmdstat_', ''), Number(/calls=(\d+)/.exec(value)[1])])
      .filter(([command]) => !/^(config|info)/.test(command)),
  );
}

const sumValues = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);

for (const kind of Object.keys(ACQUIRE_FACTORIES)) {
  describe(`the queue of ${kind}`, { concurrency: 4 }, () => {
    it('serves clients in order of arrival, and leaves no key', async (t) => {
      const { acquire, enqueue, countWaitKeys } = await setUp(t, kind, 3);
      const release = await acquire(3);
      const [order, runs] = [[], []];
      for (const [index, permits] of [2, 3, 1, 3, 2, 2, 3, 1].entries()) {
        const { waiting } = await enqueue(permits);
        runs.push(
          waiting.then((releaseWaiter) => {
            order.push(index);
            return releaseWaiter();
          }),
        );
      }
      await release();
      await Promise.all(runs);
      assert.deepEqual(order, [0, 1, 2, 3, 4, 5, 6, 7]);
      assert.equal(await countWaitKeys(), 0);
    });

    it('wakes only the waiters that fit, and lets none overtake a larger one', async (t) => {
      const { name, acquire, enqueue, getWaiterCount } = await setUp(t, kind, 6);
      const [releaseFirst, releaseSecond] = [await acquire(4), await acquire(2)];
      const waiters = [];
      for (const permits of [1, 2]) waiters.push(await enqueue(permits));
      const [large, small] = [await enqueue(2), await enqueue(1)];
      await releaseFirst();
      await Promise.all(waiters.map(({ waiting }) => waiting));
      await assert.rejects(acquire(1, { wait: 0 }), { code: 'TIMEOUT' });
      assert.equal(await server.call('GET', name), '1');
      assert.equal(await getWaiterCount(), 2);
      await releaseSecond();
      await Promise.all([large.waiting, small.waiting]);
    });

    it('removes a cancelled waiter, and admits those behind it', async (t) => {
      const { acquire, enqueue, countWaitKeys } = await setUp(t, kind, 3);
      await acquire(1);
      const controller = new AbortController();
      await enqueue(3, { signal: controller.signal });
      const { waiting } = await enqueue(2);
      controller.abort();
      await waiting;
      assert.equal(await countWaitKeys(), 0);
    });

    it('expires a run of silent waiters together, whatever their ttl', async (t) => {
      const { acquire, enqueue, countWaitKeys } = await setUp(t, kind, 3);
      const release = await acquire(3);
      const { proxy, client } = await openProxiedClient(t, server, OPTIONS);
      for (const permits of [3, 1, 3, 2]) await enqueue(permits, {}, client);
      const { waiting } = await enqueue(1);
      proxy.blackHole();
      try {
        await release();
        // One expiry after another would take four times WAITER_TTL_MS.
        await withTimeout(2 * WAITER_TTL_MS, waiting, 'the live waiter to be granted');
        await waitUntil(async () => (await countWaitKeys()) === 0, { timeout: 2 * WAITER_TTL_MS });
      } finally {
        await proxy.restore();
      }
    });

    it('gives its keys a ttl of at most 6 s, or 3 s for the reservation', async (t) => {
      const { acquire, enqueue, queueKey, reservationKey } = await setUp(t, kind, 1);
      await acquire(1);
      await enqueue(1);
      for (const [key, maxTtl] of [
        [queueKey, 2 * WAITER_TTL_MS],
        [reservationKey, WAITER_TTL_MS],
      ]) {
        const remaining = await server.call('PTTL', key);
        assert.ok(remaining > 0 && remaining <= maxTtl, `${key}: ${remaining} ms`);
      }
    });
  });

  describe(`the commands of ${kind}`, () => {
    it('are as many for each grant with 100 waiting clients as with 10', async (t) => {
      const redis = await stopAfter(t, startRedis());
      for (const waiterCount of [10, 100]) {
        const { acquire, enqueue } = await setUp(t, kind, 2, redis);
        const release = await acquire(2);
        const runs = [];
        while (runs.length < waiterCount) {
          runs.push((await enqueue(1)).waiting.then((releaseWaiter) => releaseWaiter()));
        }
        await redis.call('CONFIG', 'RESETSTAT');
        await release();
        await Promise.all(runs);
        const commandsPerGrant = sumValues(await getCallCounts(redis)) / waiterCount;
        t.diagnostic(`${commandsPerGrant} commands per grant with ${waiterCount} waiters`);
        assert.ok(commandsPerGrant <= 35, `${commandsPerGrant} with ${waiterCount} waiters`);
      }
    });
  });
}

describe("a semaphore's queue", { concurrency: 4 }, () => {
  it('is not read by an uncontended acquire or release', async (t) => {
    const redis = await stopAfter(t, startRedis());
    for (const [total, expectedCount] of [
      [1, 14],
      [5, 15],
    ]) {
      const { acquire } = await setUp(t, 'semaphore', total, redis);
      await (await acquire(1))();
      await redis.call('CONFIG', 'RESETSTAT');
      await (await acquire(1))();
      const counts = await getCallCounts(redis);
      assert.equal(sumValues(counts), expectedCount, JSON.stringify(counts));
    }
  });

  it('is counted by inspect', async (t) => {
    const { name, client, acquire, enqueue } = await setUp(t, 'semaphore', 2);
    await acquire(2);
    for (const permits of [1, 2, 1]) await enqueue(permits);
    assert.equal((await client.semaphore(name, { permits: 2 }).inspect()).waiters, 3);
  });

  const UPDATES = {
    setPermits: (semaphore) => semaphore.setPermits(6),
    forceRelease: (semaphore) => semaphore.forceRelease(),
    delete: (semaphore) => semaphore.delete(),
    expiry: () => {},
  };
  for (const [title, update] of Object.entries(UPDATES)) {
    it(`admits the waiters that fit after ${title}`, async (t) => {
      const { name, client, acquire, enqueue, getWaiterCount } = await setUp(t, 'semaphore', 3);
      await acquire(3, title === 'expiry' ? { ttl: 4_000, renew: false } : {});
      const [first, second, third] = [await enqueue(2), await enqueue(1), await enqueue(1)];
      await update(client.semaphore(name, { permits: 3 }));
      await Promise.all([first.waiting, second.waiting]);
      assert.deepEqual([third.waiting.settled, await getWaiterCount()], [false, 1]);
    });
  }

  it('rejects a waiter that exceeds a reduced total, and serves the next', async (t) => {
    const { name, client, acquire, enqueue, countWaitKeys } = await setUp(t, 'semaphore', 5);
    await acquire(1);
    const [large, small] = [await enqueue(5), await enqueue(1)];
    await client.semaphore(name, { permits: 5 }).setPermits(2);
    await assert.rejects(large.waiting, { code: 'INVALID_ARGUMENT', message: /has 2 permits/ });
    await small.waiting;
    assert.equal(await countWaitKeys(), 0);
  });
});

it('a request for more permits than exist blocks later ones until its timeout', async (t) => {
  const { name, client, enqueue, countWaitKeys } = await setUp(t, 'permits', 2);
  const large = await enqueue(100, { wait: 2_000 });
  const smallWaiters = await Promise.all(
    createArray(2, async () => {
      await client.permits(name).acquire(1);
      return large.waiting.settled;
    }),
  );
  assert.deepEqual(smallWaiters, [true, true]);
  await assert.rejects(large.waiting, { code: 'TIMEOUT' });
  assert.equal(await countWaitKeys(), 0);
});
