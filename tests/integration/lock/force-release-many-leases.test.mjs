import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  createArray,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  startFixture,
} from '../../support/fixture/index.mjs';

test('a holder of thousands of leases, checked in batches, is notified of a forced release', async (t) => {
  const { createClient, createOtherClient } = await startFixture(t);
  const locks = createClient({ ttl: LONG_DURATION_MS, timeout: LONG_TIMEOUT_MS });
  const leases = await Promise.all(
    createArray(5_000, (index) => locks.lock(`job:${index}`).acquire()),
  );
  for (const lease of [leases[0], leases.at(-1)]) {
    assert.equal(
      await createOtherClient({ timeout: LONG_TIMEOUT_MS }).lock(lease.name).forceRelease(),
      true,
    );
    assert.equal(lease.signal.aborted, true);
  }
  assert.equal(locks.stats().gauges.held, 4_998);
});
