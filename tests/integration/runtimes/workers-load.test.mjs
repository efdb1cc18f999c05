import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { stopAfter } from '../../support/fixture/index.mjs';
import { sendRequests } from '../../support/http-load.mjs';
import { findFreePort } from '../../support/ports.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { readDocsCodeBlock } from './code-blocks.mjs';
import { getFixturePath } from './project.mjs';
import { bundleWorker, measureLiveHeap, startWorker } from './workerd.mjs';

const CONCURRENCY = 20;
/** The pooled instances, plus a few for the latest requests. */
const MAX_INSTANCES = 20;
const PATHS = [...Array(7).fill('run'), 'abandonHold', 'abandonWait', 'abandonImmediately'];

test('10,000 requests, three in ten abandoned, leak nothing', async (t) => {
  const redis = await stopAfter(t, startRedis());
  const worker = await stopAfter(
    t,
    startWorker(await bundleWorker(getFixturePath('shared-worker.mjs')), {
      bindings: { REDIS_URL: redis.url },
      inspectorPort: await findFreePort(),
    }),
  );
  await worker.call('abandonHold', { name: 'taken', ttl: 3_600_000 });

  let sentCount = 0;
  async function callWorker(count, paths) {
    const end = sentCount + count;
    async function runCaller() {
      while (sentCount < end) {
        const path = paths[sentCount++ % paths.length];
        // With this ttl, only the end of the request can free its engine.
        await worker.call(path, {
          name: path === 'abandonWait' ? 'taken' : `n${sentCount}`,
          ttl: 3e6,
        });
      }
    }
    await Promise.all(Array.from({ length: CONCURRENCY }, runCaller));
  }

  /** Later requests drop the references to old engines, and the garbage collector frees them. */
  const waitForCollection = () =>
    waitUntil(
      async () => {
        await worker.call('run', { name: 'sweep' });
        const heap = await measureLiveHeap(worker);
        const { liveInstanceCount, maxMemoryBytes } = await worker.call('getResourceCounts');
        return liveInstanceCount <= MAX_INSTANCES && { heap, liveInstanceCount, maxMemoryBytes };
      },
      { interval: 500, timeout: 60_000 },
    );

  await callWorker(2_000, PATHS);
  const early = await waitForCollection();
  await callWorker(8_000, PATHS);
  const late = await waitForCollection();
  t.diagnostic(`after 2,000: ${JSON.stringify(early)}; after 10,000: ${JSON.stringify(late)}`);

  assert.ok((await worker.call('getResourceCounts')).instanceCount < 100);
  // The pooled instances' glue code accounts for up to 250 bytes of this.
  const growth = (late.heap - early.heap) / 8_000;
  assert.ok(growth < 300, `${growth} bytes are retained per request`);
  await waitUntil(async () => (await redis.getInfo('clients')).connected_clients === '1');
  assert.equal(worker.log, '');
});

test('the documented Worker takes a lock in each of 10,000 requests', async (t) => {
  const redis = await stopAfter(t, startRedis());
  writeFileSync(getFixturePath('docs-worker.mjs'), readDocsCodeBlock('cloudflare:workers'));
  const worker = await stopAfter(
    t,
    startWorker(await bundleWorker(getFixturePath('docs-worker.mjs')), {
      bindings: { REDIS_URL: redis.url },
    }),
  );

  async function collectTokens(count, concurrency) {
    const tokens = [];
    let sentCount = 0;
    await sendRequests(worker.url, {
      concurrency,
      nextPath: () => (sentCount++ < count ? '/' : undefined),
      onResponse: (body) => tokens.push(Number(/^token (\d+)$/.exec(body)[1])),
    });
    return tokens;
  }

  const sequential = await collectTokens(7_000, 1);
  assert.deepEqual(
    sequential,
    sequential.toSorted((a, b) => a - b),
  );
  // Counted before any contention, where a handover or a release can repeat these commands.
  const { cmdstat_hset: grants, cmdstat_hdel: releases } = await redis.getInfo('commandstats');
  for (const stats of [grants, releases]) assert.match(stats, /^calls=7000,/);
  const overlapping = await collectTokens(3_000, 5);
  assert.equal(new Set([...sequential, ...overlapping]).size, 10_000);
  assert.deepEqual(await redis.call('KEYS', '*'), ['leasehold:token']);
  assert.equal(worker.log, '');
});
