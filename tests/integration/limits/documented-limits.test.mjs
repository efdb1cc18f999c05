// Each limit in docs/guarantees.md: a value at the limit works, and a value above it is rejected
// without sending a command.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startScript } from '../../support/child.mjs';
import {
  createArray,
  openClient,
  startTestProxy,
  useSharedServer,
} from '../../support/fixture/index.mjs';

const MAX_INT32 = 2 ** 31 - 1;
const LONG_TIMEOUTS = { timeout: 60_000, ttl: 600_000, wait: 120_000 };

const server = useSharedServer();

function openPrefixedClient(t, url = server.url) {
  return openClient(t, url, { ...LONG_TIMEOUTS, prefix: `${t.name}:` });
}

const createNames = (count) => createArray(count, (index) => `n${index}`);
const assertAcquires = (lockable, options) =>
  lockable.run((lease) => assert.ok(lease.held), options);

const LIMITS = {
  'name length': [4_096, (locks, size) => assertAcquires(locks.lock('鍵'.repeat(size)))],
  'owner length': [
    4_096,
    (locks, size) => assertAcquires(locks.lock('a'), { owner: 'o'.repeat(size) }),
  ],
  'multi-lock members': [
    100_000,
    (locks, size) => assertAcquires(locks.multiLock(createNames(size))),
  ],
  'tryAcquireEach members': [
    100_000,
    async (locks, size) =>
      assert.ok((await locks.tryAcquireEach(createNames(size))).every(Boolean)),
  ],
  'permits in one lease': [
    10_000,
    (locks, permits) => assertAcquires(locks.semaphore('a', { permits: 20_000 }), { permits }),
  ],
  'a semaphore’s permits': [
    MAX_INT32,
    (locks, permits) => assertAcquires(locks.semaphore('a', { permits })),
  ],
  'a latch’s count': [
    MAX_INT32,
    async (locks, size) => assert.ok(await locks.latch('a').trySet(size)),
  ],
  ttl: [MAX_INT32, (locks, ttl) => assertAcquires(locks.lock('a'), { ttl })],
};

for (const [title, [limit, useValue]] of Object.entries(LIMITS)) {
  test(`${title}: ${limit} works`, (t) => useValue(openPrefixedClient(t), limit));

  test(`${title}: one more is rejected, and the error names the limit`, async (t) => {
    const proxy = await startTestProxy(t, server);
    const locks = openPrefixedClient(t, proxy.url);
    await assert.rejects(async () => useValue(locks, limit + 1), {
      code: 'INVALID_ARGUMENT',
      message: new RegExp(`\\b${limit}\\b`),
    });
    await locks.ready();
    assert.deepEqual(
      proxy.commands.filter(([name]) => !['HELLO', 'INFO', 'PING'].includes(name)),
      [],
    );
  });
}

test('the call after 2,000,000 pending ones gets OVERLOADED, until one ends', async () => {
  // In a child, since killing it is much quicker than ending two million calls.
  const child = startScript(new URL('overload.mjs', import.meta.url), [server.url]);
  try {
    const { rejection, accepted } = await child.nextMessage(undefined, { timeout: 600_000 });
    assert.equal(rejection.code, 'OVERLOADED');
    assert.match(rejection.message, /\b2000000\b/);
    assert.equal(accepted, true);
  } finally {
    await child.stop();
  }
});
