import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CONCURRENT,
  getCommandLines,
  getRejection,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  openClient,
  startFixture,
  waitForLockSubscribers,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';

/** Far above any timeout that these tests set, and below `LONG_TIMEOUT_MS`. */
const TEST_TIMEOUT_MS = 20_000;
const waitForever = () => new Promise(() => {});

const CLIENT_STATES = {
  connecting: ({ createClient }) =>
    createClient({ transport: waitForever, connectTimeout: LONG_TIMEOUT_MS }),
  'waiting for a password': ({ createClient }) =>
    createClient({ password: waitForever, connectTimeout: LONG_TIMEOUT_MS }),
  'being refused'({ createClient, proxy }) {
    proxy.refuse();
    return createClient();
  },
  handshaking({ createClient, proxy }) {
    proxy.blackHole();
    return createClient({ timeout: LONG_TIMEOUT_MS }, `${proxy.url}/1`);
  },
  async 'awaiting a reply'({ createClient, proxy }) {
    const locks = createClient({ timeout: LONG_TIMEOUT_MS });
    await locks.ready();
    proxy.blackHole();
    return locks;
  },
};

describe('every call ends', CONCURRENT, () => {
  describe('a wait ends', CONCURRENT, () => {
    for (const [name, prepare] of Object.entries(CLIENT_STATES)) {
      it(`by its timeout or its signal while ${name}`, async (t) => {
        const lock = (await prepare(await startFixture(t))).lock('job');
        const calls = [
          assert.rejects(lock.acquire({ wait: 200 }), matchError('UNAVAILABLE')),
          assert.rejects(lock.tryAcquire({ wait: 200 }), matchError('UNAVAILABLE')),
          assert.rejects(lock.acquire({ signal: AbortSignal.timeout(400) }), {
            name: 'TimeoutError',
          }),
        ];
        await withTimeout(TEST_TIMEOUT_MS, Promise.all(calls));
      });
    }

    it('with UNAVAILABLE, not TIMEOUT, if the server becomes unreachable', async (t) => {
      const { server, proxy, createClient, createOtherClient } = await startFixture(t);
      await createOtherClient().lock('job').acquire();
      const waiting = createClient().lock('job').acquire({ wait: 3_000 });
      await waitForLockSubscribers(server, 'job');
      proxy.stop();
      await assert.rejects(waiting, matchError('UNAVAILABLE'));
    });
  });

  describe('in a black hole', CONCURRENT, () => {
    it('every call that has no wait fails by the command timeout', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const locks = createClient({ timeout: 500 });
      const lock = locks.lock('job');
      proxy.blackHole();
      const calls = [
        locks.ready(),
        lock.tryAcquire(),
        lock.tryAcquire(),
        lock.inspect(),
        lock.forceRelease(),
        locks.tryAcquireEach(['a', 'b']),
      ];
      await withTimeout(
        TEST_TIMEOUT_MS,
        Promise.all(calls.map((call) => assert.rejects(call, matchError('UNAVAILABLE')))),
      );
    });

    it('a release rejects as unconfirmed, and completes after a reconnect', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const lease = await createClient({ timeout: 1_000 })
        .lock('job')
        .acquire({ ttl: LONG_DURATION_MS });
      proxy.blackHole();
      await assert.rejects(
        withTimeout(TEST_TIMEOUT_MS, lease.release()),
        matchError('UNAVAILABLE', /unconfirmed/),
      );
      assert.equal(lease.held, false);
      proxy.reset();
      await proxy.restore();
      await waitUntilReleased(server, 'job');
    });

    it('run resolves if its callback finished while the lease was held', async (t) => {
      const { proxy, createClient } = await startFixture(t);
      const locks = createClient({ timeout: 1_000, ttl: LONG_DURATION_MS });
      const disposable = await locks.lock('other').acquire();
      const running = locks.lock('job').run(async () => {
        proxy.blackHole();
        await disposable[Symbol.asyncDispose]();
        return 'done';
      });
      assert.equal(await withTimeout(TEST_TIMEOUT_MS, running), 'done');
    });
  });

  describe('a timeout error reports', CONCURRENT, () => {
    /** Lets one call time out while two others keep waiting. */
    async function assertTimesOut(locks, pattern) {
      for (const name of ['a', 'b'])
        getRejection(locks.lock(name).acquire({ wait: LONG_DURATION_MS }));
      await assert.rejects(
        locks.lock('job').acquire({ wait: 1_000 }),
        matchError('UNAVAILABLE', pattern),
      );
    }

    it('that the command was never written, and how many were queued', async (t) => {
      const fixture = await startFixture(t);
      await assertTimesOut(CLIENT_STATES.handshaking(fixture), /never written \(3 queued\)/);
      assert.deepEqual(getCommandLines(fixture.proxy, /^EVAL/), []);
    });

    it('that it was written and never answered, and how many were queued', async (t) => {
      const fixture = await startFixture(t);
      await assertTimesOut(
        await CLIENT_STATES['awaiting a reply'](fixture),
        /was written.* never answered \(3 queued\)/,
      );
      await waitUntil(() => getCommandLines(fixture.proxy, /^EVAL/).length > 0);
    });

    it("which server refused the connection, with the socket's error as its cause", async (t) => {
      const { proxy } = await startFixture(t);
      proxy.refuse();
      await assert.rejects(
        openClient(t, proxy.url).lock('job').acquire({ wait: 1_500 }),
        (error) => {
          assert.equal(error.cause.code, 'ECONNREFUSED');
          return matchError('UNAVAILABLE', /never written/, new RegExp(`:${proxy.port}`))(error);
        },
      );
    });
  });
});
