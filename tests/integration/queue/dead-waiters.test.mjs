// Every ttl is 600 s, so only the queue's own expiry can explain a grant.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  addCleanup,
  getQueueKeys,
  LONG_DURATION_MS,
  startContender,
  startTestProxy,
  stopAfter,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { getFixturePath } from '../runtimes/project.mjs';
import { bundleWorker, startWorker } from '../runtimes/workerd.mjs';
import {
  acquireAfterWaiting,
  enqueueWaiter,
  MAX_HANDOVER_DELAY_MS,
  NAME,
  openQueueClient,
  WAITER_TTL_MS,
  waitUntilNothingRemains,
} from './fixture.mjs';

/** Less than the time that two dead waiters would take in sequence. */
const MAX_DELAY_MS = WAITER_TTL_MS + 1_500;

async function enqueueProcess(t, server) {
  let child;
  await enqueueWaiter(server, async () => {
    child = startContender(t, server.url, 'lock', NAME, { ttl: LONG_DURATION_MS });
  });
  return child;
}

/** Each adds a waiter to the queue, and resolves with a function that makes it unresponsive. */
const FAULTS = {
  async killed(t, server) {
    const child = await enqueueProcess(t, server);
    return () => child.stop();
  },
  async stopped(t, server) {
    const child = await enqueueProcess(t, server);
    return () => child.sendSignal('SIGSTOP');
  },
  async partitioned(t, server) {
    const proxy = await startTestProxy(t, server);
    const client = openQueueClient(t, proxy.url);
    addCleanup(t, () => proxy.restore());
    await enqueueWaiter(server, () => client.lock(NAME).acquire());
    return () => proxy.blackHole();
  },
};

async function startHeldLock(t, { hasWaited = true } = {}) {
  const server = await stopAfter(t, startRedis());
  const createLock = () => openQueueClient(t, server.url).lock(NAME);
  const lease = await (hasWaited
    ? acquireAfterWaiting(server, createLock(), createLock())
    : createLock().acquire());
  return { server, createLock, lease };
}

/** Waits until no release can grant the lock to a waiter that has just become unresponsive. */
const waitForHandoverWindow = () => sleep(3 * MAX_HANDOVER_DELAY_MS);

async function assertGrantedSoon(lease, waiting) {
  await lease.release();
  const startTime = performance.now();
  await (await waiting).release();
  const delay = Math.round(performance.now() - startTime);
  assert.ok(delay < MAX_DELAY_MS, `granted ${delay} ms after the release`);
}

describe('dead waiters', { concurrency: 4 }, () => {
  for (const [fault, enqueueFaulty] of Object.entries(FAULTS)) {
    for (const [count, hasWaited] of [
      [1, false],
      [1, true],
      [4, true],
    ]) {
      const holder = hasWaited ? 'came from the queue' : 'never waited';
      it(`${count} ${fault}, behind a holder that ${holder}, cost about 3 s`, async (t) => {
        const { server, createLock, lease } = await startHeldLock(t, { hasWaited });
        const injectors = [];
        while (injectors.length < count) injectors.push(await enqueueFaulty(t, server));
        const { waiting } = await enqueueWaiter(server, () => createLock().acquire());
        await Promise.all(injectors.map((injectFault) => injectFault()));
        await waitForHandoverWindow();
        await assertGrantedSoon(lease, waiting);
        assert.deepEqual(await server.call('KEYS', '*'), ['leasehold:token']);
      });
    }
  }

  it('that are Worker requests which have ended cost about 3 s', async (t) => {
    const files = await bundleWorker(getFixturePath('shared-worker.mjs'));
    const { server, createLock, lease } = await startHeldLock(t);
    const bindings = { REDIS_URL: server.url };
    const worker = await stopAfter(t, startWorker(files, { bindings }));
    const input = { name: NAME, ttl: LONG_DURATION_MS };
    const requests = [];
    while (requests.length < 3) {
      requests.push(await enqueueWaiter(server, () => worker.call('abandonWaitWhenOpen', input)));
    }
    const { waiting } = await enqueueWaiter(server, () => createLock().acquire());
    await worker.call('openGate', { gate: NAME });
    await Promise.all(requests.map((request) => request.waiting));
    await waitForHandoverWindow();
    await assertGrantedSoon(lease, waiting);
    await waitUntilNothingRemains(server);
  });

  it('leave nothing, although no client calls again', async (t) => {
    const { server } = await startHeldLock(t);
    await (await FAULTS.killed(t, server))();
    const [key] = await getQueueKeys(server, NAME);
    assert.ok((await server.call('PTTL', key)) <= 2 * WAITER_TTL_MS);
    await waitUntil(async () => (await server.call('EXISTS', key)) === 0);
  });

  it('that were killed do not make tryAcquire give null for a free lock', async (t) => {
    const { server, createLock, lease } = await startHeldLock(t);
    const kills = [await FAULTS.killed(t, server), await FAULTS.killed(t, server)];
    await Promise.all(kills.map((kill) => kill()));
    await waitUntil(async () => (await server.call('PUBSUB', 'CHANNELS', '*{*')).length === 0);
    // Unlike a release, this leaves the queue as it is.
    lease.detach();
    await server.call('DEL', NAME);
    assert.equal((await getQueueKeys(server, NAME)).length, 1);
    assert.ok(await createLock().tryAcquire());
    assert.deepEqual(await getQueueKeys(server, NAME), []);
  });

  it('that are only slow keep their rank', async (t) => {
    const { server, createLock, lease } = await startHeldLock(t);
    const slow = await enqueueProcess(t, server);
    const { waiting } = await enqueueWaiter(server, () => createLock().acquire());
    const last = await enqueueWaiter(server, () => createLock().acquire());
    slow.sendSignal('SIGSTOP');
    await waitForHandoverWindow();
    await lease.release();
    const nextLease = await waiting;
    await enqueueWaiter(server, async () => slow.sendSignal('SIGCONT'));
    await nextLease.release();
    await slow.nextMessage('acquired');
    assert.equal(last.waiting.settled, false);
  });
});
