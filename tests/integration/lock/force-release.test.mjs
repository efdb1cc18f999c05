import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../../support/cluster.mjs';
import {
  assertError,
  CONCURRENT,
  createArray,
  getCommandLines,
  getSubscriberCount,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  matchError,
  openClient,
  startFixture,
  stopAfter,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';
import { FORMAT_1_COMMIT, importRelease } from '../compatibility/release.mjs';

const CHANNEL = 'redisson_lock__channel:leasehold:';
const OPTIONS = { ttl: LONG_DURATION_MS, timeout: LONG_TIMEOUT_MS, wait: LONG_DURATION_MS };
const getWriter = (client) => client.readWriteLock('job').write;
const getLargeSemaphore = (client) => client.semaphore('job', { permits: 2_000 });
/** For each kind: the holder's lockable, the next holder's, and the options of both. */
const KINDS = {
  lock: [(client) => client.lock('job')],
  fenced: [(client) => client.fencedLock('job')],
  fair: [(client) => client.lock('job', { fair: true })],
  write: [getWriter],
  read: [(client) => client.readWriteLock('job').read, getWriter],
  semaphore: [(client) => client.semaphore('job', { permits: 1 })],
  'large lease': [getLargeSemaphore, getLargeSemaphore, { permits: 1_500 }],
  multi: [(client) => client.multiLock(['job', 'other'])],
};

function waitUntilSubscribed(server, count = 1) {
  return waitUntil(async () => (await getSubscriberCount(server, CHANNEL)) === count);
}

/** `timeout` is longer than the test, so only the holder's acknowledgement frees the name. */
async function assertAbortsFirst(lease, revoke, acquireNext) {
  const { signal } = lease;
  const next = acquireNext().then((nextLease) => [signal.aborted, nextLease.token > lease.token]);
  assert.equal(await revoke(), true);
  assert.equal(signal.aborted, true);
  assertError(signal.reason, 'LOST', /force-released/);
  assert.deepEqual(await next, [true, true]);
}

describe('forceRelease aborts the holder before the next grant', CONCURRENT, () => {
  for (const [kind, [getHeld, getNext = getHeld, options]] of Object.entries(KINDS)) {
    for (const isSubscribed of [false, true]) {
      it(`${kind}, ${isSubscribed ? 'after' : 'before'} the holder subscribes`, async (t) => {
        const { server, createOtherClient } = await startFixture(t);
        const lease = await getHeld(createOtherClient(OPTIONS)).acquire({
          renew: false,
          ...options,
        });
        if (isSubscribed) await waitUntilSubscribed(server);
        const revoke = () => getHeld(createOtherClient(OPTIONS)).forceRelease();
        await assertAbortsFirst(lease, revoke, () =>
          getNext(createOtherClient(OPTIONS)).acquire(options),
        );
      });
    }

    it(`${kind}, in memory`, async (t) => {
      const client = openClient(t, 'memory:', OPTIONS);
      const lease = await getHeld(client).acquire(options);
      const revoke = () => getHeld(client).forceRelease();
      await assertAbortsFirst(lease, revoke, () => getNext(client).acquire(options));
    });
  }

  it('on a quorum', async (t) => {
    const servers = await Promise.all(createArray(3, () => stopAfter(t, startRedis())));
    const getLock = () =>
      openClient(t, { quorum: servers.map(({ url }) => url) }, OPTIONS).lock('job');
    const lease = await getLock().acquire();
    await assertAbortsFirst(
      lease,
      () => getLock().forceRelease(),
      () => getLock().acquire(),
    );
  });

  it("for a semaphore's delete()", async (t) => {
    const { createOtherClient } = await startFixture(t);
    const getSemaphore = () => createOtherClient(OPTIONS).semaphore('job', { permits: 1 });
    const lease = await getSemaphore().acquire();
    await assertAbortsFirst(
      lease,
      () => getSemaphore().delete(),
      () => getSemaphore().acquire(),
    );
  });

  for (const [holderLength, callerLength] of [
    [4, 0],
    [0, 4],
    [128, 0],
    [129, 0],
    [200, 200],
  ]) {
    it(`with a prefix of ${holderLength} bytes, and ${callerLength} in the caller`, async (t) => {
      const { server, createOtherClient } = await startFixture(t);
      const key = 'k'.repeat(210);
      const getLock = (length) =>
        createOtherClient({ ...OPTIONS, prefix: key.slice(0, length) }).lock(key.slice(length));
      const lease = await getLock(holderLength).acquire();
      await waitUntil(async () => (await server.call('PUBSUB', 'CHANNELS')).length > 0);
      // The check that follows the subscription.
      await sleep(500);
      const lock = getLock(callerLength);
      await assertAbortsFirst(
        lease,
        () => lock.forceRelease(),
        () => lock.acquire(),
      );
    });
  }

  it('while the cluster node with the subscription is down', async (t) => {
    const cluster = await stopAfter(t, startCluster({ nodeTimeout: LONG_DURATION_MS }));
    const client = openClient(t, cluster.target, OPTIONS);
    const channelNode = await cluster.getPrimary(CHANNEL);
    let name = 'job';
    while ((await cluster.getPrimary(name)) === channelNode) name += '+';
    const lease = await client.lock(name).acquire();
    const lock = openClient(t, cluster.target, OPTIONS).lock(name);
    await lock.inspect();
    await waitUntilSubscribed(channelNode);
    await sleep(500);
    await channelNode.kill();
    await assertAbortsFirst(
      lease,
      () => lock.forceRelease(),
      () => lock.acquire(),
    );
  });
});

describe('forceRelease of an unresponsive holder', CONCURRENT, () => {
  const timeout = 1_000;

  for (const [kind, [getHeld, getNext = getHeld, options]] of Object.entries(KINDS)) {
    it(`${kind}: frees the name after timeout`, async (t) => {
      const { createOtherClient } = await startFixture(t);
      (await getHeld(createOtherClient(OPTIONS)).acquire(options)).detach();
      const client = createOtherClient({ timeout });
      const startTime = performance.now();
      assert.equal(await getHeld(client).forceRelease(), true);
      assert.ok(performance.now() - startTime >= timeout - 2);
      assert.ok(await getNext(client).tryAcquire(options));
    });
  }

  it('frees a lock of release 0.1.0', async (t) => {
    const { server, createOtherClient } = await startFixture(t);
    const previous = (await importRelease(FORMAT_1_COMMIT)).connect(server.url, OPTIONS);
    const lease = await previous.lock('job').acquire();
    const lock = createOtherClient({ timeout }).lock('job');
    assert.equal(await lock.forceRelease(), true);
    assert.ok(await lock.tryAcquire());
    await assert.rejects(lease.extend(), { code: 'LOST' });
    await previous.close();
  });

  it('leaves only an expiring key if the caller disconnects', async (t) => {
    const { server, proxy, createClient, createOtherClient } = await startFixture(t);
    (await createOtherClient(OPTIONS).lock('job').acquire()).detach();
    const forcing = createClient({ timeout })
      .lock('job')
      .forceRelease()
      .catch(matchError('UNAVAILABLE'));
    await waitUntil(async () => (await server.call('PTTL', 'job')) <= timeout);
    await proxy.stop();
    await waitUntilReleased(server, 'job');
    await forcing;
  });

  for (const kind of ['read', 'semaphore']) {
    it(`${kind}: one placeholder replaces 1,000 holders, of which inspect lists a part`, async (t) => {
      const { createOtherClient } = await startFixture(t);
      const isRead = kind === 'read';
      const getHeld = isRead
        ? KINDS.read[0]
        : (client) => client.semaphore('job', { permits: 1_000 });
      const held = getHeld(createOtherClient(OPTIONS));
      const leases = await Promise.all(createArray(1_000, () => held.acquire()));
      const client = createOtherClient({ timeout: 3_000 });
      const { holders } = await getHeld(client).inspect();
      assert.ok(holders.length > 200 && holders.length <= 500, `${holders.length} holders`);
      const next = (isRead ? getWriter : getHeld)(createOtherClient(OPTIONS)).acquire();
      const heldCount = next.then(() => leases.filter((lease) => lease.held).length);
      assert.equal(await getHeld(client).forceRelease(), true);
      assert.equal(await heldCount, 0);
    });
  }
});

describe('a shared acquire that is force-released before its resend', CONCURRENT, () => {
  /** Resolves with the resend's lease, which coexists with the first request's placeholder. */
  async function forceReleaseFirstRequest(t, getLockable, options) {
    const { proxy, createClient, createOtherClient } = await startFixture(t);
    const [holder, other] = [createClient(OPTIONS), getLockable(createOtherClient(OPTIONS))];
    // With no replies, the first request runs only if the server has its script.
    await getLockable(holder).run(() => {}, options);
    proxy.blackHole('replies');
    const acquiring = getLockable(holder).acquire(options);
    await waitUntil(async () => (await other.inspect()).held);
    const forcing = other.forceRelease();
    await waitUntil(async () => (await other.inspect()).remaining <= LONG_TIMEOUT_MS);
    proxy.reset();
    await proxy.restore();
    return { lease: await acquiring, forcing, other };
  }

  for (const [kind, getLockable, options] of [
    ['read', KINDS.read[0]],
    ['semaphore', (client) => client.semaphore('job', { permits: 2 })],
    ['large lease', getLargeSemaphore, { permits: 500 }],
  ]) {
    it(`${kind}: releases the placeholder with the lease`, async (t) => {
      const { lease, forcing, other } = await forceReleaseFirstRequest(t, getLockable, options);
      await lease.release();
      assert.equal(
        await withTimeout(LONG_TIMEOUT_MS / 3, forcing, 'the placeholder to be released'),
        true,
      );
      assert.equal((await other.inspect()).held, false);
    });

    it(`${kind}: loses no permit to a second forced release`, async (t) => {
      const { lease, forcing, other } = await forceReleaseFirstRequest(t, getLockable, options);
      const { permits } = await other.inspect();
      assert.deepEqual(await Promise.all([forcing, other.forceRelease()]), [true, true]);
      assert.equal(lease.held, false);
      assert.ok(await other.tryAcquire(permits && { permits }));
    });
  }
});

it('a grant that is read after its placeholder has expired is not delivered', async (t) => {
  const { server, proxy, createClient } = await startFixture(t);
  const lock = createClient({ ttl: LONG_DURATION_MS, timeout: 1_000 }).lock('job');
  await lock.run(() => {});
  proxy.blackHole('replies');
  const acquiring = lock.acquire({ wait: LONG_DURATION_MS });
  await waitUntil(() => server.call('EXISTS', 'job'));
  await proxy.restore();
  // Blocks this process, with the reply unread, while another takes the lock.
  const script = `
    const locks = require('leasehold').connect('${server.url}', { timeout: 1000, restartGuard: false });
    locks.lock('job').forceRelease().then(() => locks.lock('job').run((lease) => console.log(lease.token)));`;
  const output = execFileSync(process.execPath, ['-e', script], {
    cwd: import.meta.dirname,
    encoding: 'utf8',
  });
  assert.ok((await acquiring).token > Number(output));
});

describe('the subscription to forced releases', CONCURRENT, () => {
  it('is not created for a short lease', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const lock = createClient().lock('job');
    await lock.run(() => {});
    await sleep(1_000);
    assert.deepEqual(getCommandLines(proxy, /^subscribe/i), []);
  });

  it('is shared by all leases, and ends with the last', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const group = await createClient(OPTIONS).multiLock(createArray(100, String)).acquire();
    await waitUntilSubscribed(server);
    await group.release();
    await waitUntilSubscribed(server, 0);
    assert.equal(getCommandLines(proxy, /^subscribe/i).length, 1);
  });

  it('is replaced by polling if the server refuses it', async (t) => {
    const { server, createOtherClient } = await startFixture(t);
    await server.call('ACL', 'SETUSER', 'default', '-subscribe');
    const lease = await createOtherClient(OPTIONS).lock('job').acquire();
    await sleep(1_000);
    const lock = createOtherClient(OPTIONS).lock('job');
    await assertAbortsFirst(
      lease,
      () => lock.forceRelease(),
      () => lock.acquire(),
    );
  });
});
