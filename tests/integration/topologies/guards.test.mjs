import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertIncreasing,
  assertRejects,
  CONFLICTING_PAIRS,
  getUsedMemory,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startReplicated, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const RESTART_GUARD_ERROR = ['UNSAFE_SERVER', /restarted or failed over/, /restartGuard: false/];

describe('the restart guard', { concurrency: 4 }, () => {
  test('a holder detects a restart immediately, not at its next renewal', async (t) => {
    const server = await stopAfter(t, startRedis());
    const lease = await openLongTtlClient(t, server.url).lock('x').acquire({ ttl: 3_600_000 });
    await server.restart();
    await waitUntil(() => lease.signal.aborted);
    assert.match(lease.signal.reason.message, /no longer has it/);
  });

  test('a lease that the server persisted stays held', async (t) => {
    const server = await stopAfter(
      t,
      startRedis({ config: ['appendonly yes', 'appendfsync always'] }),
    );
    const client = openLongTtlClient(t, server.url);
    const lease = await client.lock('x').acquire();
    await server.restart({ keepData: true });
    await waitUntil(() => client.stats().counters.renewals > 0);
    await lease.release();
  });

  test('no kind is granted just after a restart', async (t) => {
    const server = await stopAfter(t, startRedis());
    const client = openLongTtlClient(t, server.url);
    await client.ready();
    await server.restart();
    for (const [kind, [createLockable]] of Object.entries(CONFLICTING_PAIRS)) {
      await assertRejects(createLockable(client, kind).tryAcquire(), ...RESTART_GUARD_ERROR);
    }
    await assertRejects(client.lock('x').acquire({ wait: 2_000 }), ...RESTART_GUARD_ERROR);
    const newClient = openLongTtlClient(t, server.url);
    for (const [kind, [, createLockable]] of Object.entries(CONFLICTING_PAIRS))
      await acquireAndRelease(createLockable(newClient, kind));
  });

  test('grants resume after one ttl, when a partitioned holder has stopped', async (t) => {
    const server = await stopAfter(t, startRedis());
    const proxy = await startTestProxy(t, server);
    const otherClient = openLongTtlClient(t, server.url);
    await otherClient.ready();
    const options = { ttl: 4_000 };
    const lease = await openLongTtlClient(t, proxy.url).lock('x').acquire(options);
    proxy.blackHole();
    const crashTime = performance.now();
    await server.restart();
    const next = await otherClient.lock('x').acquire(options);
    assert.equal(lease.held, false);
    assert.ok(performance.now() - crashTime >= options.ttl);
    assertIncreasing([lease.token, next.token]);
    await proxy.restore();
  });

  test('restartGuard: false grants immediately, and tokens still increase', async (t) => {
    const server = await stopAfter(t, startRedis());
    const client = openLongTtlClient(t, server.url, { restartGuard: false });
    const kinds = Object.entries(CONFLICTING_PAIRS);
    const tokens = new Map(kinds.map(([kind]) => [kind, []]));
    for (let restartCount = 0; restartCount < 3; restartCount++) {
      for (const [kind, [createLockable]] of kinds)
        tokens.get(kind).push(await acquireAndRelease(createLockable(client, kind)));
      await server.restart();
    }
    for (const history of tokens.values()) assertIncreasing(history);
  });

  test('a lost connection alone delays no grant', async (t) => {
    const server = await stopAfter(t, startRedis());
    const client = openLongTtlClient(t, server.url);
    const lease = await client.lock('x').acquire();
    await server.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await waitUntil(() => client.getEvents('reconnected').length > 0);
    assert.ok(await client.lock('y').tryAcquire());
    await lease.release();
  });

  test('in a cluster, only the restarted node delays grants', async (t) => {
    const cluster = await stopAfter(t, startCluster({ primaries: 2, nodeTimeout: 60_000 }));
    const client = openLongTtlClient(t, cluster.target);
    await acquireAndRelease(client.multiLock(['{a}x', '{b}x']));
    await (await cluster.getPrimary('{a}')).restart();
    await cluster.getPrimaries();
    await assertRejects(client.lock('{a}x').tryAcquire(), ...RESTART_GUARD_ERROR);
    assert.ok(await client.lock('{b}x').tryAcquire());
  });

  test('a failover that drops a lease delays grants', async (t) => {
    const group = await stopAfter(
      t,
      startSentinel({ sentinels: 1, proxied: true, downAfter: 600_000 }),
    );
    const client = openLongTtlClient(t, group.target, { replicas: 'none' });
    group.getReplicationLink(group.servers[1]).stall();
    const lease = await client.lock('x').acquire();
    await group.failover();
    await waitUntil(() => lease.signal.aborted);
    await assertRejects(client.lock('y').tryAcquire(), ...RESTART_GUARD_ERROR);
    const unguarded = openLongTtlClient(t, group.target, { replicas: 'none', restartGuard: false });
    assertIncreasing([lease.token, await acquireAndRelease(unguarded.lock('x'))]);
  });

  test('tokens increase over a failover to a server whose clock is behind', async (t) => {
    const group = await stopAfter(t, startReplicated());
    const [primary, replica] = group.servers;
    // The counter value that a server with a clock one day ahead would write.
    await primary.call('SET', 'leasehold:token', (Date.now() + 86_400_000) * 1_000);
    const lock = openLongTtlClient(t, primary.url).lock('x');
    const tokens = await Promise.all([1, 2, 3].map(() => acquireAndRelease(lock)));
    await group.waitForReplication();
    await group.promote(replica);
    assertIncreasing([
      ...tokens,
      await acquireAndRelease(openLongTtlClient(t, replica.url).lock('x')),
    ]);
  });
});

describe('the eviction guard', { concurrency: 4 }, () => {
  /** A server that uses 95% of its memory, on a key that `volatile` policies cannot evict. */
  async function startNearlyFullServer(t, policy) {
    const server = await stopAfter(t, startRedis({ config: [`maxmemory-policy ${policy}`] }));
    await server.call('SETRANGE', 'padding', 30_000_000, 'x');
    const usedMemory = await getUsedMemory(server);
    await server.call('CONFIG', 'SET', 'maxmemory', Math.round(usedMemory / 0.95));
    return server;
  }

  for (const policy of ['volatile-lru', 'volatile-ttl', 'allkeys-lfu']) {
    test(`${policy}: no grant until memory is freed`, async (t) => {
      const server = await startNearlyFullServer(t, policy);
      const lock = openLongTtlClient(t, server.url).lock('x');
      await assertRejects(
        lock.acquire(),
        'UNSAFE_SERVER',
        new RegExp(policy),
        /evictionGuard: false/,
      );
      await waitUntilReleased(server, 'x');
      await server.call('DEL', 'padding');
      await waitUntil(() => lock.tryAcquire());
    });
  }

  test('it detects memory filling up, and keeps existing leases', async (t) => {
    const server = await startNearlyFullServer(t, 'noeviction');
    const client = openLongTtlClient(t, server.url);
    const lease = await client.lock('x').acquire();
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    const isRefused = (error) => error.code === 'UNSAFE_SERVER';
    await waitUntil(() => acquireAndRelease(client.lock('y')).then(() => false, isRefused), {
      interval: 100,
    });
    await lease.extend();
    await lease.release();
  });

  test('evictionGuard: false grants regardless', async (t) => {
    const server = await startNearlyFullServer(t, 'volatile-lru');
    assert.ok(
      await openLongTtlClient(t, server.url, { evictionGuard: false }).lock('x').tryAcquire(),
    );
  });

  test('an evicted lease is reported as lost', async (t) => {
    const server = await startNearlyFullServer(t, 'volatile-lru');
    const lease = await openLongTtlClient(t, server.url, { evictionGuard: false })
      .lock('x')
      .acquire();
    await server.call('CONFIG', 'SET', 'maxmemory', 20_000_000);
    await waitUntil(async () => (await server.getInfo('stats')).evicted_keys === '1');
    await assertRejects(lease.extend(), 'LOST', /evicted/);
  });
});
