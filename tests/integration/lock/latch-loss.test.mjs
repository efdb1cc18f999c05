import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  addCleanup,
  assertError,
  CONCURRENT,
  createArray,
  getSubscriberCount,
  LONG_DURATION_MS,
  startFixture,
  waitUntilKeyExists,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { FORMAT_1_COMMIT, importRelease } from '../compatibility/release.mjs';

const CHANNEL = 'redisson_countdownlatch__channel__{import}';
const previousRelease = await importRelease(FORMAT_1_COMMIT);

async function evictKey({ server }) {
  await server.call('SET', 'cached', '1');
  await server.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-random');
  await server.call('CONFIG', 'SET', 'maxmemory', '1');
  await waitUntilReleased(server, 'cached');
  await server.call('CONFIG', 'SET', 'maxmemory', '0');
}

/** Three waiters of one client, on a latch at 1. */
async function startWaiters(t, { canSubscribe = true, prepare } = {}) {
  const fixture = await startFixture(t);
  const { server, createClient } = fixture;
  await prepare?.(fixture);
  if (!canSubscribe) await server.call('ACL', 'SETUSER', 'default', '-subscribe');
  const latch = createClient().latch('import');
  await latch.trySet(1);
  const results = Promise.allSettled(createArray(3, () => latch.wait({ wait: LONG_DURATION_MS })));
  await waitUntilKeyExists(server, 'leasehold_latch:{import}');
  if (canSubscribe) await waitUntil(async () => await getSubscriberCount(server, CHANNEL));
  // The attempt that follows the subscription.
  await sleep(500);
  return { ...fixture, results };
}

describe("a latch's waiters", CONCURRENT, () => {
  const LOSS_CAUSES = {
    'a restart': (server) => server.restart(),
    'the loss of every key': (server) => server.call('FLUSHALL'),
    'the eviction of its count': (server) => server.call('DEL', 'import'),
  };
  for (const [cause, loseLatch] of Object.entries(LOSS_CAUSES)) {
    it(`are rejected after ${cause}`, async (t) => {
      const { server, results } = await startWaiters(t);
      await loseLatch(server);
      for (const { reason } of await results) assertError(reason, 'LOST', /latch "import" is gone/);
    });
  }

  it("are rejected after a restart from a snapshot with an earlier round's opening", async (t) => {
    const { server, results } = await startWaiters(t, {
      async prepare({ server, createOtherClient }) {
        const latch = createOtherClient().latch('import');
        await latch.trySet(1);
        await latch.countDown();
        await server.call('SAVE');
      },
    });
    await server.restart({ keepData: true });
    assert.equal(await server.call('EXISTS', 'leasehold_latch:{import}'), 1);
    for (const { reason } of await results) assertError(reason, 'LOST', /latch "import" is gone/);
  });

  it('without a subscription, are rejected if the server evicts and the count is gone', async (t) => {
    const { server, results } = await startWaiters(t, { canSubscribe: false, prepare: evictKey });
    await server.call('DEL', 'import');
    for (const { reason } of await results) assertError(reason, 'LOST', /latch "import" is gone/);
  });

  for (const canSubscribe of [true, false]) {
    for (const build of ['this build', 'release 0.1.0']) {
      it(`resolve if ${build} opens it, ${canSubscribe ? 'with' : 'without'} a message`, async (t) => {
        const { server, createOtherClient, results } = await startWaiters(t, { canSubscribe });
        const client =
          build === 'this build' ? createOtherClient() : previousRelease.connect(server.url);
        addCleanup(t, () => client.close());
        await client.latch('import').countDown();
        assert.deepEqual(
          (await results).map(({ status }) => status),
          createArray(3, () => 'fulfilled'),
        );
      });
    }
  }

  it('resolve if this build opens it and the message is lost', async (t) => {
    const { server, createOtherClient, results } = await startWaiters(t);
    await server.call('ACL', 'SETUSER', 'default', '-publish');
    await createOtherClient().latch('import').countDown();
    assert.deepEqual(
      (await results).map(({ status }) => status),
      createArray(3, () => 'fulfilled'),
    );
  });
});
