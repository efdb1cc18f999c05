// Tests specific to each synchronizer that is shared with Java.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertIncreasing,
  assertWokenByMessage,
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  MEDIUM_TTL_MS,
  startContender,
  trackPromise,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { UNLIMITED, WATCHDOG_TIMEOUT_MS } from './jvm.mjs';

export function defineLockTests(fixture) {
  it('fenced locks share one token counter', async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'fenced');
    const tokens = [];
    for (let round = 0; round < 3; round++) {
      await client.fencedLock(name).run(({ token }) => tokens.push(token));
      await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
      tokens.push(await java.call('token'));
      await java.release();
    }
    assertIncreasing(tokens);
    assert.deepEqual(
      [1, 3, 5].map((index) => tokens[index] - tokens[index - 1]),
      [1, 1, 1],
    );
    await (await fixture.getServer(name)).call('DEL', `redisson_lock_token:{${name}}`);
    await client.fencedLock(name).run(({ token }) => tokens.push(token));
    await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
    assertIncreasing([...tokens, await java.call('token')]);
  });

  it("inspect counts Java's re-entry, and forceRelease ends it", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'lock');
    await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
    await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
    const { holders } = await client.lock(name).inspect();
    assert.equal(holders.length, 1);
    assert.match(holders[0].owner, /^[\da-f-]{36}:\d+$/);
    assert.equal(holders[0].count, 2);
    assert.equal(await client.lock(name).forceRelease(), true);
    assert.equal(await java.call('isHeld'), false);
  });

  it("Java cannot unlock our lease, and its forceUnlock loses it without affecting Java's next hold", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'lock');
    const lease = await client.lock(name).acquire();
    await assert.rejects(java.release(), /IllegalMonitorState/);
    assert.equal(await java.call('forceUnlock'), true);
    assert.equal(await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS), true);
    await assert.rejects(lease.extend(), { code: 'LOST' });
    await assert.rejects(lease.release(), { code: 'LOST' });
    assert.equal(await java.call('isHeld'), true);
  });

  it('tryAcquireEach takes what Java does not hold', async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'lock');
    const otherName = createUniqueName();
    await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
    const [taken, free] = await client.tryAcquireEach([name, otherName]);
    assert.deepEqual([taken, free.name], [null, otherName]);
    assert.equal(
      await (await fixture.createThread('lock', otherName)).acquire(0, UNLIMITED),
      false,
    );
  });

  it('a name with a hash tag has the same channel on both sides', (t) =>
    assertWokenByMessage(async () => {
      const { client, name, java } = await fixture.createPeers(
        t,
        'write',
        `tenant{${createUniqueName()}}é`,
      );
      await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
      const wait = () => client.readWriteLock(name).read.acquire();
      return { client, wait, release: java.release };
    }));
}

export function defineFairLockTests(fixture) {
  const waitForWaiterCount = (lock, count) =>
    waitUntil(async () => (await lock.inspect()).waiters === count, {
      timeout: LONG_TIMEOUT_MS,
      interval: 50,
    });

  /** Queues one waiter per entry of `sides`, in order. Each records its index and releases. */
  async function enqueueWaiters(t, name, sides, options) {
    const lock = LOCKABLE_FACTORIES.fair(fixture.openClient(t), name);
    const [order, acquisitions] = [[], []];
    const { waiters: before } = await lock.inspect();
    for (const [index, side] of sides.entries()) {
      if (side === 'java') {
        const java = await fixture.createThread('fair', name);
        const acquisition = java.acquire(UNLIMITED, LONG_DURATION_MS).then(() => order.push(index));
        acquisitions.push(acquisition.then(java.release));
      } else {
        acquisitions.push(
          LOCKABLE_FACTORIES.fair(fixture.openClient(t), name).run(
            () => order.push(index),
            options,
          ),
        );
      }
      await waitForWaiterCount(lock, before + index + 1);
    }
    return { order, done: trackPromise(Promise.all(acquisitions)) };
  }

  it('a fair lock serves both sides in order of arrival', async (t) => {
    const { client, name } = await fixture.createPeers(t, 'fair');
    const lease = await LOCKABLE_FACTORIES.fair(client, name).acquire({ ttl: LONG_DURATION_MS });
    const sides = ['java', 'js', 'js', 'java', 'java', 'js', 'java'];
    const { order, done } = await enqueueWaiters(t, name, sides);
    await lease.release();
    await done;
    assert.deepEqual(order, [...sides.keys()]);
  });

  it('Java drops a dead waiter of ours', async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'fair');
    const lock = LOCKABLE_FACTORIES.fair(client, name);
    await java.acquire(LONG_TIMEOUT_MS, UNLIMITED);
    const contender = startContender(t, (await fixture.getServer(name)).url, 'fair', name, {
      ttl: MEDIUM_TTL_MS,
    });
    await waitForWaiterCount(lock, 1);
    const next = await fixture.createThread('fair', name);
    const waiting = next.acquire(UNLIMITED, LONG_DURATION_MS);
    await waitForWaiterCount(lock, 2);
    await contender.stop();
    // Java would busy-loop if the lock were free before the dead waiter's deadline.
    await sleep(MEDIUM_TTL_MS);
    await java.release();
    assert.equal(await waiting, true);
  });

  it('our waiter keeps its position behind a long-waiting Java waiter', async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'fair');
    const lock = LOCKABLE_FACTORIES.fair(client, name);
    const lease = await lock.acquire({ ttl: MEDIUM_TTL_MS });
    const first = java.acquire(UNLIMITED, LONG_DURATION_MS).then(java.release);
    await java.waitUntilWaiting();
    // On a grant, Java subtracts its full wait time from the later waiters' deadlines.
    await sleep(2.5 * MEDIUM_TTL_MS);
    const { order, done } = await enqueueWaiters(t, name, ['js', 'java'], { ttl: MEDIUM_TTL_MS });
    await lease.release();
    await Promise.all([first, done]);
    assert.deepEqual(order, [0, 1]);
  });
}

export function defineReaderTests(fixture) {
  it("readers of both sides share, and outlive each other's releases", async (t) => {
    const { client, name, java: shortReader } = await fixture.createPeers(t, 'read');
    const { read, write } = client.readWriteLock(name);
    // Redisson 3.52 renews the marker of only one read lock per client, and `shortReader` would
    // delete a second one.
    const java = await (await fixture.connectOtherService())('read', name);
    await java.acquire(LONG_TIMEOUT_MS, UNLIMITED);
    const lease = await read.acquire({ ttl: MEDIUM_TTL_MS });
    const endTime = performance.now() + 1.5 * Math.max(MEDIUM_TTL_MS, WATCHDOG_TIMEOUT_MS);
    while (performance.now() < endTime) {
      assert.equal(await shortReader.acquire(0, UNLIMITED), true);
      await shortReader.release();
      await read.run(() => sleep(MEDIUM_TTL_MS / 8), { ttl: MEDIUM_TTL_MS });
    }
    assert.equal(await java.call('isHeld'), true);
    await java.release();
    await lease.extend();
    assert.equal(await (await fixture.createThread('write', name)).acquire(0, UNLIMITED), false);
    await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
    await lease.release();
    assert.equal(await write.tryAcquire(), null);
    await java.release();
    assert.equal((await write.inspect()).held, false);
  });

  it('a Java service keeps several read locks, whichever markers it renews', async (t) => {
    const tag = createUniqueName();
    await Promise.all(
      ['a', 'b', 'c'].map(async (letter) => {
        const { client, name, java } = await fixture.createPeers(t, 'read', `{${tag}}${letter}`);
        const { read, write } = client.readWriteLock(name);
        await java.acquire(LONG_TIMEOUT_MS, UNLIMITED);
        assert.equal(await write.tryAcquire({ wait: 1.5 * WATCHDOG_TIMEOUT_MS }), null);
        await read.run(() => {});
        assert.equal(await java.call('isHeld'), true);
      }),
    );
  });

  it('a dead Java reader blocks our writer only until it expires', async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'read');
    const { read, write } = client.readWriteLock(name);
    await java.acquire(LONG_TIMEOUT_MS, WATCHDOG_TIMEOUT_MS);
    await read.run(() => sleep(1.25 * WATCHDOG_TIMEOUT_MS), { ttl: MEDIUM_TTL_MS });
    assert.equal((await write.acquire()).held, true);
  });

  it("our downgrade wakes Java's readers and keeps its writers out", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'read');
    const { read, write } = client.readWriteLock(name);
    const writer = await write.acquire({ ttl: LONG_DURATION_MS });
    const waiting = java.acquire(LONG_DURATION_MS, LONG_DURATION_MS);
    await java.waitUntilWaiting();
    await read.acquire({ owner: writer.owner, ttl: LONG_DURATION_MS });
    await writer.release();
    assert.equal(await waiting, true);
    await java.release();
    assert.equal(await (await fixture.createThread('write', name)).acquire(0, UNLIMITED), false);
  });

  // docs/migrating.md documents this limitation of Redisson before 4.9.
  it("a Java reader's renewal shortens a longer read lease of ours only before Redisson 4.9", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'read');
    const { read } = client.readWriteLock(name);
    await read.acquire({ ttl: LONG_DURATION_MS });
    await java.acquire(LONG_TIMEOUT_MS, UNLIMITED);
    const isShortened = async () => (await read.inspect()).remaining <= WATCHDOG_TIMEOUT_MS;
    if (fixture.version === '3.52.0') return waitUntil(isShortened, { interval: 200 });
    await sleep(WATCHDOG_TIMEOUT_MS);
    assert.equal(await isShortened(), false);
  });

  it("our reader acquires after Java's downgrade, which publishes no message", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'write');
    await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS);
    const waiting = trackPromise(client.readWriteLock(name).read.acquire());
    await waitUntilWaiterSleeps(client);
    assert.equal(await java.call('downgrade', LONG_DURATION_MS), true);
    assert.equal((await waiting).held, true);
  });

  it("a stream of our readers does not starve Java's writer", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'write');
    const { read } = client.readWriteLock(name);
    let lease = await read.acquire();
    const writer = trackPromise(java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS));
    // Each reader releases only after the next one was granted or rejected.
    while (lease) {
      const next = await read.tryAcquire();
      await lease.release();
      lease = next;
      if (lease) assert.equal(writer.settled, false);
      await sleep(10);
    }
    assert.equal(await writer, true);
    await java.release();
  });
}

export function defineWriterTests(fixture) {
  for (const javaKind of ['read', 'write']) {
    it(`our queued readers and writers do not starve Java's ${javaKind} lock`, async (t) => {
      const { name, java } = await fixture.createPeers(t, javaKind);
      let [isStopped, activeCount, grantCount] = [false, 0, 0];
      async function runLoop(side) {
        const lock = LOCKABLE_FACTORIES[side](fixture.openClient(t), name);
        const weight = side === 'write' || javaKind === 'write' ? 1 : 0;
        while (!isStopped) {
          await lock.run(
            async () => {
              activeCount += weight;
              await sleep(10);
              activeCount -= weight;
              grantCount++;
            },
            { ttl: LONG_DURATION_MS },
          );
        }
      }
      const loops = trackPromise(Promise.all(['write', 'read', 'write', 'read'].map(runLoop)));
      try {
        for (let round = 0; round < 3; round++) {
          const minGrantCount = grantCount + 8;
          await waitUntil(() => grantCount >= minGrantCount, { timeout: LONG_TIMEOUT_MS });
          assert.equal(await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS), true);
          assert.equal(activeCount, 0);
          await java.release();
        }
      } finally {
        isStopped = true;
      }
      await loops;
    });
  }
}

export function defineCounterTests(fixture) {
  it("a semaphore has one total, and each side reclaims the other's expired permits", async (t) => {
    const name = createUniqueName();
    const semaphore = fixture.openClient(t).semaphore(name, { permits: 3 });
    const java = await fixture.createThread('semaphore', name);
    (await semaphore.acquire({ permits: 2, ttl: MEDIUM_TTL_MS })).detach();
    assert.equal(await java.call('set', 9), false);
    assert.equal(await java.acquire(0, 2 * MEDIUM_TTL_MS), true);
    assert.equal(await java.call('count'), 0);
    await waitUntil(async () => (await java.call('count')) >= 2, { interval: 200 });
    await semaphore.run(async () => assert.equal(await java.call('count'), 0), { permits: 3 });
    assert.equal(await java.call('count'), 3);
  });

  it("our count-down wakes Java's latch", async (t) => {
    const { client, name, java } = await fixture.createPeers(t, 'latch');
    const waiting = trackPromise(java.acquire(LONG_DURATION_MS, 0));
    await java.waitUntilWaiting();
    await assert.rejects(client.latch(name).countDown(), { code: 'NAME_CONFLICT' });
    assert.equal(await client.latch(name, { adopt: true }).trySet(5), false);
    assert.equal(waiting.settled, false);
    assert.equal(await client.latch(name).countDown(), 0);
    assert.equal(await waiting, true);
  });

  it("Java's count-down wakes our latch", (t) =>
    assertWokenByMessage(async () => {
      const [client, name] = [fixture.openClient(t), createUniqueName()];
      const [latch, java] = [client.latch(name), await fixture.createThread('latch', name)];
      await latch.trySet(2);
      await java.release();
      assert.equal(await latch.count(), 1);
      return { client, wait: () => latch.wait(), release: java.release };
    }));
}
