// Redis 7.2.0 to 7.2.4 pass the Lua number 100000000 to a command as "1e+8".
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { LOCKABLE_FACTORIES, openLongWaitClient, stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';

const ROUND_NUMBER = 100_000_000;

it('round numbers are stored and published as integers on Redis 7.2.4', async (t) => {
  const server = await stopAfter(t, startRedis({ flavor: 'redis-7.2.4' }));
  assert.equal(await server.call('EVAL', "return redis.call('echo', 1e8)", 0), '1e+8');
  const client = openLongWaitClient(t, server.url);
  const lines = [];
  const monitor = await server.connect((line) => lines.push(line));
  t.after(monitor.close);
  await monitor.call('MONITOR');

  const [permits, latch] = [client.permits('permits'), client.latch('latch')];
  await permits.trySet(ROUND_NUMBER);
  assert.equal(await permits.add(ROUND_NUMBER), 2 * ROUND_NUMBER);
  await permits.acquire(ROUND_NUMBER);
  assert.equal(await permits.drain(), ROUND_NUMBER);
  await latch.trySet(ROUND_NUMBER + 1);
  assert.deepEqual(
    [await latch.countDown(), await latch.countDown()],
    [ROUND_NUMBER, ROUND_NUMBER - 1],
  );
  for (const total of [ROUND_NUMBER, ROUND_NUMBER + 1]) {
    const semaphore = client.semaphore(`semaphore-${total}`, { permits: total });
    await semaphore.run(() => {});
    await semaphore.setPermits(2 * ROUND_NUMBER);
    assert.equal(await server.call('GET', semaphore.name), String(2 * ROUND_NUMBER));
  }
  const token = 4e15;
  for (const kind of ['lock', 'fenced', 'fair', 'read', 'write']) {
    await server.call('MSET', 'leasehold:token', token - 1, `redisson_lock_token:{${kind}}`, 0);
    await LOCKABLE_FACTORIES[kind](client, kind).run((lease) => lease.extend(1_000), {
      ttl: ROUND_NUMBER,
    });
    assert.equal(await server.call('GET', 'leasehold:token'), String(token));
  }
  assert.equal(await server.call('GET', 'redisson_lock_token:{fenced}'), String(token));
  const scriptCommands = lines.filter((line) => / lua\] "[^z]/.test(line));
  assert.ok(scriptCommands.length > 50);
  assert.deepEqual(
    scriptCommands.filter((line) => /"-?[\d.]+e\+\d+"/.test(line)),
    [],
  );
});
