import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LONG_DURATION_MS } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startJvm } from '../redisson/jvm.mjs';
import { runCliJson } from './cli.mjs';

test('ls shows what a real Redisson holds, and release wakes a Java waiter', async (t) => {
  const [server, jvm] = await Promise.all([startRedis(), startJvm('4.9.0')]);
  t.after(() => Promise.all([jvm.stop(), server.stop()]));
  const createThread = await jvm.connect(server.url);
  for (const kind of ['fair', 'fenced', 'lock', 'read', 'semaphore', 'write']) {
    const holder = await createThread(kind, kind);
    if (kind === 'semaphore') await holder.call('set', 2);
    await holder.acquire(LONG_DURATION_MS, LONG_DURATION_MS);
  }
  const waiter = await createThread('fair', 'fair');
  const granted = waiter.acquire(LONG_DURATION_MS, LONG_DURATION_MS);
  await waiter.waitUntilWaiting();

  const listed = await runCliJson(['ls', '--url', server.url]);
  assert.deepEqual(
    listed.map(({ name, kind, holders, waiters }) =>
      [name, kind, holders.length, waiters].join(' '),
    ),
    [
      'fair fair 1 1',
      'fenced lock 1 0',
      'lock lock 1 0',
      'read read 1 0',
      'semaphore semaphore 1 0',
      'write write 1 0',
    ],
  );
  assert.equal(
    (await runCliJson(['release', '--force', 'fair', '--url', server.url])).released,
    true,
  );
  assert.ok(await granted);
});
