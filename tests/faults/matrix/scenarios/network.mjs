// Faults between a client and the server.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../../support/wait.mjs';
import { formatSeconds } from '../../clock.mjs';
import { sleepUntil } from '../fixture.mjs';
import { TTL } from '../libraries.mjs';
import {
  checkCallFailed,
  checkExclusion,
  checkNoCrash,
  checkRelease,
  checkTakeover,
  combineResults,
  fail,
  pass,
} from '../results.mjs';

const HANG_TIMEOUT_MS = 30_000;
const WRITE_COMMAND = /^(eval|set|hdel)/i;

export const NETWORK = {
  'black-hole': {
    title: 'A’s link is black-holed for 9 s',
    async run({ a, b }) {
      await a.acquireLock();
      a.proxy.blackHole();
      b.sendCommand('acquire', { retry: true });
      await sleep(9_000);
      await a.proxy.restore();
      await a.waitForReport(5_000, 'lossReported');
      return checkTakeover(a, b);
    },
  },
  'black-hole-release': {
    title: 'Release into a black hole',
    async run({ a }) {
      await a.acquireLock();
      a.proxy.blackHole();
      const startTime = a.sendCommand('release');
      const outcome = await a.waitForReport(HANG_TIMEOUT_MS, 'released', 'releaseFailed');
      return checkNoCrash(a) ?? checkCallFailed(outcome, startTime, HANG_TIMEOUT_MS);
    },
  },
  'black-hole-acquire': {
    title: 'Acquire into a black hole, waiting 1 s',
    async run({ a }) {
      a.proxy.blackHole();
      const startTime = a.sendCommand('acquire', { wait: 1_000, abortAfterMs: 12_000 });
      const outcome = await a.waitForReport(HANG_TIMEOUT_MS, 'granted', 'acquireFailed');
      return checkNoCrash(a) ?? checkCallFailed(outcome, startTime, HANG_TIMEOUT_MS);
    },
  },
  refused: {
    title: 'A’s connections are reset and refused',
    async run({ a, b }) {
      await a.acquireLock();
      a.proxy.stop();
      b.sendCommand('acquire', { retry: true });
      await b.waitForReport(HANG_TIMEOUT_MS, 'granted');
      await a.waitForReport(100_000, 'lossReported');
      return checkTakeover(a, b);
    },
  },
  'lost-grant': {
    title: 'An acquire is applied and its reply lost',
    async run({ a, isLocked }) {
      const dropped = a.proxy.dropNextReply(WRITE_COMMAND);
      const startTime = a.sendCommand('acquire');
      await dropped;
      const outcome = await a.waitForReport(HANG_TIMEOUT_MS, 'granted', 'acquireFailed');
      if (!outcome) return checkCallFailed(outcome, startTime, HANG_TIMEOUT_MS);
      const elapsedText = `after ${formatSeconds(outcome.timestamp - startTime)}`;
      if (outcome.type === 'acquireFailed') return fail(`fails ${elapsedText}`);
      return combineResults(
        outcome.timestamp - startTime < 0.9 * TTL
          ? pass(`granted ${elapsedText}`)
          : fail('waits out its own lease'),
        await checkRelease(a),
        (await isLocked()) && fail('still locked after release'),
      );
    },
  },
  'lost-release': {
    title: 'A release is applied and its reply lost',
    async run({ a, isLocked }) {
      await a.acquireLock();
      const [, failure] = await Promise.all([
        a.proxy.dropNextReply(WRITE_COMMAND),
        checkRelease(a),
      ]);
      return combineResults(
        checkNoCrash(a) ?? failure ?? pass('released'),
        (await isLocked()) && fail('still locked'),
      );
    },
  },
  'cancelled-grant': {
    title: 'The caller gives up at 1 s, and the grant arrives at 1.4 s',
    async run({ a, isLocked }) {
      a.proxy.blackHole('replies');
      const startTime = a.sendCommand('acquire', { wait: 1_000, abortAfterMs: 1_000 });
      await waitUntil(isLocked);
      await sleepUntil(startTime + 1_400);
      await a.proxy.restore();
      const outcome = await a.waitForReport(HANG_TIMEOUT_MS, 'granted', 'acquireFailed');
      await sleepUntil(startTime + 0.9 * TTL);
      const wasReleased = !(await isLocked());
      await sleepUntil(startTime + 2 * TTL);
      const leakResult = (await isLocked()) ? fail('kept renewed') : fail('left to expire');
      return combineResults(
        checkCallFailed(outcome, startTime, HANG_TIMEOUT_MS),
        wasReleased ? pass('released') : leakResult,
        checkNoCrash(a),
      );
    },
  },
  'late-grant': {
    title: 'A’s grant is delayed for 4 s while B waits',
    async run({ a, b, isLocked }) {
      a.proxy.blackHole('replies');
      a.sendCommand('acquire');
      await waitUntil(isLocked);
      b.sendCommand('acquire', { retry: true });
      await sleep(4_000);
      await a.proxy.restore();
      await a.waitForReport(6_000, 'lossReported');
      return checkExclusion(a, b);
    },
  },
};
