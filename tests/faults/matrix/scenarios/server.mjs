// Faults in the server.
import { setTimeout as sleep } from 'node:timers/promises';
import { readClock } from '../../clock.mjs';
import { sleepUntil } from '../fixture.mjs';
import { TTL } from '../libraries.mjs';
import {
  checkExclusion,
  checkNoCrash,
  checkRelease,
  checkTakeover,
  checkTokenOrder,
  combineResults,
  describeError,
  fail,
  pass,
} from '../results.mjs';

const RECOVERY_TIMEOUT_MS = 3 * TTL;
const FILLER = 'x'.repeat(10_000);

/** A holds for 7 s while B waits, and must keep the lock through `injectFault(grantTime)`. */
async function runHarmlessFault({ a, b }, injectFault) {
  const { timestamp } = await a.acquireLock();
  b.sendCommand('acquire', { retry: true });
  await Promise.all([injectFault(timestamp), sleepUntil(timestamp + 7_000)]);
  const failure = await checkRelease(a);
  await b.waitForReport(RECOVERY_TIMEOUT_MS, 'granted');
  return combineResults(
    checkTakeover(a, b),
    a.findReport('lossReported') && fail('A loses it'),
    failure,
  );
}

async function limitMemory(server, policy) {
  const used = Number((await server.getInfo('memory')).used_memory);
  await server.call('CONFIG', 'SET', 'maxmemory-policy', policy);
  await server.call('CONFIG', 'SET', 'maxmemory', used + 1_000_000);
}

/** `writeKey(connection, index)` adds one key. B acquires once A's lock has been evicted. */
async function runEvictionScenario({ server, a, b, isLocked }, writeKey, afterEviction) {
  await limitMemory(server, 'volatile-lru');
  // After 1.1 s the policy is established; B's warm-up then sees the server with free memory.
  await sleep(1_100);
  b.sendCommand('warmUp');
  await b.waitForReport(TTL, 'warmedUp');
  await a.acquireLock();
  const connection = await server.connect();
  const deadline = readClock() + 30_000;
  for (let index = 0; await isLocked(); index++) {
    if (readClock() > deadline) throw new Error('the lock was never evicted');
    await writeKey(connection, index).catch((error) => {
      if (!error.message.startsWith('OOM')) throw error;
    });
  }
  await afterEviction?.(connection);
  connection.close();
  b.sendCommand('acquire', { retry: true });
  await a.waitForReport(RECOVERY_TIMEOUT_MS, 'lossReported');
  const outcome = await b.waitForReport(TTL, 'granted', 'acquireFailed');
  return combineResults(
    checkExclusion(a, b),
    outcome?.message && pass(`B gets ${describeError(outcome)}`),
  );
}

export const CONTROL = {
  control: {
    title: 'No fault: A holds for 7 s while B waits',
    run: (fixture) => runHarmlessFault(fixture, () => {}),
  },
};

export const SERVER = {
  failover: {
    title: 'Replication stalls, A acquires, the primary dies and its replica is promoted',
    replicated: true,
    async run({ server, group, a, b }) {
      const [replica] = await group.getReplicas();
      await group.waitForReplication();
      group.getReplicationLink(replica).stall();
      a.sendCommand('acquire', { retry: true });
      const earlyGrant = await a.waitForReport(1_500, 'granted');
      await server.kill();
      await group.promote(replica);
      for (const { proxy } of [a, b]) proxy.setUpstream(replica);
      b.sendCommand('acquire', { retry: true });
      await a.waitForReport(RECOVERY_TIMEOUT_MS, 'lossReported');
      return combineResults(
        !earlyGrant && pass('no grant without the replica'),
        checkExclusion(a, b),
      );
    },
  },
  restart: {
    title: 'The server restarts without persistence',
    async run({ server, a, b }) {
      await a.acquireLock();
      await server.restart();
      b.sendCommand('acquire', { retry: true });
      await b.waitForReport(RECOVERY_TIMEOUT_MS, 'granted');
      await a.waitForReport(RECOVERY_TIMEOUT_MS, 'lossReported');
      return combineResults(checkTakeover(a, b), checkTokenOrder(a, b));
    },
  },
  'script-flush': {
    title: '`SCRIPT FLUSH` every 0.5 s',
    run: (fixture) =>
      runHarmlessFault(fixture, async (start) => {
        for (let time = 500; time <= 7_000; time += 500) {
          await sleepUntil(start + time);
          await fixture.server.call('SCRIPT', 'FLUSH');
        }
      }),
  },
  'writes-refused': {
    title: 'Writes are refused (`NOREPLICAS`) from 0.5 s to 2.6 s',
    run: (fixture) =>
      runHarmlessFault(fixture, async (start) => {
        await sleepUntil(start + 500);
        await fixture.server.call('CONFIG', 'SET', 'min-replicas-to-write', 1);
        await sleepUntil(start + 2_600);
        await fixture.server.call('CONFIG', 'SET', 'min-replicas-to-write', 0);
      }),
  },
  full: {
    title: 'Memory is full, under `noeviction`',
    async run({ server, a, b, isLocked }) {
      await a.acquireLock();
      await server.call('CONFIG', 'SET', 'maxmemory', 1);
      b.sendCommand('acquire', { name: 'another' });
      await sleep(2 * TTL);
      const outcome = await b.waitForReport(TTL, 'granted', 'acquireFailed');
      const isRenewed = (await isLocked()) && !a.findReport('lossReported');
      const failure = isRenewed ? await checkRelease(a) : fail('renewal fails');
      return combineResults(
        outcome?.message
          ? pass(`a new acquire gets ${describeError(outcome)}`)
          : fail('no refusal'),
        checkNoCrash(a, b) ?? failure ?? pass('renewal and release work'),
        (await isLocked()) && fail('still locked'),
      );
    },
  },
  evicted: {
    title: 'Keys without a TTL fill memory, under `volatile-lru`',
    run: (fixture) =>
      runEvictionScenario(
        fixture,
        (connection, index) => connection.call('SET', `data:${index}`, FILLER),
        // Frees just enough memory for B's lock.
        (connection) => connection.call('DEL', ...[0, 1, 2, 3, 4].map((index) => `data:${index}`)),
      ),
  },
  'evicted-by-cache': {
    title: 'Cache keys with a TTL stream in, under `volatile-lru`',
    run: (fixture) =>
      runEvictionScenario(fixture, (connection, index) =>
        connection.call('SET', `cache:${index}`, FILLER, 'EX', 600),
      ),
  },
};
