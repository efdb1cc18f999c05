// `npm run scale` measures CPU time; these check only memory and results.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MAX_BYTES_PER_LOCK, measureWorkload } from './measure.mjs';
import { WORKLOADS } from './workloads.mjs';

for (const size of [10_000, 100_000]) {
  test(`${size} held locks take under 1 kB each, JavaScript and wasm together`, async () => {
    const { bytes, served, gauges } = await measureWorkload('held', size);
    assert.deepEqual([gauges.held, served], [size, size]);
    assert.ok(bytes.js > 0 && bytes.wasm > 0);
    assert.ok(bytes.js + bytes.wasm < size * MAX_BYTES_PER_LOCK, JSON.stringify(bytes));
  });
}

for (const workload of Object.keys(WORKLOADS).filter((name) => name !== 'held')) {
  test(`all of 2,000 ${workload} are served`, async () => {
    assert.equal((await measureWorkload(workload, 2_000)).served, 2_000);
  });
}
