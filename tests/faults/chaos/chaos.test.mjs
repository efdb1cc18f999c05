// Each fault once. `npm run chaos` runs the full count.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startClusterEnvironment, startSentinelEnvironment } from './environment.mjs';
import { FAULT_NAMES, FROZEN_REPLICA } from './faults.mjs';
import { runScenario } from './scenario.mjs';

const NO_VIOLATIONS = { overlaps: [], tokenInversions: [], hangs: [], unexpectedErrors: [] };

describe('contending processes under faults', { concurrency: 3 }, () => {
  test('Cluster: a full reshard', async () => {
    const { violations, moved } = await runScenario(startClusterEnvironment, {
      failovers: 0,
      resharding: true,
    });
    assert.deepEqual(violations, NO_VIOLATIONS);
    assert.deepEqual([moved.slots, moved.losses], [16_384, 0]);
    assert.ok(moved.keys > 0);
  });

  test('Cluster: each fault', async () => {
    const { violations } = await runScenario(startClusterEnvironment, {
      failovers: FAULT_NAMES.length,
    });
    assert.deepEqual(violations, NO_VIOLATIONS);
  });

  test(`Cluster: ${FROZEN_REPLICA}`, async () => {
    const { violations } = await runScenario(startClusterEnvironment, {
      failovers: 1,
      faults: [FROZEN_REPLICA],
    });
    assert.deepEqual(violations, NO_VIOLATIONS);
  });

  // One group per fault, because sentinels are slow to become ready for another failover.
  for (const fault of [...FAULT_NAMES, FROZEN_REPLICA]) {
    test(`Sentinel: ${fault}`, async () => {
      const { violations } = await runScenario(startSentinelEnvironment, {
        failovers: 1,
        faults: [fault],
      });
      assert.deepEqual(violations, NO_VIOLATIONS);
    });
  }

  test('without replica sync, the checker detects two holders in a partition', async () => {
    const config = { failovers: 1, faults: ['partition'], options: { replicas: 'none' } };
    const { violations } = await runScenario(startSentinelEnvironment, config);
    // Both primaries derive tokens from one machine's clock, so there are no token inversions.
    assert.ok(violations.overlaps.length > 0);
  });
});
