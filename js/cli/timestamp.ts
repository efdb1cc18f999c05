// Deadlines that `run` and its supervisor process can both compare with the current time.

/** Uses two clocks: the monotonic one may stop in a suspend, and the wall clock may be set back. */
export interface Timestamp {
  monotonic: number;
  wall: number;
}

/** Reads the clocks before it calls `getDelayMs`, so a pause in between makes the result earlier. */
export function createDeadline(getDelayMs: () => number): Timestamp {
  const { monotonic, wall } = readClocks();
  const delayMs = getDelayMs();
  return { monotonic: monotonic + delayMs, wall: wall + delayMs };
}

export function getRemainingMs(deadline: Timestamp): number {
  const { monotonic, wall } = readClocks();
  return Math.min(deadline.monotonic - monotonic, deadline.wall - wall);
}

function readClocks(): Timestamp {
  // Unlike `performance.now()`, `hrtime` has the same origin in every process.
  return { monotonic: Number(process.hrtime.bigint() / 1_000_000n), wall: Date.now() };
}
