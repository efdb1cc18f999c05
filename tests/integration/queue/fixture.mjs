// Waiters on the lock `NAME`, each with its own client.
import assert from 'node:assert/strict';
import {
  getQueueKeys,
  getQueueLength,
  LONG_DURATION_MS,
  openLongWaitClient,
  trackPromise,
  waitForQueueLength,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

export const NAME = 'job';
/** A release grants the lock only to a waiter whose last request is this recent. */
export const MAX_HANDOVER_DELAY_MS = 100;
/** A waiter's entry expires this long after its last request. */
export const WAITER_TTL_MS = 3_000;

const MAX_HANDOVER_TRIALS = 30;

export function openQueueClient(t, target, options) {
  return openLongWaitClient(t, target, { ttl: LONG_DURATION_MS, ...options });
}

/** Calls `acquire()`, and resolves with `{ waiting }`, its promise, once the queue has grown. */
export async function enqueueWaiter(server, acquire) {
  const length = await getQueueLength(server, NAME);
  const waiting = trackPromise(acquire());
  await waitUntil(async () => (await getQueueLength(server, NAME)) > length, { interval: 1 });
  return { waiting };
}

/** Resolves with a lease whose holder has been in the queue, and so releases through it. */
export async function acquireAfterWaiting(server, lock, otherLock) {
  const lease = await otherLock.acquire();
  const { waiting } = await enqueueWaiter(server, () => lock.acquire());
  await lease.release();
  return waiting;
}

/**
 * Resolves with `{ waiting, previousToken }` once a release has granted the lock to `waiterLock`,
 * whose requests `proxy` is then buffering. `injectFault()` runs before the release. Some releases
 * do not hand over, by design or because the machine is slow, so the trial is repeated.
 */
export async function causeHandover(t, scenario) {
  const { server, target, proxy, client, waiterLock, injectFault } = scenario;
  const [lock, otherLock] = [0, 1].map(() => openQueueClient(t, target).lock(NAME));
  for (let trial = 0; trial < MAX_HANDOVER_TRIALS; trial++) {
    const lease = await acquireAfterWaiting(server, lock, otherLock);
    const { waiting } = await enqueueWaiter(server, () => waiterLock.acquire());
    // The head repeats its request once its subscription to the lock's channel is confirmed.
    for (let roundTrip = 0; roundTrip < 3; roundTrip++) await client.ready();
    proxy.blackHole('requests');
    injectFault?.();
    await lease.release();
    if (await server.call('EXISTS', NAME)) return { waiting, previousToken: lease.token };
    await proxy.restore();
    await (await waiting).release();
  }
  assert.fail(`None of ${MAX_HANDOVER_TRIALS} releases handed the lock over`);
}

/** Asserts that `count` clients that make one call each are granted in order of arrival. */
export async function assertOrderOfArrival(server, createLock, { count = 8, beforeRelease } = {}) {
  const lease = await createLock().acquire();
  const [grants, calls] = [[], []];
  for (let index = 0; index < count; index++) {
    const run = () => createLock().run(({ token }) => grants.push({ index, token }));
    calls.push((await enqueueWaiter(server, run)).waiting);
  }
  const primary = (await beforeRelease?.()) ?? server;
  await waitForQueueLength(primary, NAME, count);
  await lease.release();
  await Promise.all(calls);
  assert.deepEqual(
    grants.map(({ index }) => index),
    [...calls.keys()],
  );
  assert.ok(grants.every(({ token }, index) => token > (grants[index - 1] ?? lease).token));
  await waitUntilNothingRemains(primary);
}

/** Resolves when the server has neither the lock, nor its queue, nor a subscriber for it. */
export function waitUntilNothingRemains(server) {
  return waitUntil(
    async () =>
      (await server.call('EXISTS', NAME)) === 0 &&
      (await getQueueKeys(server, NAME)).length === 0 &&
      (await server.call('PUBSUB', 'CHANNELS', `*{${NAME}}*`)).length === 0,
  );
}
