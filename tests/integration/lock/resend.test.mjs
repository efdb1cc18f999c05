import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { describe, it } from 'node:test';
import {
  CONCURRENT,
  createArray,
  getCommandLines,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  SHORT_TTL_MS,
  startFixture,
  waitForLockSubscribers,
  waitForRenewals,
  waitUntilKeyExists,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const SCRIPT_COMMAND = /^EVAL/;
const RELEASE_COMMAND = /^HDEL/;

/** A fixture whose client is connected, and whose leases outlast the test if orphaned. */
async function startConnectedFixture(t, options) {
  const fixture = await startFixture(t);
  const locks = fixture.createClient({ ttl: LONG_DURATION_MS, ...options });
  await locks.ready();
  return { ...fixture, locks, lock: locks.lock('job') };
}

describe('every request is idempotent', CONCURRENT, () => {
  describe('when a reply is lost with its connection', CONCURRENT, () => {
    for (const method of ['acquire', 'tryAcquire']) {
      it(`${method} holds once, and one release frees it`, async (t) => {
        const { server, proxy, lock } = await startConnectedFixture(t);
        const droppedReply = proxy.dropNextReply(SCRIPT_COMMAND);
        const lease = await lock[method]();
        assert.match((await droppedReply).dropped, /:\d{16}\r\n/);
        assert.deepEqual(await server.call('HGETALL', 'job'), [lease.owner, '1']);
        await lease.release();
        assert.equal(await server.call('EXISTS', 'job'), 0);
      });
    }

    it('a whole batch of acquires holds once each', async (t) => {
      const { server, proxy, locks } = await startConnectedFixture(t);
      const droppedReply = proxy.dropNextReply(SCRIPT_COMMAND);
      const leases = await Promise.all(
        createArray(200, (index) => locks.lock(`job:${index}`).acquire()),
      );
      await droppedReply;
      await Promise.all(leases.map((lease) => lease.release()));
      assert.deepEqual(await server.call('KEYS', 'job:*'), []);
    });

    it('an applied release succeeds, and does not affect the next holder', async (t) => {
      const { server, proxy, lock, createOtherClient } = await startConnectedFixture(t, {
        timeout: LONG_TIMEOUT_MS,
      });
      const lease = await lock.acquire();
      const droppedReply = proxy.dropNextReply(RELEASE_COMMAND);
      proxy.refuse();
      const releasing = lease.release();
      assert.match((await droppedReply).dropped, /^:1\r\n/);
      const next = await createOtherClient().lock('job').acquire();
      await proxy.restore();
      await releasing;
      assert.deepEqual(await server.call('HKEYS', 'job'), [next.owner]);
    });

    it('a renewal keeps the lease', async (t) => {
      const { proxy, locks, lock } = await startConnectedFixture(t);
      const lease = await lock.acquire({ ttl: SHORT_TTL_MS });
      await proxy.dropNextReply(/ job renew /);
      await waitForRenewals(locks, 3);
      assert.ok(lease.held);
    });

    it('a resume returns the lease, although a ticket is single-use', async (t) => {
      const { server, proxy, locks, lock } = await startConnectedFixture(t);
      const ticket = (await lock.acquire()).detach();
      const droppedReply = proxy.dropNextReply(/ job resume /);
      const lease = await locks.resume(ticket);
      await droppedReply;
      await lease.release();
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });

    it('a forced release is not applied to the next holder too', async (t) => {
      const { server, proxy, lock, createOtherClient } = await startConnectedFixture(t, {
        timeout: LONG_TIMEOUT_MS,
      });
      await createOtherClient().lock('job').acquire();
      const droppedReply = proxy.dropNextReply(/ force_release /);
      proxy.refuse();
      const forcing = lock.forceRelease();
      await droppedReply;
      const next = await createOtherClient().lock('job').acquire();
      await proxy.restore();
      assert.equal(await forcing, true);
      assert.deepEqual(await server.call('HKEYS', 'job'), [next.owner]);
    });

    it('an acquire that has timed out meanwhile leaves no orphan', async (t) => {
      const { server, proxy, lock } = await startConnectedFixture(t);
      const droppedReply = proxy.dropNextReply(SCRIPT_COMMAND);
      proxy.refuse();
      await assert.rejects(lock.acquire({ wait: 1_000 }), matchError('UNAVAILABLE'));
      await droppedReply;
      assert.equal(await server.call('EXISTS', 'job'), 1);
      await proxy.restore();
      await waitUntilReleased(server, 'job');
    });
  });

  describe('a grant that arrives after its call has ended is released', CONCURRENT, () => {
    for (const direction of ['requests', 'replies']) {
      for (const cause of ['an abort', 'a timeout']) {
        it(`after ${cause}, with ${direction} delayed`, async (t) => {
          const { server, proxy, lock, events } = await startConnectedFixture(t, {
            timeout: LONG_TIMEOUT_MS,
          });
          const controller = new AbortController();
          proxy.blackHole(direction);
          const options = cause === 'an abort' ? { signal: controller.signal } : { wait: 1_000 };
          const expected =
            cause === 'an abort' ? { name: 'AbortError' } : matchError('UNAVAILABLE');
          const rejection = assert.rejects(lock.acquire(options), expected);
          await waitUntil(() => getCommandLines(proxy, SCRIPT_COMMAND).length > 0);
          controller.abort();
          await rejection;
          await proxy.restore();
          await waitUntilKeyExists(server, 'leasehold:token');
          await waitUntilReleased(server, 'job');
          assert.deepEqual(getCommandLines(proxy, / job renew /), []);
          assert.deepEqual(events, []);
        });
      }
    }

    it('without affecting the next caller in the same client', async (t) => {
      const { server, proxy, lock } = await startConnectedFixture(t, { timeout: LONG_TIMEOUT_MS });
      const controller = new AbortController();
      proxy.blackHole('replies');
      const first = assert.rejects(lock.acquire({ signal: controller.signal }));
      const second = lock.acquire();
      await waitUntilKeyExists(server, 'job');
      controller.abort();
      await first;
      await proxy.restore();
      await (await second).extend();
      assert.equal(await server.call('HLEN', 'job'), 1);
    });
  });

  describe('an abort', CONCURRENT, () => {
    it('before the call rejects with its reason, and opens no connection', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const lock = createClient().lock('job');
      const options = { signal: AbortSignal.abort('abort reason') };
      for (const call of [
        lock.acquire(options),
        lock.tryAcquire(options),
        lock.run(() => {}, options),
      ]) {
        await assert.rejects(call, (reason) => reason === 'abort reason');
      }
      assert.equal(proxy.connections, 0);
    });

    it('ends the waits under its signal, and no others', async (t) => {
      const { server, lock, createOtherClient } = await startConnectedFixture(t);
      const holder = await createOtherClient().lock('job').acquire();
      const controller = new AbortController();
      const aborted = Promise.allSettled(
        createArray(100, () => lock.acquire({ signal: controller.signal })),
      );
      const otherWait = lock.acquire();
      await waitForLockSubscribers(server, 'job');
      controller.abort('abort reason');
      assert.ok((await aborted).every(({ reason }) => reason === 'abort reason'));
      await holder.release();
      assert.ok((await otherWait).held);
    });

    it('between a release and its handover leaves the lock free', async (t) => {
      const { server, lock } = await startConnectedFixture(t);
      const holder = await lock.acquire();
      const controller = new AbortController();
      const nextWaiter = assert.rejects(lock.acquire({ signal: controller.signal }));
      const releasing = holder.release();
      controller.abort();
      await Promise.all([nextWaiter, releasing]);
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });

    it('that never happens leaves no listener on the signal', async (t) => {
      const { lock } = await startConnectedFixture(t);
      const { signal } = new AbortController();
      await Promise.all(createArray(50, () => lock.run(() => {}, { signal })));
      assert.deepEqual(getEventListeners(signal, 'abort'), []);
    });
  });
});
