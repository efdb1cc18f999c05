import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertRejects,
  CONCURRENT,
  getQueueKeys,
  getQueueLength,
  getSubscriberCount,
  LOCKABLE_FACTORIES,
  stopAfter,
  waitForLockSubscribers,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { runCliJson } from '../cli/cli.mjs';
import {
  acquireAfterWaiting,
  assertOrderOfArrival,
  enqueueWaiter,
  NAME,
  openQueueClient,
  waitUntilNothingRemains,
} from './fixture.mjs';

async function startServer(t) {
  const server = await stopAfter(t, startRedis());
  return { server, createLock: () => openQueueClient(t, server.url).lock(NAME) };
}

describe("a lock's queue", CONCURRENT, () => {
  for (const kind of ['lock', 'fenced']) {
    it(`${kind}: serves new clients in order of arrival, and leaves nothing`, async (t) => {
      const { server } = await startServer(t);
      await assertOrderOfArrival(server, () =>
        LOCKABLE_FACTORIES[kind](openQueueClient(t, server.url), NAME),
      );
    });
  }

  it('puts a holder that acquires again behind the waiters', async (t) => {
    const { server, createLock } = await startServer(t);
    const [lock, order] = [createLock(), []];
    const lease = await lock.acquire();
    const { waiting } = await enqueueWaiter(server, () => createLock().run(() => order.push(1)));
    await Promise.all([lease.release(), lock.run(() => order.push(2)), waiting]);
    assert.deepEqual(order, [1, 2]);
  });

  it('has one waiter woken by a release', async (t) => {
    const { server, createLock } = await startServer(t);
    const lease = await acquireAfterWaiting(server, createLock(), createLock());
    const calls = [];
    while (calls.length < 6) calls.push(await enqueueWaiter(server, () => createLock().acquire()));
    await waitForLockSubscribers(server, NAME, 1);
    const messages = [];
    const observer = await server.connect((message) => messages.push(message));
    t.after(observer.close);
    await observer.call('PSUBSCRIBE', '*:leasehold:*');
    await lease.release();
    const { owner } = await calls[0].waiting;
    await server.call('PUBLISH', 'test:leasehold:end', 'end');
    await waitUntil(() => messages.at(-1)?.at(-1) === 'end');
    // `next` tells the second waiter that it is now the head.
    const wakeups = messages.filter((message) => / (wake|granted)/.test(message.at(-1)));
    assert.deepEqual(
      wakeups.map(([, , channel]) => channel.split(':').at(-1)),
      [owner.split(':')[0]],
    );
    assert.ok(calls.slice(1).every(({ waiting }) => !waiting.settled));
  });

  const CANCELLATIONS = {
    'an abort': ({ controller }) => controller.abort(),
    'close()': ({ client }) => client.close(),
  };
  for (const [title, cancel] of Object.entries(CANCELLATIONS)) {
    it(`loses its head at ${title}, and the next waiter listens instead`, async (t) => {
      const { server, createLock } = await startServer(t);
      const lease = await createLock().acquire();
      const [client, controller] = [openQueueClient(t, server.url), new AbortController()];
      const head = await enqueueWaiter(server, () =>
        client.lock(NAME).acquire({ signal: controller.signal }),
      );
      const next = await enqueueWaiter(server, () => createLock().acquire());
      await cancel({ client, controller });
      await assert.rejects(head.waiting);
      // It resolves once the client's cleanup has been answered.
      await client.close();
      assert.equal(await getQueueLength(server, NAME), 1);
      await waitForLockSubscribers(server, NAME, 1);
      await lease.release();
      await (await next.waiting).release();
      await waitUntilNothingRemains(server);
    });
  }

  it('is deleted when its only waiter times out', async (t) => {
    const { server, createLock } = await startServer(t);
    await createLock().acquire();
    const client = openQueueClient(t, server.url);
    const { waiting } = await enqueueWaiter(server, () =>
      client.lock(NAME).acquire({ wait: 2_500 }),
    );
    await assertRejects(waiting, 'TIMEOUT');
    await client.close();
    assert.deepEqual(await getQueueKeys(server, NAME), []);
  });

  it('is counted by inspect() and ls, and is not listed as a lock', async (t) => {
    const { server, createLock } = await startServer(t);
    const lock = createLock();
    await lock.acquire();
    for (let count = 1; count <= 3; count++) {
      await enqueueWaiter(server, () => createLock().acquire());
      await waitForLockSubscribers(server, NAME, 1);
      assert.equal((await lock.inspect()).waiters, count);
    }
    const otherLibrary = await server.connect(() => {});
    t.after(otherLibrary.close);
    await otherLibrary.call('SUBSCRIBE', `redisson_lock__channel:{${NAME}}`);
    assert.equal(await getSubscriberCount(server, `redisson_lock__channel:{${NAME}}`), 2);
    const listed = await runCliJson(['ls'], { env: { REDIS_URL: server.url } });
    assert.deepEqual(
      listed.map(({ name, waiters }) => [name, waiters]),
      [[NAME, 4]],
    );
  });
});
