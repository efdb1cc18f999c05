// conformance.test.mjs runs the whole suite under the rule of the user `everything`.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  openLongTtlClient,
  stopAfter,
  trackPromise,
  waitForQueueLength,
  waitForSubscribers,
} from '../../support/fixture/index.mjs';
import { FLAVORS, startRedis } from '../../support/redis.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { startCluster, startReplicated, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import {
  assertNothingDenied,
  createUser,
  getAddition,
  getAllowedCommands,
  getClusterAdditions,
  getRule,
  PREFIX as prefix,
  restrictSentinels,
} from './acl.mjs';

/** Runs every operation of a plain lock. `getPrimary` takes a key. */
async function exercisePlainLock(t, target, credentials, getPrimary) {
  const [client, otherClient, thirdClient] = [1, 2, 3].map(() =>
    openLongTtlClient(t, target, { prefix, ...credentials }),
  );
  await client.ready();
  for (const name of ['x', '{tag}x']) {
    const primary = await getPrimary(prefix + name);
    const lease = await client.resume((await client.lock(name).acquire()).detach());
    const waiting = trackPromise(acquireAndRelease(otherClient.multiLock([name, 'y'])));
    await waitForSubscribers(primary, 'redisson_lock__channel:*');
    const second = trackPromise(acquireAndRelease(thirdClient.lock(name)));
    await waitForQueueLength(primary, prefix + name, 2);
    await lease.extend();
    await lease.release();
    await Promise.all([waiting, second]);
    await waitUntil(
      async () => (await primary.call('PUBSUB', 'CHANNELS', 'redisson*')).length === 0,
    );
  }
  assert.deepEqual([...client.getEvents('degraded'), ...otherClient.getEvents('degraded')], []);
  return client;
}

test('the rule for everything adds just the commands of the scripts', () => {
  const directory = new URL('../../../src/primitives/', import.meta.url);
  const scripts = readdirSync(directory, { recursive: true }).filter((name) =>
    name.endsWith('.lua'),
  );
  const lua = scripts.map((name) => readFileSync(new URL(name, directory), 'utf8')).join('');
  const scriptCommands = [...lua.matchAll(/\b(?:call|try)\('(\w+)'/g)].map(
    ([, command]) => command,
  );
  const requiredCommands = new Set([...getAllowedCommands(getRule('plain')), ...scriptCommands]);
  // SPUBLISH is in the cluster's additional rule.
  requiredCommands.delete('spublish');
  assert.deepEqual(getAllowedCommands(getRule('everything')).sort(), [...requiredCommands].sort());
});

describe('the rule for plain locks', { concurrency: 3 }, () => {
  for (const flavor of FLAVORS) {
    test(`${flavor}: it is sufficient, and every command in it is used`, async (t) => {
      const { servers, target } = await stopAfter(t, startReplicated({ flavor }));
      const credentials = await createUser(servers, 'plain', getRule('plain'));
      await servers[0].call('CONFIG', 'RESETSTAT');
      await exercisePlainLock(t, target, credentials, () => servers[0]);
      await assertNothingDenied(servers);
      const statFields = Object.keys(await servers[0].getInfo('commandstats'));
      const usedCommands = statFields.map((field) => field.split(/[_|]/)[1]);
      const unusedCommands = getAllowedCommands(getRule('plain')).filter(
        (command) => !usedCommands.includes(command),
      );
      assert.deepEqual(unusedCommands, []);
    });
  }

  for (const flavor of ['redis-6.2', 'redis-8']) {
    test(`${flavor}: Sentinel, through a failover`, async (t) => {
      const group = await stopAfter(t, startSentinel({ flavor, sentinels: 1, downAfter: 600_000 }));
      const credentials = await createUser(group.servers, 'plain', getRule('plain'));
      const client = await exercisePlainLock(
        t,
        await restrictSentinels(group),
        credentials,
        group.getPrimary,
      );
      await group.failover();
      await waitUntil(() => client.getEvents('failover').length > 0);
      // The old primary is now a missing replica, so the sentinel must confirm the new one.
      await group.servers[0].kill();
      await acquireAndRelease(client.lock('x'), { replicaTimeout: 500 });
      await assertNothingDenied([group.servers[1], ...group.sentinels]);
    });

    test(`${flavor}: Cluster, with a moving slot and a dead replica`, async (t) => {
      const layout = { flavor, primaries: 2, replicas: 1, nodeTimeout: 60_000 };
      const cluster = await stopAfter(t, startCluster(layout));
      const rule = [...getRule('plain'), ...getClusterAdditions(flavor)];
      const credentials = await createUser(cluster.servers, 'plain', rule);
      const client = await exercisePlainLock(t, cluster.target, credentials, cluster.getPrimary);
      const [key, lease] = [`${prefix}x`, await client.lock('x').acquire()];
      const move = await cluster.beginSlotMigration(key);
      await move.moveKey(key);
      await lease.extend();
      await move.finish();
      await lease.release();
      await mapConcurrently(await cluster.getReplicas(key), (replica) => replica.kill());
      await acquireAndRelease(client.lock('x'), { replicaTimeout: 500 });
      await assertNothingDenied([move.from, move.to]);
    });
  }

  test('a database and waitForDisk need their additions', async (t) => {
    const config = ['appendonly yes', 'appendfsync always'];
    const server = await stopAfter(t, startRedis({ flavor: 'redis-8', config }));
    const credentials = await createUser([server], 'plain', getRule('plain'));
    const attempt = () =>
      acquireAndRelease(
        openLongTtlClient(t, `${server.url}/2`, { prefix, waitForDisk: true, ...credentials }).lock(
          'x',
        ),
      );
    await assertRejects(attempt(), 'AUTH', /cannot use database 2/);
    await createUser([server], 'plain', getAddition('A database other than 0'));
    await assertRejects(attempt(), 'NOT_REPLICATED', /WAITAOF/);
    await createUser([server], 'plain', getAddition('`waitForDisk`'));
    await attempt();
  });

  for (const flavor of FLAVORS) {
    test(`${flavor}: a command or key outside the rule is an AUTH error`, async (t) => {
      const server = await stopAfter(t, startRedis({ flavor }));
      const credentials = await createUser([server], 'plain', getRule('plain'));
      await assertRejects(
        openLongTtlClient(t, server.url, credentials).lock('x').acquire(),
        'AUTH',
        /ACL rule/,
      );
      await createUser([server], 'plain', ['-time']);
      const lock = openLongTtlClient(t, server.url, { prefix, ...credentials }).lock('x');
      await assertRejects(lock.acquire(), 'AUTH', /ACL rule/);
    });
  }
});
