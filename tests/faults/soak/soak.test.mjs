import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runSoak } from './soak.mjs';

// Too short to measure memory growth; `npm run soak` does that.
test('a short soak preserves exclusion and leaks nothing', async () => {
  const { violations, leaks, outcomes, faults } = await runSoak({
    duration: 8_000,
    topologies: ['standalone', 'quorum'],
    cleanupTimeoutMs: 60_000,
    awaitReceipts: false,
  });
  assert.deepEqual(violations, []);
  assert.deepEqual(leaks, []);
  assert.ok(outcomes.ok > 0 && Object.keys(faults).length > 0);
});
