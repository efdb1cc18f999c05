import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertError,
  CONCURRENT,
  createArray,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  startFixture,
  waitForLockSubscribers,
  waitForLoss,
  waitForRenewals,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

describe('the connection', CONCURRENT, () => {
  it('is pinged while a lease is held, and replaced when unresponsive', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient({ timeout: 1_000 });
    const lease = await locks.lock('job').acquire({ ttl: LONG_DURATION_MS });
    // The check that follows the subscription to forced releases.
    await waitUntil(() => locks.stats().counters.renewals > 0);
    proxy.blackHole();
    await waitUntil(() => getCommandLines(proxy, /^PING/).length > 0);
    proxy.clearCounts();
    await waitUntil(() => proxy.connections > 0);
    await proxy.restore();
    await lease.extend();
    await waitUntil(() => proxy.openConnections === 1);
  });

  it('is opened on first use, and shared by all locks', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient();
    const lockables = createArray(20, (index) => locks.lock(`job:${index}`));
    await sleep(100);
    assert.equal(proxy.connections, 0);
    await Promise.all(lockables.map((lock) => lock.run(() => {})));
    assert.equal(proxy.connections, 1);
  });

  it('is retried until the server is up', async (t) => {
    const { server, createClient } = await startFixture(t);
    await server.kill();
    const waiting = createClient({}, server.url).lock('job').acquire();
    await server.restart();
    assert.ok((await waiting).held);
  });

  it('is retried when an attempt exceeds connectTimeout', async (t) => {
    const transport = t.mock.fn(() => new Promise(() => {}));
    const lock = (await startFixture(t))
      .createClient({ transport, connectTimeout: 50 })
      .lock('job');
    const expected = matchError('UNAVAILABLE', /could not connect .* within \d+ ms/);
    await assert.rejects(lock.acquire({ wait: 3_000 }), expected);
    assert.ok(transport.mock.callCount() > 1);
  });

  it('is retried with capped exponential backoff and jitter', async (t) => {
    const dialTimes = [];
    const transport = () => {
      dialTimes.push(performance.now());
      throw new Error('No route');
    };
    const locks = (await startFixture(t)).createClient({ transport });
    const waiting = assert.rejects(locks.lock('job').acquire(), matchError('CLOSED'));
    // Doubling without a limit would take more than a minute.
    await waitUntil(() => dialTimes.length >= 16);
    await locks.close();
    await waiting;
    const intervals = dialTimes.slice(8).map((time, index) => time - dialTimes[index + 7]);
    assert.ok(Math.min(...intervals) >= 240, `intervals: ${intervals}`);
    assert.ok(Math.max(...intervals) - Math.min(...intervals) > 20, `intervals: ${intervals}`);
  });

  it('is not retried once no call is pending', async (t) => {
    const transport = t.mock.fn(() => Promise.reject(new Error('No route')));
    const locks = (await startFixture(t)).createClient({ transport });
    await assert.rejects(locks.lock('job').acquire({ wait: 200 }), matchError('UNAVAILABLE'));
    await sleep(600);
    const dialCount = transport.mock.callCount();
    await sleep(1_200);
    assert.equal(transport.mock.callCount(), dialCount);
  });

  it('can be reset repeatedly with a holder and a waiter', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS });
    const lease = await locks.lock('job').acquire();
    const waiting = createClient().lock('job').acquire();
    await waitForLockSubscribers(server, 'job');
    for (let resetCount = 0; resetCount < 10; resetCount++) {
      proxy.reset();
      // Each new connection checks the leases.
      await waitForRenewals(locks, 1);
    }
    await lease.release();
    assert.ok((await waiting).token > lease.token);
  });

  it('that the server closed while idle does not fail the next call', async (t) => {
    const { server, createClient } = await startFixture(t);
    const lock = createClient().lock('job');
    await lock.run(() => {});
    await server.call('CLIENT', 'KILL', 'TYPE', 'normal');
    assert.ok(await lock.tryAcquire());
  });

  it('that reconnects to a restarted server checks its leases immediately', async (t) => {
    const { server, createClient } = await startFixture(t);
    const lease = await createClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
    await server.restart();
    assertError(await waitForLoss(lease), 'LOST', /restart/);
  });

  it('preserves writes that are buffered while the server is not reading', async (t) => {
    const { server, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS, timeout: LONG_DURATION_MS }, server.url);
    await locks.lock('first').run(() => {});
    // 16 MB, more than the kernel buffers, in writes small enough to reuse one buffer.
    const names = createArray(4_000, (index) => `${index}:`.padEnd(4_000, index % 10));
    const acquiring = [];
    server.pause();
    try {
      for (const name of names)
        if (acquiring.push(locks.lock(name).acquire()) % 20 === 0) await sleep(1);
    } finally {
      server.resume();
    }
    await Promise.all(acquiring);
    assert.equal(await server.call('EXISTS', ...names), names.length);
  });

  it('to a TLS port without TLS reports the mismatch', async (t) => {
    const { server, createClient } = await startFixture(t, { tls: true });
    const locks = createClient({}, server.url.replace('rediss:', 'redis:'));
    await assert.rejects(locks.lock('job').acquire({ wait: 2_000 }), { message: /TLS/ });
  });
});
