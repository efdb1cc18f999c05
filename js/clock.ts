// A monotonic clock that includes time spent suspended.
// `performance.now()` may stop in a suspend, so forward jumps of the wall clock are added to it.

/** A smaller difference, in milliseconds, is rounding or slewing. */
const MIN_JUMP = 20;

let wallOffset = Number.POSITIVE_INFINITY;
let jumpTotal = 0;

export function now(): number {
  // In this order, a pause between the two readings is not mistaken for a jump.
  const wall = Date.now();
  const monotonic = performance.now();
  if (Math.abs(wall - monotonic - wallOffset) > MIN_JUMP) updateOffset();
  return monotonic + jumpTotal;
}

/** The sum of the jumps. A suspend is indistinguishable from a step of the wall clock. */
export function getJumpTotal(): number {
  return jumpTotal;
}

/** The clock without the jumps, which measures `wait`. */
export function getWaitTime(): number {
  return now() - jumpTotal;
}

/** Reads both clocks again, as a pause between the readings in `now` also lowers the offset. */
function updateOffset(): void {
  const before = performance.now();
  const wall = Date.now();
  const after = performance.now();
  const jump = wall - after - wallOffset;
  if (jump > MIN_JUMP) jumpTotal += jump;
  if (jump > MIN_JUMP || wall - before - wallOffset < -MIN_JUMP) wallOffset = wall - after;
}
