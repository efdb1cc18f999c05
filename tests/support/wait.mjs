import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Polls `condition` and resolves with its first truthy result. An exception counts as false, and
 * the last one is the cause of the timeout's error.
 */
export async function waitUntil(condition, { timeout = 30_000, interval = 10 } = {}) {
  const deadline = performance.now() + timeout;
  let cause;
  do {
    try {
      const result = await withTimeout(deadline - performance.now(), condition());
      if (result) return result;
    } catch (error) {
      cause = error instanceof TimeoutError ? cause : error;
    }
    await sleep(interval);
  } while (performance.now() < deadline);
  throw new TimeoutError(`Still false after ${timeout} ms: ${condition}`, { cause });
}

/** Settles as `promise` does, or rejects after `ms`. */
export async function withTimeout(ms, promise, description = 'a promise to settle') {
  let timer;
  const expiry = new Promise((_, reject) => {
    const expire = () => reject(new TimeoutError(`Waited ${ms} ms for ${description}`));
    timer = setTimeout(expire, Math.max(ms, 1));
  });
  try {
    return await Promise.race([promise, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

class TimeoutError extends Error {}
