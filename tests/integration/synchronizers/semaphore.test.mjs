import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertWokenByMessage,
  createArray,
  createUniqueName,
  LONG_DURATION_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  openProxiedClient,
  startContender,
  trackPromise,
  useSharedServer,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const server = useSharedServer();

function setUp(t, total) {
  const name = createUniqueName();
  function createSemaphore(
    permits = total,
    client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS }),
  ) {
    return client.semaphore(name, { permits });
  }
  const semaphore = createSemaphore();
  const getAvailable = async () => (await semaphore.inspect()).available;
  return { name, semaphore, createSemaphore, getAvailable };
}

describe('a semaphore', { concurrency: true }, () => {
  it('never admits more than its total, and serves every waiter', async (t) => {
    const { semaphore, createSemaphore, getAvailable } = setUp(t, 5);
    let [activeCount, maxActiveCount] = [0, 0];
    const runs = [semaphore, createSemaphore(), createSemaphore()].flatMap((lockable) =>
      createArray(30, (index) => {
        const permits = 1 + (index % 4);
        async function holdPermits() {
          activeCount += permits;
          maxActiveCount = Math.max(maxActiveCount, activeCount);
          await sleep(2);
          activeCount -= permits;
        }
        return lockable.run(holdPermits, { permits });
      }),
    );
    await Promise.all(runs);
    assert.ok(
      maxActiveCount === 4 || maxActiveCount === 5,
      `${maxActiveCount} permits were held concurrently`,
    );
    assert.equal(await getAvailable(), 5);
  });

  it('wakes as many waiters as a release has permits for', (t) =>
    assertWokenByMessage(async () => {
      const { semaphore, createSemaphore } = setUp(t, 12);
      const lease = await semaphore.acquire({ permits: 12 });
      const client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS });
      const waiter = createSemaphore(12, client);
      const wait = () => Promise.all(createArray(12, () => waiter.acquire()));
      return { client, wait, release: () => lease.release() };
    }));

  it("passes from each of one client's waiters to the next by message", (t) =>
    assertWokenByMessage(async () => {
      const { semaphore, createSemaphore } = setUp(t, 2);
      const lease = await semaphore.acquire({ permits: 2 });
      const client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS });
      const waiter = createSemaphore(2, client);
      const runOnce = (_, index) => waiter.run(() => {}, { permits: 1 + (index % 2) });
      const wait = () => Promise.all(Array.from({ length: 8 }, runOnce));
      return { client, wait, release: () => lease.release() };
    }));

  it('serves a large request under continuous small ones', async (t) => {
    const { semaphore, createSemaphore } = setUp(t, 3);
    let [isStopped, activeCount] = [false, 0];
    const second = createSemaphore();
    const loops = [semaphore, semaphore, second, second].map(async (lockable, index) => {
      while (!isStopped) {
        await lockable.run(async () => {
          activeCount++;
          await sleep(15 + 4 * index);
          activeCount--;
        });
      }
    });
    try {
      for (const largeRequester of [createSemaphore(), semaphore]) {
        await waitUntil(() => activeCount > 1, { interval: 2 });
        await largeRequester.run(() => assert.equal(activeCount, 0), { permits: 3 });
      }
    } finally {
      isStopped = true;
      await Promise.all(loops);
    }
  });

  it('frees the reservation of a waiter that is cancelled or killed', async (t) => {
    const { name, semaphore, createSemaphore } = setUp(t, 1);
    const isReserved = () => server.call('EXISTS', `leasehold_next:{${name}}`);
    const lease = await semaphore.acquire();
    const controller = new AbortController();
    trackPromise(createSemaphore().acquire({ signal: controller.signal }));
    await waitUntil(isReserved);
    controller.abort();
    await waitUntil(async () => !(await isReserved()));
    const victimProcess = startContender(t, server.url, 'semaphore', name, { ttl: MEDIUM_TTL_MS });
    await waitUntil(isReserved, { timeout: LONG_DURATION_MS });
    await victimProcess.stop();
    assert.ok((await server.call('PTTL', `leasehold_next:{${name}}`)) <= 3_000);
    await lease.release();
    await semaphore.run(() => {});
  });

  it('renews one lease while another expires', async (t) => {
    const { semaphore, createSemaphore, getAvailable } = setUp(t, 5);
    const renewedLease = await semaphore.acquire({ permits: 2, ttl: MEDIUM_TTL_MS });
    const fixedLease = await semaphore.acquire({ permits: 3, ttl: MEDIUM_TTL_MS, renew: false });
    await createSemaphore().acquire({ permits: 3 });
    assert.equal(fixedLease.held, false);
    await assert.rejects(fixedLease.release(), { code: 'LOST' });
    await sleep(MEDIUM_TTL_MS / 2);
    await renewedLease.extend();
    assert.equal(await getAvailable(), 0);
  });

  it('counts a lost grant and a lost release of several permits once', async (t) => {
    const { createSemaphore, getAvailable } = setUp(t, 400);
    const { proxy, client } = await openProxiedClient(t, server, { ttl: LONG_DURATION_MS });
    const [, lease] = await Promise.all([
      proxy.dropNextReply(/^EVAL/),
      createSemaphore(400, client).acquire({ permits: 300 }),
    ]);
    assert.equal(await getAvailable(), 100);
    await Promise.all([proxy.dropNextReply(/^EVAL/), lease.release()]);
    assert.equal(await getAvailable(), 400);
  });

  it('reports a conflicting total, and changes nothing', async (t) => {
    const { semaphore, createSemaphore, getAvailable } = setUp(t, 3);
    await semaphore.acquire();
    await assert.rejects(createSemaphore(7).acquire(), {
      code: 'INVALID_ARGUMENT',
      message: /3.*setPermits/,
    });
    assert.equal(await getAvailable(), 2);
  });

  it('shrinks below what is held, and grants nothing until enough is released', async (t) => {
    const { semaphore, createSemaphore } = setUp(t, 3);
    const [first, second] = [await semaphore.acquire({ permits: 2 }), await semaphore.acquire()];
    await createSemaphore().setPermits(1);
    await first.extend();
    await first.release();
    assert.equal(await createSemaphore(1).tryAcquire(), null);
    await second.release();
    assert.ok(await createSemaphore(1).tryAcquire());
    assert.equal(await createSemaphore(1).tryAcquire(), null);
  });

  it('admits its own waiter when it grows', async (t) => {
    const { semaphore, createSemaphore } = setUp(t, 1);
    await semaphore.acquire();
    const client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS });
    const growing = createSemaphore(1, client);
    const waiting = trackPromise(growing.acquire());
    await waitUntilWaiterSleeps(client);
    await growing.setPermits(2);
    assert.equal((await waiting).held, true);
  });

  it('rebuilds a count that was evicted from the leases that remain', async (t) => {
    const { name, semaphore, createSemaphore } = setUp(t, 3);
    await semaphore.acquire({ permits: 2 });
    await server.call('DEL', name);
    assert.equal(await createSemaphore().tryAcquire({ permits: 2 }), null);
    assert.ok(await createSemaphore().tryAcquire());
  });
});
