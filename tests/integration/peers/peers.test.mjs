// During a gradual migration from redlock or redis-semaphore, leasehold shares keys with them.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureTools } from '../../../tools/toolchain/index.mjs';
import {
  createUniqueName,
  LONG_DURATION_MS,
  openLongWaitClient,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { startQuorum } from '../../support/topologies.mjs';

await ensureTools('packages');
const require = createRequire(import.meta.url);
const Redis = require('ioredis');
const Redlock4 = require('redlock');
const { default: Redlock5 } = require('redlock5');
const { Mutex, RedlockMutex, Semaphore } = require('redis-semaphore');

const SINGLE_ATTEMPT_OPTIONS = {
  lockTimeout: LONG_DURATION_MS,
  acquireAttemptsLimit: 1,
  retryInterval: 1,
  refreshInterval: 0,
};

const mapErrorToNull = (name) => (error) => (error.name === name ? null : Promise.reject(error));

async function tryMutex(mutex) {
  return (await mutex.tryAcquire()) ? () => mutex.release() : null;
}

/** `tryAcquirePeer` makes one attempt, and resolves with a release function or null. */
const PEERS = {
  'redlock 4': {
    tryAcquirePeer: (servers, name) =>
      new Redlock4(servers, { retryCount: 0 })
        .lock(name, LONG_DURATION_MS)
        .then((lock) => () => lock.unlock(), mapErrorToNull('LockError')),
  },
  'redlock 5': {
    tryAcquirePeer: (servers, name) =>
      new Redlock5(servers, { retryCount: 0 })
        .acquire([name], LONG_DURATION_MS)
        .then((lock) => () => lock.release(), mapErrorToNull('ExecutionError')),
  },
  'redis-semaphore': {
    prefix: 'mutex:',
    tryAcquirePeer: (servers, name) =>
      tryMutex(
        servers.length > 1
          ? new RedlockMutex(servers, name, SINGLE_ATTEMPT_OPTIONS)
          : new Mutex(servers[0], name, SINGLE_ATTEMPT_OPTIONS),
      ),
  },
};

let quorum;
let connections;
before(async () => {
  quorum = await startQuorum(3);
  connections = quorum.servers.map(({ url }) => new Redis(url));
});
after(async () => {
  for (const connection of connections) connection.disconnect();
  await quorum.stop();
});

for (const [title, { tryAcquirePeer, prefix }] of Object.entries(PEERS)) {
  for (const serverCount of [1, 3]) {
    describe(`${title} on ${serverCount === 1 ? 'one server' : 'a quorum'}`, () => {
      function createLocks(t) {
        const name = createUniqueName();
        const target = serverCount === 1 ? quorum.servers[0].url : quorum.target;
        const lock = openLongWaitClient(t, target, { prefix, ttl: LONG_DURATION_MS }).lock(name);
        return { lock, tryPeerLock: () => tryAcquirePeer(connections.slice(0, serverCount), name) };
      }
      async function retryUntilAcquired(tryPeerLock) {
        for (;;) {
          const release = await tryPeerLock();
          if (release) return release;
          await sleep(Math.random() * 5);
        }
      }

      it('is excluded by our lease, and does not affect it', async (t) => {
        const { lock, tryPeerLock } = createLocks(t);
        const lease = await lock.acquire();
        assert.equal(await tryPeerLock(), null);
        await lease.extend();
        await lease.release();
        await (await retryUntilAcquired(tryPeerLock))();
      });

      it('excludes us until it releases, which publishes no message', async (t) => {
        const { lock, tryPeerLock } = createLocks(t);
        const release = await tryPeerLock();
        assert.equal(await lock.tryAcquire(), null);
        await assert.rejects(lock.forceRelease(), { code: 'NAME_CONFLICT' });
        const { held, holders } = await lock.inspect();
        assert.deepEqual([held, holders[0].owner], [true, '']);
        const waiting = trackPromise(lock.acquire());
        await sleep(100);
        assert.equal(waiting.settled, false);
        await release();
        await (await waiting).release();
      });

      it('cannot release our lease after its own has ended', async (t) => {
        const { lock, tryPeerLock } = createLocks(t);
        const release = await tryPeerLock();
        await Promise.all(
          connections.map((connection) => connection.del(`${prefix ?? ''}${lock.name}`)),
        );
        const lease = await lock.acquire();
        await Promise.allSettled([release()]);
        await lease.extend();
      });

      it('shares a counter with us, and no update is lost', async (t) => {
        const { lock, tryPeerLock } = createLocks(t);
        const acquireLease = () => lock.acquire().then((lease) => () => lease.release());
        let counter = 0;
        await Promise.all(
          [acquireLease, acquireLease, () => retryUntilAcquired(tryPeerLock)].map(
            async (acquire) => {
              for (let iteration = 0; iteration < 15; iteration++) {
                const release = await acquire();
                const previous = counter;
                await sleep(1);
                counter = previous + 1;
                await release();
              }
            },
          ),
        );
        assert.equal(counter, 45);
      });
    });
  }
}

it("a semaphore cannot be shared with redis-semaphore's, but neither side exceeds the limit", async (t) => {
  const name = createUniqueName();
  const client = openLongWaitClient(t, quorum.servers[0].url, { prefix: 'semaphore:' });
  const semaphore = client.semaphore(name, { permits: 5 });
  const tryPeerLock = () =>
    tryMutex(new Semaphore(connections[0], name, 5, SINGLE_ATTEMPT_OPTIONS));
  const release = await tryPeerLock();
  assert.equal(await semaphore.tryAcquire(), null);
  await release();
  await semaphore.run(() => assert.rejects(tryPeerLock(), /WRONGTYPE/));
});
