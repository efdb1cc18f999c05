import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  createArray,
  getCommandLines,
  getRejection,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  SHORT_TTL_MS,
  startFixture,
  waitForLockSubscribers,
  waitForLoss,
  waitForRenewals,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

describe('when the server replies with errors', CONCURRENT, () => {
  describe('a server whose script cache is flushed', CONCURRENT, () => {
    it('affects neither a holder nor a waiter', async (t) => {
      const { server, createClient, events } = await startFixture(t);
      const locks = createClient({ ttl: SHORT_TTL_MS });
      const lease = await locks.lock('job').acquire();
      const waiting = createClient().lock('job').acquire();
      await waitForLockSubscribers(server, 'job');
      for (let flushCount = 0; flushCount < 4; flushCount++) {
        await server.call('SCRIPT', 'FLUSH');
        await waitForRenewals(locks, 1);
      }
      await server.call('SCRIPT', 'FLUSH');
      await lease.release();
      assert.ok((await waiting).token > lease.token);
      assert.deepEqual(
        events.filter((event) => event.error),
        [],
      );
    });

    it('is sent the source once, and the hash again afterwards', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const lock = createClient().lock('job');
      for (const step of ['cycle', 'cycle', 'flush', 'cycle', 'cycle']) {
        await (step === 'flush' ? server.call('SCRIPT', 'FLUSH') : lock.run(() => {}));
      }
      const commandNames = getCommandLines(proxy, /^EVAL/).map((line) => line.split(' ')[0]);
      assert.deepEqual(commandNames, ['EVAL', 'EVALSHA', 'EVALSHA', 'EVAL', 'EVALSHA']);
    });

    it('runs the retried calls in their original order', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const counter = createClient().permits('count');
      await counter.add(1);
      await server.call('SCRIPT', 'FLUSH');
      proxy.delay(50);
      const sums = [];
      for (let index = 0; index < 200; index++) {
        sums.push(counter.add(1));
        await new Promise(setImmediate);
      }
      assert.deepEqual(
        await Promise.all(sums),
        createArray(200, (index) => index + 2),
      );
    });

    it('does not let an acquire overtake the forced release before it', async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const lock = createClient({ ttl: LONG_DURATION_MS }).lock('job');
      await lock.inspect();
      await server.call('SCRIPT', 'FLUSH');
      const [, lease] = await Promise.all([lock.forceRelease(), lock.acquire()]);
      assert.equal(await createOtherClient().lock('job').tryAcquire(), null);
      await lease.extend();
    });
  });

  describe('a server that has no cached script', CONCURRENT, () => {
    it('does not let a drain overtake the addition before it', async (t) => {
      const { createClient } = await startFixture(t);
      const counter = createClient().permits('count');
      const results = await Promise.all([counter.add(5), counter.drain(), counter.available()]);
      assert.deepEqual(results, [5, 5, 0]);
    });

    it('keeps that order after an acquire that is called by its hash', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const client = createClient();
      await client.ready();
      proxy.delay(50);
      const attempt = client.permits('other').tryAcquire();
      await new Promise(setImmediate);
      const counter = client.permits('count');
      assert.deepEqual(await Promise.all([counter.add(5), counter.drain()]), [5, 5]);
      assert.equal(await attempt, false);
    });
  });

  describe('a server at maxmemory that does not evict', CONCURRENT, () => {
    const exhaustMemory = (server) => server.call('CONFIG', 'SET', 'maxmemory', 1);

    it("fails a new acquire with the server's error, and stores no key", async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient({ wait: Infinity }).lock('job');
      await exhaustMemory(server);
      const calls = [lock.acquire(), lock.acquire(), lock.tryAcquire()];
      for (const error of await Promise.all(calls.map(getRejection))) {
        assertError(error, 'SERVER', /OOM/, /maxmemory/);
        assert.match(error.cause.message, /OOM/);
      }
      assert.equal(await server.call('DBSIZE'), 0);
      await server.call('CONFIG', 'SET', 'maxmemory', 0);
      assert.ok(await lock.tryAcquire());
    });

    it('still renews, inspects and releases', async (t) => {
      const { server, createClient } = await startFixture(t);
      const locks = createClient({ ttl: SHORT_TTL_MS });
      const lease = await locks.lock('job').acquire();
      await exhaustMemory(server);
      await waitForRenewals(locks);
      assert.equal((await locks.lock('job').inspect()).held, true);
      await lease.release();
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });

    it('still allows forceRelease', async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      await createOtherClient().lock('job').acquire();
      await exhaustMemory(server);
      assert.equal(await createClient().lock('job').forceRelease(), true);
    });
  });

  describe('a server that refuses writes', CONCURRENT, () => {
    // Redis 6.2 does not apply the setting to scripts.
    const REDIS_8 = { flavor: 'redis-8' };
    const setMinReplicas = (server, count) =>
      server.call('CONFIG', 'SET', 'min-replicas-to-write', count);

    it('for less than the ttl does not end the lease', async (t) => {
      const { server, createClient, createOtherClient, events } = await startFixture(t, REDIS_8);
      const locks = createClient({ ttl: 2 * SHORT_TTL_MS });
      const lease = await locks.lock('job').acquire();
      await setMinReplicas(server, 1);
      const { error } = await waitUntil(() => events.find(({ type }) => type === 'renewalFailed'));
      assertError(error, 'NOT_REPLICATED', /NOREPLICAS/);
      await setMinReplicas(server, 0);
      await waitForRenewals(locks, 3);
      assert.ok(lease.held);
      assert.equal(await createOtherClient().lock('job').tryAcquire(), null);
    });

    it('for longer ends the lease, with the reason', async (t) => {
      const { server, createClient } = await startFixture(t, REDIS_8);
      const lease = await createClient().lock('job').acquire({ ttl: SHORT_TTL_MS });
      await setMinReplicas(server, 1);
      assertError(await waitForLoss(lease), 'LOST', /NOREPLICAS/);
    });

    it('gets retries of an acquire and a release until it accepts writes', async (t) => {
      const { server, proxy, createClient } = await startFixture(t, REDIS_8);
      const locks = createClient({ ttl: LONG_DURATION_MS, timeout: LONG_TIMEOUT_MS });
      const lease = await locks.lock('old').acquire();
      await setMinReplicas(server, 1);
      const calls = Promise.all([lease.release(), locks.lock('new').acquire()]);
      await waitUntil(
        () =>
          getCommandLines(proxy, /^HDEL/).length > 1 &&
          getCommandLines(proxy, / new \S+ acquire /).length > 1,
      );
      await setMinReplicas(server, 0);
      await calls;
      assert.deepEqual(
        [await server.call('EXISTS', 'old'), await server.call('EXISTS', 'new')],
        [0, 1],
      );
    });
  });
});
