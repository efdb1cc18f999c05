// The behaviour specific to each kind of lock.
import { assertIncreasing, assertPending, equal, ok, sleep, waitUntil } from './assertions.mjs';
import { defineCase, NON_QUORUM, SERVER } from './case.mjs';

export const lockCases = [
  defineCase('a lock is re-entered only by its owner', [], async ({ locks, otherClient }) => {
    const owner = locks.owner();
    const outer = await locks.lock('x').acquire({ owner });
    const inner = await locks.lock('x').acquire({ owner: outer.owner });
    equal([inner.owner, inner.token], [owner, outer.token]);
    equal(await locks.lock('x').tryAcquire({ owner: locks.owner() }), null);
    await outer.release();
    equal([await otherClient.lock('x').tryAcquire(), inner.held], [null, true]);
    await inner.release();
    ok((await otherClient.lock('x').acquire()).held, 'a lease');
  }),

  defineCase(
    'distinct names are independent, whatever they contain',
    [],
    async ({ locks, otherClient }) => {
      const names = ['a', 'A', 'a b\r\n', '{a}b', 'é', 'e\u0301', '🔒', 'n'.repeat(500)];
      const leases = await Promise.all(names.map((name) => locks.lock(name).tryAcquire()));
      equal(
        leases.map((lease) => lease?.name),
        names,
      );
      for (const name of names) equal(await otherClient.lock(name).tryAcquire(), null);
    },
  ),

  defineCase(
    'a fair lock is granted in order of arrival',
    [SERVER, NON_QUORUM],
    async (context) => {
      const getFairLock = (client) => client.lock('x', { fair: true });
      const lease = await getFairLock(context.locks).acquire();
      const order = [];
      const runs = [];
      for (const client of [context.otherClient, context.openClient(), context.openClient()]) {
        const index = runs.length;
        runs.push(getFairLock(client).run(() => order.push(index)));
        await waitUntil(
          async () => (await getFairLock(context.locks).inspect()).waiters === runs.length,
        );
      }
      await lease.release();
      await Promise.all(runs);
      equal(order, [0, 1, 2]);
    },
  ),

  defineCase(
    'a fenced lock gives each grant a higher token',
    [SERVER, NON_QUORUM],
    async (context) => {
      const acquireToken = (client) => client.fencedLock('x').run((lease) => lease.token);
      equal((await acquireToken(context.locks)) < (await acquireToken(context.otherClient)), true);
    },
  ),

  defineCase(
    'readers share, and a writer waits for the last',
    [],
    async ({ locks, otherClient }) => {
      const [lock, otherLock] = [locks, otherClient].map((client) => client.readWriteLock('x'));
      const readers = [await lock.read.acquire(), await otherLock.read.acquire()];
      const modes = (await lock.read.inspect()).holders.map(({ mode }) => mode);
      equal(modes, ['read', 'read']);
      const writing = otherLock.write.acquire();
      for (const reader of readers) {
        await assertPending(writing);
        await reader.release();
      }
      const writer = await writing;
      const reading = lock.read.acquire();
      await assertPending(reading);
      await writer.release();
      assertIncreasing([readers[0].token, writer.token, (await reading).token]);
    },
  ),

  defineCase('a writer can downgrade to a reader', [], async ({ locks, otherClient }) => {
    const [lock, otherLock] = [locks, otherClient].map((client) => client.readWriteLock('x'));
    const writer = await lock.write.acquire();
    const reader = await lock.read.acquire({ owner: writer.owner });
    await writer.release();
    equal([await otherLock.write.tryAcquire(), reader.held], [null, true]);
    ok((await otherLock.read.acquire()).held, 'a second reader');
  }),

  defineCase('a multi-lock acquires all members or none', [], async ({ locks, otherClient }) => {
    const blocker = await otherClient.lock('b').acquire();
    const multiLock = locks.multiLock(['a', 'b', locks.readWriteLock('c').write]);
    equal(await multiLock.tryAcquire(), null);
    await otherClient.lock('a').run(() => blocker.release());
    const lease = await multiLock.acquire();
    equal(Object.keys(lease.tokens), ['a', 'b', 'c']);
    assertIncreasing([blocker.token, lease.tokens.b]);
    equal(await otherClient.readWriteLock('c').read.tryAcquire(), null);
  }),

  defineCase(
    'multi-locks in opposite orders do not deadlock',
    [],
    async ({ locks, otherClient }) => {
      const pair = [locks.multiLock(['a', 'b', 'c']), otherClient.multiLock(['c', 'b', 'a'])];
      const runs = [...pair, ...pair, ...pair].map((multiLock) =>
        multiLock.run(() => sleep(2).then(() => 1)),
      );
      equal(await Promise.all(runs), Array(6).fill(1));
    },
  ),

  defineCase(
    'tryAcquireEach returns a lease or null for each',
    [],
    async ({ locks, otherClient }) => {
      await otherClient.lock('b').acquire();
      const leases = await locks.tryAcquireEach(['a', 'b', locks.readWriteLock('c').read]);
      const names = leases.map((lease) => lease?.name ?? null);
      equal(names, ['a', null, 'c']);
    },
  ),
];
