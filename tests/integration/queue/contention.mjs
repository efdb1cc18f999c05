// Three clients keep a lock busy, and one more, with latency, must still be granted repeatedly.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  addCleanup,
  createArray,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  startTestProxy,
  stopAfter,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { FORMAT_1_COMMIT, importRelease } from '../compatibility/release.mjs';
import { NAME, openQueueClient } from './fixture.mjs';

const [HOLD_MS, LATENCY_MS] = [5, 10];
export const GRANT_COUNT = 5;
const previousRelease = await importRelease(FORMAT_1_COMMIT);

/** Each returns a function that runs a callback under the lock. */
export const CONTENDERS = {
  'a long-lived client'(t, url) {
    const lock = openQueueClient(t, url).lock(NAME);
    return (callback) => lock.run(callback);
  },
  'a client per call': (t, url) => (callback) => {
    const client = openQueueClient(t, url);
    return client
      .lock(NAME)
      .run(callback)
      .finally(() => client.close());
  },
  'a client of 0.1.0'(t, url) {
    const options = { timeout: 20_000, wait: LONG_TIMEOUT_MS, ttl: LONG_DURATION_MS };
    const client = previousRelease.connect(url, options);
    addCleanup(t, () => client.close());
    return (callback) => client.lock(NAME).run(callback);
  },
};

/** Starts a server, and three loops of `localKind` that keep the lock busy until `stop()`. */
export async function startContention(t, localKind) {
  const server = await stopAfter(t, startRedis());
  const state = { isRunning: true, holderCount: 0, localGrantCount: 0 };
  async function hold() {
    assert.equal(++state.holderCount, 1);
    await sleep(HOLD_MS);
    state.holderCount--;
  }
  async function runLoop() {
    const run = CONTENDERS[localKind](t, server.url);
    for (; state.isRunning; state.localGrantCount++) await run(hold);
  }
  const loops = trackPromise(Promise.all(createArray(3, runLoop)));
  await waitUntil(() => state.localGrantCount > 10);
  function stop() {
    state.isRunning = false;
    return loops;
  }
  return { server, state, hold, stop };
}

export async function startDelayedProxy(t, server) {
  const proxy = await startTestProxy(t, server);
  proxy.delay(LATENCY_MS);
  return proxy;
}

/** `createRemote(url)` resolves with a function like those of `CONTENDERS`. */
export async function assertNotStarved(t, localKind, createRemote) {
  const { server, state, hold, stop } = await startContention(t, localKind);
  const waits = [];
  try {
    const run = await createRemote((await startDelayedProxy(t, server)).url);
    while (waits.length < GRANT_COUNT) {
      const startTime = performance.now();
      await run(hold);
      waits.push(Math.round(performance.now() - startTime));
      const { localGrantCount } = state;
      await waitUntil(() => state.localGrantCount > localGrantCount + 3);
    }
  } finally {
    await stop();
    t.diagnostic(`waits: ${waits} ms`);
  }
}
