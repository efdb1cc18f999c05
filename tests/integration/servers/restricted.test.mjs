import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  formatAddress,
  getCommands,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitForSubscribers,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { FLAVORS, startRedis } from '../../support/redis.mjs';
import { startCluster } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { ALL_PERMISSIONS, createUser } from './acl.mjs';

const denyCommands = (...commands) => ({ rule: commands.map((command) => `-${command}`) });
const renameCommands = (...commands) => ({
  config: commands.map((name) => `rename-command ${name} ""`),
});

/** A restricted primary behind a proxy. `createClient(options)` connects through the proxy. */
async function startRestrictedServer(t, flavor, { rule = [], config }) {
  const primary = await stopAfter(t, startRedis({ flavor, config }));
  const credentials = await createUser([primary], 'user', [...ALL_PERMISSIONS, ...rule]);
  const proxy = await startTestProxy(t, primary);
  async function addReplica() {
    const replicaConfig = [`replicaof ${primary.host} ${primary.port}`];
    const replica = await stopAfter(t, startRedis({ flavor, config: replicaConfig }));
    await primary.call('SET', 'written', 1);
    await waitUntil(async () => Number((await primary.call('ROLE'))[2][0][2]) > 0);
    return replica;
  }
  const createClient = (options) => openLongTtlClient(t, proxy.url, { ...credentials, ...options });
  return { primary, front: proxy, addReplica, createClient };
}

/** Uses `client` on two connections, and asserts that it emitted one event for `feature`. */
async function assertDegradedOnce(client, proxy, feature) {
  await acquireAndRelease(client.lock('again'));
  proxy.reset();
  await acquireAndRelease(client.lock('again'));
  const events = client.getEvents('degraded');
  assert.deepEqual(
    events.map((event) => event.feature),
    [feature],
  );
  assert.equal(events[0].server, formatAddress(proxy));
  assert.ok(events[0].message.length > 0);
}

describe('restricted servers', { concurrency: 2 }, () => FLAVORS.forEach(describeFlavor));

function describeFlavor(flavor) {
  describe(flavor, { concurrency: 4 }, () => {
    // No ACL can deny HELLO.
    test('HELLO renamed: RESP2, with a second connection to wait on', async (t) => {
      const {
        primary,
        front: proxy,
        createClient,
      } = await startRestrictedServer(t, flavor, renameCommands('HELLO'));
      const lease = await createClient().lock('x').acquire();
      const client = createClient();
      const waiting = trackPromise(acquireAndRelease(client.lock('x')));
      await waitForSubscribers(primary, 'redisson_lock__channel:*');
      assert.equal(client.stats().gauges.connections, 2);
      await primary.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
      await waitForSubscribers(primary, 'redisson_lock__channel:*');
      await lease.release();
      await waiting;
      await assertDegradedOnce(client, proxy, 'resp3');
      await assertRejects(createClient({ password: 'wrong' }).lock('x').acquire(), 'AUTH');
    });

    for (const [method, restrict] of Object.entries({
      denied: denyCommands,
      renamed: renameCommands,
    })) {
      test(`INFO ${method}: only a numeric \`replicas\` is waited for`, async (t) => {
        const {
          front: proxy,
          addReplica,
          createClient,
        } = await startRestrictedServer(t, flavor, restrict('INFO'));
        const replica = await addReplica();
        await assertDegradedOnce(createClient(), proxy, 'info');
        for (const replicas of ['all', 'any']) {
          await assertRejects(
            createClient({ replicas }).lock('x').acquire(),
            'NOT_REPLICATED',
            /INFO/,
          );
        }
        assert.deepEqual(getCommands(proxy, 'WAIT'), []);
        const lock = createClient({ replicas: 1 }).lock('x');
        await acquireAndRelease(lock);
        replica.pause();
        await assertRejects(lock.tryAcquire({ replicaTimeout: 100 }), 'NOT_REPLICATED', /0 of 1/);
      });

      test(`WAIT ${method}: an error only if \`replicas\` is set`, async (t) => {
        const {
          primary,
          front: proxy,
          addReplica,
          createClient,
        } = await startRestrictedServer(t, flavor, restrict('WAIT'));
        await addReplica();
        const startTime = performance.now();
        await assertDegradedOnce(createClient(), proxy, 'wait');
        // Retried at most once a second.
        assert.ok(getCommands(proxy, 'WAIT').length <= 1 + (performance.now() - startTime) / 1_000);
        for (const replicas of ['all', 'any', 1]) {
          await assertRejects(
            createClient({ replicas }).lock('x').acquire(),
            'NOT_REPLICATED',
            /refuses WAIT/,
          );
          await waitUntilReleased(primary, 'x');
        }
        const unreplicatedClient = createClient({ replicas: 'none' });
        await acquireAndRelease(unreplicatedClient.lock('x'));
        assert.deepEqual(unreplicatedClient.getEvents('degraded'), []);
      });
    }

    for (const [title, restriction] of Object.entries({
      'pub/sub denied': denyCommands('@pubsub'),
      'pub/sub renamed': renameCommands('SUBSCRIBE', 'UNSUBSCRIBE', 'PUBLISH'),
      'no channels': { rule: ['resetchannels'] },
      'neither RESP3 nor SUBSCRIBE': renameCommands('HELLO', 'SUBSCRIBE'),
    })) {
      test(`${title}: waiters poll, with back-off`, async (t) => {
        const { front: proxy, createClient } = await startRestrictedServer(t, flavor, restriction);
        const lease = await createClient().lock('x').acquire();
        const client = createClient();
        await assertRejects(client.lock('x').acquire({ wait: 2_400 }), 'TIMEOUT');
        // A waiter that relied on a message would sleep for longer than that.
        const pollCount = getCommands(proxy, 'EVALSHA').length;
        assert.ok(pollCount >= 2 && pollCount <= 40, `${pollCount} polls`);
        const waiting = trackPromise(acquireAndRelease(client.lock('x')));
        await lease.release();
        await waiting;
        await acquireAndRelease(client.readWriteLock('y').write);
        const degradedEvents = client
          .getEvents('degraded')
          .filter(({ feature }) => feature !== 'resp3');
        assert.deepEqual(
          degradedEvents.map(({ feature }) => feature),
          ['pubsub'],
        );
      });
    }
  });
}

test('a cluster that denies shard channels falls back to plain channels', async (t) => {
  const cluster = await stopAfter(t, startCluster({ flavor: 'redis-8', primaries: 1 }));
  const rule = [...ALL_PERMISSIONS, ...denyCommands('SPUBLISH', 'SSUBSCRIBE', 'SUNSUBSCRIBE').rule];
  const credentials = await createUser(cluster.servers, 'user', rule);
  const clients = [
    openLongTtlClient(t, cluster.target, credentials),
    openLongTtlClient(t, cluster.target, credentials),
  ];
  const lease = await clients[0].lock('x').acquire();
  const waiting = trackPromise(acquireAndRelease(clients[1].lock('x')));
  await waitForSubscribers(cluster.servers[0], 'redisson_lock__channel:*');
  await lease.release();
  await waiting;
  assert.deepEqual(
    clients.flatMap((client) => client.getEvents('degraded')),
    [],
  );
});
