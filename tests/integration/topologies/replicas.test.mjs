import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  CONFLICTING_PAIRS,
  createArray,
  formatAddress,
  getCommands,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitUntilBlocked,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitForReplication } from '../../support/server-group.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const SHORT_REPLICA_TIMEOUT = { replicaTimeout: 100 };

/** A primary behind a proxy, and its replicas. */
async function startProxiedPrimary(t, replicas, options) {
  const { servers } = await stopAfter(t, startReplicated({ replicas, ...options }));
  const [primary, ...followers] = servers;
  return { primary, replica: followers[0], followers, proxy: await startTestProxy(t, primary) };
}

/** The `numreplicas` argument of each WAIT that one grant sends. */
async function getWaitCounts(client, proxy) {
  proxy.clearCounts();
  await acquireAndRelease(client.lock('probe'));
  return getCommands(proxy, 'WAIT').map(([, count]) => Number(count));
}

describe('replica sync', { concurrency: 3 }, () => {
  for (const [kind, [createLockable]] of Object.entries(CONFLICTING_PAIRS)) {
    test(`${kind}: a grant counts only once the replica has it`, async (t) => {
      const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
      replica.pause();
      const acquiring = trackPromise(
        createLockable(openLongTtlClient(t, proxy.url), 'x').acquire(),
      );
      await waitUntilBlocked(primary);
      assert.deepEqual([await primary.call('EXISTS', 'x'), acquiring.settled], [1, false]);
      replica.resume();
      await acquiring;
      assert.equal(await replica.call('EXISTS', 'x'), 1);
    });

    test(`${kind}: a shortfall undoes the grant`, async (t) => {
      const { replica, proxy } = await startProxiedPrimary(t, 1);
      replica.pause();
      await assertRejects(
        createLockable(openLongTtlClient(t, proxy.url, SHORT_REPLICA_TIMEOUT), 'x').tryAcquire(),
        'NOT_REPLICATED',
      );
      await createLockable(openLongTtlClient(t, proxy.url, { replicas: 'none' }), 'x').acquire();
    });
  }

  test('permits are released after a replica shortfall', async (t) => {
    const { replica, proxy } = await startProxiedPrimary(t, 1);
    const permits = openLongTtlClient(t, proxy.url).permits('x');
    await permits.trySet(3);
    replica.pause();
    await assertRejects(permits.tryAcquire(2, SHORT_REPLICA_TIMEOUT), 'NOT_REPLICATED');
    await waitUntil(async () => (await permits.available()) === 3);
  });

  test('the acquires of one event loop tick share one WAIT', async (t) => {
    const { proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url);
    await acquireAndRelease(client.lock('warm'));
    proxy.clearCounts();
    await Promise.all(createArray(200, (index) => client.lock(`x${index}`).acquire()));
    assert.deepEqual(getCommands(proxy, 'WAIT'), [['WAIT', '1', '15000']]);
    assert.equal(proxy.connections, 0);
  });

  test('an acquire that is sent again is not confirmed by its first copy', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, { replicas: 1 });
    await acquireAndRelease(client.lock('warm'));
    replica.pause();
    const droppedReply = proxy.dropNextReply(/^EVAL/);
    const acquiring = trackPromise(client.lock('x').acquire());
    await droppedReply;
    await waitUntil(() => proxy.connections === 2 && getCommands(proxy, 'WAIT').length === 3);
    await waitUntilBlocked(primary);
    assert.equal(acquiring.settled, false);
    replica.resume();
    await acquiring;
    assert.equal(await replica.call('HLEN', 'x'), 1);
  });

  test('an unreplicated renewal does not extend the deadline', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 500 });
    const lease = await client.lock('x').acquire({ ttl: 4_000 });
    replica.pause();
    await waitUntil(() => client.getEvents('renewalFailed').length > 0);
    const { renewals } = client.stats().counters;
    await waitUntil(() => lease.signal.aborted);
    assert.equal(client.stats().counters.renewals, renewals);
    assert.equal(client.getEvents('renewalFailed')[0].error.code, 'NOT_REPLICATED');
    assert.match(lease.signal.reason.message, /0 of 1 required replicas/);
    await waitUntilReleased(primary, 'x');
  });

  test('a lease outlives a short stall of the replica', async (t) => {
    const { replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url);
    const lease = await client.lock('x').acquire({ ttl: 9_000, replicaTimeout: 1_000 });
    replica.pause();
    await waitUntil(() => client.getEvents('renewalFailed').length > 0);
    replica.resume();
    await waitUntil(() => client.stats().counters.renewals > 0);
    await lease.release();
  });

  test('NOT_REPLICATED reports the counts, each replica and the options to change', async (t) => {
    const { replica, followers, proxy } = await startProxiedPrimary(t, 2);
    const client = openLongTtlClient(t, proxy.url, { replicas: 'all', replicaTimeout: 1_000 });
    replica.pause();
    await assertRejects(
      client.lock('x').acquire({ wait: 4_000 }),
      'NOT_REPLICATED',
      /1 of 2 required replicas/,
      ...followers.map(
        (follower) => new RegExp(`${formatAddress(follower)} is online, at offset \\d+`),
      ),
      /raise `replicaTimeout`, or lower `replicas`/,
    );
    const shortfalls = client.getEvents('replicaShortfall');
    assert.ok(shortfalls.length > 1, 'it tries again within `wait`');
    assert.deepEqual(shortfalls.at(-1), {
      type: 'replicaShortfall',
      server: formatAddress(proxy),
      acknowledged: 1,
      required: 2,
    });
    assert.equal(client.stats().counters.replicaShortfalls, shortfalls.length);
  });

  test('a waiting call succeeds when the replica catches up', async (t) => {
    const { replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 500 });
    replica.pause();
    const acquiring = trackPromise(client.lock('x').acquire());
    await waitUntil(() => client.getEvents('replicaShortfall').length > 0);
    replica.resume();
    await acquiring;
    assert.equal(await replica.call('HLEN', 'x'), 1);
  });

  test('`wait` and `signal` end a call that is in WAIT', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 600_000 });
    await client.ready();
    replica.pause();
    await assertRejects(client.lock('x').acquire({ wait: 2_000 }), 'NOT_REPLICATED');
    const controller = new AbortController();
    const acquiring = trackPromise(client.lock('y').acquire({ signal: controller.signal }));
    await waitUntilBlocked(primary, 2);
    controller.abort(new Error('abort reason'));
    await assert.rejects(acquiring, /abort reason/);
    await waitUntilReleased(primary, 'x', 'y');
  });

  test('each policy sends its own count in WAIT', async (t) => {
    const { proxy } = await startProxiedPrimary(t, 2);
    const expected = [[undefined, 2], ['all', 2], ['any', 1], ['none'], [0], [1, 1], [2, 2]];
    for (const [replicas, ...waitCounts] of expected) {
      assert.deepEqual(
        await getWaitCounts(openLongTtlClient(t, proxy.url, { replicas }), proxy),
        waitCounts,
      );
    }
  });

  test('with one of two replicas paused, only policies that need fewer than two grant', async (t) => {
    const { replica, proxy } = await startProxiedPrimary(t, 2);
    replica.pause();
    for (const replicas of ['any', 'none', 1]) {
      await acquireAndRelease(openLongTtlClient(t, proxy.url, { replicas }).lock('x'));
    }
    for (const replicas of ['all', 2, 3]) {
      const lock = openLongTtlClient(t, proxy.url, { replicas, ...SHORT_REPLICA_TIMEOUT }).lock(
        `x${replicas}`,
      );
      await assertRejects(lock.tryAcquire(), 'NOT_REPLICATED');
    }
  });

  test('without replicas there is no WAIT, unless `replicas` is a number', async (t) => {
    const { proxy } = await startProxiedPrimary(t, 0);
    for (const replicas of [undefined, 'all', 'any']) {
      const client = openLongTtlClient(t, proxy.url, { replicas });
      assert.deepEqual(await getWaitCounts(client, proxy), []);
      proxy.delay(50);
      proxy.clearCounts();
      await client.lock(`x${replicas}`).acquire();
      assert.equal(proxy.roundTrips, 1);
      await proxy.restore();
    }
    const lock = openLongTtlClient(t, proxy.url, { replicas: 1, ...SHORT_REPLICA_TIMEOUT }).lock(
      'y',
    );
    await assertRejects(lock.tryAcquire(), 'NOT_REPLICATED', /0 of 1/, /0 connected/);
  });

  test('replicaTimeout is 1,000, or the client’s, or the call’s', async (t) => {
    const { proxy } = await startProxiedPrimary(t, 1);
    const createLock = (replicaTimeout) =>
      openLongTtlClient(t, proxy.url, { replicaTimeout }).lock('x');
    await acquireAndRelease(createLock(undefined));
    await acquireAndRelease(createLock(7_000));
    await createLock(7_000).run((lease) => lease.extend(), { replicaTimeout: 9_000 });
    const timeouts = getCommands(proxy, 'WAIT').map(([, , timeout]) => timeout);
    assert.deepEqual([...new Set(timeouts)], ['1000', '7000', '9000']);
    assert.deepEqual(timeouts.slice(-2), ['9000', '9000']);
  });

  test('a call keeps its replicaTimeout in a batch with a longer one', async (t) => {
    const { replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 600_000, timeout: 3_000 });
    await client.ready();
    replica.pause();
    const longCall = trackPromise(client.lock('x').acquire());
    await assertRejects(client.lock('y').tryAcquire(SHORT_REPLICA_TIMEOUT), 'NOT_REPLICATED');
    assert.equal(longCall.settled, false);
    replica.resume();
    await longCall;
  });

  test('“all” tracks replicas as they connect and disconnect', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 1_000 });
    const waitForWaitCounts = (waitCounts) =>
      waitUntil(async () => `${await getWaitCounts(client, proxy)}` === waitCounts);
    await waitForWaitCounts('1');
    const config = [`replicaof ${primary.host} ${primary.port}`];
    const added = await stopAfter(t, startRedis({ config }));
    await waitForWaitCounts('2');
    for (const [victim, waitCounts] of [
      [replica, '1'],
      [added, ''],
    ]) {
      await victim.kill();
      await acquireAndRelease(client.lock('x'));
      await waitForWaitCounts(waitCounts);
    }
  });

  test('“all” does not wait for a replica in full sync', async (t) => {
    const config = ['repl-diskless-sync yes', 'repl-diskless-sync-delay 600'];
    const { primary, proxy } = await startProxiedPrimary(t, 0, { config });
    await stopAfter(t, startRedis({ config: [`replicaof ${primary.host} ${primary.port}`] }));
    await waitUntil(async () => (await primary.getInfo('replication')).connected_slaves === '1');
    assert.deepEqual(await getWaitCounts(openLongTtlClient(t, proxy.url), proxy), []);
    assert.match((await primary.getInfo('replication')).slave0, /state=wait_bgsave/);
  });

  test('“all” does not wait for a replica that is loading its first snapshot', async (t) => {
    const { primary, proxy } = await startProxiedPrimary(t, 0, { config: ['rdbcompression no'] });
    await primary.call('EVAL', "for i = 1, 300 do redis.call('set', i, ('x'):rep(1024)) end", 0);
    const slowLoadConfig = ['key-load-delay 200000', 'loading-process-events-interval-bytes 1024'];
    const config = [`replicaof ${primary.host} ${primary.port}`, ...slowLoadConfig];
    const replica = await stopAfter(t, startRedis({ config }));
    await waitUntil(async () => /state=online/.test((await primary.getInfo('replication')).slave0));
    // Without a write to acknowledge, it is indistinguishable from an up-to-date replica.
    await primary.call('SET', 'written', 1);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 500 });
    // Acquire for about one second, so that one grant refreshes the replica list.
    await waitUntil(
      async () =>
        (await acquireAndRelease(client.lock('x'))) && getCommands(proxy, 'INFO').length > 3,
      {
        interval: 100,
      },
    );
    assert.equal((await replica.getInfo('persistence')).loading, '1');
    assert.deepEqual(getCommands(proxy, 'WAIT'), []);
  });

  test('a paused replica counts until the primary drops it', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url, SHORT_REPLICA_TIMEOUT);
    replica.pause();
    await assertRejects(client.lock('x').tryAcquire(), 'NOT_REPLICATED');
    await primary.call('CONFIG', 'SET', 'repl-timeout', 1);
    await acquireAndRelease(client.lock('x'));
  });

  test('a primary that is demoted during a WAIT grants nothing', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    replica.pause();
    const acquiring = trackPromise(
      openLongTtlClient(t, proxy.url).lock('x').acquire({ wait: 4_000 }),
    );
    await waitUntilBlocked(primary);
    await primary.call('REPLICAOF', replica.host, replica.port);
    await assertRejects(acquiring, 'SERVER', /READONLY/, /connect to the primary/);
    await primary.call('REPLICAOF', 'NO', 'ONE');
    await waitUntilReleased(primary, 'x');
  });

  test('a client follows an address that is pointed at the new primary', async (t) => {
    const { primary, replica, proxy } = await startProxiedPrimary(t, 1);
    const client = openLongTtlClient(t, proxy.url);
    const lease = await client.lock('x').acquire();
    await primary.call('FAILOVER');
    await waitForReplication(replica, 1);
    proxy.setUpstream(replica);
    await lease.extend();
    await lease.release();
    assert.equal(await replica.call('EXISTS', 'x'), 0);
  });
});

describe('waitForDisk', { concurrency: true }, () => {
  const AOF_OPTIONS = { flavor: 'redis-8', config: ['appendonly yes', 'appendfsync always'] };

  test('it is off by default, and when on covers the replicas', async (t) => {
    const { proxy } = await startProxiedPrimary(t, 1, AOF_OPTIONS);
    await acquireAndRelease(openLongTtlClient(t, proxy.url).lock('x'));
    assert.deepEqual(getCommands(proxy, 'WAITAOF'), []);
    await acquireAndRelease(openLongTtlClient(t, proxy.url, { waitForDisk: true }).lock('x'));
    assert.deepEqual(getCommands(proxy, 'WAITAOF').at(-1), ['WAITAOF', '1', '1', '15000']);
  });

  test('a write that is not synced to disk is not granted', async (t) => {
    const { primary, proxy } = await startProxiedPrimary(t, 0, AOF_OPTIONS);
    await primary.call('CONFIG', 'SET', 'appendfsync', 'no');
    const lock = openLongTtlClient(t, proxy.url, {
      waitForDisk: true,
      ...SHORT_REPLICA_TIMEOUT,
    }).lock('x');
    await assertRejects(lock.tryAcquire(), 'NOT_REPLICATED', /did not reach the disk/);
  });

  for (const flavor of ['redis-6.2', 'redis-8']) {
    test(`${flavor} without an append-only file: an error, and no lock left`, async (t) => {
      const { primary, proxy } = await startProxiedPrimary(t, 0, { flavor });
      const lock = openLongTtlClient(t, proxy.url, { waitForDisk: true }).lock('x');
      await assertRejects(lock.acquire(), 'NOT_REPLICATED', /`waitForDisk` cannot be honoured/);
      await waitUntilReleased(primary, 'x');
    });
  }
});
