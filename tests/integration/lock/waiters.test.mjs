import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CONCURRENT,
  createArray,
  getCommandLines,
  getQueueLength,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  SHORT_TTL_MS,
  startClientProcess,
  startFixture,
  waitForLockSubscribers,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** Resolves when the waiter behind `proxy` has failed the attempt that follows its SUBSCRIBE. */
async function waitForSecondAttempt(locks, proxy) {
  await waitUntil(() => getCommandLines(proxy, / job \S+ acquire /).length >= 2);
  await locks.ready();
}

describe('a waiter', CONCURRENT, () => {
  it('is woken by a release message, on its existing connection', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
    const locks = createClient();
    const waiting = locks.lock('job').acquire();
    await waitForSecondAttempt(locks, proxy);
    await server.call('DEL', 'job');
    await server.call('PUBLISH', 'redisson_lock__channel:{job}', 0);
    // The message precedes the first reply, so the attempt is sent before the third PING.
    for (let roundTrip = 0; roundTrip < 3; roundTrip++) await locks.ready();
    assert.equal(await server.call('EXISTS', 'job'), 1);
    assert.ok((await waiting).held);
    assert.equal(proxy.connections, 1);
  });

  it('detects an unpublished release by its fallback timer', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
    const locks = createClient();
    const waiting = locks.lock('job').acquire();
    await waitForSecondAttempt(locks, proxy);
    await server.call('DEL', 'job');
    assert.ok((await waiting).held);
  });

  it('does not miss a release between its failed attempt and its subscription', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
    const locks = createClient({ timeout: LONG_TIMEOUT_MS });
    proxy.blackHole('replies');
    const waiting = locks.lock('job').acquire();
    await waitUntil(async () => (await server.getInfo('commandstats')).cmdstat_hrandfield);
    await holder.release();
    await proxy.restore();
    for (let roundTrip = 0; roundTrip < 4; roundTrip++) await locks.ready();
    assert.equal(await server.call('EXISTS', 'job'), 1);
    assert.ok((await waiting).held);
  });

  for (const method of ['acquire', 'tryAcquire']) {
    it(`in ${method} acquires when the lease of a killed holder expires`, async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const child = startClientProcess(t, 'hold', server.url, { ttl: SHORT_TTL_MS });
      await child.nextLine(/^token/);
      const waiting = createClient().lock('job')[method]({ wait: 20_000 });
      await waitForLockSubscribers(server, 'job');
      await child.stop();
      assert.ok((await waiting).held);
      assert.ok(
        getCommandLines(proxy, / job \S+ acquire /).length <= 8,
        'the waiter must not poll',
      );
    });
  }

  it('subscribes again on a new connection', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire();
    const waiting = createClient().lock('job').acquire();
    await waitForLockSubscribers(server, 'job');
    proxy.stop();
    await waitForLockSubscribers(server, 'job', 0);
    await proxy.restore();
    await waitForLockSubscribers(server, 'job');
    await holder.release();
    assert.ok((await waiting).held);
  });

  it('makes one attempt for all the tasks of its client, and unsubscribes after the last', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
    const locks = createClient();
    const tasks = Promise.all(createArray(1_000, () => locks.lock('job').run(() => {})));
    await waitForSecondAttempt(locks, proxy);
    assert.ok(getCommandLines(proxy, /^EVAL/).length <= 4);
    await waitForLockSubscribers(server, 'job');
    assert.equal(getCommandLines(proxy, /^SUBSCRIBE \S+\{job\}$/i).length, 1);
    assert.equal(await getQueueLength(server, 'job'), 1);
    await holder.release();
    await tasks;
    await waitForLockSubscribers(server, 'job', 0);
  });

  it('polls if its user may not subscribe, and emits an event', async (t) => {
    const { server, createClient, createOtherClient, events } = await startFixture(t);
    await server.call('ACL', 'SETUSER', 'no-channels', 'on', '>pw', '~*', '+@all', 'resetchannels');
    const holder = await createOtherClient().lock('job').acquire({ ttl: LONG_DURATION_MS });
    const waiting = createClient({ username: 'no-channels', password: 'pw' }).lock('job').acquire();
    await waitUntil(() => events.some(({ feature }) => feature === 'pubsub'));
    await holder.release();
    await (await waiting).release();
    assert.equal(await server.call('EXISTS', 'job'), 0);
  });
});
