// Failures that users of other lock libraries have reported with replicas and failovers.
// Reports that apply to a plain lock on one server are in tests/integration/lock.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertIncreasing,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  openClient,
  stopAfter,
  waitUntilKeyExists,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startCluster, startReplicated, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** `createClient()` connects to the primary through the proxy that the replicas use too. */
async function startReplicatedFixture(t, options) {
  const group = await stopAfter(t, startReplicated({ proxied: true, ...options }));
  const [primary, ...replicas] = group.servers;
  const createClient = (options) =>
    openClient(t, primary.proxy.url, { ttl: LONG_DURATION_MS, ...options });
  return { group, primary, replicas, proxy: primary.proxy, createClient };
}

describe('with replicas', { concurrency: 4 }, () => {
  it('an unreplicated cluster grant is undone, retried, and fails with both counts', async (t) => {
    const cluster = await stopAfter(
      t,
      startCluster({ primaries: 1, replicas: 1, nodeTimeout: LONG_DURATION_MS }),
    );
    const [primary, replica] = cluster.servers;
    const locks = openClient(t, cluster.target, { ttl: LONG_DURATION_MS, replicaTimeout: 200 });
    await locks.lock('job').run(() => {});
    replica.pause();
    const acquiring = locks.lock('job').acquire({ wait: 3_000 });
    await assert.rejects(acquiring, matchError('NOT_REPLICATED', /0 of 1/));
    assert.ok(locks.stats().counters.replicaShortfalls > 1);
    await waitUntilReleased(primary, 'job');

    const retrying = locks.lock('job').acquire();
    replica.resume();
    assert.ok((await retrying).held);
  });

  it('failed attempts during a failover leave no hold, and both clients continue', async (t) => {
    const group = await stopAfter(
      t,
      startSentinel({ proxied: true, sentinels: 1, downAfter: 5_000 }),
    );
    const [replica] = await group.getReplicas();
    const clients = [0, 1].map(() =>
      openClient(t, group.target, { replicaTimeout: 100, ttl: 3_000 }),
    );
    const tokens = [];
    const runOnEachClient = () =>
      Promise.all(clients.map((locks) => locks.lock('job').run(({ token }) => tokens.push(token))));
    await runOnEachClient();

    group.getReplicationLink(replica).stall();
    const runs = runOnEachClient();
    await waitUntil(() => clients.some((locks) => locks.stats().counters.replicaShortfalls >= 3));
    const counts = await (await group.getPrimary()).call('HVALS', 'job');
    assert.ok(counts.length <= 1 && counts.every((count) => count === '1'), `holds: ${counts}`);
    const oldPrimary = await group.getPrimary();
    group.getReplicationLink(replica).restore();
    await Promise.all([group.failover(), runs]);
    await oldPrimary.kill();
    await runOnEachClient();
    assertIncreasing(tokens);
    assert.equal(await (await group.getPrimary()).call('EXISTS', 'job'), 0);
  });

  it("one acknowledgement of two is enough for 'any', and never for 'all'", async (t) => {
    const { group, replicas, createClient } = await startReplicatedFixture(t, { replicas: 2 });
    group.getReplicationLink(replicas[1]).stall();
    const acquiring = createClient({ replicas: 'all' }).lock('a').acquire({ wait: 4_000 });
    assert.ok((await createClient({ replicas: 'any' }).lock('b').acquire()).held);
    await assert.rejects(acquiring, matchError('NOT_REPLICATED', /1 of 2/));
  });

  it('a grant is on whichever replica is promoted', async (t) => {
    const { group, primary, replicas, createClient } = await startReplicatedFixture(t, {
      replicas: 2,
    });
    group.getReplicationLink(replicas[1]).delay(300);
    const { owner } = await createClient({ timeout: 1_000, replicaTimeout: 10_000 })
      .lock('job')
      .acquire();
    group.getReplicationLink(replicas[1]).cut();
    await primary.kill();
    await group.promote(replicas[1]);
    const { holders } = await openClient(t, replicas[1].url).lock('job').inspect();
    assert.deepEqual(holders, [{ owner, count: 1 }]);
  });

  it('a replica count that is unreachable after a crash grants nothing', async (t) => {
    const { primary, replicas, createClient } = await startReplicatedFixture(t);
    await replicas[0].kill();
    const acquiring = createClient({ replicas: 1, replicaTimeout: 200 }).lock('job').tryAcquire();
    await assert.rejects(acquiring, matchError('NOT_REPLICATED', /0 of 1/));
    await waitUntilReleased(primary, 'job');
  });

  it('WAITAOF is sent only with waitForDisk', async (t) => {
    const options = { flavor: 'redis-7.2', config: ['appendonly yes', 'appendfsync no'] };
    const { group, proxy, createClient } = await startReplicatedFixture(t, options);
    await createClient().lock('a').acquire();
    assert.ok(getCommandLines(proxy, /^WAIT /).length > 0);
    assert.deepEqual(getCommandLines(proxy, /^WAITAOF/), []);
    for (const server of group.servers) await server.call('CONFIG', 'SET', 'appendfsync', 'always');
    await createClient({ waitForDisk: true }).lock('b').acquire();
    assert.ok(getCommandLines(proxy, /^WAITAOF/).length > 0);
  });

  it("replicas: 'none' sends no WAIT at all", async (t) => {
    const { proxy, replicas, createClient } = await startReplicatedFixture(t);
    replicas[0].pause();
    proxy.clearCounts();
    await createClient({ replicas: 'none' })
      .lock('job')
      .run((lease) => lease.extend());
    assert.deepEqual(getCommandLines(proxy, /^WAIT/), []);
  });

  it('an acquire sent again after the command timeout holds once', async (t) => {
    const { primary, proxy, createClient } = await startReplicatedFixture(t);
    const locks = createClient({ timeout: 1_000 });
    await locks.ready();
    const clientFaults = proxy.matchConnections(/^HELLO/);
    clientFaults.blackHole('replies');
    proxy.clearCounts();
    const acquiring = locks.lock('job').acquire();
    await waitUntilKeyExists(primary, 'job');
    await waitUntil(() => proxy.connections > 0);
    clientFaults.restore();
    const lease = await acquiring;
    assert.ok(getCommandLines(proxy, / job \S+ acquire /).length > 1);
    assert.deepEqual(await primary.call('HVALS', 'job'), ['1']);
    await lease.release();
    assert.equal(await primary.call('EXISTS', 'job'), 0);
  });
});
