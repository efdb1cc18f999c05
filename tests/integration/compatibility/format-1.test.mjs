// Interoperability with the previous release: on the same names, with its data and its tickets.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'leasehold';
import {
  addCleanup,
  assertIncreasing,
  assertWokenByMessage,
  createArray,
  createUniqueName,
  getConflictingKind,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  MEDIUM_TTL_MS,
  openLongWaitClient,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { FORMAT_1_COMMIT, importRelease } from './release.mjs';

const server = useSharedServer();
const previousRelease = await importRelease(FORMAT_1_COMMIT);
assert.notEqual(previousRelease.connect, connect);
const CONFLICT = { code: 'NAME_CONFLICT', message: /adopt: true.*0\.1\.0/ };

function openClients(t) {
  const previous = previousRelease.connect(server.url, {
    timeout: 20_000,
    wait: LONG_TIMEOUT_MS,
    ttl: LONG_DURATION_MS,
  });
  addCleanup(t, () => previous.close());
  return { previous, current: openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS }) };
}

for (const [first, second] of [
  ['previous', 'current'],
  ['current', 'previous'],
]) {
  describe(`the ${first} build, then the ${second} one`, { concurrency: 4 }, () => {
    for (const kind of Object.keys(LOCKABLE_FACTORIES)) {
      it(`${kind}: excludes it, and wakes it by message`, (t) =>
        assertWokenByMessage(async () => {
          const [name, clients] = [createUniqueName(), openClients(t)];
          if (kind === 'permits') await clients.current.permits(name).trySet(1);
          const lease = await LOCKABLE_FACTORIES[kind](clients[first], name).acquire();
          const other = LOCKABLE_FACTORIES[getConflictingKind(kind)](clients[second], name);
          assert.equal(await other.tryAcquire(), null);
          async function wait() {
            const { token } = await other.acquire();
            if (kind !== 'permits' && kind !== 'multi') assertIncreasing([lease.token, token]);
          }
          return { client: clients[second], wait, release: () => lease.release() };
        }));

      if (kind === 'permits') continue;
      it(`${kind}: gives it a ticket that resumes once`, async (t) => {
        const [name, clients] = [createUniqueName(), openClients(t)];
        const original = await LOCKABLE_FACTORIES[kind](clients[first], name).acquire();
        const ticket = original.detach();
        const lease = await clients[second].resume(ticket);
        assert.deepEqual([lease.token, lease.owner], [original.token, original.owner]);
        await assert.rejects(clients[first].resume(ticket), { code: 'LOST' });
        await lease.extend();
        const other = LOCKABLE_FACTORIES[getConflictingKind(kind)](clients[first], name);
        assert.equal(await other.tryAcquire(), null);
        await lease.release();
        await other.run(() => {});
      });
    }

    it('latch: opens it by message, and leaves no marker', (t) =>
      assertWokenByMessage(async () => {
        const [name, clients] = [createUniqueName(), openClients(t)];
        await clients.current.latch(name).trySet(2);
        await clients[second].latch(name).countDown();
        async function wait() {
          await clients[second].latch(name).wait();
          assert.equal(await server.call('EXISTS', name, `leasehold_marker:{${name}}`), 0);
        }
        return {
          client: clients[second],
          wait,
          release: () => clients[first].latch(name).countDown(),
        };
      }));

    for (const kind of ['semaphore', 'permits']) {
      it(`${kind}: does not starve its large request with small ones`, async (t) => {
        const [name, clients] = [createUniqueName(), openClients(t)];
        if (kind === 'permits') await clients.current.permits(name).trySet(3);
        async function runWithPermits(client, permits, action) {
          if (kind === 'semaphore') {
            return client.semaphore(name, { permits: 3 }).run(action, { permits });
          }
          await client.permits(name).acquire(permits);
          await action();
          await client.permits(name).release(permits);
        }
        let [isStopped, activeCount] = [false, 0];
        const loops = createArray(6, async (index) => {
          while (!isStopped) {
            await runWithPermits(clients[first], 1, async () => {
              activeCount++;
              await sleep(15 + 4 * index);
              activeCount--;
            });
          }
        });
        try {
          for (let round = 0; round < 3; round++) {
            await waitUntil(() => activeCount > 1, { interval: 2 });
            await runWithPermits(clients[second], 3, () => assert.equal(activeCount, 0));
          }
        } finally {
          isStopped = true;
          await Promise.all(loops);
        }
        assert.equal(await server.call('EXISTS', `leasehold_next:{${name}}`), 0);
      });
    }

    it('semaphore: has its expired permits reclaimed', async (t) => {
      const [name, clients] = [createUniqueName(), openClients(t)];
      const getSemaphore = (build) => clients[build].semaphore(name, { permits: 1000 });
      (await getSemaphore(first).acquire({ permits: 700, ttl: MEDIUM_TTL_MS })).detach();
      await getSemaphore(second).run(() => {}, { permits: 1000 });
      assert.equal((await getSemaphore(first).inspect()).available, 1000);
    });
  });
}

describe("the previous release's data", { concurrency: true }, () => {
  it('permits and a latch are rejected, and then adopted with their counts', async (t) => {
    const [permits, latch, { previous, current }] = [
      createUniqueName(),
      createUniqueName(),
      openClients(t),
    ];
    await previous.permits(permits).trySet(10);
    await previous.permits(permits).acquire(3);
    await previous.latch(latch).trySet(3);
    await assert.rejects(current.permits(permits).acquire(), CONFLICT);
    await assert.rejects(current.latch(latch).countDown(), CONFLICT);
    assert.equal(await current.permits(permits, { adopt: true }).available(), 7);
    assert.equal(await current.latch(latch, { adopt: true }).count(), 3);
    await current.permits(permits).acquire(2);
    await previous.permits(permits).release(3);
    assert.equal(await current.permits(permits).drain(), 8);
    assert.equal(await previous.latch(latch).countDown(), 2);
    assert.equal(await current.latch(latch).countDown(), 1);
  });

  it('a semaphore needs its total or adopt, and keeps its holders', async (t) => {
    const [name, { previous, current }] = [createUniqueName(), openClients(t)];
    const lease = await previous.semaphore(name, { permits: 5 }).acquire({ permits: 2 });
    await assert.rejects(current.semaphore(name, { permits: 9 }).setPermits(9), CONFLICT);
    await current.semaphore(name, { permits: 5 }).run(() => {}, { permits: 3 });
    await current.semaphore(name, { permits: 9, adopt: true }).setPermits(9);
    await lease.release();
    await current.semaphore(name, { permits: 9 }).run(() => {}, { permits: 9 });
  });

  it('a large semaphore stays shared, and a large ticket resumes', async (t) => {
    const [name, { previous, current }] = [createUniqueName(), openClients(t)];
    const [previousSemaphore, currentSemaphore] = [previous, current].map((client) =>
      client.semaphore(name, { permits: 20_000 }),
    );
    const resumed = await current.resume(
      (await previousSemaphore.acquire({ permits: 10_000 })).detach(),
    );
    await assert.rejects(currentSemaphore.acquire({ permits: 10_000 }), /at most 1000 permits/);
    for (let index = 0; index < 10; index++) await currentSemaphore.acquire({ permits: 1000 });
    assert.equal(await previousSemaphore.tryAcquire(), null);
    assert.deepEqual(
      (await currentSemaphore.inspect()).holders.map(({ count }) => count),
      [10_000, ...Array(10).fill(1000)],
    );
    await resumed.extend();
    await resumed.release();
    assert.notEqual(await previousSemaphore.tryAcquire({ permits: 10_000 }), null);
  });

  it('a total that it lowers is not treated as a lost key', async (t) => {
    const [name, { previous, current }] = [createUniqueName(), openClients(t)];
    await current.semaphore(name, { permits: 3 }).run(() => {});
    await previous.semaphore(name, { permits: 3 }).setPermits(2);
    await assert.rejects(current.semaphore(name, { permits: 3 }).acquire(), CONFLICT);
    await current.semaphore(name, { permits: 2 }).run(() => {}, { permits: 2 });
  });

  it('a ticket for a name in braces resumes', async (t) => {
    const [name, { previous, current }] = [`{${createUniqueName()}}`, openClients(t)];
    const semaphore = previous.semaphore(name, { permits: 1 });
    await (await current.resume((await semaphore.acquire()).detach())).release();
    assert.equal((await semaphore.inspect()).available, 1);
  });
});
