import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  acquireAndRelease,
  assertIncreasing,
  assertRejects,
  formatAddress,
  getCommands,
  MANUAL_FAILOVER,
  openLongTtlClient,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitForSubscribers,
} from '../../support/fixture/index.mjs';
import { findFreePort } from '../../support/ports.mjs';
import { getAnnouncedEndpoint, mapConcurrently } from '../../support/server-group.mjs';
import { startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

const FAILOVER_WAIT = { timeout: 90_000 };

const hasSubscriber = async (sentinel) => / sub=1 /.test(await sentinel.call('CLIENT', 'LIST'));

describe('Sentinel', { concurrency: 4 }, () => {
  test('discovery skips dead and unresponsive sentinels', async (t) => {
    const { target, sentinels, servers } = await stopAfter(t, startSentinel(MANUAL_FAILOVER));
    await sentinels[0].kill();
    sentinels[1].pause();
    const client = openLongTtlClient(t, { ...target, database: 3 }, { timeout: 600_000 });
    const lease = await client.lock('x').acquire();
    assert.match((await servers[0].getInfo('keyspace')).db3, /^keys=2,/);
    await lease.release();
    sentinels[1].resume();
  });

  test('sentinels have credentials of their own', async (t) => {
    const passwords = { password: 'for-data', sentinelPassword: 'for-sentinels' };
    const { target, sentinels } = await stopAfter(
      t,
      startSentinel({ ...MANUAL_FAILOVER, ...passwords }),
    );
    await acquireAndRelease(openLongTtlClient(t, target, { password: 'for-data' }).lock('x'));
    await assertRejects(openLongTtlClient(t, target).lock('x').acquire(), 'AUTH');
    const withoutPassword = {
      ...target,
      sentinels: sentinels.map((sentinel) => `redis://${formatAddress(sentinel)}`),
    };
    await assertRejects(
      openLongTtlClient(t, withoutPassword, { password: 'for-data' }).lock('x').acquire(),
      'AUTH',
    );
    const mixed = { ...target, sentinels: [withoutPassword.sentinels[0], target.sentinels[1]] };
    await acquireAndRelease(openLongTtlClient(t, mixed, { password: 'for-data' }).lock('x'));
  });

  test('a wrong name, or the wrong kind of server, is reported', async (t) => {
    const { target, sentinels, servers } = await stopAfter(
      t,
      startSentinel({ ...MANUAL_FAILOVER, sentinels: 1 }),
    );
    const assertTargetFails = (invalidTarget, ...expected) =>
      assertRejects(
        openLongTtlClient(t, invalidTarget).lock('x').acquire({ wait: 3_000 }),
        ...expected,
      );
    await assertTargetFails(
      { ...target, name: 'other' },
      'INVALID_ARGUMENT',
      /no primary named "other"/,
    );
    await assertTargetFails(sentinels[0].url, 'INVALID_ARGUMENT', /is a sentinel/);
    await assertTargetFails(
      { ...target, sentinels: [servers[0].url] },
      'INVALID_ARGUMENT',
      /is not a sentinel/,
    );
    const unusedUrl = `redis://127.0.0.1:${await findFreePort()}`;
    await assertTargetFails(
      { ...target, sentinels: [unusedUrl] },
      'UNAVAILABLE',
      /could not connect/,
    );
  });

  test('+switch-master moves leases and waiters to the new primary', async (t) => {
    const group = await stopAfter(t, startSentinel(MANUAL_FAILOVER));
    const [holder, otherClient] = [
      openLongTtlClient(t, group.target),
      openLongTtlClient(t, group.target),
    ];
    const lease = await holder.lock('x').acquire();
    const waiting = trackPromise(otherClient.lock('x').acquire({ wait: 120_000 }));
    const [oldPrimary] = group.servers;
    await waitForSubscribers(oldPrimary, 'redisson_lock__channel:*');

    const promoted = await group.failover();
    await waitForSubscribers(promoted, 'redisson_lock__channel:*');
    await waitUntil(() => holder.getEvents('failover').length > 0);
    await lease.extend();
    assert.equal(waiting.settled, false);
    await lease.release();
    assertIncreasing([lease.token, (await waiting).token]);
    assert.equal(await promoted.call('HLEN', 'x'), 1);
    for (const client of [holder, otherClient]) {
      const failoverEvent = {
        type: 'failover',
        from: formatAddress(oldPrimary),
        to: formatAddress(promoted),
      };
      assert.deepEqual(client.getEvents('failover'), [failoverEvent]);
    }
  });

  test('a lease survives a crash of the primary', async (t) => {
    const group = await stopAfter(t, startSentinel({ downAfter: 2_000 }));
    const client = openLongTtlClient(t, group.target);
    const lease = await client.lock('x').acquire();
    await group.servers[0].kill();
    await waitUntil(() => client.getEvents('failover').length > 0, FAILOVER_WAIT);
    await lease.extend();
    assert.equal(await openLongTtlClient(t, group.target).lock('x').tryAcquire(), null);
    await lease.release();
    assertIncreasing([lease.token, await acquireAndRelease(client.lock('x'))]);
  });

  test('a discovered sentinel replaces the configured one', async (t) => {
    const group = await stopAfter(t, startSentinel(MANUAL_FAILOVER));
    const client = openLongTtlClient(t, { ...group.target, sentinels: [group.sentinels[0].url] });
    const lease = await client.lock('x').acquire();
    await group.sentinels[0].kill();
    await waitUntil(async () =>
      (await mapConcurrently(group.sentinels.slice(1), hasSubscriber)).includes(true),
    );
    const promoted = await group.failover();
    await waitUntil(() => client.getEvents('failover').length > 0);
    await lease.release();
    assert.equal(await promoted.call('EXISTS', 'x'), 0);
  });

  test('READONLY triggers rediscovery in a client that missed +switch-master', async (t) => {
    const group = await stopAfter(t, startSentinel({ ...MANUAL_FAILOVER, sentinels: 1 }));
    await group.sentinels[0].call('ACL', 'SETUSER', 'default', '-subscribe');
    const client = openLongTtlClient(t, group.target);
    const first = await acquireAndRelease(client.lock('x'));
    const promoted = await group.failover();
    await group.servers[0].call('REPLICAOF', promoted.host, promoted.port);
    assertIncreasing([first, (await client.lock('x').acquire()).token]);
    assert.equal(await promoted.call('EXISTS', 'x'), 1);
  });

  test('a sentinel that denies SUBSCRIBE does not make waiters poll', async (t) => {
    const group = await stopAfter(t, startSentinel({ ...MANUAL_FAILOVER, sentinels: 1 }));
    await group.sentinels[0].call('ACL', 'SETUSER', 'default', '-subscribe');
    await openLongTtlClient(t, group.target).lock('y').acquire();
    const proxy = await startTestProxy(t, group.servers[0]);
    const waiter = openLongTtlClient(t, group.target, {
      mapAddress: () => ({ host: proxy.host, port: proxy.port }),
    });
    await assertRejects(waiter.lock('y').acquire({ wait: 2_000 }), 'TIMEOUT');
    // A join that misses the script cache, an attempt once it listens, a heartbeat, and the cancel.
    assert.ok(getCommands(proxy, 'EVALSHA').length <= 4, 'a waiter sleeps, and does not poll');
  });

  test('mapAddress translates the address of the primary', async (t) => {
    const group = await stopAfter(
      t,
      startSentinel({ ...MANUAL_FAILOVER, sentinels: 1, proxied: true }),
    );
    const [primary] = group.servers;
    getAnnouncedEndpoint(primary).refuse();
    const mappedAddresses = [];
    function mapAddress(address) {
      mappedAddresses.push(formatAddress(address));
      return { host: primary.host, port: primary.port };
    }
    await acquireAndRelease(openLongTtlClient(t, group.target, { mapAddress }).lock('x'));
    assert.deepEqual([...new Set(mappedAddresses)], [formatAddress(getAnnouncedEndpoint(primary))]);
  });
});
