import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CONCURRENT,
  getUsedMemory,
  matchError,
  startFixture,
} from '../../support/fixture/index.mjs';

const MEGABYTE = 2 ** 20;
// Each of these takes a 64 kB allocation.
const FILL_SCRIPT = `for i = 1, ARGV[1] do redis.call('set', 'burst:' .. i, string.rep('x', 65000)) end`;

/** A server whose memory is nearly all taken by cache entries that expire. */
async function startCacheFixture(t, policy, config = []) {
  const fixture = await startFixture(t, {
    config: ['maxmemory 20mb', `maxmemory-policy ${policy}`, ...config],
  });
  const { server } = fixture;
  async function fillMemory() {
    for (let entry = 0; (await getUsedMemory(server)) < 19 * MEGABYTE; entry++) {
      await server.call('SETRANGE', `page:${entry}`, 200_000, 'x');
      await server.call('EXPIRE', `page:${entry}`, 3_600);
    }
  }
  return { ...fixture, fillMemory };
}

describe('on a server that is also a cache', CONCURRENT, () => {
  for (const policy of ['allkeys-lru', 'volatile-lru']) {
    it(`no lock is granted that ${policy} is about to evict, even with CONFIG hidden`, async (t) => {
      const { createClient, fillMemory } = await startCacheFixture(t, policy, [
        'rename-command CONFIG ""',
      ]);
      assert.ok(await createClient().lock('a').tryAcquire());
      await fillMemory();
      const expected = matchError('UNSAFE_SERVER', new RegExp(policy), /noeviction/);
      await assert.rejects(createClient().lock('b').acquire(), expected);
      assert.ok(await createClient({ evictionGuard: false }).lock('c').tryAcquire());
    });
  }

  it('a client that has just read the memory usage still detects a burst of writes', async (t) => {
    const { createClient, server } = await startCacheFixture(t, 'volatile-lru');
    const locks = createClient();
    await locks.lock('a').acquire();
    const freeBytes = 19 * MEGABYTE - (await server.getInfo('memory')).used_memory;
    await server.call('EVAL', FILL_SCRIPT, 0, Math.floor(freeBytes / 65_536));
    await sleep(freeBytes / 1e6 + 5);
    await assert.rejects(locks.lock('b').acquire(), matchError('UNSAFE_SERVER', /volatile-lru/));
  });

  it('a server that hides its eviction policy grants locks, with a degraded event', async (t) => {
    const { createClient, events } = await startCacheFixture(t, 'allkeys-lru', [
      'rename-command INFO ""',
    ]);
    assert.ok(await createClient().lock('job').tryAcquire());
    assert.match(events.find(({ type }) => type === 'degraded').message, /eviction guard/);
  });
});
