import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitUntilBlocked,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** No WAIT times out, so a call that completes meanwhile was not queued behind one. */
const NO_TIMEOUTS = { replicaTimeout: 600_000, wait: 600_000 };

async function openReplicatedClient(t, options) {
  const [primary, replica] = (await stopAfter(t, startReplicated())).servers;
  const proxy = await startTestProxy(t, primary);
  return {
    primary,
    replica,
    proxy,
    client: openLongTtlClient(t, proxy.url, { ...NO_TIMEOUTS, ...options }),
  };
}

/** Blocks `count` connections in WAIT, one after another. Resolves with their calls. */
async function blockConnections({ client, primary, replica }, count, prefix = '') {
  replica.pause();
  const calls = [];
  while (calls.length < count) {
    calls.push(trackPromise(client.lock(`${prefix}stalled${calls.length}`).acquire()));
    await waitUntilBlocked(primary, calls.length);
  }
  return calls;
}

describe('the pool', { concurrency: true }, () => {
  test('it grows on demand, and shrinks when idle', async (t) => {
    const fixture = await openReplicatedClient(t);
    const { client, proxy, replica } = fixture;
    await acquireAndRelease(client.lock('x'));
    assert.equal(proxy.connections, 1);
    const leases = Promise.all(await blockConnections(fixture, 3));
    assert.equal(client.stats().gauges.connections, 3);
    replica.resume();
    const [lease] = await leases;
    await waitUntil(() => proxy.openConnections === 1, { timeout: 90_000, interval: 200 });
    assert.equal(client.stats().gauges.connections, 1);
    await lease.extend();
    assert.equal(proxy.connections, 3);
  });

  test('an idle client closes its last connection, and reconnects on use', async (t) => {
    const { client, proxy } = await openReplicatedClient(t);
    await acquireAndRelease(client.lock('x'));
    await waitUntil(() => proxy.openConnections === 0, { timeout: 90_000, interval: 200 });
    await acquireAndRelease(client.lock('x'));
    assert.deepEqual([proxy.connections, client.getEvents('reconnected')], [2, []]);
  });

  test('without replicas one connection carries everything', async (t) => {
    const proxy = await startTestProxy(t, await stopAfter(t, startRedis()));
    const client = openLongTtlClient(t, proxy.url);
    async function runWorker(_, worker) {
      for (let round = 0; round < 10; round++) await acquireAndRelease(client.lock(`x${worker}`));
    }
    await Promise.all(Array.from({ length: 50 }, runWorker));
    assert.equal(proxy.connections, 1);
  });

  for (const poolSize of [2, undefined, 6]) {
    const size = poolSize ?? 4;
    test(`with ${size} connections, stalled WAITs delay no release`, async (t) => {
      const fixture = await openReplicatedClient(t, { poolSize });
      const { client, primary, replica, proxy } = fixture;
      const lockables = [client.lock('a'), client.lock('b', { fair: true })];
      const leases = await Promise.all(lockables.map((lockable) => lockable.acquire()));
      const calls = await blockConnections(fixture, size - 1);
      const queued = ['p', 'q'].map((name) => trackPromise(client.lock(name).acquire()));
      await waitUntil(() => client.stats().gauges.poolQueue === 2);

      for (const lease of leases) await lease.release();
      assert.equal(await primary.call('EXISTS', 'a', 'b', 'p', 'q'), 0);
      assert.ok([...calls, ...queued].every((call) => !call.settled));
      replica.resume();
      await Promise.all([...calls, ...queued]);
      assert.deepEqual([proxy.connections, client.stats().gauges.poolQueue], [size, 0]);
    });
  }

  test('poolSize: 1 never opens a second connection', async (t) => {
    const fixture = await openReplicatedClient(t, { poolSize: 1 });
    const lease = await fixture.client.lock('x').acquire();
    const [call] = await blockConnections(fixture, 1);
    const releasing = trackPromise(lease.release());
    await waitUntil(() => fixture.client.stats().gauges.unwritten === 1);
    fixture.replica.resume();
    await Promise.all([call, releasing]);
    assert.equal(fixture.proxy.connections, 1);
  });

  test('a release does not wait for its own lease’s stalled renewal', async (t) => {
    const { client, primary, replica } = await openReplicatedClient(t);
    const lease = await client.lock('x').acquire();
    replica.pause();
    trackPromise(lease.extend());
    await waitUntilBlocked(primary);
    await lease.release();
    assert.equal(await primary.call('EXISTS', 'x'), 0);
    replica.resume();
  });

  test('an acquire does not overtake its name’s release on another connection', async (t) => {
    const fixture = await openReplicatedClient(t);
    const { client, proxy, primary, replica } = fixture;
    const lease = await client.lock('x').acquire();
    const [call] = await blockConnections(fixture, 1);
    // The release uses a second connection, on which the proxy then blocks it.
    const secondConnection = proxy.matchConnections(/^HDEL x /);
    secondConnection.blackHole('requests');
    const releasing = trackPromise(lease.release());
    await waitUntil(() => secondConnection.relays().length === 1 && proxy.connections === 2);
    replica.resume();
    await call;
    const trying = trackPromise(client.lock('x').tryAcquire());
    await acquireAndRelease(client.lock('later'));
    secondConnection.restore();
    await releasing;
    assert.equal((await trying)?.held, true);
    assert.equal(await primary.call('HLEN', 'x'), 1);
  });

  test('a stalled WAIT delays no other node’s renewals', async (t) => {
    const cluster = await stopAfter(
      t,
      startCluster({ primaries: 2, replicas: 1, nodeTimeout: 60_000 }),
    );
    const [primary, [replica]] = [
      await cluster.getPrimary('{a}'),
      await cluster.getReplicas('{a}'),
    ];
    assert.notEqual(await cluster.getPrimary('{b}'), primary);
    const client = openLongTtlClient(t, cluster.target, NO_TIMEOUTS);
    const lease = await client.lock('{b}x').acquire({ ttl: 4_500 });
    const calls = await blockConnections({ client, primary, replica }, 3, '{a}');
    const { renewals } = client.stats().counters;
    await waitUntil(() => client.stats().counters.renewals >= renewals + 4);
    await lease.release();
    assert.ok(calls.every((call) => !call.settled));
    replica.resume();
    await Promise.all(calls);
  });
});
