// Single endpoints that shard keys, enforce slots, misreport cluster mode or omit INFO fields.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  CONFLICTING_PAIRS,
  getCommands,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { encodeCommand } from '../../support/resp.mjs';
import { encodeBulk, startRouter } from '../../support/router.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { waitUntil } from '../../support/wait.mjs';

const MEMORY_FIELDS = 'used_memory:1\r\nmaxmemory:0\r\nmaxmemory_policy:noeviction';
const createInfo = (...lines) => encodeBulk(lines.join('\r\n'));
const createHello = (mode) => encodeCommand(['proto', 3, 'mode', mode]);
const SERVER_FIELDS = `run_id:a\r\nuptime_in_seconds:900\r\n${MEMORY_FIELDS}`;
const ENVOY_INFO = createInfo(SERVER_FIELDS, 'cluster_enabled:1');
const PRIMARY_INFO = createInfo(SERVER_FIELDS, 'role:master', 'cluster_enabled:0');
const CLUSTER_INFO = createInfo(SERVER_FIELDS, 'role:master', 'cluster_enabled:1');

const PROXIES = {
  'no HELLO or INFO': {},
  'Envoy’s INFO': { replies: { INFO: ENVOY_INFO } },
  'Envoy’s INFO under RESP3': { replies: { HELLO: createHello('standalone'), INFO: ENVOY_INFO } },
  'HELLO, and no INFO': { replies: { HELLO: createHello('standalone') } },
  'one shard’s INFO': { replies: { INFO: PRIMARY_INFO } },
  'cluster mode without a slot map': {
    replies: { HELLO: createHello('cluster'), INFO: CLUSTER_INFO },
  },
  'CROSSSLOT, and no HELLO or INFO': { enforcesSlots: true },
  'CROSSSLOT behind a plain handshake': {
    enforcesSlots: true,
    replies: { HELLO: createHello('standalone'), INFO: PRIMARY_INFO },
  },
};

const createNames = (count) => Array.from({ length: count }, (_, index) => `name-${index}`);
const countChecksAndProbes = (proxy) => [
  getCommands(proxy, 'HEXISTS').length,
  getCommands(proxy, 'PEXPIRE').length / 32,
];

async function startSharded(t, shardCount, options) {
  const startShard = () => stopAfter(t, startRedis({ skipUptimeWait: true }));
  return stopAfter(
    t,
    startRouter(await mapConcurrently(Array.from({ length: shardCount }), startShard), options),
  );
}

async function assertExclusive(t, url, options) {
  const [first, second] = [openLongTtlClient(t, url, options), openLongTtlClient(t, url, options)];
  await mapConcurrently(
    Object.entries(CONFLICTING_PAIRS),
    async ([kind, [createHeld, createAwaited]]) => {
      const lease = await createHeld(first, kind).acquire();
      assert.equal(await createAwaited(second, kind).tryAcquire(), null, kind);
      await lease.release();
      await (await createAwaited(second, kind).tryAcquire()).release();
    },
  );
}

describe('a single endpoint', { concurrency: 4 }, () => {
  for (const [title, options] of Object.entries(PROXIES)) {
    test(`${title}: refused, and the suggested prefix works`, async (t) => {
      const { url } = await startSharded(t, 2, options);
      const client = openLongTtlClient(t, url);
      for (const [kind, [createLockable]] of Object.entries(CONFLICTING_PAIRS)) {
        await assertRejects(
          createLockable(client, kind).acquire(),
          'UNSAFE_SERVER',
          /`prefix` a hash tag/,
        );
      }
      await assertExclusive(t, url, { prefix: '{locks}:' });
    });

    if (options.enforcesSlots) continue;
    test(`${title}: locks work over one shard`, async (t) => {
      await assertExclusive(t, (await startSharded(t, 1, options)).url);
    });
  }

  test('a hash tag that the proxy ignores is refused too', async (t) => {
    const { url } = await startSharded(t, 2, { usesHashTags: false });
    const lock = openLongTtlClient(t, url, { prefix: '{locks}:' }).lock('x');
    await assertRejects(lock.acquire(), 'UNSAFE_SERVER', /enable hash tags/);
  });

  test('the probe is pipelined with the second handshake', async (t) => {
    const proxy = await startTestProxy(
      t,
      await stopAfter(t, startRedis({ config: ['rename-command HELLO ""'] })),
    );
    proxy.delay(50);
    await openLongTtlClient(t, proxy.url).lock('x').acquire();
    assert.deepEqual([proxy.roundTrips, getCommands(proxy, 'PEXPIRE').length], [3, 32]);
  });

  test('a new client checks a name on a plain server once, in the same round trip', async (t) => {
    const proxy = await startTestProxy(t, await stopAfter(t, startRedis()));
    proxy.delay(50);
    const lock = openLongTtlClient(t, proxy.url).lock('x');
    const lease = await lock.acquire();
    assert.equal(proxy.roundTrips, 1);
    await lease.release();
    await lock.acquire();
    assert.deepEqual(countChecksAndProbes(proxy), [1, 0]);
  });

  test('the probe replaces the checks after 32 names, and leaves no key', async (t) => {
    const server = await stopAfter(t, startRedis());
    const proxy = await startTestProxy(t, server);
    const client = openLongTtlClient(t, proxy.url);
    for (const name of createNames(40)) await acquireAndRelease(client.lock(name));
    assert.deepEqual(countChecksAndProbes(proxy), [32, 1]);
    assert.deepEqual(await server.call('KEYS', '*'), ['leasehold:token']);
  });

  test('a large batch is probed in the same round trip', async (t) => {
    const proxy = await startTestProxy(t, await stopAfter(t, startRedis()));
    proxy.delay(50);
    const client = openLongTtlClient(t, proxy.url);
    await mapConcurrently(createNames(40), (name) => client.lock(name).acquire());
    assert.deepEqual([proxy.roundTrips, ...countChecksAndProbes(proxy)], [1, 0, 1]);
  });
});

describe('a sharding proxy with the handshake of a plain server', { concurrency: 4 }, () => {
  const replies = { HELLO: createHello('standalone'), INFO: PRIMARY_INFO };

  /** Runs `action` with a new client for each name. It must succeed or be refused, and both occur. */
  async function assertWorksOrIsRefused(t, url, action) {
    const runAction = (name) =>
      action(openLongTtlClient(t, url), name).then(
        () => 'works',
        (error) => (/`prefix` a hash tag/.test(error.message) ? error.code : Promise.reject(error)),
      );
    const results = await mapConcurrently(createNames(16), runAction);
    assert.deepEqual(new Set(results), new Set(['works', 'UNSAFE_SERVER']));
  }

  for (const usesHashTags of [true, false]) {
    for (const [kind, [createLockable]] of Object.entries(CONFLICTING_PAIRS)) {
      if (kind === 'multi') continue;
      test(`${kind}, hash tags ${usesHashTags ? 'on' : 'off'}: every grant works`, async (t) => {
        const { url } = await startSharded(t, 2, { replies, usesHashTags });
        await assertWorksOrIsRefused(t, url, async (client, name) => {
          const lease = await createLockable(client, name).acquire();
          await assert.doesNotReject(lease.extend());
          await assert.doesNotReject(lease.release());
        });
      });
    }
  }

  test('a count that was set on another shard is refused', async (t) => {
    const { url } = await startSharded(t, 2, { replies, usesHashTags: false });
    // A receipt's shard is random, so all 64 calls have the same result with a probability of 2^-63.
    const setCount = async (name) => {
      const latch = openLongTtlClient(t, url).latch(name);
      const error = await latch.trySet(3).then(
        () => undefined,
        (error) => error,
      );
      return error?.code ?? latch.count();
    };
    const results = await mapConcurrently(createNames(64), setCount);
    assert.deepEqual(new Set(results), new Set([3, 'UNSAFE_SERVER']));
  });

  test('a name that another library holds on its own shard is never granted', async (t) => {
    const startShard = () => stopAfter(t, startRedis({ skipUptimeWait: true }));
    const shards = [await startShard(), await startShard()];
    const { url, findShard } = await stopAfter(t, startRouter(shards, { replies }));
    const tryHeldName = async (name) => {
      await findShard(name).call('HSET', name, 'java:1', 1);
      await findShard(name).call('PEXPIRE', name, 60_000);
      const attempt = openLongTtlClient(t, url).lock(name).tryAcquire();
      return attempt.catch((error) => error.code);
    };
    const results = await mapConcurrently(createNames(16), tryHeldName);
    assert.deepEqual(new Set(results), new Set([null, 'UNSAFE_SERVER']));
  });

  test('a large batch is refused, and the suggested prefix works', async (t) => {
    const { url } = await startSharded(t, 2, { replies });
    const client = openLongTtlClient(t, url);
    await mapConcurrently(createNames(40), (name) =>
      assertRejects(client.lock(name).acquire(), 'UNSAFE_SERVER', /`prefix` a hash tag/),
    );
    await assertExclusive(t, url, { prefix: '{locks}:' });
  });

  test('over one shard, a failed check only causes the probe', async (t) => {
    const { url } = await startSharded(t, 1, { replies: { ...replies, HEXISTS: ':0\r\n' } });
    await assertExclusive(t, url);
  });
});

test('Upstash, which bills each command, gets only the check that precedes its INFO', async (t) => {
  const replies = { HELLO: createHello('standalone'), INFO: createInfo('upstash_version:1.19.4') };
  const client = openLongTtlClient(t, (await startSharded(t, 1, { replies })).url);
  await client.lock('x').acquire();
  assert.equal(client.stats().counters.commands, 4);
  await mapConcurrently(createNames(40), (name) => client.lock(name).acquire());
  assert.equal(client.stats().counters.commands, 5);
});

describe('missing INFO fields', { concurrency: 4 }, () => {
  const getMessages = (client) => client.getEvents('degraded').map(({ message }) => message);

  for (const field of ['run_id', 'uptime_in_seconds', 'maxmemory_policy', 'role']) {
    test(`${field}: one event names it`, async (t) => {
      const lines = `${SERVER_FIELDS}\r\nrole:master`.split('\r\n');
      const INFO = createInfo(...lines.filter((line) => !line.startsWith(field)));
      const replies = { HELLO: createHello('standalone'), INFO };
      const client = openLongTtlClient(t, (await startSharded(t, 1, { replies })).url);
      await acquireAndRelease(client.lock('x'));
      assert.equal(getMessages(client).length, 1);
      assert.match(getMessages(client)[0], new RegExp(`\`${field}\``));
    });
  }

  test('as on a managed Dragonfly, replicas and restarts are still detected', async (t) => {
    let startup = 'master_replid:a\r\nuptime_in_seconds:900';
    const replies = {
      HELLO: createHello('standalone'),
      INFO: () => createInfo(startup, MEMORY_FIELDS, 'role:master', 'connected_slaves:1'),
      WAIT: ':0\r\n',
    };
    const client = openLongTtlClient(t, (await startSharded(t, 1, { replies })).url);
    const lock = client.lock('x');
    await assertRejects(lock.tryAcquire(), 'NOT_REPLICATED', /0 of 1/);
    assert.match(getMessages(client).join(), /no `state` or `offset` for a replica/);
    replies.WAIT = ':1\r\n';
    await acquireAndRelease(lock);
    startup = 'master_replid:b\r\nuptime_in_seconds:0';
    const isRestartGuardError = (error) => /restarted or failed over/.test(error.message);
    await waitUntil(
      () => acquireAndRelease(lock, { wait: 0 }).then(() => false, isRestartGuardError),
      {
        interval: 100,
      },
    );
  });
});
