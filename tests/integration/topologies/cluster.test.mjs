import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertIncreasing,
  assertRejects,
  CONFLICTING_PAIRS,
  createArray,
  formatAddress,
  getCommands,
  getErrorCount,
  openLongTtlClient,
  stopAfter,
  trackPromise,
  waitForSubscribers,
  waitUntilBlocked,
} from '../../support/fixture/index.mjs';
import { findFreePort } from '../../support/ports.mjs';
import { getAnnouncedEndpoint, mapConcurrently } from '../../support/server-group.mjs';
import { startCluster } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const NO_FAILOVER = { nodeTimeout: 60_000 };
const getAddress = ({ host, port }) => ({ host, port });

describe('a stable cluster', () => {
  let cluster;
  before(async () => {
    cluster = await startCluster({
      ...NO_FAILOVER,
      flavor: 'redis-8',
      proxied: true,
      password: 'secret',
    });
  });
  after(() => cluster.stop());

  test('one node’s URL is enough', async (t) => {
    for (const server of cluster.servers) {
      const client = openLongTtlClient(t, getAnnouncedEndpoint(server).url);
      const tokens = await mapConcurrently(['{a}', '{b}', '{c}'], (tag) =>
        acquireAndRelease(client.lock(`${tag}url`)),
      );
      assertIncreasing([tokens[0], await acquireAndRelease(client.lock('{a}url'))]);
    }
  });

  test('an unreachable seed is skipped', async (t) => {
    const deadUrl = `redis://:secret@127.0.0.1:${await findFreePort()}`;
    await acquireAndRelease(
      openLongTtlClient(t, { cluster: [deadUrl, cluster.target.cluster[0]] }).lock('seed'),
    );
  });

  test('a database other than 0 is refused', async (t) => {
    const lock = openLongTtlClient(t, `${cluster.servers[0].url}/1`).lock('x');
    await assertRejects(lock.acquire(), 'SERVER', /cannot use database 1/);
  });

  test('a batch is one script a slot, and one round trip a node', async (t) => {
    const client = openLongTtlClient(t, cluster.target);
    await mapConcurrently(['{a}', '{b}', '{c}'], (tag) =>
      acquireAndRelease(client.lock(`${tag}warm`)),
    );
    const names = createArray(90, (index) => `{tag${index % 30}}batch${index}`);
    const proxies = cluster.servers.map(getAnnouncedEndpoint);
    for (const proxy of proxies) {
      proxy.clearCounts();
      proxy.delay(200);
    }
    const leases = await client.tryAcquireEach(names);
    await mapConcurrently(proxies, (proxy) => proxy.restore());
    assert.ok(leases.every((lease) => lease.held));
    assert.equal(proxies.flatMap((proxy) => getCommands(proxy, 'EVALSHA')).length, 30);
    assert.deepEqual(
      proxies.map((proxy) => proxy.roundTrips),
      [1, 1, 1],
    );
  });

  test('mapAddress translates the address of each node', async (t) => {
    const proxies = cluster.servers.map(getAnnouncedEndpoint);
    for (const proxy of proxies) proxy.clearCounts();
    const mapAddress = ({ port }) =>
      getAddress(cluster.servers.find((server) => server.proxy.port === port));
    const client = openLongTtlClient(t, { cluster: [cluster.servers[0].url] }, { mapAddress });
    await acquireAndRelease(client.multiLock(['{a}mapped', '{b}mapped', '{c}mapped']));
    assert.deepEqual(
      proxies.map((proxy) => proxy.connections),
      [0, 0, 0],
    );
  });

  for (const [subscribe, publish, kind] of [
    ['SUBSCRIBE', 'PUBLISH', ''],
    ['SSUBSCRIBE', 'SPUBLISH', 'SHARD'],
  ]) {
    test(`a release reaches clients that use ${subscribe}`, async (t) => {
      const client = openLongTtlClient(t, cluster.target);
      const channels = { lock: 'redisson_lock__channel', write: 'redisson_rwlock' };
      for (const [name, prefix] of Object.entries({ ...channels, semaphore: 'redisson_sc' })) {
        const messages = [];
        const listener = await (await cluster.getPrimary(name)).connect((push) =>
          messages.push(push),
        );
        await stopAfter(t, { stop: listener.close });
        const lease = await CONFLICTING_PAIRS[name][0](client, name).acquire();
        await listener.call(subscribe, `${prefix}:{${name}}`);
        await lease.release();
        await waitUntil(() => messages.length > 0);
        listener.close();
      }
    });

    test(`a waiter is woken by ${publish}`, async (t) => {
      const name = `woken-by-${publish}`;
      const [primary, channel] = [
        await cluster.getPrimary(name),
        `redisson_lock__channel:{${name}}`,
      ];
      await primary.call('HSET', name, 'java:1', 1);
      await primary.call('PEXPIRE', name, 600_000);
      const waiting = trackPromise(openLongTtlClient(t, cluster.target).lock(name).acquire());
      await waitForSubscribers(primary, channel, { kind });
      // Each message triggers an attempt, far more often than the waiter's own timer could.
      const countAttempts = () => getCommands(primary.proxy, 'EVALSHA').length;
      for (let message = 0; message < 25; message++) {
        const previousCount = countAttempts();
        await primary.call(publish, channel, 0);
        await waitUntil(() => countAttempts() > previousCount);
      }
      await primary.call('DEL', name);
      await primary.call(publish, channel, 0);
      await waiting;
    });
  }

  test('a plain lock accepts any name', async (t) => {
    const [client, otherClient] = [
      openLongTtlClient(t, cluster.target),
      openLongTtlClient(t, cluster.target),
    ];
    for (const name of ['{', '}', '{}', 'a{}b', 'a{b', 'a}b', '}a{', '{}{a}', '{{a}}', '{a}{b}']) {
      const lease = await client.lock(name).acquire();
      const waiting = trackPromise(acquireAndRelease(otherClient.lock(name)));
      await waitUntil(async () => (await client.lock(name).inspect()).waiters > 0);
      await lease.extend();
      await lease.release();
      assertIncreasing([lease.token, await waiting]);
    }
    // Only forceRelease needs a second key.
    await assertRejects(client.lock('a{b').forceRelease(), 'INVALID_ARGUMENT', /braces/);
  });

  test('the other kinds accept any name whose keys share a slot, and reject the rest', async (t) => {
    const client = openLongTtlClient(t, cluster.target);
    const leasedOperations = ['fair', 'fenced', 'read', 'write', 'semaphore'].map((kind) => [
      kind,
      (name) => acquireAndRelease(CONFLICTING_PAIRS[kind][0](client, name)),
    ]);
    const operations = [
      ...leasedOperations,
      ['permits', (name) => client.permits(name).trySet(1)],
      ['latch', (name) => client.latch(name).trySet(1)],
    ];
    for (const [kind, operation] of operations) {
      for (const name of ['{a}', 'x{a}y', '{a}{b}', '{{a}}', '}{a}', '{a}{'])
        await operation(kind + name);
      for (const name of ['{', '}', '{}', 'a{}b', 'a{b', 'a}b', '}a{', '{}{a}']) {
        await assertRejects(operation(kind + name), 'INVALID_ARGUMENT', /braces/, /hash tag/);
      }
    }
  });

  test('a prefix may have a hash tag, but not an unclosed or empty one', async (t) => {
    const names = ['x', '{b}y', 'z'];
    await acquireAndRelease(
      openLongTtlClient(t, cluster.target, { prefix: '{app}:' }).multiLock(names),
    );
    await acquireAndRelease(
      openLongTtlClient(t, cluster.target, { prefix: 'app}:' }).multiLock(names),
    );
    for (const prefix of ['app{', '{}']) {
      const lock = openLongTtlClient(t, cluster.target, { prefix }).lock('x');
      await assertRejects(lock.acquire(), 'INVALID_ARGUMENT', /braces/);
    }
  });
});

describe('a cluster that fails over', { concurrency: true }, () => {
  for (const [cause, failOver] of Object.entries({
    'on request': (cluster) => cluster.failover('x'),
    'after a crash': async (cluster) => (await cluster.getPrimary('x')).kill(),
  })) {
    test(`${cause}: leases and waiters move to the new primary`, async (t) => {
      const cluster = await stopAfter(t, startCluster({ replicas: 1, nodeTimeout: 2_500 }));
      const [holder, otherClient] = [
        openLongTtlClient(t, cluster.target),
        openLongTtlClient(t, cluster.target),
      ];
      const [oldPrimary, [promoted]] = [
        await cluster.getPrimary('x'),
        await cluster.getReplicas('x'),
      ];
      const lease = await holder.lock('x').acquire();
      const waiting = trackPromise(otherClient.lock('x').acquire({ wait: 120_000 }));
      await waitForSubscribers(oldPrimary, 'redisson_lock__channel:*');

      await failOver(cluster);
      await waitForSubscribers(promoted, 'redisson_lock__channel:*');
      await lease.extend();
      assert.equal(waiting.settled, false);
      await lease.release();
      assertIncreasing([lease.token, (await waiting).token]);
      await waitUntil(() => holder.getEvents('failover').length > 0);
      const failoverEvent = {
        type: 'failover',
        from: formatAddress(oldPrimary),
        to: formatAddress(promoted),
      };
      assert.deepEqual(holder.getEvents('failover'), [failoverEvent]);
    });
  }

  test('after ASK, the WAIT goes to the node that ran the script', async (t) => {
    const cluster = await stopAfter(t, startCluster({ ...NO_FAILOVER, primaries: 2, replicas: 1 }));
    const lease = await openLongTtlClient(t, cluster.target).lock('x').acquire();
    const move = await cluster.beginSlotMigration('x');
    const [replica] = await cluster.getReplicas(move.slot < 8_192 ? 16_383 : 0);
    await move.moveKey('x');
    replica.pause();
    const extending = trackPromise(lease.extend());
    await waitUntilBlocked(move.to);
    assert.deepEqual([extending.settled, await getErrorCount(move.from, 'ASK')], [false, 1]);
    replica.resume();
    await extending;
  });
});
