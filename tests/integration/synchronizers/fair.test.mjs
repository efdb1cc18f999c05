import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertIncreasing,
  assertWokenByMessage,
  createArray,
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  openProxiedClient,
  startContender,
  trackPromise,
  useSharedServer,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** How long a waiter's entry outlives its last request. */
const WAITER_TTL_MS = 3_000;

const server = useSharedServer();

async function setUp(t, ttl = LONG_DURATION_MS) {
  const name = createUniqueName();
  const createLock = (client = openLongWaitClient(t, server.url)) =>
    LOCKABLE_FACTORIES.fair(client, name);
  const lock = createLock();
  const getQueue = () => server.call('LRANGE', `redisson_lock_queue:{${name}}`, 0, -1);
  const waitForQueueLength = (count) =>
    waitUntil(async () => (await getQueue()).length === count, {
      timeout: LONG_TIMEOUT_MS,
      interval: 25,
    });
  return {
    name,
    lock,
    createLock,
    getQueue,
    waitForQueueLength,
    lease: await lock.acquire({ ttl }),
  };
}

describe('a fair lock', { concurrency: true }, () => {
  it('is granted to processes in their order of arrival', async (t) => {
    const { name, lease, waitForQueueLength } = await setUp(t);
    const children = [];
    while (children.length < 4) {
      children.push(startContender(t, server.url, 'fair', name, { ttl: LONG_DURATION_MS }));
      await waitForQueueLength(children.length);
    }
    await lease.release();
    const tokens = [lease.token];
    for (const [index, child] of children.entries()) {
      tokens.push((await child.nextMessage('acquired')).token);
      assert.ok(children.slice(index + 1).every(({ messages }) => messages.length === 0));
      child.send('release');
    }
    assertIncreasing(tokens);
  });

  it("interleaves one client's waiters with another's, and a releaser is queued last", async (t) => {
    const { lock, createLock, lease, waitForQueueLength } = await setUp(t);
    const [other, order, runs] = [createLock(), [], []];
    for (const [index, contender] of [lock, other, lock, lock, other, lock].entries()) {
      runs.push(contender.run(() => order.push(index)));
      await waitForQueueLength(index + 1);
    }
    await Promise.all([lease.release(), lock.run(() => order.push(6)), ...runs]);
    assert.deepEqual(order, [0, 1, 2, 3, 4, 5, 6]);
  });

  it('notifies only the head of the queue of a release', async (t) => {
    const { name, createLock, lease, getQueue, waitForQueueLength } = await setUp(t);
    const waits = [];
    while (waits.length < 3) {
      waits.push(trackPromise(createLock().acquire()));
      await waitForQueueLength(waits.length);
    }
    const channels = [];
    const listener = await server.connect(([, , channel]) => channels.push(channel));
    t.after(listener.close);
    const sharedChannel = `redisson_lock__channel:{${name}}`;
    await listener.call('PSUBSCRIBE', `${sharedChannel}*`);
    const [head] = await getQueue();
    await lease.release();
    await waits[0];
    await server.call('PUBLISH', `${sharedChannel}:end`, 0);
    await waitUntil(() => channels.includes(`${sharedChannel}:end`));
    assert.deepEqual(channels, [`${sharedChannel}:${head}`, `${sharedChannel}:end`]);
  });

  it('wakes the head by message', (t) =>
    assertWokenByMessage(async () => {
      const { createLock, lease } = await setUp(t);
      const client = openLongWaitClient(t, server.url);
      return { client, wait: () => createLock(client).acquire(), release: () => lease.release() };
    }));

  it('gives a run of dead waiters one deadline, whatever their ttl', async (t) => {
    const { name, lock, createLock, lease, getQueue, waitForQueueLength } = await setUp(t);
    const victimProcesses = createArray(3, () =>
      startContender(t, server.url, 'fair', name, { ttl: LONG_DURATION_MS }),
    );
    await waitForQueueLength(3);
    const waiting = createLock().acquire({ ttl: LONG_DURATION_MS });
    await waitForQueueLength(4);
    const deadWaiters = (await getQueue()).slice(0, 3);
    await Promise.all(victimProcesses.map((child) => child.stop()));
    const deadlines = await server.call('ZMSCORE', `leasehold_alive:{${name}}`, ...deadWaiters);
    const [seconds, microseconds] = await server.call('TIME');
    assert.ok(Math.max(...deadlines) <= seconds * 1000 + microseconds / 1000 + WAITER_TTL_MS);
    await lease.release();
    assert.equal(await lock.tryAcquire(), null, 'a new call must not bypass the queue');
    await (await waiting).release();
    assert.deepEqual(await server.call('KEYS', `*{${name}}*`), []);
  });

  it('serves a waiter that was removed while its process was stopped', async (t) => {
    const { name, createLock, lease, getQueue, waitForQueueLength } = await setUp(t);
    const child = startContender(t, server.url, 'fair', name, { ttl: LONG_DURATION_MS });
    await waitForQueueLength(1);
    const waiting = createLock().acquire({ ttl: LONG_DURATION_MS });
    await waitForQueueLength(2);
    child.sendSignal('SIGSTOP');
    await lease.release();
    const nextLease = await waiting;
    assert.deepEqual(await getQueue(), []);
    child.sendSignal('SIGCONT');
    await waitForQueueLength(1);
    await nextLease.release();
    assert.ok((await child.nextMessage('acquired')).token > nextLease.token);
  });

  it('removes a dead waiter while the lock stays held', async (t) => {
    const { name, createLock, getQueue, waitForQueueLength } = await setUp(t);
    const victimProcess = startContender(t, server.url, 'fair', name, { ttl: LONG_DURATION_MS });
    await waitForQueueLength(1);
    trackPromise(createLock().acquire());
    await waitForQueueLength(2);
    const [, liveWaiter] = await getQueue();
    await victimProcess.stop();
    await waitForQueueLength(1);
    assert.deepEqual(await getQueue(), [liveWaiter]);
  });

  it('sets a TTL on its queue, unless the queue has a Java waiter', async (t) => {
    const { name, lock, lease, waitForQueueLength } = await setUp(t);
    const keys = ['queue', 'timeout'].map((part) => `redisson_lock_${part}:{${name}}`);
    const getQueueTtls = () => Promise.all(keys.map((key) => server.call('PTTL', key)));
    const victimProcess = startContender(t, server.url, 'fair', name, { ttl: LONG_DURATION_MS });
    await waitForQueueLength(1);
    await victimProcess.stop();
    for (const ttl of await getQueueTtls())
      assert.ok(ttl > WAITER_TTL_MS && ttl <= 2 * WAITER_TTL_MS + 120_000, `PTTL is ${ttl}`);

    const javaWaiter = `${crypto.randomUUID()}:1`;
    await server.call('RPUSH', keys[0], javaWaiter);
    await server.call('ZADD', keys[1], Date.now() + 2 * LONG_DURATION_MS, javaWaiter);
    const controller = new AbortController();
    const waiting = trackPromise(lock.acquire({ signal: controller.signal }));
    await waitForQueueLength(3);
    assert.deepEqual(await getQueueTtls(), [-1, -1]);
    controller.abort();
    await assert.rejects(waiting, { name: 'AbortError' });
    await waitForQueueLength(2);
    assert.deepEqual(await getQueueTtls(), [-1, -1]);
    await lease.release();
  });

  it("removes the queue's TTL when it drops a dead waiter ahead of a Java waiter", async (t) => {
    const { name, lock, lease, getQueue, waitForQueueLength } = await setUp(t);
    const victimProcess = startContender(t, server.url, 'fair', name, { ttl: MEDIUM_TTL_MS });
    await waitForQueueLength(1);
    await victimProcess.stop();
    const javaWaiter = `${crypto.randomUUID()}:1`;
    await server.call('RPUSH', `redisson_lock_queue:{${name}}`, javaWaiter);
    await server.call(
      'ZADD',
      `redisson_lock_timeout:{${name}}`,
      Date.now() + LONG_DURATION_MS,
      javaWaiter,
    );
    await lease.release();
    await waitUntil(
      async () => (await lock.tryAcquire()) === null && (await getQueue())[0] === javaWaiter,
      {
        interval: 200,
      },
    );
    assert.equal(await server.call('PTTL', `redisson_lock_queue:{${name}}`), -1);
  });

  it("keeps a live waiter's position for longer than its ttl", async (t) => {
    const { lock, createLock, lease, getQueue, waitForQueueLength } = await setUp(t, MEDIUM_TTL_MS);
    const order = [];
    const first = createLock().run(() => order.push('first'), { ttl: MEDIUM_TTL_MS });
    await waitForQueueLength(1);
    const second = createLock().run(() => order.push('second'), { ttl: LONG_DURATION_MS });
    await waitForQueueLength(2);
    const initialQueue = await getQueue();
    await sleep(2 * MEDIUM_TTL_MS);
    assert.equal(await lock.tryAcquire(), null);
    assert.deepEqual(await getQueue(), initialQueue);
    await Promise.all([lease.release(), first, second]);
    assert.deepEqual(order, ['first', 'second']);
  });

  it("keeps a waiter's position when its connection is reset", async (t) => {
    const { createLock, lease, getQueue, waitForQueueLength } = await setUp(t);
    const { proxy, client } = await openProxiedClient(t, server);
    const first = createLock(client).acquire({ ttl: LONG_DURATION_MS });
    await waitForQueueLength(1);
    const second = trackPromise(createLock().acquire());
    await waitForQueueLength(2);
    const initialQueue = await getQueue();
    proxy.reset();
    await waitUntil(() => client.stats().counters.reconnects > 0);
    await waitUntilWaiterSleeps(client);
    assert.deepEqual(await getQueue(), initialQueue);
    await lease.release();
    await first;
    assert.equal(second.settled, false);
  });

  it('removes a cancelled waiter, and wakes the next if the lock is free', (t) =>
    assertWokenByMessage(async () => {
      const { createLock, lease, waitForQueueLength } = await setUp(t);
      const { proxy, client: cancellingClient } = await openProxiedClient(t, server);
      const controller = new AbortController();
      trackPromise(
        createLock(cancellingClient).acquire({ ttl: LONG_DURATION_MS, signal: controller.signal }),
      );
      await waitForQueueLength(1);
      proxy.blackHole('replies');
      await lease.release();
      const client = openLongWaitClient(t, server.url);
      const release = () => {
        controller.abort();
        return proxy.restore();
      };
      return { client, wait: () => createLock(client).acquire(), release };
    }));

  it('leaves no key after timeouts, failed tryAcquire calls and closed clients', async (t) => {
    const { name, createLock, lease, waitForQueueLength } = await setUp(t);
    assert.equal(await createLock().tryAcquire(), null);
    await assert.rejects(createLock().acquire({ wait: 3_000, ttl: LONG_DURATION_MS }), {
      code: 'TIMEOUT',
    });
    await waitForQueueLength(0);
    const client = openLongWaitClient(t, server.url);
    const waiting = trackPromise(createLock(client).acquire({ ttl: LONG_DURATION_MS }));
    await waitForQueueLength(1);
    await client.close();
    await assert.rejects(waiting, { code: 'CLOSED' });
    await lease.release();
    assert.deepEqual(await server.call('KEYS', `*{${name}}*`), []);
  });
});
