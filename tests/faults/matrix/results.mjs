// Turns the clients' reports into a table cell `{ text, passed }`, where `passed` is whether the
// behaviour meets leasehold's guarantees for the scenario.
import { formatSeconds, readClock } from '../clock.mjs';

export const pass = (text) => ({ text, passed: true });
export const fail = (text) => ({ text: `**${text}**`, passed: false });

export function combineResults(...results) {
  const present = results.filter(Boolean);
  return {
    text: present.map(({ text }) => text).join('; '),
    passed: present.every(({ passed }) => passed),
  };
}

/** Returns a short description of an error. */
export function describeError({ code, name, message }) {
  if (/\bOOM\b/.test(message)) return 'an OOM error';
  if (name === 'TimeoutError') return 'an abort';
  return typeof code === 'string' ? `\`${code}\`` : 'an error';
}

export function checkNoCrash(...clients) {
  return clients.some((client) => client.findReport('crashed')) ? fail('crash') : undefined;
}

/** The interval from the grant until the client was notified of a loss, crashed or released. */
function getHoldInterval(client) {
  const endReport = client.findReport('lossReported', 'crashed', 'releasing');
  return {
    from: client.findReport('granted')?.timestamp,
    to: endReport?.timestamp ?? readClock(),
    endType: endReport?.type,
  };
}

/** Checks that the hold intervals of `a` and `b` do not overlap. */
export function checkExclusion(a, b) {
  const intervals = [getHoldInterval(a), getHoldInterval(b)].filter(
    ({ from }) => from !== undefined,
  );
  const [first, second] = intervals.sort((left, right) => left.from - right.from);
  if (!first) return fail('no grant');
  const overlap = second ? Math.min(first.to, second.to) - second.from : 0;
  if (overlap > 0) {
    const endType = first.endType ?? second.endType;
    const duration = `${endType ? '' : 'over '}${formatSeconds(overlap)}`;
    const isSilent = endType !== 'lossReported' && endType !== 'crashed';
    return combineResults(
      fail(`two holders for ${duration}${isSilent ? ', not notified' : ''}`),
      checkNoCrash(a, b),
    );
  }
  if (first.endType !== 'lossReported') return checkNoCrash(a, b) ?? pass('one holder at a time');
  const text = second
    ? `A is notified ${formatSeconds(-overlap)} before B acquires`
    : 'A is notified';
  return combineResults(pass(text), checkNoCrash(a, b));
}

/** Checks exclusion, and that B acquired the lock. */
export function checkTakeover(a, b) {
  return combineResults(checkExclusion(a, b), !b.findReport('granted') && fail('B never acquires'));
}

export function checkTokenOrder(a, b) {
  const [firstToken, secondToken] = [a, b].map((client) => client.findReport('granted')?.token);
  if (firstToken === undefined || secondToken === undefined) return undefined;
  return secondToken > firstToken ? pass('B’s token is higher') : fail('B’s token is not higher');
}

/** Checks that a call made at `startTime` failed within `timeoutMs`. */
export function checkCallFailed(report, startTime, timeoutMs) {
  if (!report) return fail(`hangs (watched ${formatSeconds(timeoutMs)})`);
  const after = `after ${formatSeconds(report.timestamp - startTime)}`;
  return report.message
    ? pass(`${describeError(report)} ${after}`)
    : fail(`${report.type} ${after}`);
}

/** Releases the lock, and returns a failed result unless that succeeds. */
export async function checkRelease(client) {
  const startTime = client.sendCommand('release');
  const end = await client.waitForReport(10_000, 'released', 'releaseFailed');
  if (end?.type === 'released') return undefined;
  if (client.findReport('crashed')) return undefined;
  return fail(
    end ? `release fails after ${formatSeconds(end.timestamp - startTime)}` : 'release hangs',
  );
}
