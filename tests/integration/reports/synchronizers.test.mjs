import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CONCURRENT,
  getCommandLines,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  openClient,
  SHORT_TTL_MS,
  startClientProcess,
  startFixture,
  stopAfter,
  waitForRenewals,
  waitUntilKeyExists,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startCluster, startQuorum } from '../../support/topologies.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';

const getFairLock = (locks) => locks.lock('job', { fair: true });
const waitForWaiters = (lock, count) =>
  waitUntil(async () => (await lock.inspect()).waiters === count);

describe('synchronizers other than the plain lock', CONCURRENT, () => {
  it("a fair lock's dead waiters expire within their ttl, and later waiters do not busy-wait", async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    const otherLock = getFairLock(createOtherClient());
    const holder = await otherLock.acquire();
    const child = startClientProcess(t, 'queueFairly', server.url, { ttl: SHORT_TTL_MS });
    await waitForWaiters(otherLock, 3);
    await child.stop();
    await holder.release();
    assert.ok((await getFairLock(createClient()).acquire({ wait: 5 * SHORT_TTL_MS })).held);
    assert.ok(getCommandLines(proxy, /^EVAL/).length <= 10);
  });

  it('neither the releaser nor a new client overtakes a fair waiter', async (t) => {
    const { proxy, createClient, createOtherClient } = await startFixture(t);
    const first = getFairLock(createOtherClient());
    const holder = await first.acquire();
    const order = [];
    const waiting = getFairLock(createClient({ timeout: LONG_TIMEOUT_MS })).run(() =>
      order.push('waiter'),
    );
    await waitForWaiters(first, 1);
    proxy.blackHole();
    await holder.release();
    assert.equal(await getFairLock(createOtherClient()).tryAcquire(), null);
    const reacquiring = first.run(() => order.push('releaser'));
    await waitForWaiters(first, 2);
    await proxy.restore();
    await Promise.all([waiting, reacquiring]);
    assert.deepEqual(order, ['waiter', 'releaser']);
  });

  it('a read lease is still renewed after a downgrade', async (t) => {
    const { createClient, createOtherClient } = await startFixture(t);
    const locks = createClient({ ttl: SHORT_TTL_MS });
    const { read, write } = locks.readWriteLock('doc');
    const writer = await write.acquire();
    const reader = await read.acquire({ owner: writer.owner });
    await writer.release();
    await waitForRenewals(locks);
    const otherLock = createOtherClient().readWriteLock('doc');
    assert.ok(reader.held);
    assert.equal(await otherLock.write.tryAcquire(), null);
    assert.ok(await otherLock.read.tryAcquire());
  });

  it('a cancelled multi-lock releases the members that it has acquired', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    await createOtherClient().lock('c').acquire();
    const locks = createClient({ ttl: LONG_DURATION_MS, timeout: LONG_TIMEOUT_MS });
    await locks.ready();
    const controller = new AbortController();
    proxy.blackHole('replies');
    const acquiring = locks.multiLock(['a', 'b', 'c']).acquire({ signal: controller.signal });
    await waitUntilKeyExists(server, 'a');
    controller.abort();
    await assert.rejects(acquiring, { name: 'AbortError' });
    await proxy.restore();
    await Promise.all([waitUntilReleased(server, 'a'), waitUntilReleased(server, 'b')]);
    assert.equal(locks.stats().gauges.held, 0);
  });

  it('a multi-lock takes names in different slots of a cluster', async (t) => {
    const cluster = await stopAfter(
      t,
      startCluster({ primaries: 2, nodeTimeout: LONG_DURATION_MS }),
    );
    const [a, b] = [await cluster.getPrimary('a'), await cluster.getPrimary('b')];
    assert.notEqual(a, b);
    const checkKeys = async () => [await a.call('EXISTS', 'a'), await b.call('EXISTS', 'b')];
    assert.deepEqual(
      await openClient(t, cluster.target).multiLock(['a', 'b']).run(checkKeys),
      [1, 1],
    );
    assert.deepEqual(await checkKeys(), [0, 0]);
  });

  it("a killed process's leased permit returns, and its ownerless one does not", async (t) => {
    const { server, createClient } = await startFixture(t);
    const locks = createClient();
    await locks.permits('pool').trySet(1);
    const child = startClientProcess(t, 'takePermit', server.url, { ttl: SHORT_TTL_MS });
    await child.nextLine('holding');
    const semaphore = locks.semaphore('seats', { permits: 1 });
    assert.equal(await semaphore.tryAcquire(), null);
    await child.stop();
    assert.ok((await semaphore.acquire()).held);
    assert.equal(await locks.permits('pool').available(), 0);
  });

  for (const fault of ['kill', 'pause']) {
    it(`a quorum decides without waiting for an unavailable server (${fault})`, async (t) => {
      const quorum = await stopAfter(t, startQuorum(3));
      const options = {
        timeout: LONG_TIMEOUT_MS,
        connectTimeout: LONG_TIMEOUT_MS,
        ttl: LONG_DURATION_MS,
      };
      const [lock, otherLock] = [0, 1].map(() => openClient(t, quorum.target, options).lock('job'));
      await quorum.servers[0][fault]();
      try {
        const lease = await withTimeout(20_000, lock.acquire());
        assert.equal(await withTimeout(20_000, otherLock.tryAcquire()), null);
        await withTimeout(20_000, lease.release());
      } finally {
        await quorum.servers[0].restart();
      }
    });
  }
});
