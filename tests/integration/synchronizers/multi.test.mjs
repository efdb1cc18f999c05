import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import {
  assertIncreasing,
  createArray,
  createUniqueName,
  LONG_DURATION_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  openProxiedClient,
  stopAfter,
  trackPromise,
  useSharedServer,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const server = useSharedServer();

/** Names in the order in which a multi-lock waits for them. */
function createNames(count) {
  const prefix = createUniqueName();
  return createArray(count, (index) => `${prefix}:${String(index).padStart(4, '0')}`);
}

const countKeys = (keys) => server.call('EXISTS', ...keys);

/** Asserts that all `keys` are set before any reply arrives, and that no request follows. */
async function assertOneRoundTrip(t, keys, acquire) {
  const { proxy, client } = await openProxiedClient(t, server, { ttl: LONG_DURATION_MS });
  const replies = proxy.matchConnections(/^/);
  replies.blackHole('replies');
  const acquiring = trackPromise(acquire(client));
  await waitUntil(async () => (await countKeys(keys)) === keys.length);
  proxy.blackHole('requests');
  replies.restore();
  await waitUntil(() => acquiring.settled);
  await proxy.restore();
  return acquiring;
}

/** Acquires each of `locks` 25 times, and asserts one holder at a time and increasing tokens. */
async function assertMutualExclusion(locks, name) {
  const tokens = [];
  let activeCount = 0;
  async function checkExclusive(lease) {
    assert.equal(++activeCount, 1);
    tokens.push(lease.tokens[name]);
    await nextTurn();
    activeCount--;
  }
  await Promise.all(
    locks.map(async (lock) => {
      for (let round = 0; round < 25; round++)
        await lock.run(checkExclusive, { ttl: LONG_DURATION_MS });
    }),
  );
  assertIncreasing(tokens);
}

describe('a multi-lock', { concurrency: true }, () => {
  it('acquires free names in one round trip', async (t) => {
    const keys = createNames(50);
    const lease = await assertOneRoundTrip(t, keys, (client) => client.multiLock(keys).acquire());
    assert.deepEqual(Object.keys(lease.tokens), keys);
  });

  it('does not deadlock on opposite orders', async (t) => {
    const [a, b, c] = createNames(3);
    const orders = [
      [a, b, c],
      [c, b, a],
      [b, a],
      [c, b],
    ];
    const clients = [openLongWaitClient(t, server.url), openLongWaitClient(t, server.url)];
    await assertMutualExclusion(
      clients.flatMap((client) => orders.map((order) => client.multiLock(order))),
      b,
    );
  });

  for (const heldIndex of [0, 1, 2]) {
    it(`leaves no key after a tryAcquire, a timeout or an abort at member ${heldIndex}`, async (t) => {
      const keys = createNames(3);
      const client = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS });
      const lock = client.multiLock(keys.toReversed());
      await openLongWaitClient(t, server.url)
        .lock(keys[heldIndex])
        .acquire({ ttl: LONG_DURATION_MS });
      const waitForOneKey = () => waitUntil(async () => (await countKeys(keys)) === 1);
      assert.equal(await lock.tryAcquire(), null);
      await waitForOneKey();
      await assert.rejects(lock.acquire({ wait: 3_000 }), { code: 'TIMEOUT' });
      await waitForOneKey();
      const controller = new AbortController();
      const waiting = trackPromise(lock.acquire({ signal: controller.signal }));
      await waitUntilWaiterSleeps(client);
      controller.abort();
      await assert.rejects(waiting, { name: 'AbortError' });
      await waitForOneKey();
      assert.equal(client.stats().gauges.held, 0);
    });
  }

  it('reacquires a member whose fixed lease expired during the wait', async (t) => {
    const [a, b] = createNames(2);
    const blocker = await openLongWaitClient(t, server.url)
      .lock(b)
      .acquire({ ttl: LONG_DURATION_MS });
    const waiting = openLongWaitClient(t, server.url)
      .multiLock([a, b])
      .acquire({ ttl: MEDIUM_TTL_MS, renew: false });
    await waitUntil(() => countKeys([a]));
    await waitUntil(async () => !(await countKeys([a])), { interval: 100 });
    await blocker.release();
    assert.equal((await waiting).held, true);
    assert.equal(await countKeys([a, b]), 2);
  });

  it('is lost with any one member, and still releases the others', async (t) => {
    const keys = createNames(3);
    const lease = await openLongWaitClient(t, server.url)
      .multiLock(keys)
      .acquire({ ttl: LONG_DURATION_MS });
    const { signal } = lease;
    await server.call('DEL', keys[1]);
    await assert.rejects(lease.extend(), { code: 'LOST' });
    assert.deepEqual([lease.held, signal.reason.code], [false, 'LOST']);
    await assert.rejects(lease.release(), { code: 'LOST' });
    assert.equal(await countKeys(keys), 0);
  });

  it('spans clients, and releases every member when one client fails', async (t) => {
    const second = await stopAfter(t, startRedis());
    const [name] = createNames(1);
    const createMultiLock = (...urls) => {
      const clients = urls.map((url) => openLongWaitClient(t, url, { timeout: 5_000 }));
      return clients[0].multiLock(clients.map((client) => client.lock(name)));
    };
    const locks = [
      createMultiLock(server.url, second.url),
      createMultiLock(second.url, server.url),
    ];
    const countCopies = async () => (await countKeys([name])) + (await second.call('EXISTS', name));
    const runs = [...locks, ...locks].map((lock) =>
      lock.run(countCopies, { ttl: LONG_DURATION_MS }),
    );
    assert.deepEqual(await Promise.all(runs), [2, 2, 2, 2]);
    await second.kill();
    await assert.rejects(locks[0].acquire({ wait: 2_000, ttl: LONG_DURATION_MS }), {
      code: 'UNAVAILABLE',
    });
    await waitUntil(async () => !(await countKeys([name])));
  });

  it("lets its owner re-enter each member, on each member's client", async (t) => {
    const [firstClient, secondClient] = [
      openLongWaitClient(t, server.url),
      openLongWaitClient(t, server.url),
    ];
    const [a, b, c] = createNames(3);
    const members = [firstClient.lock(c), secondClient.lock(b), firstClient.lock(a)];
    const lease = await firstClient.multiLock(members).acquire();
    for (const member of members) {
      assert.equal(await member.tryAcquire(), null);
      const inner = await member.tryAcquire({ owner: lease.owner });
      assert.equal(inner.token, lease.tokens[member.name]);
      await inner.release();
    }
    assert.equal(await countKeys([a, b, c]), 3);
    await lease.release();
    assert.equal(await countKeys([a, b, c]), 0);
  });

  it('shows one owner on every member', async (t) => {
    const lock = openLongWaitClient(t, server.url).multiLock(createNames(3));
    const lease = await lock.acquire();
    const owners = (await lock.inspect()).holders.map(({ owner }) => owner);
    assert.deepEqual(owners, Array(3).fill(lease.owner));
  });

  it('keeps one owner through a ticket', async (t) => {
    const keys = createNames(3);
    const ticket = (await openLongWaitClient(t, server.url).multiLock(keys).acquire()).detach();
    const resumingClient = openLongWaitClient(t, server.url);
    const { owner } = await resumingClient.resume(ticket);
    assert.ok(await resumingClient.multiLock(keys).tryAcquire({ owner }));
  });

  it('acquires a duplicate name once, and keeps the order of the list', async (t) => {
    const locks = openLongWaitClient(t, server.url);
    const [a, b, c] = createNames(3);
    const lease = await locks.multiLock([c, a, locks.multiLock([c, b]), a]).acquire();
    assert.deepEqual(Object.keys(lease.tokens), [c, a, b]);
    assert.equal(lease.name, `${c}, ${a}, ${b}`);
    assert.throws(() => locks.multiLock([a, b, locks.fencedLock(a)]), /two kinds/);
  });

  it('distinguishes one name in two databases', async (t) => {
    const name = createUniqueName();
    const members = [1, 2].map((database) =>
      openLongWaitClient(t, `${server.url}/${database}`).lock(name),
    );
    await openLongWaitClient(t, server.url).multiLock(members).acquire();
    for (const member of members) assert.equal((await member.inspect()).held, true);
  });

  it('distinguishes two Sentinel groups with one name', async (t) => {
    const options = { replicas: 0, sentinels: 1, downAfter: 30_000 };
    const groups = [
      await stopAfter(t, startSentinel(options)),
      await stopAfter(t, startSentinel(options)),
    ];
    const members = groups.map(({ target }) => openLongWaitClient(t, target).lock('shared'));
    await openLongWaitClient(t, server.url).multiLock(members).acquire();
    for (const member of members) assert.equal((await member.inspect()).held, true);
  });

  it("spans a cluster's slots and kinds of lock", async (t) => {
    const cluster = await stopAfter(t, startCluster({ nodeTimeout: 30_000 }));
    const [first, second] = [
      openLongWaitClient(t, cluster.target),
      openLongWaitClient(t, cluster.target),
    ];
    const primaries = await Promise.all(['a', 'b', 'c'].map((key) => cluster.getPrimary(key)));
    assert.equal(new Set(primaries).size, 3);
    const members = (client) => [
      'a',
      client.lock('b', { fair: true }),
      client.readWriteLock('c').write,
      client.semaphore('d', { permits: 1 }),
      client.fencedLock('e'),
    ];
    await assertMutualExclusion(
      [first.multiLock(members(first)), second.multiLock(members(second).reverse())],
      'c',
    );
  });
});

describe('a multi-lock with many contended members', () => {
  const MEMBER_COUNT = 300;
  // Retrying every missing member after each wait takes about 600 in ascending order.
  const MAX_COMMANDS_PER_MEMBER = 100;
  const indexes = createArray(MEMBER_COUNT, (index) => index);
  const RELEASE_ORDERS = {
    'in ascending order': indexes,
    'in descending order': indexes.toReversed(),
    // 113 is coprime to MEMBER_COUNT, so this is a permutation.
    'in a scattered order': indexes.map((index) => (index * 113 + 150) % MEMBER_COUNT),
    'in ascending order, with free members between them': indexes.filter(
      (index) => index % 3 === 0,
    ),
  };

  /** Reads only the client's gauges, so that it adds no command to the server's count. */
  const waitUntilBlockedAt = (client, index) =>
    waitUntil(
      () => {
        const { held, waiting } = client.stats().gauges;
        return held === index && waiting === 1;
      },
      { interval: 1 },
    );

  for (const [title, releaseOrder] of Object.entries(RELEASE_ORDERS)) {
    it(`sends a linear number of commands if they are released ${title}`, async (t) => {
      const privateServer = await stopAfter(t, startRedis());
      const countCommands = async () =>
        Number((await privateServer.getInfo('stats')).total_commands_processed);
      const [holder, client] = createArray(2, () =>
        openLongWaitClient(t, privateServer.url, { ttl: LONG_DURATION_MS }),
      );
      const keys = createNames(MEMBER_COUNT);
      const leases = await holder.tryAcquireEach(releaseOrder.map((index) => keys[index]));
      const initialCount = await countCommands();

      const acquiring = trackPromise(client.multiLock(keys).acquire());
      for (const [step, lease] of leases.entries()) {
        await waitUntilBlockedAt(client, Math.min(...releaseOrder.slice(step)));
        await lease.release();
      }
      assert.equal((await acquiring).held, true);

      const commandsPerMember = ((await countCommands()) - initialCount) / MEMBER_COUNT;
      t.diagnostic(`${commandsPerMember.toFixed(1)} commands per member`);
      assert.ok(commandsPerMember <= MAX_COMMANDS_PER_MEMBER, `${commandsPerMember} per member`);
      assert.equal(await privateServer.call('EXISTS', ...keys), MEMBER_COUNT);
    });
  }

  it('times out although each member is busy only briefly', async (t) => {
    const [holder, client] = createArray(2, () =>
      openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS }),
    );
    const keys = createNames(MEMBER_COUNT);
    const leases = await holder.tryAcquireEach(keys);
    await client.ready();
    const acquiring = trackPromise(client.multiLock(keys).acquire({ wait: 1_000 }));
    while (!acquiring.settled && leases.length > 0) {
      await sleep(30);
      await leases.shift().release();
    }
    await assert.rejects(acquiring, { code: 'TIMEOUT' });
    assert.ok(leases.length > MEMBER_COUNT / 2, `it waited until ${leases.length} were left`);
    await waitUntil(async () => (await countKeys(keys)) === leases.length);
  });
});

describe('tryAcquireEach', { concurrency: true }, () => {
  it('tries 1,000 names in one round trip', async (t) => {
    const keys = createNames(1_000);
    const isHeld = (_, index) => index % 10 === 3;
    await openLongWaitClient(t, server.url).tryAcquireEach(keys.filter(isHeld), {
      ttl: LONG_DURATION_MS,
    });
    const leases = await assertOneRoundTrip(t, keys, (client) => client.tryAcquireEach(keys));
    assert.deepEqual(
      leases.map((lease) => lease?.name ?? null),
      keys.map((key, index) => (isHeld(key, index) ? null : key)),
    );
    await Promise.all(leases.map((lease) => lease?.release()));
    assert.equal(await countKeys(keys), 100);
  });

  it('grants each name to one of two clients, although a reply is lost', async (t) => {
    const keys = createNames(200);
    const { proxy, client } = await openProxiedClient(t, server);
    const droppedReply = proxy.dropNextReply(/^EVAL/);
    const [leases, otherLeases] = await Promise.all([
      client.tryAcquireEach(keys),
      openLongWaitClient(t, server.url).tryAcquireEach(keys.toReversed()),
      droppedReply,
    ]);
    otherLeases.reverse();
    assert.ok(keys.every((_, index) => !leases[index] !== !otherLeases[index]));
  });

  it('keeps no lease if one fails or the call is cancelled', async (t) => {
    const keys = createNames(100);
    const { proxy, client } = await openProxiedClient(t, server, { ttl: LONG_DURATION_MS });
    await server.call('SET', keys[50], 'foreign');
    await assert.rejects(client.tryAcquireEach(keys), { code: 'NAME_CONFLICT' });
    await waitUntil(async () => (await countKeys(keys)) === 1);
    await server.call('DEL', keys[50]);

    const controller = new AbortController();
    proxy.blackHole('replies');
    const trying = trackPromise(client.tryAcquireEach(keys, { signal: controller.signal }));
    await waitUntil(async () => (await countKeys(keys)) === 100);
    controller.abort();
    await assert.rejects(trying, { name: 'AbortError' });
    await proxy.restore();
    await waitUntil(async () => (await countKeys(keys)) === 0);
  });
});
