import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createArray, startTestProxy, stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { getFixturePath } from './project.mjs';
import { bundleWorker, startAprilWorker, startWorker } from './workerd.mjs';

const files = await bundleWorker(getFixturePath('shared-worker.mjs'));
const runConcurrently = (count, action) => Promise.all(createArray(count, action));

/** Starts a server behind a counting proxy, and a new isolate. */
async function startWorkerFixture(t, { url = (proxy) => proxy.url, bindings, ...options } = {}) {
  const redis = await stopAfter(t, startRedis({ password: 'secret' }));
  const proxy = await startTestProxy(t, redis);
  const worker = await stopAfter(
    t,
    startWorker(files, {
      bindings: { REDIS_URL: url(proxy, redis), ...bindings },
      durableObjects: { OBJECTS: 'Shared' },
      ...options,
    }),
  );
  const keyExists = async (name) => (await redis.call('EXISTS', name)) === 1;
  return { redis, proxy, worker, keyExists };
}

function assertExclusive(results) {
  assert.deepEqual(new Set(results.map(({ overlap }) => overlap)), new Set([0]));
  assert.equal(new Set(results.map(({ token }) => token)).size, results.length);
}

const RUNTIMES = {
  'with no flags': {},
  'without nodejs_compat': { compatibilityDate: '2026-04-01' },
  'without promise contexts': {
    compatibilityFlags: ['no_handle_cross_request_promise_resolution'],
  },
  'at the oldest compatibility date': { compatibilityDate: '2024-10-14' },
};

describe('Workers', { concurrency: 3 }, () => {
  for (const [runtime, options] of Object.entries(RUNTIMES)) {
    test(`a client serves sequential and overlapping requests, ${runtime}`, async (t) => {
      const { worker, proxy, keyExists } = await startWorkerFixture(t, options);
      for (const path of ['useModuleClient', 'useMemoizedClient', 'useRequestClient']) {
        proxy.clearCounts();
        const call = () => worker.call(path, { name: 'x' });
        assertExclusive([
          await call(),
          await call(),
          await call(),
          ...(await runConcurrently(20, call)),
        ]);
        assert.equal(proxy.connections, 23);
        assert.equal(await keyExists('x'), false);
      }
      await waitUntil(() => proxy.openConnections === 0);
      assert.equal(worker.log, '');
      assertExclusive(await runConcurrently(8, () => worker.call('useSharedOwner', { name: 'x' })));
    });
  }

  test('each of many overlapping requests keeps one connection, and can re-enter', async (t) => {
    const { worker, proxy } = await startWorkerFixture(t);
    const acquired = await runConcurrently(60, (index) =>
      worker.call('runSteps', { name: `n${index}`, gap: 50 + index }),
    );
    assert.equal(new Set(acquired).size, 1);
    assert.equal(proxy.connections, 60);
    assert.equal((await worker.call('getResourceCounts')).instanceCount, 1);
  });

  for (const answer of [undefined, 'yes', 'no', 'random']) {
    test(`requests exclude each other and re-enter when the probe's result is ${answer ?? 'unmodified'}`, async (t) => {
      const { worker, redis } = await startWorkerFixture(t, {
        bindings: answer && { PROBE: answer },
      });
      for (const path of ['useModuleClient', 'useRequestClient', 'useSharedOwner', 'multiLock']) {
        const call = () => worker.call(path, { name: 'x' });
        const callObject = (index) =>
          worker.call('callDurableObject', { id: `o${index % 4}`, path, name: 'x' });
        const sequential = [await call(), await callObject(0), await call(), await callObject(0)];
        const overlapping = await Promise.all([
          runConcurrently(8, call),
          runConcurrently(4, callObject),
        ]);
        assertExclusive([...sequential, ...overlapping.flat()]);
      }
      await runConcurrently(10, (index) =>
        worker.call('runSteps', { name: `n${index}`, gap: 5 + index }),
      );
      await worker.call('closeWhileHolding', { name: 'x' });
      assert.deepEqual(await redis.call('KEYS', '*'), ['leasehold:token']);
      assert.equal(await worker.call('memory'), 'granted');
      assert.equal(await worker.call('memory'), 'INVALID_ARGUMENT');
    });
  }

  for (const fault of ['trap', 'termination']) {
    test(`a ${fault} in an engine call ends that instance's leases, and no later one`, async (t) => {
      const { worker, keyExists } = await startWorkerFixture(t);
      const holder = worker.call('holdUntilAbort', { name: 'held', ttl: 6_000 });
      await waitUntil(() => keyExists('held'));
      await assert.rejects(worker.call('corruptEngine', { fault }));
      const call = () => worker.call('useModuleClient', { name: 'x' });
      assertExclusive([await call(), ...(await runConcurrently(5, call))]);
      assert.equal((await worker.call('getResourceCounts')).instanceCount, 2);
      assert.equal(await holder, 'LOST');
      assert.equal(await keyExists('held'), true);
    });
  }

  test('re-entry and close() find their request among hundreds of others', async (t) => {
    const { worker, keyExists } = await startWorkerFixture(t);
    const closing = worker.call('closeWhenOpen', { name: 'held' });
    await waitUntil(() => keyExists('held'));
    await runConcurrently(200, (index) => worker.call('run', { name: `n${index}` }));
    assertExclusive(await runConcurrently(8, () => worker.call('useSharedOwner', { name: 'x' })));
    await worker.call('openGate', { gate: 'held' });
    assert.deepEqual(await closing, { held: false, acquired: 1 });
    assert.equal(await keyExists('held'), false);
  });

  test('a lock that is taken inside blockConcurrencyWhile is renewed there', async (t) => {
    const { worker } = await startWorkerFixture(t);
    const input = { id: 'o', path: 'lockInsideBlock', name: 'x', ttl: 3_000 };
    assert.equal(await worker.call('callDurableObject', input), true);
  });

  test('a lease passes from one request to the next by its ticket', async (t) => {
    const { worker, keyExists } = await startWorkerFixture(t);
    const ticket = await worker.call('detach', { name: 'x' });
    assert.equal(await keyExists('x'), true);
    await worker.call('resume', { ticket });
    assert.equal(await keyExists('x'), false);
  });

  test('a lease that outlives its request can be released by a later one', async (t) => {
    const { worker, keyExists } = await startWorkerFixture(t);
    await worker.call('acquireAndStore', { name: 'x' });
    await worker.call('releaseStored');
    assert.equal(await keyExists('x'), false);
  });

  test('a memory: client refuses a second request', async (t) => {
    const { worker } = await startWorkerFixture(t);
    assert.equal(await worker.call('memory'), 'granted');
    assert.equal(await worker.call('memory'), 'INVALID_ARGUMENT');
  });

  test('a caller that disconnects during run still releases', async (t) => {
    const { worker, proxy, redis, keyExists } = await startWorkerFixture(t);
    for (const name of ['runUntilOpen', 'holdUntilOpen']) {
      const caller = request(new URL(name, worker.url), { method: 'POST', agent: false });
      caller.end(JSON.stringify({ name }));
      await waitUntil(() => keyExists(name));
      caller.socket.resetAndDestroy();
      await once(caller, 'error');
    }
    await waitUntil(() => proxy.openConnections <= 1);
    assert.ok((await redis.call('PTTL', 'runUntilOpen')) > 30_000);
    for (const gate of ['holdUntilOpen', 'runUntilOpen']) await worker.call('openGate', { gate });
    await waitUntil(async () => !(await keyExists('runUntilOpen')), { timeout: 20_000 });
    // Without `run`, the same disconnect did end the request.
    await waitUntil(() => proxy.openConnections === 0);
    assert.equal(await keyExists('holdUntilOpen'), true);
  });

  test('Durable Objects share a client, and each reuses one connection', async (t) => {
    const { worker, proxy } = await startWorkerFixture(t);
    const call = (index) =>
      worker.call('callDurableObject', { id: `o${index}`, path: 'useModuleClient', name: 'x' });
    const results = await runConcurrently(20, async (index) => [
      await call(index),
      await call(index),
      await call(index),
    ]);
    assertExclusive(results.flat());
    assert.equal(proxy.connections, 20);
    proxy.clearCounts();
    const callSingleObject = () =>
      worker.call('callDurableObject', { id: 'single', path: 'run', name: 'y' });
    for (let round = 0; round < 5; round++) await callSingleObject();
    assert.equal(proxy.connections, 1);
  });

  test('a Durable Object keeps its connection among thousands of plain requests', async (t) => {
    const { worker, redis } = await startWorkerFixture(t, { url: (_, server) => server.url });
    const countDials = async () =>
      Number((await redis.getInfo('stats')).total_connections_received);
    const callObject = () => worker.call('callDurableObject', { id: 'o', path: 'run', name: 'y' });
    await callObject();
    // Makes the object's connection older than those of most requests.
    await sleep(1_500);
    const dialsBefore = await countDials();
    for (let round = 0; round < 15; round++) {
      await runConcurrently(100, (index) => worker.call('run', { name: `n${index}` }));
      await callObject();
    }
    // One for each plain request, and one for reading the count.
    assert.equal((await countDials()) - dialsBefore, 1_500 + 1);
  });

  test('a Durable Object renews between requests; idle, it has no socket or timer', async (t) => {
    const { worker, proxy, redis, keyExists } = await startWorkerFixture(t, {
      bindings: { COUNT_TIMERS: true },
    });
    const call = (path) =>
      worker.call('callDurableObject', { id: 'o', path, name: 'x', ttl: 3_000 });
    await call('acquireAndStore');
    const holder = await redis.call('HKEYS', 'x');
    const getRenewals = () => proxy.commands.filter((command) => command.includes('renew'));
    await waitUntil(() => getRenewals().length >= 4);
    assert.deepEqual(await redis.call('HKEYS', 'x'), holder);
    assert.ok((await worker.call('getResourceCounts')).timers > 0);
    await call('releaseStored');
    assert.equal(await keyExists('x'), false);
    await waitUntil(() => proxy.openConnections === 0);
    assert.equal((await worker.call('getResourceCounts')).timers, 0);
    assert.ok((await call('run')) > 0);
  });

  const COLD_STARTS = [
    ['a password', 1, ({ url }) => url],
    ['a named user', 2, ({ host, port }) => `redis://worker:other@${host}:${port}`],
    ['another database', 2, ({ url }) => `${url}/3`],
  ];
  for (const [description, roundTrips, url] of COLD_STARTS) {
    test(`round trips from an open socket to a lock, with ${description}: ${roundTrips}`, async (t) => {
      const { worker, proxy, redis } = await startWorkerFixture(t, { url });
      await redis.call('ACL', 'SETUSER', 'worker', 'on', '>other', '~*', '&*', '+@all');
      assert.equal((await redis.getInfo('memory')).number_of_cached_scripts, '0');
      proxy.delay(100);
      assert.ok((await worker.call('abandonHold', { name: 'x' })) > 0);
      assert.deepEqual([proxy.connections, proxy.roundTrips], [1, roundTrips]);
    });
  }

  test('the April 2026 release of workerd serves requests and Durable Objects', async (t) => {
    const redis = await stopAfter(t, startRedis());
    const worker = await stopAfter(
      t,
      startAprilWorker(files, {
        variables: { REDIS_URL: redis.url },
        objects: { OBJECTS: 'Shared' },
      }),
    );
    for (const path of ['useModuleClient', 'useSharedOwner']) {
      const call = () => worker.call(path, { name: 'x' });
      const callObject = (index) =>
        worker.call('callDurableObject', { id: `o${index}`, path, name: 'x' });
      const sequential = [await call(), await call(), await callObject(0)];
      const overlapping = await Promise.all([
        runConcurrently(8, call),
        runConcurrently(4, callObject),
      ]);
      assertExclusive([...sequential, ...overlapping.flat()]);
    }
  });
});
