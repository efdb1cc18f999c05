// Clients of 0.1.0, which know nothing of the wait queue, contend with current ones.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  addCleanup,
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  openLongWaitClient,
  trackPromise,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { FORMAT_1_COMMIT, importRelease } from './release.mjs';

const MIN_GRANT_COUNT = 5;

const server = useSharedServer();
const previousRelease = await importRelease(FORMAT_1_COMMIT);

function createLock(t, build, kind, name) {
  const options = { timeout: 20_000, wait: LONG_TIMEOUT_MS, ttl: LONG_DURATION_MS };
  if (build === 'current')
    return LOCKABLE_FACTORIES[kind](openLongWaitClient(t, server.url, options), name);
  const client = previousRelease.connect(server.url, options);
  addCleanup(t, () => client.close());
  return LOCKABLE_FACTORIES[kind](client, name);
}

/** Loops on one client per `[build, kind]` until each has `MIN_GRANT_COUNT` grants under contention. */
async function assertAllAreServed(t, contenders) {
  const [name, grantCounts, activeKinds] = [createUniqueName(), contenders.map(() => 0), []];
  let isStopped = false;
  async function runLoop([build, kind], index) {
    const lock = createLock(t, build, kind, name);
    while (!isStopped) {
      await lock.run(async () => {
        activeKinds.push(kind);
        assert.ok(activeKinds.length === 1 || activeKinds.every((other) => other === 'read'));
        await sleep(5 + 2 * index);
        activeKinds.pop();
        grantCounts[index]++;
      });
    }
  }
  const loops = trackPromise(Promise.all(contenders.map(runLoop)));
  const waitForGrantCounts = (minCounts) =>
    waitUntil(() => loops.settled || grantCounts.every((count, i) => count >= minCounts[i]), {
      timeout: LONG_TIMEOUT_MS,
    });
  try {
    await waitForGrantCounts(grantCounts.map(() => 1));
    await waitForGrantCounts(grantCounts.map((count) => count + MIN_GRANT_COUNT));
  } finally {
    isStopped = true;
    t.diagnostic(`grants: ${grantCounts}`);
  }
  await loops;
}

for (const [majority, minority] of [
  ['previous', 'current'],
  ['current', 'previous'],
]) {
  describe(`three ${majority} clients and a ${minority} one`, { concurrency: true }, () => {
    for (const [majorityKinds, minorityKind] of [
      [['read', 'read', 'read'], 'write'],
      [['write', 'write', 'write'], 'read'],
      [['write', 'write', 'write'], 'write'],
      [['read', 'write', 'read'], 'write'],
      [['write', 'read', 'write'], 'read'],
      [['fair', 'fair', 'fair'], 'fair'],
    ]) {
      it(`${majorityKinds} and ${minorityKind}: exclude each other, and none starves`, (t) =>
        assertAllAreServed(t, [
          ...majorityKinds.map((kind) => [majority, kind]),
          [minority, minorityKind],
        ]));
    }
  });
}

it('a fair lock serves both builds in order of arrival', async (t) => {
  const name = createUniqueName();
  const lock = createLock(t, 'current', 'fair', name);
  const [lease, order, runs] = [await lock.acquire(), [], []];
  const builds = ['previous', 'current', 'current', 'previous', 'previous', 'current'];
  for (const [index, build] of builds.entries()) {
    runs.push(trackPromise(createLock(t, build, 'fair', name).run(() => order.push(index))));
    await waitUntil(async () => (await lock.inspect()).waiters === runs.length);
  }
  await Promise.all([lease.release(), ...runs]);
  assert.deepEqual(order, [...builds.keys()]);
  assert.deepEqual(await server.call('KEYS', `*{${name}}*`), []);
});
