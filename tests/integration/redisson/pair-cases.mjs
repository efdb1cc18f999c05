// One leasehold synchronizer against one of Redisson's, on the same name.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertWokenByMessage,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  MEDIUM_TTL_MS,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { UNLIMITED, WATCHDOG_TIMEOUT_MS } from './jvm.mjs';

/** `clientKind` and `javaKind` are kinds that exclude each other. */
function bindPair(fixture, clientKind, javaKind) {
  return async (t) => {
    const { client, name, java } = await fixture.createPeers(t, javaKind);
    return { client, java, lock: LOCKABLE_FACTORIES[clientKind](client, name) };
  };
}

export function defineExclusionTests(fixture, clientKind, javaKind) {
  const createPeers = bindPair(fixture, clientKind, javaKind);

  it('each side excludes the other', async (t) => {
    const { lock, java } = await createPeers(t);
    const lease = await lock.acquire({ ttl: LONG_DURATION_MS });
    assert.equal(await java.acquire(0, UNLIMITED), false);
    await lease.release();
    assert.equal(await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS), true);
    assert.equal(await lock.tryAcquire(), null);
    await java.release();
    await (await lock.acquire()).release();
  });

  // A spin lock neither sends messages nor listens for them.
  if (javaKind === 'spin') return;

  // Without a release message, Java would wait until the lease or its own wait expires.
  it('our release wakes Java', async (t) => {
    const { lock, java } = await createPeers(t);
    const lease = await lock.acquire({ ttl: LONG_DURATION_MS });
    const waiting = trackPromise(java.acquire(LONG_DURATION_MS, LONG_DURATION_MS));
    await java.waitUntilWaiting();
    assert.equal(waiting.settled, false);
    await lease.release();
    await waitUntil(() => waiting.settled, { timeout: LONG_TIMEOUT_MS });
    assert.equal(await waiting, true);
    await java.release();
  });

  it("Java's release wakes us", (t) =>
    assertWokenByMessage(async () => {
      const { client, lock, java } = await createPeers(t);
      assert.equal(await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS), true);
      return { client, wait: () => lock.acquire({ ttl: LONG_DURATION_MS }), release: java.release };
    }));
}

export function defineRenewalTests(fixture, clientKind, javaKind) {
  const createPeers = bindPair(fixture, clientKind, javaKind);

  it("Java's wait times out while we renew", async (t) => {
    const { client, lock, java } = await createPeers(t);
    const lease = await lock.acquire({ ttl: MEDIUM_TTL_MS });
    const endTime = performance.now() + 1.5 * MEDIUM_TTL_MS;
    while (performance.now() < endTime)
      assert.equal(await java.acquire(MEDIUM_TTL_MS / 2, LONG_DURATION_MS), false);
    assert.ok(client.stats().counters.renewals >= 2);
    await lease.extend();
    await lease.release();
  });

  it('our wait times out while Java renews', async (t) => {
    const { lock, java } = await createPeers(t);
    const usesWatchdog = javaKind !== 'semaphore';
    assert.equal(
      await java.acquire(LONG_TIMEOUT_MS, usesWatchdog ? UNLIMITED : WATCHDOG_TIMEOUT_MS),
      true,
    );
    const waiting = trackPromise(lock.tryAcquire({ wait: 1.5 * WATCHDOG_TIMEOUT_MS }));
    while (!waiting.settled) {
      assert.equal(
        await (usesWatchdog ? java.call('isHeld') : java.call('extend', WATCHDOG_TIMEOUT_MS)),
        true,
      );
      await sleep(WATCHDOG_TIMEOUT_MS / 8);
    }
    assert.equal(await waiting, null);
    await java.release();
  });
}
