// Counts the commands that the server runs, those inside scripts included.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createArray, stopAfter, waitForQueueLength } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { NAME, openQueueClient } from './fixture.mjs';

const MAX_COMMANDS_PER_GRANT = 35;
/** A waiter repeats its request at least this often, which takes at least this many commands. */
const [MAX_HEARTBEAT_INTERVAL_MS, HEARTBEAT_COMMAND_COUNT] = [2_000, 4];

/** The calls of each command since the statistics were reset, except the test's own and INFO. */
async function getCommandCounts(server) {
  const counts = Object.entries(await server.getInfo('commandstats'))
    .filter(([field]) => field.startsWith('cmdstat_') && !/_(config|info)/.test(field))
    .map(([field, text]) => [field.slice('cmdstat_'.length), Number(/calls=(\d+)/.exec(text)[1])]);
  return Object.fromEntries(counts);
}

test('an uncontended acquire and release run no command for the queue', async (t) => {
  const server = await stopAfter(t, startRedis());
  const lock = openQueueClient(t, server.url).lock(NAME);
  await lock.run(() => {});
  await server.call('CONFIG', 'RESETSTAT');
  await lock.run(() => {});
  const commands = 'evalsha exists get time set hset pexpire hdel publish'.split(' ');
  assert.deepEqual(
    await getCommandCounts(server),
    Object.fromEntries(commands.map((command) => [command, 1])),
  );
});

/**
 * With `waiterCount` clients in the queue, each is granted, joins again, and is granted again. The
 * heartbeats that must have been sent are subtracted, as they depend on the machine's speed.
 */
async function measureCommandsPerGrant(t, waiterCount) {
  const server = await stopAfter(t, startRedis({ config: ['maxclients 2000'] }));
  const lease = await openQueueClient(t, server.url).lock(NAME).acquire();
  let [startTime, heartbeatCount] = [0, 0];
  async function runTwice(lock) {
    for (let round = 0; round < 2; round++) {
      const callTime = performance.now();
      await lock.run(() => {
        const waited = performance.now() - Math.max(callTime, startTime);
        heartbeatCount += Math.floor(waited / MAX_HEARTBEAT_INTERVAL_MS);
        return sleep(1);
      });
    }
  }
  const clients = createArray(waiterCount, () => openQueueClient(t, server.url));
  const calls = Promise.all(clients.map((client) => runTwice(client.lock(NAME))));
  await waitForQueueLength(server, NAME, waiterCount);
  await server.call('CONFIG', 'RESETSTAT');
  startTime = performance.now();
  await lease.release();
  await calls;
  const total = Object.values(await getCommandCounts(server)).reduce((sum, count) => sum + count);
  await Promise.all(clients.map((client) => client.close()));
  return (total - heartbeatCount * HEARTBEAT_COMMAND_COUNT) / (2 * waiterCount);
}

test('a grant takes at most 35 commands, with 25 to 1,000 waiters', async (t) => {
  for (const waiterCount of [25, 200, 1_000]) {
    const count = await measureCommandsPerGrant(t, waiterCount);
    t.diagnostic(`${waiterCount} waiters: ${count.toFixed(1)} commands a grant`);
    assert.ok(count <= MAX_COMMANDS_PER_GRANT, `${count} commands with ${waiterCount} waiters`);
  }
});
