// The behaviour that all lockables share, run on each kind.
import {
  assertIncreasing,
  assertPending,
  assertTimesOut,
  equal,
  getRejection,
  ok,
  rejects,
  sleep,
  waitUntil,
} from './assertions.mjs';
import { defineCase, NON_QUORUM } from './case.mjs';

const LOCKABLES = [
  ['lock', [], (client, name) => client.lock(name)],
  ['fair lock', [NON_QUORUM], (client, name) => client.lock(name, { fair: true })],
  ['fenced lock', [NON_QUORUM], (client, name) => client.fencedLock(name)],
  ['write lock', [], (client, name) => client.readWriteLock(name).write],
  ['multi-lock', [], (client, name) => client.multiLock([name, `${name}2`, `${name}3`])],
  ['semaphore of one', [NON_QUORUM], (client, name) => client.semaphore(name, { permits: 1 })],
];

const SHORT_TTL_MS = 2_400;
const RENEWED_TTL_MS = 6_000;

const BEHAVIOURS = {
  async 'excludes others until it is released'({ lock, otherLock }) {
    const lease = await lock.acquire();
    equal([lease.name, lease.held, lease.signal.aborted], [lock.name, true, false]);
    ok(lease.remaining > 0 && lease.remaining <= 60_000, 'remaining to be in (0, ttl]');
    equal([await lock.tryAcquire(), await otherLock.tryAcquire()], [null, null]);
    await lease.release();
    await lease.release();
    equal([lease.held, lease.remaining], [false, 0]);
    assertIncreasing([lease.token, (await otherLock.acquire()).token]);
  },

  async 'wakes a waiter on release'({ lock, otherLock }) {
    const lease = await lock.acquire();
    const waiting = otherLock.acquire();
    await assertPending(waiting);
    await lease[Symbol.asyncDispose]();
    assertIncreasing([lease.token, (await waiting).token]);
  },

  async 'runs contenders one at a time, with increasing tokens'({ lock, otherLock }) {
    const tokens = [];
    let activeCount = 0;
    async function checkExclusive(lease) {
      equal(++activeCount, 1);
      tokens.push(lease.token);
      await sleep(2);
      return --activeCount;
    }
    const contenders = Array.from({ length: 8 }, (_, index) => (index % 2 ? lock : otherLock));
    equal(
      await Promise.all(contenders.map((contender) => contender.run(checkExclusive))),
      Array(8).fill(0),
    );
    assertIncreasing(tokens);
  },

  async 'releases when the callback throws'({ lock, otherLock }) {
    const error = new Error('callback error');
    ok(
      (await getRejection(lock.run(() => Promise.reject(error)))) === error,
      "the callback's error",
    );
    ok((await otherLock.acquire()).held, 'a lease');
  },

  async 'ends a wait by its timeout or its signal, and leaves no hold'({ lock, otherLock }) {
    const lease = await lock.acquire();
    equal(await otherLock.tryAcquire(), null);
    await assertTimesOut((wait) => otherLock.acquire({ wait }));
    const controller = new AbortController();
    const waiting = otherLock.acquire({ signal: controller.signal });
    await assertPending(waiting);
    controller.abort('abort reason');
    equal(await getRejection(waiting), 'abort reason');
    await lease.release();
    ok((await lock.acquire()).held, 'a lease');
  },

  async 'aborts a fixed lease before the next grant'({ lock, otherLock }) {
    const lease = await lock.acquire({ ttl: SHORT_TTL_MS, renew: false });
    const { signal } = lease;
    const next = await otherLock.acquire();
    equal([lease.held, signal.aborted, signal.reason?.code], [false, true, 'LOST']);
    await rejects(lease.release(), 'LOST');
    await next.extend();
    assertIncreasing([lease.token, next.token]);
  },

  async 'extends a lease, and never shortens it'({ lock }) {
    const lease = await lock.acquire({ renew: false });
    await lease.extend(600_000);
    await lease.extend(30_000);
    ok(lease.remaining > 500_000, 'the longer lease on the client');
    ok((await lock.inspect()).remaining > 500_000, 'the longer lease on the server');
  },

  async 'can be inspected, and force-released'({ lock, otherLock }) {
    equal([(await otherLock.inspect()).held, await otherLock.forceRelease()], [false, false]);
    const lease = await lock.acquire();
    const { held, holders } = await otherLock.inspect();
    equal([held, holders[0].count], [true, 1]);
    equal(await otherLock.forceRelease(), true);
    await rejects(lease.extend(), 'LOST');
    equal([lease.held, lease.signal.aborted], [false, true]);
    ok((await otherLock.acquire()).held, 'a lease');
  },

  async 'transfers a lease by a single-use ticket'({ lock, otherLock, otherClient }) {
    const lease = await lock.acquire();
    const ticket = lease.detach();
    equal(await otherLock.tryAcquire(), null);
    const resumed = await otherClient.resume(ticket);
    equal([resumed.name, resumed.token, resumed.held], [lease.name, lease.token, true]);
    await rejects(otherClient.resume(ticket), 'LOST');
    await resumed.release();
    ok((await lock.acquire()).held, 'a lease');
  },
};

/** One case for several kinds, because it must outlast a ttl that tolerates a loaded machine. */
function defineRenewalCase(requirements) {
  const kinds = LOCKABLES.filter(([, required]) => String(required) === String(requirements));
  const name = `a lease renews itself: ${kinds.map(([kind]) => kind).join(', ')}`;
  return defineCase(name, requirements, async ({ locks, otherClient }) => {
    await locks.ready();
    const acquire = ([kind, , createLockable]) =>
      createLockable(locks, kind).acquire({ ttl: RENEWED_TTL_MS });
    const leases = await Promise.all(kinds.map(acquire));
    await sleep(RENEWED_TTL_MS + 500);
    for (const [kind, , createLockable] of kinds)
      equal(await createLockable(otherClient, kind).tryAcquire(), null);
    for (const lease of leases) await lease.release();
  });
}

export const leaseCases = LOCKABLES.flatMap(([kind, requirements, createLockable]) =>
  Object.entries(BEHAVIOURS).map(([behaviour, body]) =>
    defineCase(`a ${kind} ${behaviour}`, requirements, ({ locks, otherClient }) =>
      body({
        lock: createLockable(locks, 'x'),
        otherLock: createLockable(otherClient, 'x'),
        otherClient,
      }),
    ),
  ),
).concat(
  [[], [NON_QUORUM]].map(defineRenewalCase),
  defineCase('maxHold ends a healthy lease, and run reports the loss', [], async ({ locks }) => {
    const waitForAbort = (lease) => waitUntil(() => lease.signal.aborted);
    await rejects(locks.lock('x').run(waitForAbort, { maxHold: SHORT_TTL_MS }), 'LOST');
    ok((await locks.lock('x').acquire()).held, 'a lease');
  }),
);
