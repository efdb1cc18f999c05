// The client's guarantees under faults, for each synchronizer.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import {
  assertIncreasing,
  createUniqueName,
  getCommandLines,
  getConflictingKind,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  openProxiedClient,
  startContender,
  stopAfter,
  trackPromise,
  useSharedServer,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const ALL_KINDS = Object.keys(LOCKABLE_FACTORIES);
const LEASED_KINDS = ALL_KINDS.filter((kind) => kind !== 'permits');
const ACQUIRE_COMMAND = /^EVAL.* acquire /s;
const SCRIPT_REPLY = /^(\*\d+\r\n:|:\d{16})/m;
const OUT_OF_MEMORY = { code: 'SERVER', message: /maxmemory/ };
const RELEASE_COMMAND = /^(HDEL |EVAL.* (release|add) \d+ -1 0 )/s;

const server = useSharedServer();

async function prepareName(client, kind) {
  const name = createUniqueName();
  if (kind === 'permits') await client.permits(name).trySet(1);
  return name;
}

/** A lock behind a proxy, and a conflicting one connected directly. Leases do not expire. */
async function setUp(t, kind) {
  const { proxy, client } = await openProxiedClient(t, server, { ttl: LONG_DURATION_MS });
  const otherClient = openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS });
  const name = await prepareName(otherClient, kind);
  const [lock, otherLock] = [
    LOCKABLE_FACTORIES[kind](client, name),
    LOCKABLE_FACTORIES[getConflictingKind(kind)](otherClient, name),
  ];
  return { proxy, client, name, lock, otherLock };
}

async function assertSingleGrant(otherLock) {
  const lease = await otherLock.acquire();
  assert.equal(await otherLock.tryAcquire(), null);
  await lease.release();
}

function describeKinds(title, kinds, check) {
  describe(title, { concurrency: true }, () => {
    for (const kind of kinds) it(kind, (t) => check(t, kind));
  });
}

describe('on a healthy server', { concurrency: true }, () => {
  describeKinds('an acquire whose reply is lost creates one hold', ALL_KINDS, async (t, kind) => {
    const { proxy, lock, otherLock } = await setUp(t, kind);
    const droppedReply = proxy.dropNextReply(ACQUIRE_COMMAND);
    const lease = await lock.acquire();
    assert.match((await droppedReply).dropped, SCRIPT_REPLY);
    assert.equal(await otherLock.tryAcquire(), null);
    await lease.release();
    await assertSingleGrant(otherLock);
  });

  describeKinds('a release whose reply is lost succeeds, once', ALL_KINDS, async (t, kind) => {
    const { proxy, lock, otherLock } = await setUp(t, kind);
    const lease = await lock.acquire();
    const droppedReply = proxy.dropNextReply(RELEASE_COMMAND);
    await lease.release();
    assert.match((await droppedReply).dropped, /^[*:]\d/m);
    await assertSingleGrant(otherLock);
  });

  describeKinds(
    "a resent release does not affect the next holder's lease",
    ALL_KINDS,
    async (t, kind) => {
      const { proxy, lock, otherLock } = await setUp(t, kind);
      const lease = await lock.acquire();
      proxy.blackHole('replies');
      const releasing = trackPromise(lease.release());
      const next = await otherLock.acquire();
      proxy.reset();
      await proxy.restore();
      await releasing;
      assert.equal(await lock.tryAcquire(), null);
      await next.release();
    },
  );

  for (const direction of ['requests', 'replies']) {
    describeKinds(
      `a cancellation while ${direction} are delayed leaves no hold`,
      ALL_KINDS,
      async (t, kind) => {
        const { proxy, client, lock, otherLock, name } = await setUp(t, kind);
        const controller = new AbortController();
        proxy.blackHole(direction);
        const acquiring = trackPromise(lock.acquire({ signal: controller.signal }));
        await waitUntil(() => getCommandLines(proxy, ACQUIRE_COMMAND).length > 0);
        controller.abort(new Error('abort reason'));
        await assert.rejects(acquiring, /abort reason/);
        await proxy.restore();
        await waitUntil(() => getCommandLines(proxy, RELEASE_COMMAND).length > 0);
        await assertSingleGrant(otherLock);
        assert.equal(client.stats().gauges.held, 0);
        assert.equal(await server.call('EXISTS', `redisson_lock_queue:{${name}}`), 0);
      },
    );
  }

  describeKinds(
    'a cancellation after a lost acquire reply leaves no hold',
    ALL_KINDS,
    async (t, kind) => {
      const { proxy, lock, otherLock } = await setUp(t, kind);
      const controller = new AbortController();
      const droppedReply = proxy.dropNextReply(ACQUIRE_COMMAND);
      proxy.refuse();
      const acquiring = trackPromise(lock.acquire({ signal: controller.signal }));
      await droppedReply;
      assert.equal(await otherLock.tryAcquire(), null);
      controller.abort();
      await assert.rejects(acquiring, { name: 'AbortError' });
      await proxy.restore();
      await assertSingleGrant(otherLock);
    },
  );

  describeKinds(
    'a release while the waiter is disconnected is not missed',
    ALL_KINDS,
    async (t, kind) => {
      const { proxy, client, lock, otherLock } = await setUp(t, kind);
      const lease = await otherLock.acquire();
      const waiting = trackPromise(lock.acquire());
      await waitUntilWaiterSleeps(client);
      proxy.stop();
      await lease.release();
      await proxy.restore();
      await (await waiting).release();
    },
  );

  describeKinds(
    'a foreign key without a ttl is a conflict, and is not modified',
    ALL_KINDS,
    async (t, kind) => {
      const client = openLongWaitClient(t, server.url);
      for (const [command, ...value] of [
        ['SET', 'text'],
        ['HSET', 'field', 'value'],
        ['RPUSH', 'item'],
      ]) {
        const name = createUniqueName();
        await server.call(command, name, ...value);
        const dump = await server.call('DUMP', name);
        const lock = LOCKABLE_FACTORIES[kind](client, name);
        await assert.rejects(lock.acquire(), { code: 'NAME_CONFLICT' });
        await assert.rejects(lock.tryAcquire(), { code: 'NAME_CONFLICT' });
        if (kind !== 'permits')
          await assert.rejects(lock.forceRelease(), { code: 'NAME_CONFLICT' });
        assert.equal(await server.call('DUMP', name), dump);
        assert.equal(await server.call('PTTL', name), -1);
      }
    },
  );

  describeKinds(
    'a foreign key with a ttl is busy until it is deleted',
    LEASED_KINDS,
    async (t, kind) => {
      const name = createUniqueName();
      const lock = LOCKABLE_FACTORIES[kind](openLongWaitClient(t, server.url), name);
      await server.call('SET', name, 'foreign', 'PX', LONG_DURATION_MS);
      assert.equal(await lock.tryAcquire(), null);
      assert.equal(await lock.tryAcquire({ wait: 2_000 }), null);
      const waiting = trackPromise(lock.acquire());
      assert.equal(await server.call('GET', name), 'foreign');
      await server.call('DEL', name);
      await (await waiting).release();
    },
  );

  describeKinds(
    'a hold that is replaced is lost, and writes nothing',
    LEASED_KINDS,
    async (t, kind) => {
      const name = createUniqueName();
      const lease = await LOCKABLE_FACTORIES[kind](
        openLongWaitClient(t, server.url),
        name,
      ).acquire();
      await server.call('DEL', `{${name}}:timeout`);
      await server.call('SET', name, 'foreign');
      await assert.rejects(lease.extend(), { code: 'LOST' });
      await assert.rejects(lease.release(), { code: 'LOST' });
      assert.equal(await server.call('GET', name), 'foreign');
      assert.equal(await server.call('PTTL', name), -1);
    },
  );

  describeKinds(
    "a killed holder's lease expires, and the next has a higher token",
    LEASED_KINDS,
    async (t, kind) => {
      const name = createUniqueName();
      const otherLock = LOCKABLE_FACTORIES[getConflictingKind(kind)](
        openLongWaitClient(t, server.url),
        name,
      );
      const holder = startContender(t, server.url, kind, name, { ttl: MEDIUM_TTL_MS });
      const { token } = await holder.nextMessage('acquired', { timeout: LONG_DURATION_MS });
      assert.equal(await otherLock.tryAcquire({ wait: 1.25 * MEDIUM_TTL_MS }), null);
      await holder.stop();
      await otherLock.run((lease) => assertIncreasing([token, lease.token]));
    },
  );
});

describe('when the replica does not acknowledge', { concurrency: true }, () => {
  let group;
  before(async () => {
    group = await startReplicated();
    (await group.getReplicas())[0].pause();
  });
  after(() => group.stop());

  describeKinds('the grant is refused and undone', ALL_KINDS, async (t, kind) => {
    const unreplicatedClient = openLongWaitClient(t, group.target, {
      replicas: 'none',
      ttl: LONG_DURATION_MS,
    });
    const replicatedClient = openLongWaitClient(t, group.target, {
      replicas: 1,
      replicaTimeout: 100,
      ttl: LONG_DURATION_MS,
    });
    const name = await prepareName(unreplicatedClient, kind);
    await assert.rejects(LOCKABLE_FACTORIES[kind](replicatedClient, name).tryAcquire(), {
      code: 'NOT_REPLICATED',
    });
    await assertSingleGrant(LOCKABLE_FACTORIES[getConflictingKind(kind)](unreplicatedClient, name));
    await assert.rejects(
      LOCKABLE_FACTORIES[kind](replicatedClient, name).acquire({ wait: 3_000 }),
      {
        code: 'NOT_REPLICATED',
      },
    );
    await assertSingleGrant(LOCKABLE_FACTORIES[getConflictingKind(kind)](unreplicatedClient, name));
  });
});

describeKinds(
  'a server at maxmemory grants nothing, but renews and releases',
  LEASED_KINDS,
  async (t, kind) => {
    const fullServer = await stopAfter(t, startRedis());
    const client = openLongWaitClient(t, fullServer.url, { ttl: LONG_DURATION_MS });
    const lease = await LOCKABLE_FACTORIES[kind](client, 'held').acquire();
    const keys = (await fullServer.call('KEYS', '*')).sort();
    await fullServer.call('CONFIG', 'SET', 'maxmemory', 1);
    await assert.rejects(LOCKABLE_FACTORIES[kind](client, 'new').acquire(), OUT_OF_MEMORY);
    assert.deepEqual((await fullServer.call('KEYS', '*')).sort(), keys);
    await lease.extend();
    await lease.release();
    await fullServer.call('CONFIG', 'SET', 'maxmemory', 0);
    await assertSingleGrant(LOCKABLE_FACTORIES[getConflictingKind(kind)](client, 'held'));
  },
);

it('a server at maxmemory accepts a release of ownerless permits', async (t) => {
  const fullServer = await stopAfter(t, startRedis());
  const permits = openLongWaitClient(t, fullServer.url).permits('pool');
  await permits.trySet(2);
  await permits.acquire();
  await fullServer.call('CONFIG', 'SET', 'maxmemory', 1);
  await assert.rejects(permits.acquire(), OUT_OF_MEMORY);
  await permits.release();
  assert.equal(await permits.available(), 2);
});
