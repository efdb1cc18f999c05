import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  SHORT_TTL_MS,
  startClientProcess,
  startFixture,
  waitForLoss,
  waitUntilKeyExists,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const NETWORK_FAULTS = {
  'is black-holed': (proxy) => proxy.blackHole(),
  'is reset and refused': (proxy) => proxy.stop(),
  'loses only its replies': (proxy) => proxy.blackHole('replies'),
};

async function readToken(child) {
  return Number((await child.nextLine(/^token /)).slice('token '.length));
}

describe('losing a lease', CONCURRENT, () => {
  describe('the holder detects the loss before the next grant', CONCURRENT, () => {
    for (const [name, injectFault] of Object.entries(NETWORK_FAULTS)) {
      it(`when its connection ${name}, and the loss is final`, async (t) => {
        const { server, proxy, createClient, createOtherClient } = await startFixture(t);
        const locks = createClient();
        const lease = await locks.lock('job').acquire({ ttl: SHORT_TTL_MS });
        const { signal } = lease;
        injectFault(proxy);
        const next = await createOtherClient().lock('job').acquire();
        assert.equal(signal.aborted, true);
        assertError(signal.reason, 'LOST', /could not be renewed/);

        await proxy.restore();
        await waitUntil(() => locks.ready().then(() => true));
        assert.equal(lease.held, false);
        await assert.rejects(lease.extend(), matchError('LOST'));
        await assert.rejects(lease.release(), matchError('LOST'));
        await locks.close();
        assert.deepEqual(await server.call('HKEYS', 'job'), [next.owner]);
      });
    }

    it('because validity counts from the request, not from the reply', async (t) => {
      const { server, proxy, createClient } = await startFixture(t);
      const locks = createClient({ timeout: LONG_TIMEOUT_MS });
      await locks.ready();
      proxy.delay({ replies: 1_000 });
      const lease = await locks.lock('job').acquire({ ttl: 10_000, renew: false });
      for (const step of [() => {}, () => lease.extend()]) {
        await step();
        const serverTtl = await server.call('PTTL', 'job');
        assert.ok(
          lease.remaining < serverTtl,
          `${lease.remaining} ms on the client, ${serverTtl} ms on the server`,
        );
      }
    });

    it('and run rejects with LOST, unless the callback throws its own error', async (t) => {
      const locks = (await startFixture(t)).createClient();
      const fixedOptions = { ttl: SHORT_TTL_MS, renew: false };
      const throwAfterLoss = (lease) =>
        waitForLoss(lease).then(() => Promise.reject(new RangeError('callback error')));
      await Promise.all([
        assert.rejects(locks.lock('a').run(waitForLoss, fixedOptions), matchError('LOST')),
        assert.rejects(locks.lock('b').run(throwAfterLoss, fixedOptions), RangeError),
      ]);
    });

    it('and release, run and disposal report a deleted key', async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient({ ttl: LONG_DURATION_MS }).lock('job');
      const deleteKey = () => server.call('DEL', 'job');
      await assert.rejects(lock.run(deleteKey), matchError('LOST'));
      for (const method of ['release', Symbol.asyncDispose]) {
        const lease = await lock.acquire();
        await deleteKey();
        await assert.rejects(lease[method](), matchError('LOST'));
      }
    });

    it('and a grant that has expired on arrival is never returned', async (t) => {
      const { server, proxy, createClient, createOtherClient } = await startFixture(t);
      const locks = createClient({ ttl: SHORT_TTL_MS, timeout: LONG_TIMEOUT_MS });
      await locks.ready();
      proxy.blackHole('replies');
      const running = locks.lock('job').run((lease) => lease.token);
      const trying = assert.rejects(
        locks.lock('other').tryAcquire(),
        matchError('UNAVAILABLE', /ttl/),
      );
      await waitUntilKeyExists(server, 'job');
      const otherLease = await createOtherClient().lock('job').acquire();
      await proxy.restore();
      await trying;
      await otherLease.release();
      assert.ok((await running) > otherLease.token);
    });
  });

  describe('a holder that is suspended for its whole ttl', { concurrency: 4 }, () => {
    const BLOCKED_SCENARIOS = {
      'finds `held` false before it yields': ['blockThenReadState', '{"held":false,"remaining":0}'],
      'gets LOST from an immediate release': ['blockThenRelease', 'LOST'],
      'gets LOST from run, without a server reply': ['blockInRun', 'LOST'],
    };
    for (const [name, [scenario, expected]] of Object.entries(BLOCKED_SCENARIOS)) {
      it(`in a blocked event loop ${name}`, async (t) => {
        const { proxy, createOtherClient } = await startFixture(t);
        const child = startClientProcess(t, scenario, proxy.url, { ttl: SHORT_TTL_MS });
        const token = await readToken(child);
        const next = await createOtherClient().lock('job').acquire();
        assert.ok(next.token > token);
        proxy.blackHole();
        child.writeLine('');
        assert.equal(await child.nextLine(), expected);
        await proxy.restore();
        assert.deepEqual([(await child.exited).code, child.stderr], [0, '']);
        await next.extend();
      });
    }

    it('under SIGSTOP is aborted on resume, and does not crash', async (t) => {
      const { server, createOtherClient } = await startFixture(t);
      const child = startClientProcess(t, 'workUntilAborted', server.url, { ttl: SHORT_TTL_MS });
      await readToken(child);
      child.sendSignal('SIGSTOP');
      const next = await createOtherClient().lock('job').acquire();
      child.sendSignal('SIGCONT');
      assert.equal(await child.nextLine(), 'LOST');
      assert.deepEqual([(await child.exited).code, child.stderr], [0, '']);
      await next.extend();
    });
  });
});
