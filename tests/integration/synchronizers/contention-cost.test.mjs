// The commands that a contended grant costs, those inside scripts included.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import {
  createArray,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  openLongWaitClient,
  stopAfter,
  trackPromise,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';

/** From the first release to the last, without heartbeats, whose number depends on the machine's speed. */
const MAX_COMMANDS_PER_GRANT = 32;
const MAX_COMMANDS_PER_HEARTBEAT = 12;
const MIN_HEARTBEAT_INTERVAL_MS = 1_800;

const getCommandCount = async (server) =>
  Number((await server.getInfo('stats')).total_commands_processed);

for (const kinds of [['fair'], ['write'], ['write', 'read', 'read', 'read']]) {
  for (const clientCount of [20, 200]) {
    it(`serving ${clientCount} queued clients (${kinds}) takes at most ${MAX_COMMANDS_PER_GRANT} commands each`, async (t) => {
      const server = await stopAfter(t, startRedis());
      const createLock = (index) =>
        LOCKABLE_FACTORIES[kinds[index % kinds.length]](
          openLongWaitClient(t, server.url, { ttl: LONG_DURATION_MS }),
          'job',
        );
      const lock = createLock(0);
      const lease = await lock.acquire();
      const runs = createArray(clientCount, (index) =>
        trackPromise(createLock(index).run(() => {})),
      );
      await waitUntil(async () => (await lock.inspect()).waiters === clientCount);
      const startTime = performance.now();
      const initialCount = await getCommandCount(server);
      await Promise.all([lease.release(), ...runs]);
      const countPerGrant = ((await getCommandCount(server)) - initialCount) / clientCount;
      t.diagnostic(`${countPerGrant} commands per grant`);
      const heartbeatCount = Math.ceil((performance.now() - startTime) / MIN_HEARTBEAT_INTERVAL_MS);
      const maxCount = MAX_COMMANDS_PER_GRANT + heartbeatCount * MAX_COMMANDS_PER_HEARTBEAT;
      assert.ok(
        countPerGrant <= maxCount,
        `${countPerGrant} commands per grant, limit ${maxCount}`,
      );
    });
  }
}
