// Workloads of many holders or waiters. Each is `(fixture, size)`, and resolves, once all calls are
// established, with a function that ends them and resolves with the number that were served.

import { createArray } from '../../support/fixture/utilities.mjs';
import { waitUntil } from '../../support/wait.mjs';

const WAIT_OPTIONS = { timeout: 900_000, interval: 100 };
const formatName = (index) => `invoice:${index}`;

function defineHolderWorkload(getLockable) {
  return async ({ locks }, size) => {
    const leases = await Promise.all(
      createArray(size, (index) => getLockable(locks, index, size).acquire()),
    );
    return async () => (await Promise.all(leases.map((lease) => lease.release()))).length;
  };
}

function startWaiters(locks, size, getLockable, options) {
  const release = (lease) => lease.release();
  return createArray(size, (index) => getLockable(locks, index).acquire(options).then(release));
}

function waitUntilAllWaiting(locks, size, channelCount) {
  return waitUntil(() => {
    const { waiting, subscriptions, unwritten } = locks.stats().gauges;
    return waiting === size && subscriptions >= channelCount && unwritten === 0;
  }, WAIT_OPTIONS).then(() => locks.ready());
}

function defineWaiterWorkload(getLockable, getBlockingLockable = getLockable) {
  return async ({ locks, otherClient }, size) => {
    const blocker = await getBlockingLockable(otherClient).acquire();
    const calls = startWaiters(locks, size, getLockable);
    await waitUntilAllWaiting(locks, size, 1);
    return async () => {
      await blocker.release();
      return (await Promise.all(calls)).length;
    };
  };
}

/** Scripts create the holders, because a holding client's memory would count as the waiters'. */
async function startWaitersOnManyNames({ locks, server }, size) {
  const BATCH_SIZE = 10_000;
  async function runForEachName(lua) {
    const script = `for i = ARGV[1], ARGV[2] do local name = '${formatName('')}' .. i; ${lua} end`;
    for (let first = 0; first < size; first += BATCH_SIZE) {
      await server.call('EVAL', script, 0, first, Math.min(first + BATCH_SIZE, size) - 1);
    }
  }
  await runForEachName(`redis.call('hset', name, 'other:1', 1); redis.call('expire', name, 3600)`);
  const calls = startWaiters(locks, size, (_, index) => locks.lock(formatName(index)));
  await waitUntilAllWaiting(locks, size, size);
  return async () => {
    await runForEachName(`
      redis.call('del', name); redis.call('publish', 'redisson_lock__channel:{' .. name .. '}', 0)`);
    return (await Promise.all(calls)).length;
  };
}

const getPlainLock = (locks) => locks.lock('one');
const getReadLock = (locks) => locks.readWriteLock('one').read;

async function startAbortedWaiters({ locks, otherClient }, size) {
  await getPlainLock(otherClient).acquire();
  const controller = new AbortController();
  const calls = Promise.allSettled(
    startWaiters(locks, size, getPlainLock, { signal: controller.signal }),
  );
  await waitUntilAllWaiting(locks, size, 1);
  return async () => {
    controller.abort();
    return (await calls).filter(({ reason }) => reason === controller.signal.reason).length;
  };
}

export const WORKLOADS = {
  held: defineHolderWorkload((locks, index) => locks.lock(formatName(index))),
  waiters: defineWaiterWorkload(getPlainLock),
  'waiters-on-many': startWaitersOnManyNames,
  'aborted-waiters': startAbortedWaiters,
  readers: defineHolderWorkload(getReadLock),
  'waiting-readers': defineWaiterWorkload(getReadLock, (locks) => locks.readWriteLock('one').write),
  'one-owner': defineHolderWorkload((locks) => ({
    acquire: () => getPlainLock(locks).acquire({ owner: 'one' }),
  })),
  'semaphore-holders': defineHolderWorkload((locks, _, permits) =>
    locks.semaphore('one', { permits }),
  ),
  'semaphore-waiters': defineWaiterWorkload((locks) => locks.semaphore('one', { permits: 1 })),
  'fair-waiters': defineWaiterWorkload((locks) => locks.lock('one', { fair: true })),
};
