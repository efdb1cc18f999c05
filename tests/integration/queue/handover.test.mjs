// A release that grants the lock to the head of the queue.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  addCleanup,
  assertError,
  assertIncreasing,
  getCommands,
  getUsedMemory,
  LONG_DURATION_MS,
  startTestProxy,
  stopAfter,
  trackPromise,
  waitForLoss,
  waitUntilBlocked,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startReplicated } from '../../support/topologies.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';
import {
  acquireAfterWaiting,
  causeHandover,
  enqueueWaiter,
  MAX_HANDOVER_DELAY_MS,
  NAME,
  openQueueClient,
  waitUntilNothingRemains,
} from './fixture.mjs';

/** The arguments of `causeHandover`, for a waiter behind a proxy. */
async function createScenario(t, server, acquireOptions) {
  const proxy = await startTestProxy(t, server);
  const client = openQueueClient(t, proxy.url);
  addCleanup(t, () => proxy.restore());
  const waiterLock = { acquire: () => client.lock(NAME).acquire(acquireOptions) };
  return { server, target: server.url, proxy, client, waiterLock };
}

describe('a handover', { concurrency: 3 }, () => {
  it("takes no request, and has the waiter's whole ttl", async (t) => {
    const ttl = 2 * LONG_DURATION_MS;
    const server = await stopAfter(t, startRedis());
    const { waiting, previousToken } = await causeHandover(
      t,
      await createScenario(t, server, { ttl }),
    );
    const lease = await withTimeout(10_000, waiting, 'the handover');
    assertIncreasing([previousToken, lease.token]);
    assert.deepEqual(await server.call('HKEYS', NAME), [lease.owner]);
    const keyTtl = await server.call('PTTL', NAME);
    assert.ok(lease.remaining < keyTtl && keyTtl <= ttl, `${lease.remaining}, ${keyTtl}`);
    assert.ok(lease.remaining > 0.98 * ttl, `${lease.remaining}`);
  });

  it('counts only once the replicas have acknowledged it', async (t) => {
    const group = await stopAfter(t, startReplicated({ proxied: true }));
    const [primary, replica] = group.servers;
    const scenario = await createScenario(t, primary, { replicaTimeout: 20_000 });
    const { waiting } = await causeHandover(t, scenario);
    const link = group.getReplicationLink(replica);
    link.stall();
    await scenario.proxy.restore();
    await waitUntilBlocked(primary);
    assert.equal(waiting.settled, false);
    link.restore();
    const { owner } = await waiting;
    assert.deepEqual(await replica.call('HKEYS', NAME), [owner]);
  });

  it('is refused if the eviction guard would refuse an attempt', async (t) => {
    const server = await stopAfter(t, startRedis());
    await server.call('SETRANGE', 'padding', 30_000_000, 'x');
    await server.call(
      'CONFIG',
      'SET',
      'maxmemory',
      Math.round((await getUsedMemory(server)) / 0.95),
    );
    const { proxy, waiterLock } = await createScenario(t, server);
    const [lock, otherLock] = [0, 1].map(() => openQueueClient(t, server.url).lock(NAME));
    const lease = await acquireAfterWaiting(server, lock, otherLock);
    const { waiting } = await enqueueWaiter(server, () =>
      waiterLock.acquire().catch((error) => error),
    );
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    proxy.clearCounts();
    // The waiter's next request carries an INFO, and makes it eligible for a handover.
    await waitUntil(() => getCommands(proxy, 'INFO').length > 0, { interval: 5 });
    await lease.release();
    assert.equal((await waiting).code, 'UNSAFE_SERVER');
  });

  it('is released if the waiter closes before the notice arrives', async (t) => {
    const server = await stopAfter(t, startRedis());
    const scenario = await createScenario(t, server);
    const injectFault = () => scenario.proxy.blackHole('replies');
    const { waiting } = await causeHandover(t, { ...scenario, injectFault });
    const closing = scenario.client.close();
    await assert.rejects(waiting, { code: 'CLOSED' });
    await scenario.proxy.restore();
    await closing;
    assert.equal(await server.call('EXISTS', NAME), 0);
    await waitUntilNothingRemains(server);
  });

  it('is found by the next request if the notice is lost', async (t) => {
    const server = await stopAfter(t, startRedis());
    const scenario = await createScenario(t, server);
    const injectFault = () => scenario.proxy.blackHole('replies');
    const { waiting, previousToken } = await causeHandover(t, { ...scenario, injectFault });
    scenario.proxy.reset();
    await scenario.proxy.restore();
    const lease = await waiting;
    assertIncreasing([previousToken, lease.token]);
    await lease.release();
    await waitUntilNothingRemains(server);
  });

  it('that is force-released in flight ends before the next grant', async (t) => {
    const server = await stopAfter(t, startRedis());
    const scenario = await createScenario(t, server);
    const injectFault = () => scenario.proxy.blackHole('replies');
    const { waiting } = await causeHandover(t, { ...scenario, injectFault });
    const [holder] = await server.call('HKEYS', NAME);
    const lock = openQueueClient(t, server.url).lock(NAME);
    const forcing = trackPromise(lock.forceRelease());
    await waitUntil(async () => (await server.call('HEXISTS', NAME, holder)) === 0);
    await scenario.proxy.restore();
    const lease = await waiting;
    await forcing;
    // A waiter that had sent another request ignores the notice, and is granted after the force.
    if (await server.call('HEXISTS', NAME, holder)) return assert.ok(lease.held);
    assert.equal(lease.held, false);
    assertError(await waitForLoss(lease), 'LOST');
  });

  // PUBLISH counts only its own node's subscribers, although every node gets the message.
  it('is not announced to a subscriber on another node without being made', async (t) => {
    const cluster = await stopAfter(t, startCluster({ primaries: 2, nodeTimeout: 60_000 }));
    const primary = await cluster.getPrimary(NAME);
    const [lock, otherLock] = [0, 1].map(() => openQueueClient(t, cluster.target).lock(NAME));
    const [clientId, notices] = ['0123456789abcdef', []];
    const otherNode = cluster.servers.find((server) => server !== primary);
    const subscriber = await otherNode.connect((message) => notices.push(message.at(-1)));
    t.after(subscriber.close);
    await subscriber.call('SUBSCRIBE', `redisson_lock__channel:{${NAME}}:leasehold:${clientId}`);

    for (let serial = 1; serial <= 3; serial++) {
      const lease = await acquireAfterWaiting(primary, lock, otherLock);
      const [counterKey] = await primary.call('KEYS', 'leasehold:token:{*}');
      const [seconds, microseconds] = (await primary.call('TIME')).map(Number);
      const requestTime = seconds * 1_000 + Math.floor(microseconds / 1_000);
      const score = 2 ** 52 + requestTime + MAX_HANDOVER_DELAY_MS;
      const waiter = `${clientId}:${serial} 1 ${LONG_DURATION_MS}`;
      await primary.call('ZADD', `${counterKey}:queue:${NAME}`, 1, waiter, score, `@${waiter}`);
      await lease.release();
      const notice = await waitUntil(() =>
        notices.find((text) => `${text}`.startsWith(`${serial} `)),
      );
      assert.equal(notice, `${serial} wake`);
      assert.equal(await primary.call('EXISTS', NAME), 0);
    }
  });
});
