// Faults in the holder's process.
import { setTimeout as sleep } from 'node:timers/promises';
import { sleepUntil } from '../fixture.mjs';
import { TTL } from '../libraries.mjs';
import {
  checkCallFailed,
  checkNoCrash,
  checkTokenOrder,
  combineResults,
  fail,
  pass,
} from '../results.mjs';

const FREEZE_MS = 4_500;

/** No lock can exclude B while A is frozen, so this checks what A observes afterwards. */
async function runFreezeScenario({ a, b }, freeze) {
  await a.acquireLock();
  b.sendCommand('acquire', { retry: true });
  await freeze();
  const { isHeld } = await a.child.nextMessage('resumed');
  const lossReported = await a.waitForReport(TTL, 'lossReported');
  return combineResults(
    isHeld ? fail('still reads as held') : pass('`held` is false at once'),
    checkNoCrash(a) ?? (lossReported ? isHeld && pass('notified later') : fail('not notified')),
    b.findReport('granted') ? checkTokenOrder(a, b) : fail('B never acquires'),
  );
}

export const PROCESS = {
  blocked: {
    title: 'A’s event loop is blocked for 4.5 s',
    run: (fixture) =>
      runFreezeScenario(fixture, () => fixture.a.sendCommand('freeze', { ms: FREEZE_MS })),
  },
  stopped: {
    title: 'A is stopped (SIGSTOP) for 4.5 s',
    run: (fixture) =>
      runFreezeScenario(fixture, async () => {
        fixture.a.sendCommand('freeze');
        await sleep(FREEZE_MS);
        fixture.a.child.sendSignal('SIGCONT');
      }),
  },
  'blocked-release': {
    title: 'A is blocked for 4.5 s, then releases at once',
    async run({ a, b }) {
      await a.acquireLock();
      b.sendCommand('acquire', { retry: true });
      a.sendCommand('freeze', { ms: FREEZE_MS, thenRelease: true });
      const outcome = await a.waitForReport(FREEZE_MS + 10_000, 'released', 'releaseFailed');
      if (outcome?.type === 'released') return fail('succeeds, hiding the loss');
      return (
        checkNoCrash(a) ?? checkCallFailed(outcome, a.findReport('releasing').timestamp, 10_000)
      );
    },
  },
  killed: {
    title: 'A is killed at 0.3 s; B waits for up to 10 s',
    async run({ a, b }) {
      const { timestamp } = await a.acquireLock();
      b.sendCommand('acquire', { wait: 10_000, retry: true });
      await sleepUntil(timestamp + 300);
      await a.child.stop();
      const grant = await b.waitForReport(15_000, 'granted');
      if (!grant) return fail('B never acquires');
      const leases = (grant.timestamp - timestamp) / TTL;
      return combineResults(
        b.findReport('acquireFailed') && fail('B’s call gives up early'),
        (leases < 1.5 ? pass : fail)(`B acquires after ${leases.toFixed(2)} leases`),
      );
    },
  },
};
