import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { stopAfter } from './fixture/resources.mjs';
import { FLAVORS } from './redis.mjs';
import { startCluster, startQuorum, startReplicated, startSentinel } from './topologies.mjs';
import { waitUntil } from './wait.mjs';

async function checkLinkFaults(topology, primary, replica) {
  const link = topology.getReplicationLink(replica);
  const getOffset = async (server) =>
    Number((await server.getInfo('replication')).master_repl_offset);
  for (const fault of [link.stall, link.cut]) {
    fault();
    const connection = await primary.connect();
    await connection.call('SET', 'key', fault.name);
    const written = await getOffset(primary);
    assert.equal(await connection.call('WAIT', 1, 50), 0);
    connection.close();
    assert.ok((await getOffset(replica)) < written);
    link.restore();
    await topology.waitForReplication();
    assert.ok((await getOffset(replica)) >= written);
  }
}

// These mostly wait for the servers' timers.
describe('topologies', { concurrency: true }, () => {
  for (const flavor of FLAVORS) {
    const options = { flavor, proxied: true, password: 'secret' };

    describe(flavor, { concurrency: false }, () => {
      test('replicated: link faults and promotion', async (t) => {
        const topology = await stopAfter(t, startReplicated(options));
        const [primary, replica] = topology.servers;
        assert.equal(topology.target, primary.url);
        assert.equal(await replica.call('DBSIZE'), 0);
        await checkLinkFaults(topology, primary, replica);
        await topology.promote(replica);
        await topology.waitForReplication();
        assert.deepEqual(await topology.getReplicas(), [primary]);
        assert.equal((await primary.getInfo('replication')).role, 'slave');
      });

      test('Sentinel: link faults and failover after a crash', async (t) => {
        const topology = await stopAfter(t, startSentinel({ ...options, sentinelPassword: 'own' }));
        const [primary, replica] = topology.servers;
        assert.equal(await topology.getPrimary(), primary);
        await checkLinkFaults(topology, primary, replica);
        await primary.kill();
        assert.equal(await topology.getPrimary(), replica);
        assert.equal(await replica.call('DEL', 'key'), 1);
      });

      test('cluster: link faults, a moving slot and failover after a crash', async (t) => {
        const cluster = await stopAfter(t, startCluster({ ...options, replicas: 1 }));
        const primary = await cluster.getPrimary('key');
        await checkLinkFaults(cluster, primary, (await cluster.getReplicas('key'))[0]);

        await primary.call('SET', '{key}:sibling', 1);
        const move = await cluster.beginSlotMigration('key');
        await move.moveKey('key');
        await assert.rejects(primary.call('GET', 'key'), /^Error: ASK/);
        await move.finish();
        const moved = `MOVED ${move.slot} ${move.to.host}:${move.to.proxy.port}`;
        await assert.rejects(primary.call('GET', 'key'), { message: moved });

        await cluster.waitForReplication();
        const [replica] = await cluster.getReplicas('key');
        await move.to.kill();
        assert.equal(await cluster.getPrimary('key'), replica);
        assert.equal(await replica.call('EXISTS', 'key', '{key}:sibling'), 2);
      });
    });
  }

  test('failover on request, without proxies', async (t) => {
    const sentinel = await stopAfter(t, startSentinel({ sentinels: 1 }));
    assert.equal(await sentinel.failover(), sentinel.servers[1]);
    await sentinel.stop();
    const cluster = await stopAfter(t, startCluster({ primaries: 1, replicas: 1 }));
    assert.equal(await cluster.failover('key'), cluster.servers[1]);
    await waitUntil(() => cluster.servers[1].call('SET', 'key', 1));
  });

  test('the servers of a quorum are independent', async (t) => {
    const { target, servers } = await stopAfter(t, startQuorum(3));
    assert.deepEqual(target, { quorum: servers.map((server) => server.url) });
    for (const server of servers) assert.equal(await server.call('INCR', 'n'), 1);
  });
});
