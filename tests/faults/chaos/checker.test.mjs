import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkHolds } from './checker.mjs';

function countViolations(...tuples) {
  const holds = tuples.map(([capacity, token, heldFrom, heldUntil, requestedAt = heldFrom]) => ({
    name: 'x',
    ...{ capacity, token, requestedAt, heldFrom, heldUntil },
  }));
  const { overlaps, tokenInversions } = checkHolds(holds);
  return [overlaps.length, tokenInversions.length];
}

test('the checker detects more holders than the capacity', () => {
  assert.deepEqual(countViolations([1, 1, 0, 10], [1, 2, 11, 20]), [0, 0]);
  assert.deepEqual(countViolations([1, 2, 9, 20], [1, 1, 0, 10]), [1, 0]);
  assert.deepEqual(countViolations(['any', 1, 0, 10], ['any', 2, 1, 10]), [0, 0]);
  assert.deepEqual(countViolations(['any', 1, 0, 10], [1, 2, 5, 20]), [1, 0]);
  assert.deepEqual(countViolations([1, 1, 0, 10], ['any', 2, 5, 20]), [1, 0]);
  assert.deepEqual(countViolations([2, 1, 0, 10], [2, 2, 1, 4], [2, 3, 5, 10]), [0, 0]);
  assert.deepEqual(countViolations([2, 1, 0, 10], [2, 2, 1, 6], [2, 3, 5, 10]), [1, 0]);
});

test('the checker detects tokens that do not increase', () => {
  assert.deepEqual(countViolations([1, 2, 0, 10], [1, 2, 11, 20]), [0, 1]);
  assert.deepEqual(countViolations([1, 2, 0, 10], ['any', 1, 11, 20, 0]), [0, 1]);
  assert.deepEqual(countViolations(['any', 2, 5, 10], ['any', 1, 6, 10, 4]), [0, 0]);
  assert.deepEqual(countViolations(['any', 2, 5, 10], ['any', 1, 7, 10, 6]), [0, 1]);
});
