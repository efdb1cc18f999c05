import assert from 'node:assert/strict';
import { test } from 'node:test';
import { getCases } from '../../conformance/suite.mjs';
import { createArray, stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startQuorum, startSentinel } from '../../support/topologies.mjs';
import { getFixturePath } from './project.mjs';
import { bundleWorker, startWorker } from './workerd.mjs';

const files = await bundleWorker(getFixturePath('strict-worker.mjs'));

// Long enough to prevent a failover on a busy machine.
const DETECTION_DISABLED_MS = 120_000;
const TOPOLOGIES = {
  'a quorum of five': () => startQuorum(5),
  'a cluster with replicas': () =>
    startCluster({ replicas: 1, nodeTimeout: DETECTION_DISABLED_MS }),
  'a cluster of more primaries than dials': () =>
    startCluster({ primaries: 8, nodeTimeout: DETECTION_DISABLED_MS }),
  Sentinel: () => startSentinel({ replicas: 2, downAfter: DETECTION_DISABLED_MS }),
};

async function startWorkerFixture(t, startServers) {
  const worker = await stopAfter(t, startWorker(files));
  const servers = await stopAfter(t, startServers());
  return { worker, target: servers.target ?? servers.url };
}

for (const [name, startServers] of Object.entries(TOPOLOGIES)) {
  test(`${name} conforms, with a frozen clock and six dials at a time`, async (t) => {
    const { worker, target } = await startWorkerFixture(t, startServers);
    const expected = { passed: getCases(target).length, failures: [] };
    assert.deepEqual(await worker.call('runConformance', { target }), expected);
    const names = createArray(40, (index) => `name${index}`);
    assert.equal(await worker.call('lockAcrossServers', { target, names }), 80);
    const connectionCount = await worker.call('getMaxConnectionCount');
    assert.ok(
      connectionCount >= ((target.quorum ?? []).length || 2),
      `${connectionCount} connections`,
    );
  });
}

test('a frozen clock hides an expiry from held, but not from extend or run', async (t) => {
  const { worker, target } = await startWorkerFixture(t, startRedis);
  const blockPastTtl = (callsExtend) =>
    worker.call('blockPastTtl', { target, ttl: 1_000, callsExtend });
  assert.deepEqual(await blockPastTtl(true), { held: true, extend: 'LOST', run: 'LOST' });
  assert.deepEqual(await blockPastTtl(false), { held: true, run: 'LOST' });
});
