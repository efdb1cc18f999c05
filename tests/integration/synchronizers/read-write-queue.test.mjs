// The order in which a read-write lock serves waiters of different clients, and what waiting costs.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertWokenByMessage,
  createArray,
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  openLongWaitClient,
  openProxiedClient,
  startContender,
  trackPromise,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** How long a waiter's entry outlives its last request. */
const WAITER_TTL_MS = 3_000;

const server = useSharedServer();

function setUp(t) {
  const name = createUniqueName();
  const queueKey = `leasehold:token:queue:${name}`;
  const createLock = (
    side,
    client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS }),
  ) => LOCKABLE_FACTORIES[side](client, name);
  const getWaiters = async () =>
    (await server.call('ZRANGE', queueKey, 0, -1)).filter((member) => /^[0-9a-f]+:/.test(member));
  const waitForWaiterCount = (count) =>
    waitUntil(async () => (await getWaiters()).length === count, { timeout: LONG_TIMEOUT_MS });
  /** Queues one new client per entry of `sides`, in order. Resolves with their acquisitions. */
  async function enqueueWaiters(sides, options) {
    const [initialCount, acquisitions] = [(await getWaiters()).length, []];
    for (const side of sides) {
      acquisitions.push(trackPromise(createLock(side).acquire(options)));
      await waitForWaiterCount(initialCount + acquisitions.length);
    }
    return acquisitions;
  }
  const waitUntilNoKeyExists = () =>
    waitUntil(async () => (await server.call('EXISTS', name, queueKey)) === 0);
  return {
    name,
    queueKey,
    createLock,
    getWaiters,
    waitForWaiterCount,
    enqueueWaiters,
    waitUntilNoKeyExists,
  };
}

describe("a read-write lock's queue", { concurrency: 4 }, () => {
  for (const holderSide of ['read', 'write']) {
    it(`after a ${holderSide} lease, serves writers alone and consecutive readers together`, async (t) => {
      const { name, queueKey, createLock, enqueueWaiters } = setUp(t);
      const groups = [['write'], ['read', 'read', 'read'], ['write'], ['write'], ['read', 'read']];
      let leases = [await createLock(holderSide).acquire()];
      const acquisitions = await enqueueWaiters(groups.flat());
      assert.equal((await createLock('read').inspect()).waiters, acquisitions.length);
      for (const group of groups) {
        assert.ok(acquisitions.every(({ settled }) => !settled));
        for (const lease of leases) await lease.release();
        leases = await Promise.all(acquisitions.splice(0, group.length));
      }
      for (const lease of leases) await lease.release();
      assert.equal(await server.call('EXISTS', name, queueKey), 0);
    });
  }

  it('admits more readers together than one script call wakes', async (t) => {
    const { createLock, waitForWaiterCount } = setUp(t);
    const writing = await createLock('write').acquire();
    const acquisitions = createArray(5, () => createLock('read')).flatMap((read) =>
      createArray(60, () => trackPromise(read.acquire())),
    );
    await waitForWaiterCount(acquisitions.length);
    await writing.release();
    assert.ok((await Promise.all(acquisitions)).every(({ held }) => held));
  });

  it('does not let overlapping readers starve a distant writer', async (t) => {
    const { createLock, getWaiters } = setUp(t);
    const { proxy, client } = await openProxiedClient(t, server);
    const read = createLock('read');
    let lease = await read.acquire();
    proxy.delay(100);
    const writing = trackPromise(createLock('write', client).acquire());
    await waitUntil(async () => {
      const isQueued = (await getWaiters()).length > 0;
      const next = await read.tryAcquire();
      if (next) {
        assert.equal(isQueued, false, 'a reader overtook the queued writer');
        await lease.release();
        lease = next;
      }
      return isQueued;
    });
    await lease.release();
    // The lock is free for longer than readers defer to a mere subscriber.
    const reading = trackPromise(read.acquire());
    const writeLease = await writing;
    assert.equal(reading.settled, false);
    await writeLease.release();
    assert.ok((await reading).token > writeLease.token);
  });

  it('removes a cancelled writer, and wakes the readers behind it', (t) =>
    assertWokenByMessage(async () => {
      const { createLock, enqueueWaiters } = setUp(t);
      const [client, controller] = [openLongWaitClient(t, server.url), new AbortController()];
      await createLock('read').acquire();
      await enqueueWaiters(['write'], { signal: controller.signal });
      const wait = () => createLock('read', client).acquire();
      return { client, wait, release: () => controller.abort() };
    }));

  it('leaves no key after cancelled and timed-out waits', async (t) => {
    const { createLock, enqueueWaiters, waitForWaiterCount, queueKey, name } = setUp(t);
    const [lease, controller] = [await createLock('write').acquire(), new AbortController()];
    await enqueueWaiters(['read', 'write', 'read'], { signal: controller.signal });
    await assert.rejects(createLock('write').acquire({ wait: 1_000 }), { code: 'TIMEOUT' });
    controller.abort();
    await waitForWaiterCount(0);
    assert.equal(await server.call('EXISTS', queueKey), 0);
    await lease.release();
    await waitUntil(async () => (await server.call('EXISTS', name, queueKey)) === 0);
  });

  for (const [signal, holderSide] of [
    ['SIGKILL', 'write'],
    ['SIGSTOP', 'write'],
    ['SIGSTOP', 'read'],
  ]) {
    it(`passes a run of waiters that got ${signal} behind a ${holderSide} lease, whatever their ttl`, async (t) => {
      const fixture = setUp(t);
      const lease = await fixture.createLock(holderSide).acquire();
      const children = [];
      for (const side of ['write', 'read', 'write']) {
        children.push(startContender(t, server.url, side, fixture.name, { ttl: LONG_DURATION_MS }));
        await fixture.waitForWaiterCount(children.length);
      }
      const [waiting] = await fixture.enqueueWaiters(['write']);
      for (const child of children) child.sendSignal(signal);
      await lease.release();
      await (await waiting).release();
      await fixture.waitUntilNoKeyExists();
    });
  }

  it('expires when its only waiter has died, and blocks no tryAcquire in the meantime', async (t) => {
    const { name, queueKey, createLock, waitForWaiterCount } = setUp(t);
    const lease = await createLock('read').acquire();
    const child = startContender(t, server.url, 'write', name, { ttl: LONG_DURATION_MS });
    await waitForWaiterCount(1);
    await child.stop();
    const queueTtl = await server.call('PTTL', queueKey);
    assert.ok(queueTtl !== -1 && queueTtl <= 2 * WAITER_TTL_MS, `PTTL is ${queueTtl}`);
    await lease.release();
    assert.ok(await createLock('write').tryAcquire());
  });

  it('serves a writer that was removed while its process was stopped', async (t) => {
    const { name, createLock, waitForWaiterCount } = setUp(t);
    const lease = await createLock('read').acquire();
    const child = startContender(t, server.url, 'write', name, { ttl: LONG_DURATION_MS });
    await waitForWaiterCount(1);
    child.sendSignal('SIGSTOP');
    await createLock('read').run(() => {});
    await waitForWaiterCount(0);
    child.sendSignal('SIGCONT');
    await waitForWaiterCount(1);
    await lease.release();
    assert.ok((await child.nextMessage('acquired')).token > lease.token);
  });
});
