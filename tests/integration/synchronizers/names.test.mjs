// Redisson's layout gives `a` and `{a}` the same auxiliary keys.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import {
  createUniqueName,
  LOCKABLE_FACTORIES,
  openLongWaitClient,
  trackPromise,
  useSharedServer,
  waitUntilKeyExists,
} from '../../support/fixture/index.mjs';

const server = useSharedServer();
const INVALID = { code: 'INVALID_ARGUMENT' };

for (const kind of ['fair', 'read', 'write', 'semaphore']) {
  it(`${kind}: a name in braces is refused, also if the prefix opens them`, async (t) => {
    for (const [prefix, name] of [
      ['', '{a}'],
      ['{', 'a}'],
    ]) {
      const lock = LOCKABLE_FACTORIES[kind](openLongWaitClient(t, server.url, { prefix }), name);
      for (const method of ['acquire', 'inspect', 'forceRelease']) {
        await assert.rejects(lock[method](), { ...INVALID, message: /share .* with "a"/ });
      }
    }
    await LOCKABLE_FACTORIES[kind](
      openLongWaitClient(t, server.url, { prefix: 'app:' }),
      `{${createUniqueName()}}`,
    ).run(() => {});
  });
}

for (const kind of ['lock', 'fenced']) {
  it(`${kind}: a name in braces is independent`, async (t) => {
    const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
    const plain = await LOCKABLE_FACTORIES[kind](client, name).acquire();
    await (await LOCKABLE_FACTORIES[kind](client, `{${name}}`).tryAcquire()).release();
    await plain.extend();
  });
}

it('permits: a name in braces has its own reservation and marker', async (t) => {
  const [name, client] = [createUniqueName(), openLongWaitClient(t, server.url)];
  const [plain, braced] = [client.permits(name), client.permits(`{${name}}`)];
  await Promise.all([plain.trySet(1), braced.trySet(1)]);
  trackPromise(plain.acquire(5));
  await waitUntilKeyExists(server, `leasehold_next:{${name}}`);
  assert.equal(await braced.tryAcquire(), true);
  await braced.delete();
  assert.equal(await plain.add(1), 2);
});

it("another name's auxiliary key is rejected as a name", async (t) => {
  const permits = openLongWaitClient(t, server.url).permits('redisson_lock_token:{a}');
  await assert.rejects(permits.trySet(1), INVALID);
});
