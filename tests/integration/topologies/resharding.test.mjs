import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertIncreasing,
  assertRejects,
  CONFLICTING_PAIRS,
  getErrorCount,
  openLongTtlClient,
  stopAfter,
  trackPromise,
  waitForSubscribers,
} from '../../support/fixture/index.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { startCluster } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const TAG = '{moving}';

/** For every kind of synchronizer in one slot, `holder` acquires and `otherClient` waits. */
async function contendForAll(holder, otherClient) {
  const options = { wait: 120_000 };
  const leased = await mapConcurrently(
    Object.entries(CONFLICTING_PAIRS),
    async ([kind, [createHeld, createAwaited]]) => {
      const lease = await createHeld(holder, TAG + kind).acquire();
      const waiting = trackPromise(
        acquireAndRelease(createAwaited(otherClient, TAG + kind), options),
      );
      async function finish() {
        await lease.extend();
        await lease.release();
        assertIncreasing([lease.token, await waiting]);
      }
      return { kind, lease, waiting, finish };
    },
  );
  const [permits, latch] = [holder.permits(`${TAG}permits`), holder.latch(`${TAG}latch`)];
  await Promise.all([permits.trySet(0), latch.trySet(1)]);
  const counted = [
    ['permits', otherClient.permits(permits.name).acquire(options), () => permits.release()],
    ['latch', otherClient.latch(latch.name).wait(options), () => latch.countDown()],
  ].map(([kind, waiting, release]) => ({
    kind,
    waiting: trackPromise(waiting),
    finish: () => Promise.all([release(), waiting]),
  }));
  return [...leased, ...counted];
}

// Redis 6.2 replies ASK where later versions reply TRYAGAIN, and has no shard channels.
for (const flavor of ['redis-6.2', 'redis-8']) {
  const startTwoNodeCluster = () => startCluster({ flavor, primaries: 2, nodeTimeout: 60_000 });

  describe(`resharding on ${flavor}`, { concurrency: 3 }, () => {
    test('every kind, held and awaited, follows its slot', async (t) => {
      const cluster = await stopAfter(t, startTwoNodeCluster());
      const contentions = await contendForAll(
        openLongTtlClient(t, cluster.target),
        openLongTtlClient(t, cluster.target),
      );
      const channels = `redisson*${TAG}*`;
      await waitForSubscribers(await cluster.getPrimary(TAG), channels, {
        count: contentions.length - 1,
      });

      const move = await cluster.beginSlotMigration(TAG);
      // A reader has two keys, and cannot be renewed while they are on different nodes.
      const renewable = contentions.filter(({ kind, lease }) => lease && kind !== 'read');
      while (await move.moveKey()) await mapConcurrently(renewable, ({ lease }) => lease.extend());
      await move.finish();

      await waitForSubscribers(move.to, channels, { count: contentions.length - 1 });
      assert.ok(contentions.every(({ waiting }) => !waiting.settled));
      await mapConcurrently(contentions, ({ finish }) => finish());
      assert.ok((await getErrorCount(move.from, 'ASK')) > 0);
      assert.ok((await getErrorCount(move.from, 'MOVED')) > 0);
    });

    test('every kind, released during a migration, is granted to its waiter', async (t) => {
      const cluster = await stopAfter(t, startTwoNodeCluster());
      const contentions = await contendForAll(
        openLongTtlClient(t, cluster.target),
        openLongTtlClient(t, cluster.target),
      );
      const move = await cluster.beginSlotMigration(TAG);
      for (const { kind } of contentions) await move.moveKey(TAG + kind);
      const finishing = trackPromise(mapConcurrently(contentions, ({ finish }) => finish()));
      const getTryAgainCounts = () =>
        mapConcurrently(cluster.servers, (server) => getErrorCount(server, 'TRYAGAIN'));
      await waitUntil(
        async () => Math.max(...(await getTryAgainCounts())) > 2 * contentions.length,
      );
      await move.finish();
      await finishing;
      assert.equal(await move.to.call('GET', `${TAG}permits`), '0');
    });

    for (const movesFirst of [false, true]) {
      const when = movesFirst ? 'first' : 'last';
      test(`a reader whose marker moves ${when} still excludes writers`, async (t) => {
        const cluster = await stopAfter(t, startTwoNodeCluster());
        const createLock = () => openLongTtlClient(t, cluster.target).readWriteLock('x');
        const [keptLease, releasedLease] = [
          await createLock().read.acquire(),
          await createLock().read.acquire(),
        ];
        const move = await cluster.beginSlotMigration('x');
        for (const key of await move.from.call('KEYS', '*')) {
          if (key.includes(keptLease.owner) === movesFirst) await move.moveKey(key);
        }
        assert.equal(await (movesFirst ? move.to : move.from).call('DBSIZE'), 1);
        const releasing = trackPromise(releasedLease.release());
        const isBusyOrMoving = ({ code }) => ['TIMEOUT', 'UNAVAILABLE'].includes(code);
        await assert.rejects(createLock().write.acquire({ wait: 2_000 }), isBusyOrMoving);
        await move.finish();
        await releasing;
        await keptLease.extend();
      });
    }

    test('during a migration a lock can be released, and a new acquire waits', async (t) => {
      const cluster = await stopAfter(t, startTwoNodeCluster());
      const lock = openLongTtlClient(t, cluster.target).lock('x');
      const lease = await lock.acquire();
      const move = await cluster.beginSlotMigration('x');
      await move.moveKey('x');
      await lease.release();
      assert.equal(await move.to.call('CLUSTER', 'COUNTKEYSINSLOT', move.slot), 0);
      await assertRejects(lock.acquire({ wait: 2_000 }), 'UNAVAILABLE', /slot is being moved/);
      const acquiring = trackPromise(lock.acquire());
      await move.finish();
      assertIncreasing([lease.token, (await acquiring).token]);
    });

    test('tokens increase although the new owner’s clock is behind', async (t) => {
      const cluster = await stopAfter(t, startTwoNodeCluster());
      const lock = openLongTtlClient(t, cluster.target).lock('x');
      await acquireAndRelease(lock);
      // The counter value that a server with a clock one day ahead would write.
      const primary = await cluster.getPrimary('x');
      const [counter] = await primary.call('KEYS', 'leasehold:token*');
      const tokens = [await primary.call('INCRBY', counter, 86_400_000_000)];
      for (let move = 0; move < 2; move++) {
        await cluster.moveSlot('x');
        tokens.push(await acquireAndRelease(lock));
      }
      assertIncreasing(tokens);
    });
  });
}
