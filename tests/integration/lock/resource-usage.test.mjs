// These run sequentially, because one counts the process's timers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertIncreasing,
  createArray,
  getCommandLines,
  LONG_DURATION_MS,
  startFixture,
  waitForQueueLength,
  waitForRenewals,
} from '../../support/fixture/index.mjs';

const createNames = (count) => createArray(count, (index) => `job:${index}`);
const countTimers = () =>
  process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;

/** Makes a pipeline count as one round trip, however many packets it takes. */
async function startDelayedFixture(t) {
  const fixture = await startFixture(t);
  fixture.proxy.delay({ replies: 50 });
  return { ...fixture, locks: fixture.createClient({ ttl: LONG_DURATION_MS }) };
}

test('an acquire takes one round trip, handshake included, and so does a release', async (t) => {
  const { proxy, locks } = await startDelayedFixture(t);
  for (const roundTrips of [0, 2]) {
    const lease = await locks.lock('job').acquire();
    assert.equal(proxy.roundTrips, roundTrips + 1);
    await lease.release();
    assert.equal(proxy.roundTrips, roundTrips + 2);
  }
  assert.equal(proxy.connections, 1);
});

test('a failed tryAcquire makes one attempt, and does not subscribe', async (t) => {
  const { proxy, locks, createOtherClient } = await startDelayedFixture(t);
  await createOtherClient().lock('job').acquire();
  assert.equal(await locks.lock('job').tryAcquire(), null);
  await locks.close();
  assert.equal(getCommandLines(proxy, /^(EVAL|SUBSCRIBE|HDEL)/i).length, 1);
});

test('re-entry takes no round trip', async (t) => {
  const { proxy, locks } = await startDelayedFixture(t);
  const { owner } = await locks.lock('job').acquire();
  proxy.clearCounts();
  for (let entry = 0; entry < 100; entry++) await locks.lock('job').run(() => {}, { owner });
  await locks.ready();
  assert.deepEqual(getCommandLines(proxy), ['PING']);
});

test('the calls of one event loop tick share a round trip and a few script calls', async (t) => {
  const { proxy, locks } = await startDelayedFixture(t);
  await locks.ready();
  proxy.clearCounts();
  const leases = await Promise.all(createNames(200).map((name) => locks.lock(name).acquire()));
  const callCounts = [/^EVAL.* acquire /s, /^EVAL/].map(
    (pattern) => getCommandLines(proxy, pattern).length,
  );
  // The other script is the keyspace probe, which a client sends once.
  assert.deepEqual([proxy.roundTrips, ...callCounts], [1, 4, 5]);
  await Promise.all(leases.map((lease) => lease.release()));
  assert.equal(proxy.roundTrips, 2);
  assert.equal((await locks.tryAcquireEach(createNames(200))).filter(Boolean).length, 200);
  assert.equal(proxy.roundTrips, 3);
});

test('10,000 held locks take one timer, and at most 100 commands a renewal pass', async (t) => {
  const { server, proxy, createClient } = await startFixture(t);
  const locks = createClient({ onEvent: undefined, timeout: 10_000 });
  const initialTimerCount = countTimers();
  const leases = await Promise.all(createNames(10_000).map((name) => locks.lock(name).acquire()));
  await new Promise(setImmediate);
  assert.equal(countTimers() - initialTimerCount, 1);
  proxy.clearCounts();
  await waitForRenewals(locks, 10_000);
  t.diagnostic(`${proxy.commands.length} commands`);
  assert.ok(proxy.commands.length <= 100, `${proxy.commands.length} commands`);
  assert.ok(leases.every((lease) => lease.held));
  assert.equal(await server.call('DBSIZE'), 10_001);
});

test('fifty waiting clients send under 100 commands a second, then each acquires once', async (t) => {
  const { server, proxy, createClient, createOtherClient } = await startFixture(t);
  const holder = await createOtherClient().lock('job').acquire();
  const tokens = [holder.token];
  const recordToken = ({ token }) => sleep(5, tokens.push(token));
  const waiting = Promise.all(
    createArray(50, () => createClient({ wait: LONG_DURATION_MS }).lock('job').run(recordToken)),
  );
  await waitForQueueLength(server, 'job', 50);
  proxy.clearCounts();
  const startTime = performance.now();
  // Longer than a waiter's maximum retry delay.
  await sleep(4_000);
  const rate = (proxy.commands.length * 1_000) / (performance.now() - startTime);
  assert.ok(rate < 100, `${rate} commands a second`);

  proxy.clearCounts();
  await holder.release();
  await waiting;
  t.diagnostic(`${rate.toFixed(0)} commands a second, then ${proxy.commands.length / 50} a grant`);
  assert.equal(tokens.length, 51);
  assertIncreasing(tokens);
});
