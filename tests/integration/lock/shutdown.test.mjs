import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  createArray,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  SHORT_TTL_MS,
  startClientProcess,
  startFixture,
  waitForLockSubscribers,
  waitUntilKeyExists,
} from '../../support/fixture/index.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';

async function assertExits(child) {
  // Less than the 30 s for which an unused connection stays open.
  const { code } = await withTimeout(25_000, child.exited, 'the process to exit');
  assert.deepEqual([code, child.stderr], [0, '']);
}

describe('a process', { concurrency: 3 }, () => {
  const IDLE_SCENARIOS = {
    'that never used its client': 'doNothing',
    'that has released its lock': 'acquireAndRelease',
    'that did not await its release, once that is done': 'releaseUnawaited',
  };
  for (const [name, scenario] of Object.entries(IDLE_SCENARIOS)) {
    it(`exits without close(): one ${name}`, async (t) => {
      const { server } = await startFixture(t);
      await assertExits(startClientProcess(t, scenario, server.url, { ttl: LONG_DURATION_MS }));
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });
  }

  for (const fault of ['refuse', 'blackHole']) {
    it(`exits after a call that failed (${fault})`, async (t) => {
      const { proxy } = await startFixture(t);
      proxy[fault]();
      const child = startClientProcess(t, 'reportAcquireResult', proxy.url, {
        ttl: LONG_DURATION_MS,
        wait: 200,
        timeout: 500,
      });
      await assertExits(child);
      assert.deepEqual(child.lines, ['UNAVAILABLE']);
    });
  }

  it('stays alive while it waits or holds, and exits once the lease is lost', async (t) => {
    const { server, createOtherClient } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire();
    const child = startClientProcess(t, 'hold', server.url, { ttl: SHORT_TTL_MS });
    await waitForLockSubscribers(server, 'job');
    await holder.release();
    await child.nextLine(/^token/);
    assert.equal(
      await createOtherClient()
        .lock('job')
        .tryAcquire({ wait: SHORT_TTL_MS * 1.25 }),
      null,
    );
    await server.call('DEL', 'job');
    await assertExits(child);
  });

  it('exits after close(), with its lock released', async (t) => {
    const { server } = await startFixture(t);
    const child = startClientProcess(t, 'holdThenClose', server.url, { ttl: LONG_DURATION_MS });
    await child.nextLine(/^token/);
    child.writeLine('');
    await assertExits(child);
    assert.equal(await server.call('EXISTS', 'job'), 0);
  });
});

describe('close', CONCURRENT, () => {
  it('aborts each lease before it releases it, and disconnects', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS });
    const leases = await Promise.all(
      createArray(200, (index) => locks.lock(`job:${index}`).acquire()),
    );
    leases.push(await locks.lock('job:0').acquire({ owner: leases[0].owner }));
    const signals = leases.map((lease) => lease.signal);
    const closing = locks.close();
    for (const signal of signals) assertError(signal.reason, 'CLOSED');
    await closing;
    assert.deepEqual(await server.call('KEYS', 'job:*'), []);
    assert.ok(leases.every((lease) => !lease.held));
    await leases[0].release();
    await waitUntil(() => proxy.openConnections === 0);
  });

  it('rejects every wait, local or on the server, and each running callback', async (t) => {
    const { server, createClient, createOtherClient } = await startFixture(t);
    await createOtherClient().lock('job').acquire();
    const locks = createClient();
    const calls = [
      ...createArray(3, () => locks.lock('job').acquire()),
      locks.lock('other').run(({ signal }) => once(signal, 'abort')),
    ].map((call) => assert.rejects(call, matchError('CLOSED')));
    await waitForLockSubscribers(server, 'job');
    await locks[Symbol.asyncDispose]();
    await Promise.all(calls);
    await waitForLockSubscribers(server, 'job', 0);
  });

  const LOCKABLES = {
    'a lock': (locks) => locks.lock('job'),
    'a multi-lock': (locks) => locks.multiLock(['job', 'other']),
  };
  for (const [name, createLockable] of Object.entries(LOCKABLES)) {
    it(`keeps renewing ${name} until its callback settles`, async (t) => {
      const { server, createClient, createOtherClient } = await startFixture(t);
      const locks = createClient({ ttl: SHORT_TTL_MS });
      const [started, finish] = [Promise.withResolvers(), Promise.withResolvers()];
      const running = createLockable(locks).run((lease) => {
        started.resolve(lease);
        return finish.promise;
      });
      const lease = await started.promise;
      const waiting = locks.lock('job').acquire();
      const closing = locks.close({ drainTimeout: LONG_DURATION_MS });
      assertError(lease.signal.reason, 'CLOSED');
      await assert.rejects(waiting, matchError('CLOSED'));
      await assert.rejects(locks.lock('new').acquire(), matchError('CLOSED'));
      assert.equal(
        await createOtherClient()
          .lock('job')
          .tryAcquire({ wait: SHORT_TTL_MS * 1.5 }),
        null,
      );
      assert.equal(lease.held, true);
      finish.resolve();
      await assert.rejects(running, matchError('CLOSED'));
      await closing;
      assert.equal(await server.call('EXISTS', 'job', 'other'), 0);
    });
  }

  it('leaves the keys of callbacks that outlast drainTimeout to expire', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS });
    await locks.lock('idle').acquire();
    const started = Promise.withResolvers();
    const blockForever = (lease) => new Promise(() => started.resolve(lease));
    const { owner } = await locks.lock('job').acquire();
    locks.lock('job').run(() => locks.lock('job').run(blockForever, { owner }), { owner });
    const lease = await started.promise;
    // The shorter of the two timeouts applies.
    await withTimeout(
      20_000,
      Promise.all([
        locks.close({ drainTimeout: LONG_DURATION_MS }),
        locks.close({ drainTimeout: 50 }),
      ]),
    );
    assert.equal(lease.held, false);
    assert.deepEqual(
      [await server.call('EXISTS', 'job'), await server.call('EXISTS', 'idle')],
      [1, 0],
    );
    await waitUntil(() => proxy.openConnections === 0);
  });

  it('ends when it is awaited inside a callback', async (t) => {
    const { createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS });
    const running = locks.lock('job').run(() => locks.close({ drainTimeout: 50 }));
    await assert.rejects(withTimeout(20_000, running), matchError('CLOSED'));
  });

  it('rejects an invalid drainTimeout, and stays open', async (t) => {
    const locks = (await startFixture(t)).createClient();
    await assert.rejects(
      locks.close({ drainTimeout: -1 }),
      matchError('INVALID_ARGUMENT', /drainTimeout/),
    );
    await locks.ready();
  });

  it('releases an in-flight grant', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS, timeout: LONG_TIMEOUT_MS });
    proxy.blackHole('replies');
    const acquiring = assert.rejects(locks.lock('job').acquire(), matchError('CLOSED'));
    await waitUntilKeyExists(server, 'job');
    const closing = locks.close();
    await proxy.restore();
    await Promise.all([acquiring, closing]);
    assert.equal(await server.call('EXISTS', 'job'), 0);
  });

  it('resolves although the server does not reply', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient({ ttl: LONG_DURATION_MS, timeout: 1_000 });
    const lease = await locks.lock('job').acquire();
    proxy.blackHole();
    await withTimeout(20_000, locks.close());
    assert.equal(lease.held, false);
  });

  it('is idempotent, and rejects later calls without connecting', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient();
    const lock = locks.lock('job');
    await Promise.all([locks.close(), locks.close()]);
    const calls = [
      lock.acquire(),
      lock.tryAcquire(),
      lock.inspect(),
      lock.forceRelease(),
      locks.ready(),
    ];
    await Promise.all(
      calls.map((call) => assert.rejects(call, matchError('CLOSED', /connect\(\)/))),
    );
    assert.equal(proxy.connections, 0);
  });

  it('can be called from onEvent', async (t) => {
    const { server, createClient } = await startFixture(t);
    let closing;
    const onEvent = () => {
      closing ??= locks.close();
    };
    const locks = createClient({ ttl: LONG_DURATION_MS, onEvent });
    const results = await Promise.allSettled(['a', 'b'].map((name) => locks.lock(name).acquire()));
    await closing;
    assert.ok(results.every(({ value }) => !value?.held));
    assert.equal(await server.call('EXISTS', 'a', 'b'), 0);
  });
});
