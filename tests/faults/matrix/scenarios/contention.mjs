// Contention: B is 50 separate clients in one process. These scenarios run serially.
import { setTimeout as sleep } from 'node:timers/promises';
import { formatSeconds, readClock } from '../../clock.mjs';
import { checkNoCrash, combineResults, fail, pass } from '../results.mjs';

const CLIENT_COUNT = 50;
const CONTENTION_OPTIONS = { clientCount: CLIENT_COUNT, serial: true };
/** A waiter that sends more commands per second than this is polling. */
const MAX_IDLE_COMMAND_RATE = 2;

const waitForContentionEnd = (b) => b.child.nextMessage('contentionEnded', { timeout: 120_000 });

async function startWaiters(a, b, details) {
  await a.acquireLock();
  b.proxy.clearCounts();
  b.sendCommand('contend', details);
  await b.child.nextMessage('contentionStarted');
}

function checkWaitTimes(calls) {
  const maxWait = Math.max(...calls.map(({ requestedAt, endedAt }) => endedAt - requestedAt));
  const failedCount = calls.filter(({ granted }) => !granted).length;
  return combineResults(
    pass(`longest wait ${formatSeconds(maxWait)}`),
    failedCount > 0 && fail(`${failedCount} give up`),
  );
}

export const CONTENTION = {
  waiting: {
    ...CONTENTION_OPTIONS,
    title: '50 clients wait for a held lock',
    async run({ a, b }) {
      await startWaiters(a, b, { duration: 60_000 });
      await sleep(500);
      b.proxy.clearCounts();
      const startTime = readClock();
      await sleep(6_000);
      const rate = Math.round(b.proxy.commands.length / ((readClock() - startTime) / 1000));
      const text = `${rate.toLocaleString('en')} commands a second`;
      return (
        checkNoCrash(a, b) ?? (rate <= MAX_IDLE_COMMAND_RATE * CLIENT_COUNT ? pass : fail)(text)
      );
    },
  },
  'one-turn': {
    ...CONTENTION_OPTIONS,
    title: 'The 50 take one 20 ms turn each',
    async run({ a, b }) {
      await startWaiters(a, b);
      a.sendCommand('release');
      const { calls } = await waitForContentionEnd(b);
      const grantOrder = calls
        .filter(({ granted }) => granted)
        .map(({ clientIndex }) => clientIndex);
      const inversions = grantOrder.flatMap((clientIndex, index) =>
        grantOrder.slice(index).filter((later) => later < clientIndex),
      );
      const inversionRatio =
        inversions.length / ((grantOrder.length * (grantOrder.length - 1)) / 2);
      return combineResults(
        checkWaitTimes(calls),
        pass(`${Math.round(100 * inversionRatio)}% of pairs out of order`),
        pass(`${Math.round(b.proxy.commands.length / grantOrder.length)} commands a grant`),
      );
    },
  },
  'many-turns': {
    ...CONTENTION_OPTIONS,
    title: 'The 50 take 20 ms turns for 12 s',
    async run({ a, b }) {
      await startWaiters(a, b, { duration: 12_000 });
      a.sendCommand('release');
      const { calls, endTime } = await waitForContentionEnd(b);
      const grantCounts = Array(CLIENT_COUNT).fill(0);
      for (const { clientIndex, granted, endedAt } of calls)
        if (granted && endedAt < endTime) grantCounts[clientIndex]++;
      const starvedCount = grantCounts.filter((count) => count === 0).length;
      return combineResults(
        pass(`${Math.min(...grantCounts)} to ${Math.max(...grantCounts)} turns each`),
        starvedCount > 0 && fail(`${starvedCount} never served`),
        checkWaitTimes(calls),
      );
    },
  },
};
