// Replicas that are connected and acknowledge nothing.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  formatAddress,
  getCommands,
  MANUAL_FAILOVER,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitUntilBlocked,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { encodeCommand } from '../../support/resp.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { startCluster, startReplicated, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const LIBRARY_DEFAULTS = { ttl: undefined, replicaTimeout: undefined };
/** `cluster-node-timeout`, which is shorter than Sentinel's `down-after-milliseconds`. */
const DEFAULT_NODE_TIMEOUT = 15_000;

const TOPOLOGIES = {
  'one address': () => startReplicated({ replicas: 2 }),
  Sentinel: () => startSentinel({ replicas: 2, ...MANUAL_FAILOVER }),
  Cluster: () => startCluster({ primaries: 2, replicas: 2, nodeTimeout: 4_000 }),
};

const assertNoGrant = (lock) => assertRejects(lock.acquire({ wait: 6_000 }), 'NOT_REPLICATED');

describe('a paused replica', { concurrency: 4 }, () => {
  for (const [title, start] of Object.entries(TOPOLOGIES)) {
    test(`${title}: one of two is excluded, and no lease is lost`, async (t) => {
      const topology = await stopAfter(t, start());
      const [primary, [pausedReplica, healthyReplica]] = [
        await topology.getPrimary('x'),
        await topology.getReplicas('x'),
      ];
      const client = openLongTtlClient(t, topology.target, LIBRARY_DEFAULTS);
      const lease = await client.lock('{x}held').acquire();
      pausedReplica.pause();
      await client.lock('x').acquire();
      assert.match(await healthyReplica.call('INFO', 'keyspace'), /keys=3/);
      assert.deepEqual(client.getEvents('replicaExcluded'), [
        {
          type: 'replicaExcluded',
          server: formatAddress(primary),
          replica: formatAddress(pausedReplica),
        },
      ]);
      await acquireAndRelease(
        openLongTtlClient(t, topology.target, LIBRARY_DEFAULTS).lock('{x}new client'),
      );
      await lease.extend();
      await lease.release();
      pausedReplica.resume();
    });
  }

  for (const [title, start] of Object.entries(TOPOLOGIES)) {
    test(`${title}: each new client is granted by tryAcquire()`, async (t) => {
      const topology = await stopAfter(t, start());
      const [primary, [pausedReplica]] = [
        await topology.getPrimary('x'),
        await topology.getReplicas('x'),
      ];
      pausedReplica.pause();
      const waitForLag = (pattern) =>
        waitUntil(async () => pattern.test(await primary.call('INFO', 'replication')), {
          interval: 100,
        });
      async function acquireAsNewClient(name) {
        const client = openLongTtlClient(t, topology.target, {
          ...LIBRARY_DEFAULTS,
          timeout: undefined,
        });
        assert.ok(await client.lock(`{x}${name}`).tryAcquire());
        return client;
      }
      await waitForLag(/lag=[2-9]/);
      for (const name of ['a', 'b', 'c']) await acquireAsNewClient(name);
      // From then on, the latest pings of the sentinels or cluster peers confirm the primary.
      await waitForLag(/lag=\d\d/);
      for (const name of ['d', 'e', 'f', 'g', 'h']) {
        assert.deepEqual((await acquireAsNewClient(name)).getEvents('replicaShortfall'), []);
      }
      pausedReplica.resume();
    });
  }

  test('a lease granted without it ends before a default failover', async (t) => {
    const { target, servers, sentinels } = await stopAfter(t, TOPOLOGIES.Sentinel());
    const lock = openLongTtlClient(t, target, LIBRARY_DEFAULTS).lock('x');
    servers[1].pause();
    await acquireAndRelease(lock);
    await mapConcurrently(sentinels, (sentinel) => sentinel.kill());
    const partitionTime = performance.now();
    let leaseEnd = partitionTime;
    const recordLeaseEnd = (lease) => {
      leaseEnd = performance.now() + lease.remaining;
    };
    const isRefused = (error) => error.code === 'NOT_REPLICATED';
    await waitUntil(() => lock.run(recordLeaseEnd, { wait: 0 }).then(() => false, isRefused), {
      interval: 100,
    });
    assert.ok(leaseEnd - partitionTime < DEFAULT_NODE_TIMEOUT, `${leaseEnd - partitionTime} ms`);
  });

  test('an explicit “all” stays strict', async (t) => {
    const { target, servers } = await stopAfter(t, startReplicated({ replicas: 2 }));
    servers[1].pause();
    await assertNoGrant(
      openLongTtlClient(t, target, { ...LIBRARY_DEFAULTS, replicas: 'all' }).lock('x'),
    );
  });

  for (const [replicas, pausedCount] of [
    [1, 1],
    [3, 2],
  ]) {
    test(`${pausedCount} of ${replicas} leave no majority`, async (t) => {
      const { target, servers } = await stopAfter(t, startReplicated({ replicas }));
      for (const server of servers.slice(-pausedCount)) server.pause();
      await assertNoGrant(openLongTtlClient(t, target, LIBRARY_DEFAULTS).lock('x'));
    });
  }

  test('Sentinel: the exclusion lasts only while a majority confirms', async (t) => {
    const { target, servers, sentinels } = await stopAfter(t, TOPOLOGIES.Sentinel());
    const lock = openLongTtlClient(t, target, LIBRARY_DEFAULTS).lock('x');
    servers[1].pause();
    await acquireAndRelease(lock);
    await mapConcurrently(sentinels.slice(1), (sentinel) => sentinel.kill());
    const isUnconfirmed = (error) => /until this server is confirmed/.test(error.message);
    await waitUntil(() => acquireAndRelease(lock, { wait: 0 }).then(() => false, isUnconfirmed), {
      interval: 200,
    });
    await assertNoGrant(openLongTtlClient(t, target, LIBRARY_DEFAULTS).lock('y'));
    await sentinels[1].restart();
    await acquireAndRelease(lock);
  });

  test('once resumed, it cannot acknowledge instead of the other', async (t) => {
    const [primary, first, second] = (await stopAfter(t, startReplicated({ replicas: 2 }))).servers;
    const proxy = await startTestProxy(t, primary);
    const client = openLongTtlClient(t, proxy.url, { replicaTimeout: 500 });
    first.pause();
    await acquireAndRelease(client.lock('x'));
    second.pause();
    proxy.clearCounts();
    const acquiring = trackPromise(client.lock('x').acquire({ replicaTimeout: 20_000 }));
    await waitUntilBlocked(primary);
    first.resume();
    await waitUntil(() => getCommands(proxy, 'WAIT').length === 2);
    assert.deepEqual(
      getCommands(proxy, 'WAIT').map(([, count]) => count),
      ['1', '2'],
    );
    assert.equal(acquiring.settled, false);
    second.resume();
    await acquiring;
  });
});

describe('a reader of the replication stream', { concurrency: true }, () => {
  for (const [title, handshake, replicas] of [
    ['without a port', [['SYNC']], 'all'],
    [
      'with a port',
      [
        ['REPLCONF', 'listening-port', 1],
        ['PSYNC', '?', -1],
      ],
      undefined,
    ],
  ]) {
    test(`${title} is never counted`, async (t) => {
      const server = await stopAfter(t, startRedis());
      const reader = connect({ host: server.host, port: server.port }).on('error', () => {});
      await stopAfter(t, { stop: () => reader.destroy() });
      for (const command of handshake) {
        reader.write(encodeCommand(command));
        await once(reader, 'data');
      }
      const proxy = await startTestProxy(t, server);
      await server.call('SET', 'written', 1);
      const connectTime = performance.now();
      // Longer than a replica that has just attached takes to acknowledge.
      await waitUntil(async () => {
        const { slave0 } = await server.getInfo('replication');
        return /state=online/.test(slave0) && performance.now() - connectTime > 4_000;
      });
      await acquireAndRelease(openLongTtlClient(t, proxy.url, { replicas }).lock('x'));
      assert.deepEqual(getCommands(proxy, 'WAIT'), []);
    });
  }
});
