// The restart guard in a client that first connects after the restart.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertRejects,
  CONFLICTING_PAIRS,
  getUptimeSeconds,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** Applies the full restart delay to the loopback address too. */
const FORCED_RESTART_GUARD = { restartGuard: true };
const LIBRARY_DEFAULTS = { ttl: undefined, timeout: undefined };

describe('a new client of a server that has just started', { concurrency: true }, () => {
  test('is granted only after a partitioned holder has stopped', async (t) => {
    const server = await stopAfter(t, startRedis());
    const proxy = await startTestProxy(t, server);
    const lease = await openLongTtlClient(t, proxy.url, LIBRARY_DEFAULTS).lock('x').acquire();
    proxy.blackHole();
    await server.restart();
    assert.ok(
      await openLongTtlClient(t, server.url, { ...LIBRARY_DEFAULTS, ...FORCED_RESTART_GUARD })
        .lock('x')
        .tryAcquire(),
    );
    assert.equal(lease.held, false);
    await proxy.restore();
  });

  test('on a local address, is granted only after a holder has reconnected', async (t) => {
    const server = await stopAfter(t, startRedis());
    const lease = await openLongTtlClient(t, server.url).lock('x').acquire();
    await server.kill();
    // By then the holder's reconnect backoff is at its maximum.
    await waitUntil(() => lease.remaining < 118_000);
    await server.restart();
    await openLongTtlClient(t, server.url).lock('x').acquire();
    assert.equal(lease.held, false);
  });

  for (const [title, isConnectedEarly] of [
    ['during', true],
    ['just after', false],
  ]) {
    test(`on a local address, waits for a holder if it connects ${title} a load`, async (t) => {
      // Loading takes about 2 s. The early client cannot infer it from a large `used_memory`.
      const [keyCount, keyBytes] = [20, isConnectedEarly ? 1_000 : 3_000_000];
      const config = ['rdbcompression no', 'key-load-delay 100000'];
      config.push('loading-process-events-interval-bytes 1024');
      const server = await stopAfter(t, startRedis({ flavor: 'redis-8', config }));
      const proxy = await startTestProxy(t, server);
      const holder = openLongTtlClient(t, proxy.url);
      await acquireAndRelease(holder.lock('x'));
      for (let key = 0; key < keyCount; key++) await server.call('SETRANGE', key, keyBytes, 'x');
      await server.call('SAVE');
      const lease = await holder.lock('x').acquire();
      await server.kill();
      // The holder's next attempt comes as late as its back-off allows.
      proxy.stop();
      const restarting = server.restart({ keepData: true });
      const isLoading = async () => (await server.getInfo('persistence')).loading === '1';
      await waitUntil(isLoading);
      const acquire = () => openLongTtlClient(t, server.url).lock('x').acquire();
      const earlyAcquire = isConnectedEarly && acquire();
      await waitUntil(async () => !(await isLoading()));
      await Promise.all([earlyAcquire || acquire(), proxy.restore(), restarting]);
      assert.equal(lease.held, false);
    });
  }

  test('without a `wait`, every kind waits for the restart delay', async (t) => {
    const server = await stopAfter(t, startRedis({ skipUptimeWait: true }));
    const client = openLongTtlClient(t, server.url, {
      ...LIBRARY_DEFAULTS,
      ...FORCED_RESTART_GUARD,
    });
    await mapConcurrently(Object.entries(CONFLICTING_PAIRS), async ([kind, [createLockable]]) => {
      assert.ok(await createLockable(client, kind).tryAcquire(), kind);
      assert.ok((await getUptimeSeconds(server)) >= 10, kind);
    });
  });

  test('of concurrent calls on one name, exactly one is granted', async (t) => {
    const server = await stopAfter(t, startRedis({ skipUptimeWait: true }));
    const clients = [1, 2, 3].map(() =>
      openLongTtlClient(t, server.url, { ...LIBRARY_DEFAULTS, ...FORCED_RESTART_GUARD }),
    );
    const leases = await mapConcurrently([...clients, ...clients], async (client) => {
      const lease = await client.lock('x').tryAcquire();
      assert.ok((await getUptimeSeconds(server)) >= 10);
      return lease;
    });
    assert.equal(leases.filter(Boolean).length, 1);
  });

  test('an explicit `wait` ends in an error, and leaves no lock', async (t) => {
    const server = await stopAfter(t, startRedis({ skipUptimeWait: true }));
    await mapConcurrently(Object.entries(CONFLICTING_PAIRS), async ([kind, [createLockable]]) => {
      for (const wait of [0, 500]) {
        const attempt = createLockable(
          openLongTtlClient(t, server.url, FORCED_RESTART_GUARD),
          kind,
        ).tryAcquire({ wait });
        await assertRejects(attempt, 'UNSAFE_SERVER', /has just started/, /restartGuard: false/);
      }
      await acquireAndRelease(
        createLockable(openLongTtlClient(t, server.url, { restartGuard: false }), kind),
        { wait: 5_000 },
      );
    });
  });
});
