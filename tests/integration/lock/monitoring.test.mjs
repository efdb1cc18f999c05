import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertError,
  CONCURRENT,
  createArray,
  formatAddress,
  LONG_DURATION_MS,
  matchError,
  openClient,
  SHORT_TTL_MS,
  startFixture,
  stopAfter,
  waitForLockSubscribers,
  waitForLoss,
  waitUntilKeyExists,
} from '../../support/fixture/index.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const getTypes = (events) => events.map(({ type }) => type);
const sumCounts = ({ counts }) => counts.reduce((sum, count) => sum + count);

describe('onEvent', CONCURRENT, () => {
  it('reports a grant and a release, by the name without its prefix', async (t) => {
    const { createClient, events } = await startFixture(t);
    const token = await createClient({ prefix: 'app:' })
      .lock('job')
      .run((lease) => sleep(50, lease.token));
    const [{ waited }, { held }] = events;
    assert.deepEqual(events, [
      { type: 'acquired', name: 'job', token, waited },
      { type: 'released', name: 'job', held },
    ]);
    assert.ok(waited >= 0 && held >= 45);
  });

  it('reports each wait and its result', async (t) => {
    const { createClient, createOtherClient, events } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire();
    const lock = createClient().lock('job');
    const [shortWait, longWait] = [lock.tryAcquire({ wait: 1_500 }), lock.acquire()];
    await shortWait;
    await holder.release();
    await longWait;
    assert.deepEqual(getTypes(events), ['waited', 'waited', 'acquired']);
    assert.deepEqual([events[0].acquired, events[1].acquired], [false, true]);
    assert.ok(events.every(({ name, waited }) => name === 'job' && waited >= 1_499));
  });

  it('reports a failed renewal, the loss and the reconnection, once each', async (t) => {
    const { proxy, createClient, events } = await startFixture(t);
    const locks = createClient({ ttl: SHORT_TTL_MS });
    const lease = await locks.lock('job').acquire();
    proxy.stop();
    const { message } = await waitForLoss(lease);
    await proxy.restore();
    await waitUntil(() => locks.ready().then(() => true));
    assert.deepEqual(getTypes(events), ['acquired', 'renewalFailed', 'lost', 'reconnected']);
    const [, failed, lost, reconnected] = events;
    assertError(failed.error, 'UNAVAILABLE');
    assertError(lost.error, 'LOST');
    assert.deepEqual([failed.name, lost.name, lost.error.message], ['job', 'job', message]);
    assert.ok(lost.held > SHORT_TTL_MS / 2);
    assert.equal(lost.held, locks.stats().holdTime.sum);
    assert.equal(reconnected.server, formatAddress(proxy));
    const { renewalFailures, losses, reconnects, released } = locks.stats().counters;
    assert.deepEqual([renewalFailures, losses, reconnects, released], [1, 1, 1, 0]);
  });

  it("reports a replica shortfall, while stats() shows the pool's queue", async (t) => {
    const group = await stopAfter(t, startReplicated());
    const [primary, replica] = group.servers;
    const events = [];
    const onEvent = (event) => events.push(event);
    const locks = openClient(t, group.target, { onEvent, poolSize: 2, replicas: 1 });
    await locks.ready();
    replica.pause();
    const first = locks.lock('a').acquire();
    await waitUntilKeyExists(primary, 'a');
    const second = locks.lock('b').acquire();
    await waitUntil(() => locks.stats().gauges.poolQueue > 0);
    await waitUntil(() => events.length > 0);
    replica.resume();
    await Promise.all([first, second]);
    const server = formatAddress(primary);
    assert.deepEqual(events[0], { type: 'replicaShortfall', server, acknowledged: 0, required: 1 });
    assert.ok(locks.stats().counters.replicaShortfalls >= 1);
  });

  for (const [command, feature] of [
    ['HELLO', 'resp3'],
    ['INFO', 'info'],
  ]) {
    it(`reports a server without ${command} once`, async (t) => {
      const { proxy, createClient, events } = await startFixture(t, {
        config: [`rename-command ${command} ""`],
      });
      const lock = createClient().lock('job');
      await lock.run(() => proxy.reset());
      const degraded = events.filter(({ type }) => type === 'degraded');
      assert.deepEqual(
        degraded.map((event) => event.feature),
        [feature],
      );
      assert.match(degraded[0].message, new RegExp(feature, 'i'));
    });
  }

  it('may throw, reject or call the client without affecting it', async (t) => {
    const { createClient } = await startFixture(t);
    const listeners = [
      () => assert.fail('thrown'),
      async () => assert.fail('rejected'),
      (locks) => locks.stats() && locks.ready(),
    ];
    for (const listener of listeners) {
      const onEvent = t.mock.fn(() => listener(locks));
      const locks = createClient({ onEvent });
      await Promise.all(createArray(100, () => locks.lock('job').run(() => {})));
      assert.ok(onEvent.mock.callCount() >= 200);
    }
  });
});

describe('stats()', CONCURRENT, () => {
  it('starts at zero, is plain data, and opens no connection', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const stats = createClient().stats();
    assert.deepEqual(JSON.parse(JSON.stringify(stats)), stats);
    const values = [...Object.values(stats.counters), ...Object.values(stats.gauges)];
    assert.deepEqual(
      values,
      createArray(17, () => 0),
    );
    assert.equal(stats.waitTime.counts.length, stats.waitTime.bounds.length + 1);
    assert.equal(proxy.connections, 0);
  });

  it('counts operations, and the commands that the server received', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS });
    const lease = await locks.lock('job').acquire();
    await lease.extend();
    await assert.rejects(locks.lock('job').acquire({ wait: 300 }), matchError('TIMEOUT'));
    await lease.release();
    const { counters, waitTime, holdTime } = locks.stats();
    const { acquired, released, renewals, timeouts, losses, commands } = counters;
    assert.deepEqual([acquired, released, renewals, timeouts, losses], [1, 1, 1, 1, 0]);
    assert.equal(commands, proxy.commands.length);
    assert.deepEqual([sumCounts(waitTime), sumCounts(holdTime)], [1, 1]);
    assert.ok(holdTime.sum >= 300);
    const bucket = holdTime.bounds.findIndex((bound) => holdTime.sum <= bound);
    assert.equal(holdTime.counts[bucket], 1);
  });

  it('shows what is held, waiting and unwritten now', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire();
    const locks = createClient({ ttl: LONG_DURATION_MS });
    const getGauges = () => locks.stats().gauges;
    proxy.refuse();
    const calls = ['a', 'job', 'job'].map((name) => locks.lock(name).acquire());
    await waitUntil(() => getGauges().unwritten === 2);
    await proxy.restore();
    await waitForLockSubscribers(server, 'job');
    const otherGauges = { connections: 1, poolQueue: 0, unwritten: 0 };
    // The head of a queue has its own channel, the lock's channel, and the marker channel.
    assert.deepEqual(getGauges(), { held: 1, waiting: 2, subscriptions: 3, ...otherGauges });
    await holder.release();
    for (const call of calls) await (await call).release();
    await waitUntil(() => getGauges().subscriptions === 0);
    assert.deepEqual(getGauges(), { held: 0, waiting: 0, subscriptions: 0, ...otherGauges });
  });
});
