import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { connect } from 'leasehold';
import { getCases } from '../../conformance/suite.mjs';
import {
  acquireAndRelease,
  assertRejects,
  openLongTtlClient,
  stopAfter,
  trackPromise,
  waitForSubscribers,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';

const startKvrocks = (...config) => startRedis({ flavor: 'kvrocks', config });

describe('Kvrocks', { concurrency: 3 }, () => {
  describe('conformance', () => {
    let server;
    before(async () => {
      server = await startKvrocks();
    });
    after(() => server.stop());
    describe('cases', { concurrency: 12 }, () => {
      for (const { name, run } of getCases('redis:')) {
        test(name, () => run({ connect, target: server.url }));
      }
    });
  });

  for (const resp3 of ['yes', 'no']) {
    test(`resp3-enabled ${resp3}: a waiter reads the release message`, async (t) => {
      const server = await stopAfter(t, startKvrocks(`resp3-enabled ${resp3}`));
      const lease = await openLongTtlClient(t, server.url).lock('x').acquire();
      const client = openLongTtlClient(t, server.url);
      const waiting = trackPromise(acquireAndRelease(client.lock('x')));
      await waitForSubscribers(server, 'redisson_lock__channel:*');
      await lease.release();
      await waiting;
      const features = client.getEvents('degraded').map(({ feature }) => feature);
      assert.equal(features.includes('resp3'), resp3 === 'no');
      assert.deepEqual(client.getEvents('reconnected'), []);
    });
  }

  test('a replica without a `state` is waited for', async (t) => {
    const primary = await stopAfter(t, startKvrocks());
    const replica = await stopAfter(t, startKvrocks(`slaveof ${primary.host} ${primary.port}`));
    await waitUntil(async () => (await primary.getInfo('replication')).connected_slaves === '1');
    const client = openLongTtlClient(t, primary.url, { replicas: 'all' });
    await client.lock('x').acquire();
    assert.equal(await replica.call('EXISTS', 'x'), 1);
    replica.pause();
    const attempt = client.lock('y').tryAcquire({ replicaTimeout: 200 });
    await assertRejects(attempt, 'NOT_REPLICATED', /0 of 1/);
    assert.ok(client.getEvents('degraded').some(({ message }) => message.includes('`state`')));
  });

  test('a restart is detected from the uptime, without a `run_id`', async (t) => {
    const server = await stopAfter(t, startKvrocks());
    await server.restart();
    const lock = openLongTtlClient(t, server.url, { restartGuard: true }).lock('x');
    await assertRejects(lock.tryAcquire({ wait: 0 }), 'UNSAFE_SERVER', /has just started/);
  });
});
