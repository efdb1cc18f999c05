import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CONCURRENT,
  createArray,
  getCommandLines,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  openClient,
  SHORT_TTL_MS,
  startFixture,
  stopAfter,
  waitForLoss,
  waitForRenewals,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startCluster } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

describe('renewal and release', CONCURRENT, () => {
  describe('renewal', CONCURRENT, () => {
    const OUTAGES = {
      'a restart': ({ server }) => server.restart(),
      'a network partition': ({ proxy }) => proxy.stop(),
    };
    for (const [name, injectFault] of Object.entries(OUTAGES)) {
      it(`works for a name whose last lease was lost to ${name}`, async (t) => {
        const fixture = await startFixture(t);
        const locks = fixture.createClient({ ttl: SHORT_TTL_MS });
        const first = await locks.lock('job').acquire();
        await injectFault(fixture);
        await waitForLoss(first);
        await fixture.proxy.restore();
        const second = await locks.lock('job').acquire();
        await assert.rejects(first.release(), matchError('LOST'));
        await waitForRenewals(locks);
        assert.ok(second.held);
      });
    }

    it('never outlives an acquire that is aborted, at any step', async (t) => {
      const { server, createClient } = await startFixture(t);
      const locks = createClient({ ttl: LONG_DURATION_MS });
      const outcomes = new Set();
      for (let steps = 0; !outcomes.has('granted'); steps++) {
        const controller = new AbortController();
        const running = locks.lock('job').run(() => 'granted', { signal: controller.signal });
        for (let step = 0; step < steps; step++) await new Promise(setImmediate);
        controller.abort('aborted');
        outcomes.add(await running.catch((reason) => reason));
        await waitUntilReleased(server, 'job');
      }
      assert.deepEqual([...outcomes], ['aborted', 'granted']);
      await locks.ready();
      assert.equal(await server.call('EXISTS', 'job'), 0);
      assert.equal(locks.stats().gauges.held, 0);
    });

    it('continues for the rest of a batch in which some have failed', async (t) => {
      const { server, createClient } = await startFixture(t);
      const locks = createClient({ ttl: 2 * SHORT_TTL_MS });
      const [deleted, replaced, ...rest] = await locks.tryAcquireEach(
        createArray(100, (index) => `job:${index}`),
      );
      await server.call('DEL', deleted.name);
      await server.call('SET', replaced.name, 'data');
      await Promise.all([
        waitForLoss(deleted),
        waitForLoss(replaced),
        waitForRenewals(locks, 2 * rest.length),
      ]);
      assert.ok(rest.every((lease) => lease.held));
    });

    it('continues for the other shards while one is paused', async (t) => {
      const cluster = await stopAfter(
        t,
        startCluster({ primaries: 2, nodeTimeout: LONG_DURATION_MS }),
      );
      const pausedServer = await cluster.getPrimary('a');
      assert.notEqual(await cluster.getPrimary('b'), pausedServer);
      const locks = openClient(t, cluster.target, { ttl: SHORT_TTL_MS });
      const [lostLease, healthyLease] = await locks.tryAcquireEach(['a', 'b']);
      pausedServer.pause();
      await Promise.all([waitForLoss(lostLease), waitForRenewals(locks)]);
      assert.ok(healthyLease.held);
      pausedServer.resume();
    });

    it('that is in flight at a release reports no loss', async (t) => {
      const { proxy, createClient, events } = await startFixture(t);
      const semaphore = createClient({ ttl: 3 * SHORT_TTL_MS }).semaphore('seats', { permits: 20 });
      const leases = await Promise.all(createArray(20, () => semaphore.acquire()));
      const signals = leases.map((lease) => lease.signal);
      proxy.blackHole('replies');
      await waitUntil(() => getCommandLines(proxy, / renew \d+ /).length > 0);
      const releasing = Promise.all(leases.map((lease) => lease.release()));
      await proxy.restore();
      await releasing;
      assert.ok(!signals.some((signal) => signal.aborted) && !events.some(({ error }) => error));
      assert.equal((await semaphore.inspect()).available, 20);
    });
  });

  describe('a release', CONCURRENT, () => {
    it('after the lease has expired rejects immediately, without a server reply', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const locks = createClient({ wait: Infinity, timeout: LONG_TIMEOUT_MS });
      const lease = await locks.lock('job').acquire({ ttl: SHORT_TTL_MS, renew: false });
      await waitUntilReleased(server, 'job');
      proxy.blackHole();
      assert.equal(lease.remaining, 0);
      await assert.rejects(lease.release(), matchError('LOST'));
    });

    it("that fails does not replace the callback's error", async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const running = createClient({ timeout: 1_000 })
        .lock('job')
        .run(() => {
          proxy.blackHole();
          throw new RangeError('callback error');
        });
      await assert.rejects(running, RangeError);
    });

    it('completes although its task is cancelled meanwhile', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const controller = new AbortController();
      const lock = createClient({ ttl: LONG_DURATION_MS, timeout: LONG_TIMEOUT_MS }).lock('job');
      const running = lock.run(() => proxy.blackHole(), { signal: controller.signal });
      await waitUntil(() => getCommandLines(proxy, /^HDEL/).length > 0);
      controller.abort();
      proxy.reset();
      await proxy.restore();
      await running;
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });
  });
});
