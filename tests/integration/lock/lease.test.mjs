import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertError,
  CONCURRENT,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  SHORT_TTL_MS,
  startFixture,
  waitForLoss,
  waitForRenewals,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';

describe('leases', CONCURRENT, () => {
  describe('a lease', CONCURRENT, () => {
    it('renews itself past its ttl, and excludes other clients', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      const locks = createClient();
      const lease = await locks.lock('job').acquire({ ttl: SHORT_TTL_MS });
      await waitForRenewals(locks);
      assert.equal(await createOtherClient().lock('job').tryAcquire(), null);
      assert.deepEqual([lease.held, lease.signal.aborted], [true, false]);
      await lease.release();
    });

    it('is never renewed when fixed, and ends with its ttl', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire({ ttl: SHORT_TTL_MS, renew: false });
      assertError(await waitForLoss(lease), 'LOST', /"job"/, /fixed ttl/);
      assert.deepEqual([lease.held, lease.remaining], [false, 0]);
      await waitUntilReleased(server, 'job');
      // A ttl of 0 only checks that the hold is there.
      assert.deepEqual(getCommandLines(proxy, / job renew (?!0 )/), []);
    });

    it('ends at maxHold despite successful renewals, and frees the lock', async (t) => {
      const { createClient, createOtherClient } = await startFixture(t);
      const startTime = performance.now();
      const lease = await createClient()
        .lock('job')
        .acquire({ ttl: SHORT_TTL_MS, maxHold: SHORT_TTL_MS * 1.25 });
      const waiting = createOtherClient().lock('job').acquire();
      assertError(await waitForLoss(lease), 'LOST', /maxHold/);
      assert.ok(performance.now() - startTime > SHORT_TTL_MS);
      assert.ok((await waiting).held);
      await assert.rejects(lease.release(), matchError('LOST'));
    });

    it('cannot be extended past maxHold', async (t) => {
      const lease = await (await startFixture(t))
        .createClient()
        .lock('job')
        .acquire({ maxHold: 60_000 });
      await lease.extend(LONG_DURATION_MS);
      assert.ok(lease.remaining <= 60_000);
    });

    it("has a remaining time that decreases, and never exceeds the server's TTL", async (t) => {
      const { server, createClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
      const initialRemaining = lease.remaining;
      await sleep(20);
      const serverTtl = await server.call('PTTL', 'job');
      assert.ok(lease.remaining < initialRemaining && lease.remaining < serverTtl);
      assert.ok(lease.remaining > LONG_DURATION_MS * 0.9);
    });

    it('does not abort when released, and release is idempotent', async (t) => {
      const { proxy, createClient, createOtherClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire();
      const { signal } = lease;
      const releasing = Promise.all([lease.release(), lease.release()]);
      assert.deepEqual([lease.held, lease.remaining], [false, 0]);
      await releasing;
      const next = await createOtherClient().lock('job').acquire();
      await lease.release();
      await next.extend();
      assert.equal(signal.aborted, false);
      assert.equal(getCommandLines(proxy, /^HDEL/).length, 1);
    });

    it('is released when disposed of', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire();
      await lease[Symbol.asyncDispose]();
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });

    it('returns the same signal each time, aborted even if first read after the loss', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire();
      await server.call('DEL', 'job');
      await assert.rejects(lease.extend(), matchError('LOST'));
      assert.equal(lease.signal, lease.signal);
      assertError(lease.signal.reason, 'LOST');
    });

    it('is not ended by the signal passed to acquire', async (t) => {
      const controller = new AbortController();
      const lease = await (await startFixture(t))
        .createClient()
        .lock('job')
        .acquire({ signal: controller.signal });
      controller.abort();
      await lease.extend();
      assert.deepEqual([lease.held, lease.signal.aborted], [true, false]);
    });
  });

  describe('extend', CONCURRENT, () => {
    it('extends the lease on the client and on the server', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire({ renew: false });
      await lease.extend(LONG_DURATION_MS);
      assert.ok(lease.remaining > LONG_DURATION_MS / 2);
      assert.ok((await server.call('PTTL', 'job')) > LONG_DURATION_MS / 2);
    });

    it("uses the lease's own ttl when called without one", async (t) => {
      const lease = await (await startFixture(t))
        .createClient()
        .lock('job')
        .acquire({ ttl: LONG_DURATION_MS, renew: false });
      await sleep(20);
      const getExpiryTime = () => performance.now() + lease.remaining;
      const previousExpiryTime = getExpiryTime();
      await lease.extend();
      assert.ok(getExpiryTime() > previousExpiryTime + 10);
    });

    it('never shortens it', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lease = await createClient()
        .lock('job')
        .acquire({ ttl: LONG_DURATION_MS, renew: false });
      await lease.extend(1_000);
      assert.ok(lease.remaining > LONG_DURATION_MS / 2);
      assert.ok((await server.call('PTTL', 'job')) > LONG_DURATION_MS / 2);
    });

    it('does not shorten the renewals that follow', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const locks = createClient();
      const lease = await locks.lock('job').acquire({ ttl: SHORT_TTL_MS });
      await lease.extend(20);
      proxy.clearCounts();
      await waitForRenewals(locks, 1);
      assert.match(getCommandLines(proxy, /^EVAL/)[0], new RegExp(` job renew ${SHORT_TTL_MS} `));
    });

    it('detects that the server has lost the lease, and does not recreate it', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lease = await createClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
      await server.call('DEL', 'job');
      await assert.rejects(lease.extend(), matchError('LOST', /no longer has it/));
      assert.equal(lease.held, false);
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });

    it('rejects after a release', async (t) => {
      const lease = await (await startFixture(t)).createClient().lock('job').acquire();
      await lease.release();
      await assert.rejects(lease.extend(), matchError('LOST', /has ended/));
    });

    it('rejects without a reply, and leaves the lease unchanged', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const lease = await createClient({ timeout: 1_000 }).lock('job').acquire({ ttl: 60_000 });
      proxy.blackHole('replies');
      await assert.rejects(lease.extend(LONG_DURATION_MS), matchError('UNAVAILABLE'));
      assert.ok(lease.held && lease.remaining < 60_000);
    });
  });
});
