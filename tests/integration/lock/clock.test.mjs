// These change the process's clock or block its event loop, so they run one at a time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertError,
  assertIncreasing,
  blockEventLoop,
  getUptimeSeconds,
  LONG_DURATION_MS,
  matchError,
  SHORT_TTL_MS,
  shiftWallClock,
  startFixture,
  waitForLockSubscribers,
  waitForLoss,
  waitForRenewals,
} from '../../support/fixture/index.mjs';

const HOUR_MS = 3_600_000;

test('a backward wall clock jump neither extends a lease nor stops its renewal', async (t) => {
  const locks = (await startFixture(t)).createClient({ ttl: SHORT_TTL_MS });
  const fixed = await locks.lock('fixed').acquire({ renew: false });
  const renewing = await locks.lock('renewing').acquire();
  shiftWallClock(t, -HOUR_MS);
  assert.ok(fixed.remaining <= SHORT_TTL_MS);
  await waitForLoss(fixed);
  await waitForRenewals(locks, 1);
  assert.ok(renewing.held);
});

test('a system suspend, visible only on the wall clock, ends a lease permanently', async (t) => {
  const lock = (await startFixture(t)).createClient({ ttl: LONG_DURATION_MS }).lock('job');
  const lease = await lock.acquire();
  await t.test('after resume', (t) => {
    shiftWallClock(t, HOUR_MS);
    assert.equal(lease.held, false);
    assertError(lease.signal.reason, 'LOST', /suspended/);
  });
  assert.equal(lease.held, false);
  await assert.rejects(lease.release(), matchError('LOST'));
  assert.ok((await lock.acquire()).held);
});

test('a jump shorter than the lease only shortens it', async (t) => {
  const lease = await (await startFixture(t))
    .createClient()
    .lock('job')
    .acquire({ ttl: LONG_DURATION_MS });
  shiftWallClock(t, LONG_DURATION_MS / 4);
  assert.ok(lease.held && lease.remaining < LONG_DURATION_MS * 0.75);
  await lease.extend();
  assert.ok(lease.remaining > LONG_DURATION_MS * 0.9);
});

test("tokens do not depend on the client's clock", async (t) => {
  const lock = (await startFixture(t)).createClient().lock('job');
  const previous = await lock.run((lease) => lease.token);
  shiftWallClock(t, -HOUR_MS);
  assertIncreasing([previous, await lock.run((lease) => lease.token)]);
});

test('a reply delayed by a blocked event loop is not treated as a timeout', async (t) => {
  const locks = (await startFixture(t)).createOtherClient({
    timeout: 1_000,
    ttl: LONG_DURATION_MS,
  });
  await locks.lock('job').run(() => {});
  const previous = locks.stats().counters.commands;
  const trying = locks.lock('job').tryAcquire();
  await undefined;
  assert.ok(locks.stats().counters.commands > previous, 'a single call is written immediately');
  blockEventLoop(1_500);
  assert.ok((await trying).held);
  assert.equal(locks.stats().counters.reconnects, 0);
});

test('a forward wall clock jump ends no wait', async (t) => {
  const { server, createClient, createOtherClient } = await startFixture(t);
  const holder = createOtherClient({ ttl: 10 * HOUR_MS });
  const multiLease = await holder.multiLock(['job', 'a']).acquire();
  const lastLease = await holder.lock('b').acquire();
  const locks = createClient({ ttl: 10 * HOUR_MS, wait: LONG_DURATION_MS });
  const waiting = Promise.all([locks.lock('job').acquire(), locks.multiLock(['a', 'b']).acquire()]);
  await Promise.all([waitForLockSubscribers(server, 'job'), waitForLockSubscribers(server, 'a')]);
  shiftWallClock(t, HOUR_MS);
  await locks.ready();
  await multiLease.release();
  // Longer than the grace period of a multi-lock step after its deadline.
  await sleep(500);
  await lastLease.release();
  assert.ok((await waiting).every((lease) => lease.held));
});

test("a forward wall clock jump neither ends the restart guard's delay nor fails a delayed call", async (t) => {
  const { server, createOtherClient } = await startFixture(t, { skipUptimeWait: true });
  const locks = createOtherClient({ restartGuard: true });
  const trying = locks.lock('job').tryAcquire();
  await locks.ready();
  shiftWallClock(t, HOUR_MS);
  await locks.ready();
  assert.ok((await trying).held);
  assert.ok((await getUptimeSeconds(server)) >= 10);
});
