// A client that has fallen back uses the feature again once the server allows it.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  getCommands,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitForSubscribers,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { ALL_PERMISSIONS, createUser } from './acl.mjs';

const POLLING = { interval: 100 };

describe('fallbacks are retried', { concurrency: true }, () => {
  for (const command of ['wait', 'info']) {
    test(`${command}: replica sync resumes on the same connection`, async (t) => {
      const [primary] = (await stopAfter(t, startReplicated())).servers;
      const credentials = await createUser([primary], 'user', [...ALL_PERMISSIONS, `-${command}`]);
      const proxy = await startTestProxy(t, primary);
      const client = openLongTtlClient(t, proxy.url, credentials);
      await acquireAndRelease(client.lock('x'));
      assert.equal(client.getEvents('degraded')[0].feature, command);
      await primary.call('ACL', 'SETUSER', 'user', `+${command}`);
      proxy.clearCounts();
      await waitUntil(
        async () =>
          (await acquireAndRelease(client.lock('x'))) && getCommands(proxy, 'WAIT').length,
        POLLING,
      );
      proxy.clearCounts();
      await acquireAndRelease(client.lock('x'));
      assert.deepEqual([getCommands(proxy, 'WAIT').length, proxy.connections], [1, 0]);
    });
  }

  test('WAITAOF: grants resume once the append-only file is on', async (t) => {
    const server = await stopAfter(t, startRedis({ flavor: 'redis-8' }));
    const lock = openLongTtlClient(t, server.url, { waitForDisk: true }).lock('x');
    await assertRejects(lock.acquire(), 'NOT_REPLICATED', /refuses WAITAOF/);
    await server.call('CONFIG', 'SET', 'appendonly', 'yes', 'appendfsync', 'always');
    await waitUntil(() => acquireAndRelease(lock), POLLING);
  });

  for (const [command, kind] of [
    ['subscribe', ''],
    ['ssubscribe', 'SHARD'],
  ]) {
    test(`${command}: a waiter subscribes again`, async (t) => {
      const { servers, target } = await stopAfter(
        t,
        startCluster({ flavor: 'redis-8', primaries: 1 }),
      );
      const [server] = servers;
      const credentials = await createUser(servers, 'user', [...ALL_PERMISSIONS, `-${command}`]);
      const lease = await openLongTtlClient(t, target).lock('x').acquire();
      const waiting = trackPromise(
        acquireAndRelease(openLongTtlClient(t, target, credentials).lock('x'), { wait: 60_000 }),
      );
      await waitUntil(async () => (await server.call('ACL', 'LOG')).length > 0);
      await server.call('ACL', 'SETUSER', 'user', `+${command}`);
      await waitForSubscribers(server, 'redisson_lock__channel:*', { kind });
      await lease.release();
      await waiting;
    });
  }

  test('RESP3: a later connection sends HELLO again', async (t) => {
    const proxy = await startTestProxy(
      t,
      await stopAfter(t, startRedis({ config: ['rename-command HELLO ""'] })),
    );
    const lock = openLongTtlClient(t, proxy.url).lock('x');
    await acquireAndRelease(lock);
    proxy.clearCounts();
    async function reconnect() {
      proxy.reset();
      await acquireAndRelease(lock);
      return getCommands(proxy, 'HELLO').length > 0;
    }
    await waitUntil(reconnect, { interval: 500 });
  });
});

describe('connection targets', { concurrency: true }, () => {
  test('a URL password without its colon gets an error that shows the syntax', async (t) => {
    const server = await stopAfter(t, startRedis({ password: 'secret', skipUptimeWait: true }));
    const ready = openLongTtlClient(t, server.url.replace('//:', '//')).ready();
    const error = await assertRejects(ready, 'AUTH', /redis:\/\/:password@host/);
    assert.doesNotMatch(error.message, /secret/);
  });

  test('a Valkey cluster isolates its databases', async (t) => {
    const options = { flavor: 'valkey', primaries: 2, config: ['cluster-databases 4'] };
    const { target } = await stopAfter(t, startCluster(options));
    const openDatabase = (index) =>
      openLongTtlClient(t, { cluster: target.cluster.map((url) => `${url}/${index}`) });
    const names = ['{a}x', '{b}x'];
    await openDatabase(2).multiLock(names).acquire();
    assert.deepEqual(await openDatabase(2).tryAcquireEach(names), [null, null]);
    assert.ok(await openDatabase(0).multiLock(names).tryAcquire());
  });

  test('a Redis cluster refuses a database other than 0', async (t) => {
    const { target } = await stopAfter(t, startCluster({ flavor: 'redis-8', primaries: 1 }));
    const lock = openLongTtlClient(t, { cluster: [`${target.cluster[0]}/2`] }).lock('x');
    await assertRejects(lock.acquire(), 'SERVER', /cannot use database 2/);
  });
});
