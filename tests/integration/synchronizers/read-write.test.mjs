import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertIncreasing,
  assertWokenByMessage,
  createArray,
  createUniqueName,
  LONG_DURATION_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  startContender,
  trackPromise,
  useSharedServer,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const server = useSharedServer();

function setUp(t) {
  const name = createUniqueName();
  function createLock() {
    const client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS });
    return { client, ...client.readWriteLock(name) };
  }
  return { name, createLock, ...createLock() };
}

/** Runs `callback` in a loop on each of `lockables`. Returns a function that stops the loops. */
function runContinuously(lockables, callback) {
  let isStopped = false;
  const running = lockables.map(async (lockable) => {
    while (!isStopped) await lockable.run(callback);
  });
  const allRuns = trackPromise(Promise.all(running));
  return () => {
    isStopped = true;
    return allRuns;
  };
}

describe('a read-write lock', { concurrency: true }, () => {
  it('re-enters on both sides, even while a writer waits', async (t) => {
    const { read, write, createLock } = setUp(t);
    for (const side of [read, write]) {
      const outer = await side.acquire();
      const other = createLock();
      const waiting = trackPromise(other.write.acquire());
      await waitUntilWaiterSleeps(other.client);
      const inner = await side.acquire({ owner: outer.owner });
      await outer.release();
      await inner.extend();
      assert.equal(waiting.settled, false);
      await inner.release();
      await (await waiting).release();
    }
  });

  it('downgrades ahead of a waiting writer', async (t) => {
    const { read, write, createLock } = setUp(t);
    const other = createLock();
    const writing = await write.acquire();
    const waiting = trackPromise(other.write.acquire());
    await waitUntilWaiterSleeps(other.client);
    const reading = await read.acquire({ owner: writing.owner });
    await writing.release();
    await reading.extend();
    assert.equal(waiting.settled, false);
    await reading.release();
    assertIncreasing([writing.token, reading.token, (await waiting).token]);
  });

  it('wakes readers at a downgrade', (t) =>
    assertWokenByMessage(async () => {
      const { read, write, createLock } = setUp(t);
      const writing = await write.acquire();
      await read.acquire({ owner: writing.owner });
      const { client, read: waiter } = createLock();
      const wait = () => Promise.all(createArray(20, () => waiter.acquire()));
      return { client, wait, release: () => writing.release() };
    }));

  it('stays a write lock when the writer stops reading', async (t) => {
    const { read, write, createLock } = setUp(t);
    const writing = await write.acquire();
    await read.run(() => {}, { owner: writing.owner, ttl: MEDIUM_TTL_MS });
    assert.equal(await createLock().read.tryAcquire(), null);
    assert.ok((await write.inspect()).remaining > MEDIUM_TTL_MS);
  });

  it('refuses an upgrade without waiting, and keeps the read lease', async (t) => {
    const { read, write } = setUp(t);
    const reading = await read.acquire();
    await assert.rejects(write.acquire({ owner: reading.owner, wait: Number.POSITIVE_INFINITY }), {
      code: 'INVALID_ARGUMENT',
      message: /upgrade/,
    });
    await reading.extend();
  });

  it('renews each hold with its own options', async (t) => {
    const { read, createLock } = setUp(t);
    const longLease = await read.acquire({ renew: false });
    const renewedLease = await createLock().read.acquire({ ttl: MEDIUM_TTL_MS });
    const fixedLease = await read.acquire({ ttl: MEDIUM_TTL_MS, renew: false });
    await sleep(1.5 * MEDIUM_TTL_MS);
    assert.deepEqual([longLease.held, renewedLease.held, fixedLease.held], [true, true, false]);
    await renewedLease.release();
    assert.ok((await read.inspect()).remaining > LONG_DURATION_MS / 2);
    await longLease.release();
    assert.ok(await createLock().write.tryAcquire());
  });

  it('lets a dead reader expire while another keeps its lease', async (t) => {
    const { name, read, createLock } = setUp(t);
    const liveLease = await read.acquire({ ttl: MEDIUM_TTL_MS });
    const victimProcess = startContender(t, server.url, 'read', name, { ttl: MEDIUM_TTL_MS });
    await victimProcess.nextMessage('acquired', { timeout: LONG_DURATION_MS });
    await victimProcess.stop();
    await waitUntil(async () => (await server.call('KEYS', `{${name}}:*`)).length === 1, {
      interval: 100,
    });
    const { holders } = await read.inspect();
    assert.deepEqual(holders, [{ owner: liveLease.owner, count: 1, mode: 'read' }]);
    const { write } = createLock();
    assert.equal(await write.tryAcquire(), null);
    await liveLease.release();
    assert.ok(await write.tryAcquire());
  });

  for (const readerCount of [1, 7, 128]) {
    it(`shortens its key's TTL to that of ${readerCount} readers when a longer lease is released`, async (t) => {
      const { name, read } = setUp(t);
      const longestLease = await read.acquire({ ttl: 10 * LONG_DURATION_MS });
      await Promise.all(createArray(readerCount, () => read.acquire()));
      await longestLease.release();
      const remainingTtl = await server.call('PTTL', name);
      assert.ok(
        remainingTtl > LONG_DURATION_MS / 2 && remainingTtl <= LONG_DURATION_MS,
        `${remainingTtl} ms are left`,
      );
    });
  }

  it('finds the one live reader among hundreds of dead ones', async (t) => {
    const { name, read, createLock } = setUp(t);
    const liveLease = await read.acquire();
    const deadReaders = createArray(600, (index) => [`000000000000dead:${index}`, 1]);
    await server.call('HSET', name, ...deadReaders.flat());
    const { write } = createLock();
    assert.equal(await write.tryAcquire(), null);
    await liveLease.release();
    assert.ok(await write.tryAcquire());
  });

  it('blocks new readers while a writer waits, and admits them when it is cancelled', async (t) => {
    const { read, createLock } = setUp(t);
    await read.acquire();
    const [writer, reader, controller] = [createLock(), createLock(), new AbortController()];
    trackPromise(writer.write.acquire({ signal: controller.signal }));
    await waitUntilWaiterSleeps(writer.client);
    assert.equal(await reader.read.tryAcquire(), null);
    const waiting = reader.read.acquire();
    controller.abort();
    assert.equal((await waiting).held, true);
  });
});

describe('under continuous load', () => {
  const repeatThreeTimes = (lockable) => [lockable, lockable, lockable];

  it('from readers, writers acquire exclusively, in the same client and in another', async (t) => {
    const { read, write, createLock } = setUp(t);
    let [activeCount, readCount] = [0, 0];
    const stop = runContinuously(
      [...repeatThreeTimes(read), ...repeatThreeTimes(createLock().read)],
      async () => {
        activeCount++;
        await sleep(10 + (readCount++ % 7) * 5);
        activeCount--;
      },
    );
    const remote = createLock().write;
    try {
      for (const writer of [remote, write, remote, write, remote]) {
        await waitUntil(() => activeCount > 1, { interval: 2 });
        await writer.run(async () => {
          const previousCount = readCount;
          await sleep(20);
          assert.deepEqual([activeCount, readCount], [0, previousCount]);
        });
      }
    } finally {
      await stop();
    }
  });

  it('from writers, readers acquire, in the same client and in another', async (t) => {
    const { read, write, createLock } = setUp(t);
    let [activeCount, writeCount] = [0, 0];
    const stop = runContinuously(
      [write, createLock().write, createLock().write].flatMap(repeatThreeTimes),
      async () => {
        assert.equal(++activeCount, 1);
        await sleep(5);
        activeCount--;
        writeCount++;
      },
    );
    const remote = createLock().read;
    try {
      for (const reader of [remote, read, remote, read, remote]) {
        const previousCount = writeCount;
        await waitUntil(() => writeCount > previousCount + 3);
        await reader.run(() => assert.equal(activeCount, 0));
      }
    } finally {
      await stop();
    }
  });
});
