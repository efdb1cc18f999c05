import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LONG_DURATION_MS, openClient, stopAfter } from '../../support/fixture/index.mjs';
import { startCluster } from '../../support/topologies.mjs';

for (const adopt of [false, true]) {
  const storage = adopt ? 'a member per permit' : 'one member';
  test(`a large lease stored as ${storage} is renewed while its slot moves`, async (t) => {
    const cluster = await stopAfter(t, startCluster({ primaries: 2, nodeTimeout: 60_000 }));
    const semaphore = openClient(t, cluster.target, { ttl: LONG_DURATION_MS }).semaphore('pool', {
      permits: 2_000,
      adopt,
    });
    const lease = await semaphore.acquire({ permits: 100 });
    const move = await cluster.beginSlotMigration('pool');
    await lease.extend();
    while (await move.moveKey()) await lease.extend();
    await move.finish();
    assert.equal(lease.held, true);
    await lease.release();
    assert.equal((await semaphore.inspect()).available, 2_000);
  });
}
