// A semaphore's keys: deleted, large, and not yet replicated.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createArray,
  createUniqueName,
  LONG_DURATION_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  openProxiedClient,
  stopAfter,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const server = useSharedServer();

describe('expired permits are reclaimed', { concurrency: true }, () => {
  const KEYS = {
    count: (name) => name,
    leases: (name, total) => (total > 1000 ? `leasehold_bulk:{${name}}` : `{${name}}:timeout`),
    marker: (name) => `leasehold_marker:{${name}}`,
  };
  for (const [total, permits] of [
    [1, 1],
    [3, 2],
    [5000, 4000],
  ]) {
    for (const deletedKeys of [['count'], ['leases'], ['marker'], ['count', 'marker']]) {
      it(`${permits} of ${total}, after the loss of: ${deletedKeys}`, async (t) => {
        const [name, client] = [
          createUniqueName(),
          openLongWaitClient(t, server.url, { ttl: MEDIUM_TTL_MS }),
        ];
        const semaphore = client.semaphore(name, { permits: total });
        const startTime = performance.now();
        (await semaphore.acquire({ permits })).detach();
        const keys = deletedKeys.map((key) => KEYS[key](name, total));
        assert.equal(await server.call('DEL', ...keys), keys.length);
        const lease = await semaphore.acquire({ permits: total });
        assert.ok(
          performance.now() - startTime > MEDIUM_TTL_MS - 10,
          'granted before the old lease expired',
        );
        await lease.release();
        assert.equal(await server.call('GET', name), String(total));
      });
    }
  }

  it('if the count is lost after they expired', async (t) => {
    const semaphore = openLongWaitClient(t, server.url).semaphore(createUniqueName(), {
      permits: 1,
    });
    (await semaphore.acquire({ ttl: MEDIUM_TTL_MS })).detach();
    await server.call('DEL', semaphore.name);
    await sleep(MEDIUM_TTL_MS + 10);
    assert.notEqual(await semaphore.tryAcquire(), null);
  });

  it('all at once, though a call removes only some', async (t) => {
    const semaphore = openLongWaitClient(t, server.url).semaphore(createUniqueName(), {
      permits: 1000,
    });
    (await semaphore.acquire({ permits: 1000, ttl: MEDIUM_TTL_MS })).detach();
    await sleep(MEDIUM_TTL_MS + 10);
    const lease = await semaphore.tryAcquire({ permits: 900 });
    assert.equal((await semaphore.inspect()).available, 100);
    assert.equal(await semaphore.tryAcquire({ permits: 101 }), null);
    await lease.release();
    assert.notEqual(await semaphore.tryAcquire({ permits: 1000 }), null);
  });
});

/** Runs `action`, and returns how many ZADD and ZREM commands `redis` ran. Each has up to 500 members. */
async function countSetWrites(redis, action) {
  await redis.call('CONFIG', 'RESETSTAT');
  await action();
  const stats = await redis.getInfo('commandstats');
  const countCalls = (command) => Number(/calls=(\d+)/.exec(stats[`cmdstat_${command}`])?.[1] ?? 0);
  return countCalls('zadd') + countCalls('zrem');
}

describe('a semaphore with a member per permit', () => {
  const TOTAL = 20_000;
  for (const adopt of [true, false]) {
    const origin = adopt ? 'opened with adopt' : 'created by another client';
    it(`${origin}: a lease is limited to 1,000 permits`, async (t) => {
      const redis = await stopAfter(t, startRedis());
      if (!adopt) await redis.call('SET', 'pool', TOTAL);
      const client = openLongWaitClient(t, redis.url, { ttl: LONG_DURATION_MS });
      const semaphore = client.semaphore('pool', { permits: TOTAL, adopt });
      const assertRefused = (permits) =>
        assert.rejects(semaphore.acquire({ permits }), {
          code: 'INVALID_ARGUMENT',
          message: new RegExp(`at most 1000 permits, not ${permits}.*delete\\(\\).*adopt`),
        });
      assert.equal(await countSetWrites(redis, () => assertRefused(10_000)), 0);

      const writeCount = await countSetWrites(redis, async () => {
        const lease = await semaphore.acquire({ permits: 1000 });
        assert.equal(await redis.call('ZCARD', '{pool}:timeout'), 1000);
        await assertRefused(1001);
        await lease.extend();
        await lease.release();
      });
      assert.ok(writeCount <= 3 * 3, `${writeCount} writes for 3 calls`);
      assert.equal(await redis.call('GET', 'pool'), String(TOTAL));

      await semaphore.delete();
      await client.semaphore('pool', { permits: TOTAL }).acquire({ permits: 10_000 });
    });
  }
});

describe('large leases', () => {
  it('that time out are cancelled with a few commands', async (t) => {
    const redis = await stopAfter(t, startRedis());
    const client = openLongWaitClient(t, redis.url, { ttl: LONG_DURATION_MS });
    const semaphore = client.semaphore('pool', { permits: 10_000 });
    (await semaphore.acquire()).detach();
    const writeCount = await countSetWrites(redis, async () => {
      await assert.rejects(semaphore.acquire({ permits: 10_000, wait: 500 }), { code: 'TIMEOUT' });
      await waitUntil(async () => (await redis.call('EXISTS', 'leasehold_next:{pool}')) === 0);
    });
    // A ZADD to join the queue and one once it listens; a ZREM for that entry and one for the lease.
    assert.equal(writeCount, 4);
  });

  it('take one member each, and a few commands for each call', async (t) => {
    const privateServer = await stopAfter(t, startRedis());
    const client = openLongWaitClient(t, privateServer.url, { ttl: LONG_DURATION_MS });
    const semaphore = client.semaphore('megabytes', { permits: 2_000_001 });
    const leases = await Promise.all(
      createArray(200, () => semaphore.acquire({ permits: 10_000 })),
    );
    await semaphore.acquire();
    assert.equal(await semaphore.tryAcquire(), null);
    assert.equal(await privateServer.call('ZCARD', '{megabytes}:timeout'), 1);
    assert.equal(await privateServer.call('ZCARD', 'leasehold_bulk:{megabytes}'), 201);
    await Promise.all(leases.map((lease) => lease.extend()));
    await (await client.resume(leases.pop().detach())).release();
    await Promise.all(leases.splice(100).map((lease) => lease.release()));
    const { holders, available, permits } = await semaphore.inspect();
    assert.deepEqual([holders.length, available, permits], [101, 1_000_000, 2_000_001]);
    assert.equal(holders.filter(({ count }) => count === 10_000).length, 100);
    assert.equal(await semaphore.forceRelease(), true);
    assert.equal(await privateServer.call('GET', 'megabytes'), '2000001');
    const commandCount = Number((await privateServer.getInfo('stats')).total_commands_processed);
    assert.ok(commandCount < 500 * 20, `${commandCount} commands for 500 calls`);
    await semaphore.delete();
    await waitUntil(async () => (await privateServer.call('KEYS', '*megabytes*')).length === 0);
  });

  it('count once when a reply is lost', async (t) => {
    const { proxy, client } = await openProxiedClient(t, server, { ttl: LONG_DURATION_MS });
    const semaphore = client.semaphore(createUniqueName(), { permits: 30_000 });
    const [, lease] = await Promise.all([
      proxy.dropNextReply(/^EVAL/),
      semaphore.acquire({ permits: 10_000 }),
    ]);
    assert.equal((await semaphore.inspect()).available, 20_000);
    await Promise.all([proxy.dropNextReply(/^EVAL/), lease.release()]);
    assert.equal((await semaphore.inspect()).available, 30_000);
  });

  it('of 2,000 holders are counted exactly, and listed up to a limit', async (t) => {
    const semaphore = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS }).semaphore(
      createUniqueName(),
      { permits: 5000 },
    );
    await Promise.all(createArray(2000, () => semaphore.acquire({ permits: 2 })));
    const { holders, available } = await semaphore.inspect();
    assert.deepEqual([holders.length, holders[0].count, available], [500, 2, 1000]);
    await semaphore.forceRelease();
    assert.equal((await semaphore.inspect()).available, 5000);
  });
});

for (const [total, permits] of [
  [1, 1],
  [5000, 4000],
]) {
  it(`a renewal of ${permits} that needs no later expiry still waits for the replica`, async (t) => {
    const group = await stopAfter(t, startReplicated({ proxied: true }));
    const client = openLongWaitClient(t, group.target, {
      replicas: 1,
      timeout: 2_000,
      ttl: LONG_DURATION_MS,
    });
    const lease = await client.semaphore('job', { permits: total }).acquire({ permits });
    const primary = await group.getPrimary();
    const replica = group.servers.find((node) => node !== primary);
    const key = total > 1000 ? 'leasehold_bulk:{job}' : '{job}:timeout';
    const getScore = (node) =>
      node.call('ZRANGE', key, -1, -1, 'WITHSCORES').then((reply) => Number(reply[1]));
    const previousScore = await getScore(replica);
    await lease.extend(1_000);
    assert.ok((await getScore(replica)) > previousScore);
    await group.getReplicationLink(replica).stall();
    await assert.rejects(lease.extend(1_000));
    await group.getReplicationLink(replica).restore();
  });
}
