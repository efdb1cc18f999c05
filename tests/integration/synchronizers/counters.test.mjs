// Ownerless permits and the latch, which have no holder ID to deduplicate a resent request by.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertWokenByMessage,
  createArray,
  createUniqueName,
  openLongWaitClient,
  openProxiedClient,
  trackPromise,
  useSharedServer,
  waitUntilWaiterSleeps,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const server = useSharedServer();

describe('a change whose reply is lost is applied once, and returns its first result', {
  concurrency: true,
}, () => {
  for (const [kind, initialCount, method, argument, expectedResult, expectedValue] of [
    ['permits', null, 'trySet', 4, true, '4'],
    ['permits', 5, 'acquire', 2, undefined, '3'],
    ['permits', 2, 'tryAcquire', 2, true, '0'],
    ['permits', 5, 'release', 2, undefined, '7'],
    ['permits', 5, 'add', -7, -2, '-2'],
    ['permits', 5, 'drain', undefined, 5, '0'],
    ['permits', 5, 'delete', undefined, true, null],
    ['latch', null, 'trySet', 4, true, '4'],
    ['latch', 2, 'countDown', undefined, 1, '1'],
    ['latch', 1, 'countDown', undefined, 0, null],
    ['latch', 2, 'delete', undefined, true, null],
  ]) {
    it(`${kind} at ${initialCount}: ${method}`, async (t) => {
      const name = createUniqueName();
      const { proxy, client } = await openProxiedClient(t, server);
      if (initialCount) await openLongWaitClient(t, server.url)[kind](name).trySet(initialCount);
      const droppedReply = proxy.dropNextReply(/^EVAL/);
      assert.equal(await client[kind](name)[method](argument), expectedResult);
      assert.match((await droppedReply).dropped, /^\*3\r\n/m);
      assert.equal(await server.call('GET', name), expectedValue);
    });
  }

  it('a resent countDown does not affect the next round of the latch', async (t) => {
    const name = createUniqueName();
    const latch = openLongWaitClient(t, server.url).latch(name);
    const { proxy, client } = await openProxiedClient(t, server);
    await latch.trySet(1);
    proxy.blackHole('replies');
    const counting = client.latch(name).countDown();
    await latch.wait();
    await latch.trySet(3);
    proxy.reset();
    await proxy.restore();
    assert.equal(await counting, 0);
    assert.equal(await latch.count(), 3);
  });
});

describe('waiters', { concurrency: true }, () => {
  const runTenTimes = (call) => Promise.all(Array.from({ length: 10 }, call));

  for (const [kind, initialCount, waitMethod, method, argument] of [
    ['permits', 0, 'acquire', 'release', 10],
    ['permits', 0, 'acquire', 'add', 10],
    ['permits', null, 'acquire', 'trySet', 10],
    ['latch', 1, 'wait', 'countDown'],
    ['latch', 5, 'wait', 'delete'],
  ]) {
    it(`${kind}: ${method} wakes them all by message`, (t) =>
      assertWokenByMessage(async () => {
        const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
        if (initialCount !== null) await client[kind](name).trySet(initialCount);
        return {
          client,
          wait: () => runTenTimes(() => client[kind](name)[waitMethod]()),
          release: () => openLongWaitClient(t, server.url)[kind](name)[method](argument),
        };
      }));
  }

  for (const [kind, initialCount, waitMethod, getCommand] of [
    ['permits', 0, 'acquire', (name) => ['SET', name, 10]],
    ['latch', 1, 'wait', (name) => ['SET', name, 0]],
  ]) {
    it(`${kind}: a change with no message still wakes them`, async (t) => {
      const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
      await client[kind](name).trySet(initialCount);
      const waiting = trackPromise(runTenTimes(() => client[kind](name)[waitMethod]()));
      await waitUntilWaiterSleeps(client);
      assert.equal(waiting.settled, false);
      await server.call(...getCommand(name));
      await waiting;
    });

    it(`${kind}: a message is only a hint`, async (t) => {
      const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
      await client[kind](name).trySet(initialCount);
      const waiting = trackPromise(client[kind](name)[waitMethod]());
      await waitUntilWaiterSleeps(client);
      const [channel] = await server.call('PUBSUB', 'CHANNELS', `redisson*{${name}}`);
      for (const message of [0, 1]) assert.equal(await server.call('PUBLISH', channel, message), 1);
      await waitUntilWaiterSleeps(client);
      assert.equal(waiting.settled, false);
    });
  }

  it('a small request for permits waits behind a large one until that is cancelled', async (t) => {
    const [client, controller] = [openLongWaitClient(t, server.url), new AbortController()];
    const permits = client.permits(createUniqueName());
    trackPromise(permits.acquire(5, { signal: controller.signal }));
    await waitUntilWaiterSleeps(client);
    const smallRequest = trackPromise(permits.acquire(1));
    await permits.release(1);
    await waitUntilWaiterSleeps(client);
    assert.equal(smallRequest.settled, false);
    controller.abort();
    await smallRequest;
    assert.equal(await permits.available(), 0);
  });
});

it('confirmed changes leave no receipt', async (t) => {
  const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
  const permits = client.permits(name);
  await permits.trySet(20);
  await Promise.all(createArray(20, () => permits.acquire().then(() => permits.release())));
  assert.equal(await permits.available(), 20);
  await waitUntil(async () => (await server.call('KEYS', `*receipt:{${name}}*`)).length === 0);
});

it('a latch does not modify a foreign key', async (t) => {
  const name = createUniqueName();
  const latch = openLongWaitClient(t, server.url).latch(name);
  await server.call('SET', name, 'foreign');
  for (const call of [
    () => latch.trySet(1),
    ...['wait', 'countDown', 'delete'].map((method) => () => latch[method]()),
  ]) {
    await assert.rejects(call(), { code: 'NAME_CONFLICT' });
  }
  assert.equal(await server.call('GET', name), 'foreign');
});
