// A semaphore, permits or a latch changes only an integer that it created or `adopt` names.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  createUniqueName,
  openLongWaitClient,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const server = useSharedServer();
const CONFLICT = { code: 'NAME_CONFLICT', message: /adopt: true/ };
const CHANGES = {
  semaphore: [['acquire'], ['setPermits', 3], ['forceRelease'], ['delete']],
  permits: [['acquire'], ['release'], ['add', -1], ['drain'], ['trySet', 1], ['delete']],
  latch: [['countDown'], ['trySet', 1], ['delete']],
};

function createSynchronizer(client, kind, name, options) {
  return client[kind](name, kind === 'semaphore' ? { permits: 3, ...options } : options);
}

const listKeys = (name) => server.call('KEYS', `*{${name}}*`);
const waitUntilNoKeys = (name) => waitUntil(async () => (await listKeys(name)).length === 0);

describe("an application's integer", { concurrency: true }, () => {
  for (const [kind, changes] of Object.entries(CHANGES)) {
    it(`is never changed by ${kind}`, async (t) => {
      const name = createUniqueName();
      const synchronizer = createSynchronizer(openLongWaitClient(t, server.url), kind, name);
      for (const value of ['5000', '1', '0', '-250']) {
        await server.call('SET', name, value);
        for (const [method, argument] of changes) {
          await assert.rejects(synchronizer[method](argument), CONFLICT, method);
          assert.equal(await server.call('GET', name), value);
        }
      }
      assert.deepEqual(await listKeys(name), []);
    });

    it(`is adopted permanently by ${kind} with adopt, and delete leaves no key`, async (t) => {
      const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
      const method = { semaphore: 'setPermits', permits: 'add', latch: 'countDown' }[kind];
      await server.call('SET', name, 50);
      await createSynchronizer(client, kind, name, { adopt: true })[method](7);
      await createSynchronizer(client, kind, name)[method](7);
      const expected = { semaphore: '7', permits: '64', latch: '48' }[kind];
      assert.equal(await server.call('GET', name), expected);
      assert.equal(await createSynchronizer(client, kind, name).delete(), true);
      if (kind === 'latch') {
        // The record for waiters that missed the message, which expires.
        const statusKey = `leasehold_latch:{${name}}`;
        assert.ok((await server.call('PTTL', statusKey)) > 0);
        await server.call('DEL', statusKey);
      }
      await waitUntilNoKeys(name);
      await server.call('SET', name, 7);
      await assert.rejects(createSynchronizer(client, kind, name).delete(), CONFLICT);
    });
  }

  it('is not changed under the marker of a count that another client deleted', async (t) => {
    const client = openLongWaitClient(t, server.url);
    const [permits, latch] = [client.permits(createUniqueName()), client.latch(createUniqueName())];
    const semaphore = createSynchronizer(client, 'semaphore', createUniqueName());
    await Promise.all([permits.trySet(3), latch.trySet(3), semaphore.run(() => {})]);
    await server.call('DEL', permits.name, latch.name, semaphore.name);
    assert.equal(await permits.available(), 0);
    await server.call('MSET', permits.name, 2, latch.name, 4, semaphore.name, 2);
    await assert.rejects(permits.release(), CONFLICT);
    await assert.rejects(latch.countDown(), CONFLICT);
    await assert.rejects(semaphore.acquire(), CONFLICT);
    await assert.rejects(semaphore.setPermits(3), CONFLICT);
  });

  it('with a TTL passes that TTL to its marker', async (t) => {
    const name = createUniqueName();
    await server.call('SET', name, 5, 'PX', 600_000);
    await openLongWaitClient(t, server.url).permits(name, { adopt: true }).acquire();
    assert.ok((await server.call('PTTL', `leasehold_marker:{${name}}`)) > 0);
  });
});

it('a latch that opens leaves only a status key, which expires', async (t) => {
  const latch = openLongWaitClient(t, server.url).latch(createUniqueName());
  await latch.trySet(2);
  assert.deepEqual([await latch.countDown(), await latch.countDown()], [1, 0]);
  const statusKey = `leasehold_latch:{${latch.name}}`;
  assert.ok((await server.call('PTTL', statusKey)) > 0);
  await server.call('DEL', statusKey);
  await waitUntilNoKeys(latch.name);
});

it("one kind does not change another's count, on a server or in memory", async (t) => {
  for (const target of [server.url, 'memory:']) {
    const [name, client] = [createUniqueName(), openLongWaitClient(t, target)];
    await client.permits(name).trySet(5);
    await assert.rejects(client.latch(name).countDown(), CONFLICT);
    await assert.rejects(createSynchronizer(client, 'semaphore', name).setPermits(3), CONFLICT);
    assert.equal(await client.permits(name).available(), 5);
  }
});

it('adopt must be a boolean', (t) => {
  for (const kind of Object.keys(CHANGES)) {
    assert.throws(
      () => createSynchronizer(openLongWaitClient(t, 'memory:'), kind, 'a', { adopt: 'yes' }),
      {
        code: 'INVALID_ARGUMENT',
      },
    );
  }
});
