// A partitioned primary loses its replicas exactly as one does whose replicas have crashed.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  MANUAL_FAILOVER,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
} from '../../support/fixture/index.mjs';
import { getAnnouncedEndpoint, mapConcurrently } from '../../support/server-group.mjs';
import { startCluster, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const SHORT_REPLICA_TIMEOUT = { replicaTimeout: 500 };

const hasNoReplicas = async (primary) =>
  (await primary.getInfo('replication')).connected_slaves === '0';

function assertUnconfirmed(lock) {
  const reason = /until this server is confirmed as the primary/;
  return assertRejects(lock.acquire({ wait: 4_000 }), 'NOT_REPLICATED', reason);
}

/** `mapAddress` for a client that reaches these servers although their proxies are down. */
function bypassProxies(servers) {
  return ({ host, port }) => {
    const server = servers.find((candidate) => getAnnouncedEndpoint(candidate).port === port);
    return { host, port: server?.port ?? port };
  };
}

describe('lowering the count of replicas', { concurrency: 4 }, () => {
  test('Sentinel: a dead replica is dropped when a majority confirms the primary', async (t) => {
    const { target, servers, sentinels } = await stopAfter(t, startSentinel(MANUAL_FAILOVER));
    const lock = openLongTtlClient(t, target, SHORT_REPLICA_TIMEOUT).lock('x');
    await acquireAndRelease(lock);
    await mapConcurrently([sentinels[1], sentinels[2], servers[1]], (server) => server.kill());
    await assertUnconfirmed(lock);
    await sentinels[1].restart();
    await acquireAndRelease(lock);
  });

  test('Sentinel: not while the sentinels cannot reach the primary', async (t) => {
    const { target, servers } = await stopAfter(
      t,
      startSentinel({ ...MANUAL_FAILOVER, proxied: true }),
    );
    const options = { ...SHORT_REPLICA_TIMEOUT, mapAddress: bypassProxies(servers) };
    const lock = openLongTtlClient(t, target, options).lock('x');
    await acquireAndRelease(lock);
    servers[0].proxy.stop();
    await waitUntil(() => hasNoReplicas(servers[0]));
    await mapConcurrently(
      [lock, openLongTtlClient(t, target, options).lock('fresh')],
      assertUnconfirmed,
    );
    await servers[1].kill();
    await servers[0].proxy.restore();
    await acquireAndRelease(lock);
  });

  test('Sentinel: not for a new client whose sentinel is partitioned too', async (t) => {
    const group = await stopAfter(t, startSentinel({ proxied: true, downAfter: 2_000 }));
    const { target, servers, sentinels } = group;
    // The primary and one sentinel are all that is left on this side of a partition.
    await mapConcurrently([sentinels[1], sentinels[2], servers[1]], (server) => server.kill());
    await waitUntil(async () =>
      /s_down/.test(await sentinels[0].call('SENTINEL', 'REPLICAS', target.name)),
    );
    await assertUnconfirmed(openLongTtlClient(t, target, SHORT_REPLICA_TIMEOUT).lock('x'));
  });

  test('Sentinel: a stale primary that still accepts writes grants nothing', async (t) => {
    const group = await stopAfter(t, startSentinel({ ...MANUAL_FAILOVER, sentinels: 1 }));
    const [oldPrimary] = group.servers;
    const proxy = await startTestProxy(t, group.sentinels[0]);
    const lock = openLongTtlClient(
      t,
      { ...group.target, sentinels: [proxy.url] },
      SHORT_REPLICA_TIMEOUT,
    ).lock('x');
    await acquireAndRelease(lock);
    proxy.stop();
    const promoted = await group.failover();
    // A running sentinel would soon make the old primary a replica.
    group.sentinels[0].pause();
    await waitUntil(() => hasNoReplicas(oldPrimary));
    await assertUnconfirmed(lock);
    group.sentinels[0].resume();
    await proxy.restore();
    await lock.acquire({ wait: 90_000 });
    assert.equal(await promoted.call('EXISTS', 'x'), 1);
  });

  test('Cluster: a dead replica is dropped when a majority confirms the primary', async (t) => {
    const cluster = await stopAfter(t, startCluster({ replicas: 1, nodeTimeout: 60_000 }));
    const lock = openLongTtlClient(t, cluster.target, SHORT_REPLICA_TIMEOUT).lock('x');
    await acquireAndRelease(lock);
    const [primary, [replica]] = [await cluster.getPrimary('x'), await cluster.getReplicas('x')];
    const others = (await cluster.getPrimaries()).filter((server) => server !== primary);
    for (const server of others) server.pause();
    await replica.kill();
    await assertUnconfirmed(lock);
    others[0].resume();
    await acquireAndRelease(lock, { wait: 90_000 });
    others[1].resume();
  });
});
