// Servers in states in which they reply to commands with an error.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { inspect } from 'node:util';
import {
  acquireAndRelease,
  assertRejects,
  CONFLICTING_PAIRS,
  getErrorCount,
  openLongTtlClient,
  stopAfter,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { FLAVORS, startRedis } from '../../support/redis.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { waitUntil } from '../../support/wait.mjs';

const SHORT_WAIT = { wait: 1_500 };
const KINDS = Object.entries(CONFLICTING_PAIRS).map(([kind, [createLockable]]) => ({
  kind,
  createLockable,
}));

function waitForErrorReply(server, code) {
  const probe = () => server.call('SET', 'probe', 1).catch((error) => error.message);
  return waitUntil(async () => (await probe()).startsWith(code));
}

describe('error replies', { concurrency: 2 }, () => FLAVORS.forEach(describeFlavor));

function describeFlavor(flavor) {
  const startServer = (...config) => startRedis({ flavor, config });

  describe(flavor, { concurrency: 5 }, () => {
    test('OOM: nothing is granted, but every lease is renewed and released', async (t) => {
      const server = await stopAfter(t, startServer());
      const client = openLongTtlClient(t, server.url);
      const leases = await mapConcurrently(KINDS, ({ kind, createLockable }) =>
        createLockable(client, kind).acquire(),
      );
      await server.call('CONFIG', 'SET', 'maxmemory', 1);
      for (const { kind, createLockable } of KINDS) {
        await assertRejects(
          createLockable(client, `new-${kind}`).acquire(),
          'SERVER',
          /OOM/,
          /raise maxmemory/,
        );
      }
      await mapConcurrently(leases, (lease) => lease.extend());
      await mapConcurrently(leases, (lease) => lease.release());
      await server.call('CONFIG', 'SET', 'maxmemory', 0);
      for (const { kind } of KINDS)
        await acquireAndRelease(CONFLICTING_PAIRS[kind][1](client, kind));
    });

    test('LOADING: retried', async (t) => {
      // While it loads, a server processes commands once for each 2 MB.
      const server = await stopAfter(t, startServer('rdbcompression no', 'key-load-delay 300000'));
      for (let key = 0; key < 20; key++) await server.call('SETRANGE', key, 1_000_000, 'x');
      await server.call('SAVE');
      const restarting = trackPromise(server.restart({ keepData: true }));
      await waitForErrorReply(server, 'LOADING');
      // The restart guard would delay the calls before the server could reject them.
      const client = openLongTtlClient(t, server.url, { restartGuard: false });
      const acquiring = trackPromise(client.lock('x').acquire());
      await assertRejects(client.lock('y').acquire({ wait: 1_000 }), 'UNAVAILABLE');
      await Promise.all([restarting, acquiring]);
      assert.ok(
        (await getErrorCount(server, 'LOADING')) > 1,
        'expected more LOADING errors than the probe’s',
      );
    });

    test('BUSY: retried', async (t) => {
      const server = await stopAfter(t, startServer('lua-time-limit 100'));
      const client = openLongTtlClient(t, server.url);
      const [keptLease, releasedLease] = await mapConcurrently(['a', 'b'], (name) =>
        client.lock(name).acquire(),
      );
      const script = assert.rejects(server.call('EVAL', 'while true do end', 0), /killed/i);
      await waitForErrorReply(server, 'BUSY');
      const calls = [keptLease.extend(), releasedLease.release(), client.lock('x').acquire()];
      const newClient = openLongTtlClient(t, `${server.url}/1`).lock('x').acquire();
      const allCalls = trackPromise(Promise.all([...calls, newClient]));
      await assertRejects(client.lock('y').acquire(SHORT_WAIT), 'UNAVAILABLE', /BUSY/);
      await server.call('SCRIPT', 'KILL');
      await Promise.all([script, allCalls]);
      assert.equal(await server.call('EXISTS', 'b', 'y'), 0);
    });

    test('MISCONF: an error, while renewals are retried', async (t) => {
      const server = await stopAfter(t, startServer('save 3600 1'));
      const client = openLongTtlClient(t, server.url);
      const [keptLease, releasedLease] = await mapConcurrently(['a', 'b'], (name) =>
        client.lock(name).acquire(),
      );
      // A snapshot cannot be renamed over a directory.
      mkdirSync(join(dirname(server.socketPath), 'dump.rdb'));
      await server.call('BGSAVE');
      await waitForErrorReply(server, 'MISCONF');
      for (const failingClient of [client, openLongTtlClient(t, server.url)]) {
        await assertRejects(
          failingClient.lock('x').acquire(),
          'SERVER',
          /MISCONF/,
          /cannot save to disk/,
        );
      }
      await assertRejects(releasedLease.release(), 'SERVER', /MISCONF/);
      const { commands } = client.stats().counters;
      const extending = trackPromise(keptLease.extend());
      await waitUntil(() => client.stats().counters.commands > commands + 4);
      assert.equal(extending.settled, false);
      await server.call('CONFIG', 'SET', 'stop-writes-on-bgsave-error', 'no');
      await extending;
      await acquireAndRelease(client.lock('x'));
    });

    test('NOREPLICAS: retried', async (t) => {
      const server = await stopAfter(t, startServer());
      const client = openLongTtlClient(t, server.url);
      const lease = await client.lock('a').acquire();
      await server.call('CONFIG', 'SET', 'min-replicas-to-write', 1);
      const allCalls = trackPromise(Promise.all([lease.release(), client.lock('x').acquire()]));
      const attempt = client.lock('y').acquire(SHORT_WAIT);
      // Scripts on Redis 6.2 ignore the setting.
      if (flavor === 'redis-6.2') await attempt;
      else await assertRejects(attempt, 'NOT_REPLICATED', /NOREPLICAS/, /min-replicas-to-write/);
      await waitUntil(async () => (await getErrorCount(server, 'NOREPLICAS')) > 1);
      await server.call('CONFIG', 'SET', 'min-replicas-to-write', 0);
      await allCalls;
      assert.equal(await server.call('EXISTS', 'a'), 0);
    });

    test('a wrong or missing password: an error that does not quote it', async (t) => {
      const server = await stopAfter(t, startRedis({ flavor, password: 'right' }));
      const url = `redis://${server.host}:${server.port}`;
      for (const credentials of [
        {},
        { password: 'hunter2' },
        { username: 'u', password: 'hunter2' },
      ]) {
        const error = await assertRejects(
          openLongTtlClient(t, url, credentials).lock('x').acquire(),
          'AUTH',
        );
        assert.doesNotMatch(inspect(error), /hunter2/);
      }
      assert.equal(await server.call('DBSIZE'), 0);
    });

    test('a temporarily wrong password loses no lease', async (t) => {
      const server = await stopAfter(t, startRedis({ flavor, password: 'right' }));
      let password = 'right';
      const client = openLongTtlClient(t, server.url, { password: () => password });
      const lease = await client.lock('x').acquire();
      password = 'wrong';
      await server.call('CLIENT', 'KILL', 'TYPE', 'normal');
      await waitUntil(async () => (await getErrorCount(server, 'WRONGPASS')) > 1);
      password = 'right';
      await lease.extend();
    });
  });
}
