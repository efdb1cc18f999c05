// The queue on each kind of server.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertWokenByMessage,
  createUniqueName,
  getErrorCount,
  LOCKABLE_FACTORIES,
  MANUAL_FAILOVER,
  stopAfter,
  trackPromise,
  waitForSubscribers,
} from '../../support/fixture/index.mjs';
import { FLAVORS, startRedis } from '../../support/redis.mjs';
import { startCluster, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { createUser, PREFIX } from '../servers/acl.mjs';
import {
  acquireAfterWaiting,
  assertOrderOfArrival,
  enqueueWaiter,
  NAME,
  openQueueClient,
} from './fixture.mjs';

const SERVERS = {
  ...Object.fromEntries(FLAVORS.map((flavor) => [flavor, { flavor }])),
  RESP2: { config: ['rename-command HELLO ""'] },
  Kvrocks: { flavor: 'kvrocks' },
};

/** The rule for plain locks in the documentation of 0.1.0. */
const FORMAT_1_RULE = `on >secret resetchannels ~app:* &redisson_lock__channel:*app:* -@all
  +eval +evalsha +info +ping +wait +publish +subscribe +unsubscribe
  +exists +get +set +time +hset +hexists +hdel +hrandfield +pexpire +pttl`.split(/\s+/);

const bindLock =
  (t, target, kind = 'lock') =>
  () =>
    LOCKABLE_FACTORIES[kind](openQueueClient(t, target), NAME);
const startTwoNodeCluster = (t) =>
  stopAfter(t, startCluster({ primaries: 2, nodeTimeout: 60_000 }));

describe('the queue', { concurrency: 3 }, () => {
  for (const [title, options] of Object.entries(SERVERS)) {
    it(`keeps its order on ${title}`, async (t) => {
      const server = await stopAfter(t, startRedis(options));
      await assertOrderOfArrival(server, bindLock(t, server.url));
      await assertOrderOfArrival(server, bindLock(t, server.url, 'write'));
    });

    it(`keeps a fair lock's order on ${title}`, async (t) => {
      const server = await stopAfter(t, startRedis(options));
      const createLock = bindLock(t, server.url, 'fair');
      const [lease, order, runs] = [await createLock().acquire(), [], []];
      for (const index of [0, 1, 2]) {
        runs.push(trackPromise(createLock().run(() => order.push(index))));
        await waitUntil(
          async () => (await server.call('LLEN', `redisson_lock_queue:{${NAME}}`)) > index,
        );
      }
      await Promise.all([lease.release(), ...runs]);
      assert.deepEqual(order, [0, 1, 2]);
    });
  }

  it('keeps its order under Sentinel', async (t) => {
    const group = await stopAfter(t, startSentinel({ sentinels: 1, ...MANUAL_FAILOVER }));
    await assertOrderOfArrival(await group.getPrimary(), bindLock(t, group.target));
  });

  it('keeps its order on a cluster, while its slot moves', async (t) => {
    const cluster = await startTwoNodeCluster(t);
    const count = 5;
    async function beforeRelease() {
      const primary = await cluster.moveSlot(NAME);
      // A waiter that has not yet subscribed on the new node is passed over.
      await waitForSubscribers(primary, `*{${NAME}}:leasehold:*`, { count });
      return primary;
    }
    const primary = await cluster.getPrimary(NAME);
    await assertOrderOfArrival(primary, bindLock(t, cluster.target), { count, beforeRelease });
  });

  for (const kind of ['lock', 'write']) {
    it(`${kind}: does not block a release while its keys are on two nodes`, async (t) => {
      const cluster = await startTwoNodeCluster(t);
      const [primary, createLock] = [
        await cluster.getPrimary(NAME),
        bindLock(t, cluster.target, kind),
      ];
      const lease = await acquireAfterWaiting(primary, createLock(), createLock());
      const { waiting } = await enqueueWaiter(primary, () => createLock().acquire());
      const move = await cluster.beginSlotMigration(NAME);
      await move.moveKey(NAME);
      await lease.release();
      assert.equal(await move.to.call('DBSIZE'), 0);
      assert.ok((await getErrorCount(move.from, 'TRYAGAIN')) > 0);
      await move.finish();
      assert.ok((await waiting).token > lease.token);
    });
  }

  for (const flavor of ['redis-6.2', 'redis-8']) {
    it(`${flavor}: falls back to the channel under the ACL rule of 0.1.0`, async (t) => {
      const server = await stopAfter(t, startRedis({ flavor }));
      const credentials = await createUser([server], 'plain', FORMAT_1_RULE);
      const createClient = () => openQueueClient(t, server.url, { prefix: PREFIX, ...credentials });
      await assertWokenByMessage(async () => {
        const [name, client] = [createUniqueName(), createClient()];
        const lease = await createClient().lock(name).acquire();
        const wait = () => client.lock(name).run(() => {});
        return { client, wait, release: () => lease.release() };
      });
      assert.deepEqual(await server.call('KEYS', '*'), [`${PREFIX}leasehold:token`]);
    });
  }
});
