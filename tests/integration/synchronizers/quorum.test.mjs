import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect } from 'leasehold';
import { getCases } from '../../conformance/suite.mjs';
import {
  addCleanup,
  assertIncreasing,
  assertWokenByMessage,
  createUniqueName,
  getConflictingKind,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  MEDIUM_TTL_MS,
  openClient,
  openLongWaitClient,
  stopAfter,
  trackPromise,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startQuorum } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** With these, a call that waited for an unresponsive server would outlast the test. */
const NO_TIMEOUTS = {
  timeout: LONG_DURATION_MS,
  connectTimeout: LONG_DURATION_MS,
  ttl: LONG_DURATION_MS,
};
const SUPPORTED_KINDS = ['lock', 'read', 'write', 'multi'];

async function setUp(t, size, options = NO_TIMEOUTS) {
  const quorum = await stopAfter(t, startQuorum(size, { proxied: true }));
  const [client, otherClient] = [0, 1].map(() => openClient(t, quorum.target, options));
  const { servers } = quorum;
  addCleanup(t, async () => {
    for (const server of servers) await server.proxy.restore();
  });
  const getCopyCounts = (name) => Promise.all(servers.map((server) => server.call('EXISTS', name)));
  const waitForCopies = (name, expected) =>
    waitUntil(async () => (await getCopyCounts(name)).join() === expected.join());
  return {
    client,
    otherClient,
    servers,
    proxies: servers.map(({ proxy }) => proxy),
    waitForCopies,
  };
}

describe('a quorum', { concurrency: 6, timeout: 180_000 }, () => {
  for (const [state, injectFault] of [
    ['stopped', (proxy) => proxy.stop()],
    ['unresponsive', (proxy) => proxy.blackHole()],
  ]) {
    it(`does not wait for a minority that is ${state}`, async (t) => {
      const { client, otherClient, proxies } = await setUp(t, 5);
      injectFault(proxies[0]);
      await client.lock('warm').run(() => {});
      injectFault(proxies[3]);
      for (const kind of SUPPORTED_KINDS) {
        const [lock, otherLock] = [
          LOCKABLE_FACTORIES[kind](client, kind),
          LOCKABLE_FACTORIES[getConflictingKind(kind)](otherClient, kind),
        ];
        const lease = await lock.acquire();
        assert.equal(await otherLock.tryAcquire(), null);
        assert.equal((await otherLock.inspect()).held, true);
        await lease.extend();
        const waiting = otherLock.run(({ token }) => token);
        await lease.release();
        assertIncreasing([lease.token, await waiting]);
      }
    });
  }

  it('cleans up on a slow server, after a grant and after a failed attempt', async (t) => {
    const { client, servers, proxies, waitForCopies } = await setUp(t, 3);
    await client.lock('warm').run(() => waitForCopies('warm', [1, 1, 1]));
    proxies[2].blackHole('replies');
    await client.lock('granted').run(() => waitForCopies('granted', [1, 1, 1]));
    for (const server of servers.slice(0, 2))
      await server.call('SET', 'taken', 'x', 'PX', LONG_DURATION_MS);
    assert.equal(await client.lock('taken').tryAcquire(), null);
    await proxies[2].restore();
    await client.lock('marker').run(() => waitForCopies('marker', [1, 1, 1]));
    await waitForCopies('granted', [0, 0, 0]);
    await waitForCopies('taken', [1, 1, 0]);
  });

  it('cleans up on a server that was disconnected during the release', async (t) => {
    const { client, proxies, waitForCopies } = await setUp(t, 3);
    const lease = await client.lock('name').acquire();
    await waitForCopies('name', [1, 1, 1]);
    proxies[1].stop();
    await lease.release();
    await proxies[1].restore();
    await waitForCopies('name', [0, 0, 0]);
  });

  it('is unavailable without a majority, and keeps nothing on the rest', async (t) => {
    const { client, proxies, waitForCopies } = await setUp(t, 4, { ttl: LONG_DURATION_MS });
    for (const proxy of proxies.slice(2)) proxy.stop();
    const unavailable = { code: 'UNAVAILABLE', message: /of 4 servers/ };
    await assert.rejects(client.lock('name').tryAcquire(), unavailable);
    await assert.rejects(client.lock('name').acquire({ wait: 2_000 }), unavailable);
    await waitForCopies('name', [0, 0, 0, 0]);
  });

  it('leaves no key after a cancellation during a vote', async (t) => {
    const { client, proxies, waitForCopies } = await setUp(t, 3);
    await client.lock('warm').run(() => waitForCopies('warm', [1, 1, 1]));
    for (const proxy of proxies.slice(1)) proxy.blackHole('replies');
    const controller = new AbortController();
    const acquiring = trackPromise(client.lock('name').acquire({ signal: controller.signal }));
    await waitForCopies('name', [1, 1, 1]);
    controller.abort();
    await assert.rejects(acquiring, { name: 'AbortError' });
    for (const proxy of proxies) await proxy.restore();
    await waitForCopies('name', [0, 0, 0]);
  });

  it('survives lost replies from every server', async (t) => {
    const { client, proxies, waitForCopies } = await setUp(t, 3);
    await client.lock('warm').run(() => waitForCopies('warm', [1, 1, 1]));
    const dropReplies = (pattern) =>
      Promise.all(proxies.map((proxy) => proxy.dropNextReply(pattern)));
    const [, lease] = await Promise.all([dropReplies(/^EVAL/), client.lock('name').acquire()]);
    await Promise.all([dropReplies(/^HDEL name/), lease.release()]);
    await waitForCopies('name', [0, 0, 0]);
  });

  it('counts the lease from the first request, less the drift', async (t) => {
    const { client, servers, proxies } = await setUp(t, 3);
    await client.ready();
    for (const proxy of proxies) proxy.delay({ replies: 500 });
    const lease = await client.lock('name').acquire({ ttl: 60_000, renew: false });
    const serverTtls = await Promise.all(servers.map((server) => server.call('PTTL', 'name')));
    assert.ok(lease.remaining < serverTtls.sort((a, b) => a - b)[1]);
    assert.ok(lease.remaining < 60_000 - 500 - 60_000 / 1_000);
  });

  it('keeps a lease while a majority has it, and loses it otherwise', async (t) => {
    const { client, servers, proxies, waitForCopies } = await setUp(t, 3);
    const [deletedLease, partitionedLease] = await client.tryAcquireEach(['gone', 'unheard'], {
      ttl: MEDIUM_TTL_MS,
    });
    await waitForCopies('gone', [1, 1, 1]);
    await servers[0].call('DEL', 'gone');
    await deletedLease.extend();
    await servers[1].call('DEL', 'gone');
    await assert.rejects(deletedLease.extend(), { code: 'LOST' });
    proxies[0].stop();
    const { renewals } = client.stats().counters;
    await waitUntil(() => client.stats().counters.renewals > renewals + 3);
    assert.equal(partitionedLease.held, true);
    proxies[1].stop();
    await waitUntil(() => partitionedLease.signal.aborted);
  });

  for (const kind of ['lock', 'write']) {
    it(`${kind}: tokens increase over differing majorities, with one clock far ahead`, async (t) => {
      const { client, otherClient, servers, proxies } = await setUp(t, 3);
      const futureToken = (Date.now() + 86_400_000) * 1_000;
      await servers[0].call('SET', 'leasehold:token', futureToken);
      const tokens = [futureToken];
      for (const [round, stoppedIndex] of [2, 0, 1, 2, 1, 0].entries()) {
        proxies[stoppedIndex].stop();
        await LOCKABLE_FACTORIES[kind](round % 2 ? client : otherClient, 'name').run(({ token }) =>
          tokens.push(token),
        );
        await proxies[stoppedIndex].restore();
      }
      assertIncreasing(tokens);
    });
  }

  it('releases in a split vote, and acquires when another client releases', async (t) => {
    const { client, servers, waitForCopies } = await setUp(t, 3);
    for (const [index, server] of servers.slice(0, 2).entries()) {
      await server.call('HSET', 'name', `other:${index}`, 1);
      await server.call('PEXPIRE', 'name', LONG_DURATION_MS);
    }
    assert.equal(await client.lock('name').tryAcquire(), null);
    await waitForCopies('name', [1, 1, 0]);
    const waiting = trackPromise(client.lock('name').acquire());
    await waitUntil(() => client.stats().gauges.subscriptions > 0);
    await servers[0].call('DEL', 'name');
    await waiting;
    assert.deepEqual(await servers[1].call('HKEYS', 'name'), ['other:1']);
  });

  it('does not wait for an unresponsive server to decide a split vote', async (t) => {
    const { client, servers, proxies, waitForCopies } = await setUp(t, 3);
    await servers[0].call('SET', 'name', 'foreign', 'PX', LONG_DURATION_MS);
    proxies[2].blackHole();
    assert.equal(await client.lock('name').tryAcquire(), null);
    await waitForCopies('name', [1, 0, 0]);
  });

  for (const [state, faultCommand, code] of [
    ['is full', ['CONFIG', 'SET', 'maxmemory', 1], 'SERVER'],
    ['has a foreign key', ['SET', 'name', 'foreign'], 'NAME_CONFLICT'],
  ]) {
    it(`tolerates a minority that ${state}, and reports a majority`, async (t) => {
      const { client, servers } = await setUp(t, 3);
      await servers[0].call(...faultCommand);
      await client.lock('name').run((lease) => lease.extend());
      await waitUntilReleased(servers[1], 'name');
      await servers[1].call(...faultCommand);
      await assert.rejects(client.lock('name').acquire(), { code });
      await client.lock('marker').inspect();
      await waitUntilReleased(servers[2], 'name');
    });
  }

  it('does not count the vote of a server that has just restarted', async (t) => {
    const { client, otherClient, servers, waitForCopies } = await setUp(t, 3);
    await otherClient.lock('warm').run(() => waitForCopies('warm', [1, 1, 1]));
    const lease = await client.lock('name').acquire();
    await waitForCopies('name', [1, 1, 1]);
    // A holder that detected the restart would release the lock.
    lease.detach();
    await servers[2].call('DEL', 'name');
    await servers[1].restart();
    const nullIfUnsafe = (error) => (error.code === 'UNSAFE_SERVER' ? null : Promise.reject(error));
    assert.equal(
      await otherClient.lock('name').tryAcquire({ wait: MEDIUM_TTL_MS }).catch(nullIfUnsafe),
      null,
    );
    await waitForCopies('name', [1, 0, 0]);
  });

  it('refuses one server under two addresses or databases', async (t) => {
    const { servers, proxies } = await setUp(t, 2);
    const [a, b] = servers.map(({ url }) => url);
    const duplicateError = { code: 'INVALID_ARGUMENT', message: /twice|same server/ };
    assert.throws(() => connect({ quorum: [a, b, `${a}/1`] }), duplicateError);
    proxies[1].blackHole();
    const client = openLongWaitClient(t, { quorum: [a, proxies[1].url, proxies[0].url] });
    await assert.rejects(client.lock('name').acquire({ ttl: LONG_DURATION_MS }), duplicateError);
    await assert.rejects(client.ready(), duplicateError);
    await waitUntilReleased(servers[0], 'name');
  });
});

describe('a healthy quorum', () => {
  let quorum;
  before(async () => {
    quorum = await startQuorum(3);
  });
  after(() => quorum.stop());

  it('rejects the kinds that are unsafe on a quorum, with the reason', async (t) => {
    const client = openLongWaitClient(t, quorum.target);
    for (const [call, message] of [
      [() => client.fencedLock('a').acquire(), /own counter/],
      [() => client.lock('a', { fair: true }).acquire(), /order of arrival/],
      [() => client.semaphore('a', { permits: 2 }).acquire(), /more holders/],
      [() => client.permits('a').release(), /drift apart/],
      [() => client.latch('a').wait(), /drift apart/],
    ]) {
      await assert.rejects(async () => call(), { code: 'INVALID_ARGUMENT', message });
    }
  });

  it('may be made of Sentinel groups that share a name', () => {
    const groups = quorum.servers.map(({ url }) => ({ sentinels: [url], name: 'mymaster' }));
    assert.doesNotThrow(() => connect({ quorum: groups }).close());
    assert.throws(() => connect({ quorum: [...groups, groups[0]] }), { code: 'INVALID_ARGUMENT' });
  });

  it('wakes a waiter by message', (t) =>
    assertWokenByMessage(async () => {
      const [name, client] = [createUniqueName(), openLongWaitClient(t, quorum.target)];
      const lease = await openLongWaitClient(t, quorum.target)
        .lock(name)
        .acquire({ ttl: LONG_DURATION_MS });
      return { client, wait: () => client.lock(name).acquire(), release: () => lease.release() };
    }));

  for (const kind of SUPPORTED_KINDS) {
    it(`keeps a ${kind} lease through a rolling restart`, async (t) => {
      const { client, servers, waitForCopies } = await setUp(t, 3, { ttl: MEDIUM_TTL_MS });
      const lease = await LOCKABLE_FACTORIES[kind](client, 'name').acquire();
      for (const server of servers) {
        await waitForCopies('name', [1, 1, 1]);
        await server.restart();
      }
      await waitForCopies('name', [1, 1, 1]);
      await lease.extend();
      await lease.release();
      await waitForCopies('name', [0, 0, 0]);
    });
  }

  it('does not restore a lease that a majority has lost', async (t) => {
    const { client, servers, waitForCopies } = await setUp(t, 3, { ttl: MEDIUM_TTL_MS });
    const lease = await client.lock('name').acquire();
    await waitForCopies('name', [1, 1, 1]);
    await Promise.all(servers.slice(1).map((server) => server.call('DEL', 'name')));
    await waitUntil(() => lease.signal.aborted);
    await waitForCopies('name', [0, 0, 0]);
  });

  it('has one holder at a time when votes race', async (t) => {
    const { servers } = await stopAfter(t, startQuorum(3, { proxied: true }));
    const [tokens, activeLeases] = [[], new Set()];
    // Each client has lower latency to a different server, so that votes split.
    const clients = servers.map((nearServer) =>
      connect(
        { quorum: servers.map((server) => (server === nearServer ? server : server.proxy).url) },
        NO_TIMEOUTS,
      ),
    );
    for (const { proxy } of servers) proxy.delay(2);
    async function checkExclusive(lease) {
      assert.equal(activeLeases.add(lease).size, 1);
      tokens.push(lease.token);
      await nextTurn();
      activeLeases.delete(lease);
    }
    try {
      for (let round = 0; round < 10; round++) {
        await Promise.all(clients.map((client) => client.lock('name').run(checkExclusive)));
      }
    } finally {
      await Promise.all(clients.map((client) => client.close()));
    }
    assertIncreasing(tokens);
  });

  describe('conformance', { concurrency: true }, () => {
    for (const { name, run } of getCases({ quorum: [] })) {
      it(name, () => run({ connect, target: quorum.target }));
    }
  });
});
