// Semaphores, ownerless permits and latches.
import { assertPending, assertTimesOut, equal, ok } from './assertions.mjs';
import { defineCase, NON_QUORUM } from './case.mjs';

const defineCounterCase = (name, body) => defineCase(name, [NON_QUORUM], body);

export const counterCases = [
  defineCounterCase(
    'a semaphore grants no more than its permits',
    async ({ locks, otherClient }) => {
      const [subject, other] = [locks, otherClient].map((client) =>
        client.semaphore('x', { permits: 3 }),
      );
      const lease = await subject.acquire({ permits: 2 });
      equal(await other.tryAcquire({ permits: 2 }), null);
      await other.acquire();
      const { permits, available } = await subject.inspect();
      equal([permits, available], [3, 0]);
      const waiting = other.acquire({ permits: 2 });
      await assertPending(waiting);
      await lease.release();
      ok((await waiting).held, 'a lease');
    },
  ),

  defineCounterCase('a semaphore can be resized and deleted', async ({ locks }) => {
    const semaphore = locks.semaphore('x', { permits: 1 });
    const first = await semaphore.acquire();
    await semaphore.setPermits(2);
    const second = await semaphore.acquire();
    equal(await semaphore.tryAcquire(), null);
    await Promise.all([first.release(), second.release()]);
    equal([await semaphore.delete(), await semaphore.delete()], [true, false]);
  }),

  defineCounterCase('permits are counted', async ({ locks, otherClient }) => {
    const [subject, other] = [locks, otherClient].map((client) => client.permits('x'));
    equal([await subject.trySet(3), await other.trySet(9)], [true, false]);
    await subject.acquire(2);
    equal([await other.tryAcquire(2), await other.tryAcquire()], [false, true]);
    await other.release(4);
    equal([await subject.available(), await subject.add(-1), await subject.drain()], [4, 3, 3]);
    equal(
      [await other.available(), await subject.delete(), await subject.delete()],
      [0, true, false],
    );
  }),

  defineCounterCase(
    'a wait for permits ends when any client releases enough',
    async ({ locks, otherClient }) => {
      const [subject, other] = [locks, otherClient].map((client) => client.permits('x'));
      await subject.trySet(0);
      await assertTimesOut((wait) => subject.acquire({ wait }));
      const waiting = subject.acquire({ permits: 2 });
      await other.release();
      await assertPending(waiting);
      await other.release();
      await waiting;
      equal(await other.available(), 0);
    },
  ),

  defineCounterCase('a latch wakes every waiter at zero', async ({ locks, otherClient }) => {
    const [subject, other] = [locks, otherClient].map((client) => client.latch('x'));
    equal([await subject.trySet(2), await other.trySet(5), await other.count()], [true, false, 2]);
    const waits = [subject.wait(), other.wait(), other.wait()];
    equal(await subject.countDown(), 1);
    await assertPending(Promise.race(waits));
    equal(await subject.countDown(), 0);
    await Promise.all(waits);
    await other.wait();
    equal([await subject.countDown(), await subject.count()], [0, 0]);
  }),

  defineCounterCase(
    'a wait on a latch ends by its timeout or a delete',
    async ({ locks, otherClient }) => {
      await locks.latch('x').trySet(1);
      await assertTimesOut((wait) => locks.latch('x').wait({ wait }));
      const waiting = locks.latch('x').wait();
      await assertPending(waiting);
      equal(await otherClient.latch('x').delete(), true);
      await waiting;
    },
  ),
];
