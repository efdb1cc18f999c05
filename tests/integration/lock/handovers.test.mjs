// These are CPU-bound, so they run sequentially.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertIncreasing,
  createArray,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  startClientProcess,
  startFixture,
  waitForLockSubscribers,
} from '../../support/fixture/index.mjs';

test('a release passes the lock to a local waiter with no round trip', async (t) => {
  const { proxy, createClient } = await startFixture(t);
  const locks = createClient({ ttl: LONG_DURATION_MS });
  await Promise.all(createArray(2_000, () => locks.lock('job').run(() => {})));
  const { handovers } = locks.stats().counters;
  assert.equal(getCommandLines(proxy, /^EVAL/).length, 2_000 - handovers);
  assert.ok(handovers > 1_000, `${handovers} handovers`);
});

test('consecutive handovers are limited', async (t) => {
  const { proxy, createClient } = await startFixture(t);
  const lock = createClient({ ttl: LONG_DURATION_MS }).lock('job');
  await Promise.all(createArray(20, () => lock.run(() => sleep(10))));
  assert.ok(getCommandLines(proxy, /^HDEL/).length >= 10);
});

test('a handover is not made to a waiter with different lease options', async (t) => {
  const { server, createClient } = await startFixture(t);
  const lock = createClient().lock('job');
  const [, lease] = await Promise.all([
    lock.run(() => {}),
    lock.acquire({ ttl: LONG_DURATION_MS }),
  ]);
  assert.ok(
    lease.remaining > LONG_DURATION_MS / 2 &&
      (await server.call('PTTL', 'job')) > LONG_DURATION_MS / 2,
  );
});

for (const isAwaited of [true, false]) {
  test(`the next waiter does not inherit an extension ${isAwaited ? 'that is done' : 'in flight'}`, async (t) => {
    const { server, createClient } = await startFixture(t);
    const lock = createClient({ ttl: 10_000 }).lock('job');
    const [acquiring, queued] = [lock.acquire(), lock.acquire()];
    const first = await acquiring;
    const extending = first.extend(LONG_DURATION_MS).catch(matchError('LOST'));
    if (isAwaited) await extending;
    await Promise.all([first.release(), extending]);
    assert.ok((await queued).remaining <= 10_000);
    assert.ok((await server.call('PTTL', 'job')) <= 10_000);
  });
}

test('a handover is not made from a hold that has no recent confirmation', async (t) => {
  const { server, createClient, createOtherClient } = await startFixture(t);
  const lock = createClient({ ttl: LONG_DURATION_MS }).lock('job');
  const staleLease = await lock.acquire();
  const queued = lock.acquire();
  await sleep(1_500);
  const otherLock = createOtherClient().lock('job');
  await server.call('DEL', 'job');
  const otherLease = await otherLock.acquire();
  await assert.rejects(staleLease.release(), matchError('LOST'));
  await otherLease.release();
  assertIncreasing([staleLease.token, otherLease.token, (await queued).token]);
});

test('a client that releases and reacquires immediately does not starve a waiter', async (t) => {
  const { server, createClient, createOtherClient } = await startFixture(t);
  const lock = createOtherClient({ ttl: LONG_DURATION_MS }).lock('job');
  let lease = await lock.acquire();
  let isServed = false;
  const waiting = createClient()
    .lock('job')
    .run(() => {
      isServed = true;
    });
  await waitForLockSubscribers(server, 'job');
  for (let grantCount = 0; !isServed; grantCount++) {
    assert.ok(grantCount < 20, 'the waiter was skipped 20 times');
    await lease.release();
    lease = await lock.acquire();
  }
  await waiting;
});

test('contending processes all progress, lose no update, and see increasing tokens', async (t) => {
  const { server } = await startFixture(t);
  const children = [];
  for (let index = 0; index < 3; index++) {
    children.push(startClientProcess(t, 'contend', server.url));
    await children[index].nextLine('served');
  }
  for (const child of children) child.writeLine('');
  const reports = await Promise.all(children.map((child) => child.nextLine(/^grants/)));
  const grantCount = reports.reduce((sum, line) => sum + Number(line.split(' ')[1]), 0);
  assert.equal(Number(await server.call('GET', 'count')), grantCount);
});

test('fifty clients that acquire in a loop are all served', async (t) => {
  const { createOtherClient } = await startFixture(t);
  const grantCounts = createArray(50, () => 0);
  const acquireRepeatedly = async (index) => {
    const lock = createOtherClient().lock('job');
    while (Math.min(...grantCounts) < 2) {
      await lock.run(() => sleep(5));
      grantCounts[index]++;
    }
  };
  await Promise.all(createArray(50, acquireRepeatedly));
  t.diagnostic(`grants: ${Math.min(...grantCounts)} to ${Math.max(...grantCounts)}`);
  assert.ok(Math.max(...grantCounts) <= 25, `grants: ${grantCounts}`);
});
