import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  createArray,
  getCommandLines,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  SHORT_TTL_MS,
  startFixture,
  waitForLockSubscribers,
  waitForLoss,
  waitForQueueLength,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

describe('a lockable', CONCURRENT, () => {
  describe('a lock', CONCURRENT, () => {
    it("is stored in Redisson's layout, and leaves only the token counter behind", async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient({ ttl: LONG_DURATION_MS }).lock('job');
      const lease = await lock.acquire();
      assert.deepEqual([lock.name, lease.name, lease.held], ['job', 'job', true]);
      assert.deepEqual(await server.call('HGETALL', 'job'), [lease.owner, '1']);
      const remainingTtl = await server.call('PTTL', 'job');
      assert.ok(
        remainingTtl > LONG_DURATION_MS / 2 && remainingTtl <= LONG_DURATION_MS,
        `${remainingTtl} ms left`,
      );
      await lease.release();
      assert.deepEqual(await server.call('KEYS', '*'), ['leasehold:token']);
    });

    it("publishes its release on Redisson's channel", async (t) => {
      const { server, createClient } = await startFixture(t);
      const messages = [];
      const listener = await server.connect((message) => messages.push(message));
      await listener.call('SUBSCRIBE', 'redisson_lock__channel:{job}');
      await createClient()
        .lock('job')
        .run(() => {});
      await waitUntil(() => messages.length > 0);
      listener.close();
      assert.deepEqual(messages, [['message', 'redisson_lock__channel:{job}', '0']]);
    });

    it('has a ttl of ten seconds by default', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      await createClient().lock('job').acquire();
      assert.match(getCommandLines(proxy, /^EVAL/)[0], / job \S+ acquire 10000 /);
    });

    it('puts the prefix before its keys, and not in its name', async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const lease = await createClient({ prefix: 'app:' }).lock('job').acquire();
      assert.equal(lease.name, 'job');
      assert.deepEqual((await server.call('KEYS', '*')).sort(), ['app:job', 'app:leasehold:token']);
      assert.ok(await createOtherClient().lock('job').tryAcquire());
      assert.equal(await createOtherClient().lock('app:job').tryAcquire(), null);
    });

    it('works when replies arrive one byte at a time', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const lock = createClient({ timeout: LONG_TIMEOUT_MS, ttl: LONG_DURATION_MS }).lock('job');
      await lock.run(() => {});
      proxy.splitBytes();
      assert.equal(await lock.run((lease) => lease.held), true);
    });
  });

  describe('acquire', CONCURRENT, () => {
    it('waits for the holder to release', async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const holder = await createOtherClient().lock('job').acquire();
      const waiting = createClient().lock('job').acquire();
      await waitForLockSubscribers(server, 'job');
      assert.equal(await Promise.race([waiting, 'still waiting']), 'still waiting');
      await holder.release();
      assert.ok((await waiting).token > holder.token);
    });

    it('serves the tasks of one client one at a time, in order', async (t) => {
      const lock = (await startFixture(t)).createClient().lock('job');
      const steps = [];
      const callback = (task) => async () => {
        steps.push(`enter ${task}`);
        await new Promise(setImmediate);
        steps.push(`leave ${task}`);
      };
      await Promise.all(createArray(200, (task) => lock.run(callback(task))));
      assert.deepEqual(
        steps,
        createArray(200, (task) => [`enter ${task}`, `leave ${task}`]).flat(),
      );
    });

    it('times out no sooner than `wait`, and reports the holder and its remaining time', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      const holder = await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
      const locks = createClient({ wait: 1_500 });
      await locks.ready();
      const startTime = performance.now();
      const message = new RegExp(`"job" is held by ${holder.owner} for 5\\d{5} ms more.*\`wait\``);
      await assert.rejects(locks.lock('job').acquire(), matchError('TIMEOUT', message));
      assert.ok(performance.now() - startTime >= 1_500);
    });

    it('suggests { owner } when the holder is the same client', async (t) => {
      const lock = (await startFixture(t)).createClient().lock('job');
      const { owner } = await lock.acquire();
      const expected = matchError('TIMEOUT', new RegExp(owner), /same client/, /\{ owner: /);
      await assert.rejects(lock.acquire({ wait: 50 }), expected);
      await assert.rejects(lock.acquire({ wait: 0 }), expected);
    });

    it('makes one attempt with a wait of 0', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      assert.ok((await createClient().lock('job').acquire({ wait: 0 })).held);
      await assert.rejects(
        createOtherClient().lock('job').acquire({ wait: 0 }),
        matchError('TIMEOUT'),
      );
    });

    it("overrides the client's default with a wait of Infinity", async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      await createOtherClient().lock('job').acquire({ ttl: SHORT_TTL_MS, renew: false });
      assert.ok((await createClient({ wait: 10 }).lock('job').acquire({ wait: Infinity })).held);
    });
  });

  describe('tryAcquire', CONCURRENT, () => {
    it('returns a lease, or null while this client or another holds the lock', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      const [lock, otherLock] = [createClient().lock('job'), createOtherClient().lock('job')];
      const lease = await lock.tryAcquire();
      assert.deepEqual([await lock.tryAcquire(), await otherLock.tryAcquire()], [null, null]);
      await lease.release();
      assert.ok(await otherLock.tryAcquire());
    });

    it('grants exactly one of many concurrent calls', async (t) => {
      const { createClient } = await startFixture(t);
      const locks = createArray(4, () => createClient().lock('job'));
      const leases = await Promise.all(createArray(100, (index) => locks[index % 4].tryAcquire()));
      assert.equal(leases.filter(Boolean).length, 1);
    });

    it("does not fail because of its own client's in-flight release", async (t) => {
      const lock = (await startFixture(t)).createClient().lock('job');
      const releasing = (await lock.acquire()).release();
      assert.ok(await lock.tryAcquire());
      await releasing;
    });

    it('waits if `wait` is set, and then returns null or a lease', async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const holder = await createOtherClient().lock('job').acquire();
      assert.equal(await createClient().lock('job').tryAcquire({ wait: 1_500 }), null);
      await waitForLockSubscribers(server, 'job', 0);
      const waiting = createClient().lock('job').tryAcquire({ wait: LONG_DURATION_MS });
      await waitForLockSubscribers(server, 'job');
      await holder.release();
      assert.ok((await waiting).held);
    });

    it('has a form for many names, with a lease or null for each', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      await createOtherClient().lock('b').acquire();
      const locks = createClient();
      const leases = await locks.tryAcquireEach(['a', 'b', locks.lock('c'), 'a']);
      assert.deepEqual(
        leases.map((lease) => lease?.name ?? null),
        ['a', null, 'c', null],
      );
    });
  });

  describe('run', CONCURRENT, () => {
    it("returns the callback's result after releasing", async (t) => {
      const { server, createClient } = await startFixture(t);
      const result = await createClient()
        .lock('job')
        .run(async (lease) => [lease.held, await server.call('EXISTS', 'job')]);
      assert.deepEqual(result, [true, 1]);
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });

    it("releases and rejects with the callback's error, thrown or rejected", async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient().lock('job');
      const error = new Error('callback error');
      const throwError = () => {
        throw error;
      };
      for (const callback of [throwError, () => Promise.reject(error)]) {
        await assert.rejects(lock.run(callback), (thrown) => thrown === error);
        assert.equal(await server.call('EXISTS', 'job'), 0);
      }
    });

    it('lets the callback release early', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      const next = await createClient()
        .lock('job')
        .run((lease) => lease.release().then(() => createOtherClient().lock('job').acquire()));
      await next.extend();
      assert.ok(next.held);
    });

    it('never calls the callback without the lock', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      await createOtherClient().lock('job').acquire();
      const callback = t.mock.fn();
      await assert.rejects(
        createClient().lock('job').run(callback, { wait: 0 }),
        matchError('TIMEOUT'),
      );
      assert.equal(callback.mock.callCount(), 0);
    });
  });

  describe('inspect and forceRelease', CONCURRENT, () => {
    it('report a free lock, and leave no key', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient().lock('job');
      assert.deepEqual(await lock.inspect(), {
        held: false,
        holders: [],
        remaining: 0,
        waiters: 0,
      });
      assert.equal(await lock.forceRelease(), false);
      await waitUntil(async () => (await server.call('DBSIZE')) === 0);
    });

    it('report the holder, the remaining time and the waiters', async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const lease = await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
      const waiting = Promise.all(
        createArray(2, () =>
          createOtherClient()
            .lock('job')
            .run(() => {}),
        ),
      );
      await waitForQueueLength(server, 'job', 2);
      const { remaining, ...rest } = await createClient().lock('job').inspect();
      assert.deepEqual(rest, {
        held: true,
        holders: [{ owner: lease.owner, count: 1 }],
        waiters: 2,
      });
      assert.ok(remaining > LONG_DURATION_MS / 2 && remaining <= LONG_DURATION_MS);
      await lease.release();
      await waiting;
    });

    it("free another client's lock, wake its waiter, and notify its holder", async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const lease = await createOtherClient().lock('job').acquire({ ttl: SHORT_TTL_MS });
      const waiting = createOtherClient().lock('job').acquire();
      await waitForLockSubscribers(server, 'job');
      assert.equal(await createClient().lock('job').forceRelease(), true);
      const next = await waiting;
      assertError(await waitForLoss(lease), 'LOST', /force-released/);
      await assert.rejects(lease.release(), matchError('LOST'));
      assert.deepEqual(await server.call('HKEYS', 'job'), [next.owner]);
    });

    it('notify a holder in the same client immediately', async (t) => {
      const lock = (await startFixture(t)).createClient().lock('job');
      const lease = await lock.acquire({ ttl: LONG_DURATION_MS });
      assert.equal(await lock.forceRelease(), true);
      assert.equal(lease.held, false);
      assert.ok(await lock.tryAcquire());
    });
  });
});
