import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import * as esm from 'leasehold/metrics';
import promClient from 'prom-client';
import { openClient, useSharedServer } from '../../support/fixture/index.mjs';

const cjs = createRequire(import.meta.url)('leasehold/metrics');

// Each returns the adapter, and a function that scrapes it into `{ prometheusName: value }`.
const LIBRARIES = {
  'prom-client'({ prometheusMetrics }, options) {
    const registry = new promClient.Registry();
    const scrape = async () => {
      const samples = (await registry.metrics()).matchAll(/^leasehold_(\S+) (\S+)$/gm);
      return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
    };
    return [prometheusMetrics(promClient, { registry, ...options }), scrape];
  },
  OpenTelemetry({ openTelemetryMetrics }, options) {
    const reader = new (class extends MetricReader {})();
    const meter = new MeterProvider({ readers: [reader] }).getMeter('test');
    const scrape = async () => {
      const { resourceMetrics, errors } = await reader.collect();
      assert.deepEqual(errors, []);
      return Object.fromEntries(resourceMetrics.scopeMetrics[0].metrics.flatMap(getSamples));
    };
    return [openTelemetryMetrics(meter, options), scrape];
  },
};

function getSamples({ descriptor, dataPoints, isMonotonic }) {
  const name = descriptor.name.replace(/^leasehold\./, '');
  // Only a sum has `isMonotonic`: a current value must be an UpDownCounter, not a gauge.
  if (descriptor.unit !== 's') assert.equal(typeof isMonotonic, 'boolean', name);
  return dataPoints.flatMap(({ value, attributes }) => {
    const labels = Object.entries(attributes)
      .map(([key, text]) => `{${key}="${text}"}`)
      .join('');
    if (descriptor.unit !== 's') return [[name + (isMonotonic ? '_total' : '') + labels, value]];
    return [
      [`${name}_seconds_count${labels}`, value.count],
      [`${name}_seconds_sum${labels}`, value.sum],
      [`${name}_seconds_bucket{le="${value.buckets.boundaries[0]}"}`, value.buckets.counts[0]],
    ];
  });
}

const server = useSharedServer();

for (const [library, setUp] of Object.entries(LIBRARIES)) {
  describe(library, () => {
    function openMeteredClient(t, metrics) {
      return openClient(t, server.url, { onEvent: metrics.onEvent });
    }

    test('records the hold time of a lost lease', async (t) => {
      const [metrics, scrape] = setUp(esm);
      const lock = openMeteredClient(t, metrics).lock('lost');
      const lease = await lock.acquire();
      await lock.forceRelease();
      await assert.rejects(lease.extend(), { code: 'LOST' });
      assert.equal((await scrape()).hold_seconds_count, 1);
    });

    for (const [format, module] of Object.entries({ esm, cjs })) {
      test(`agrees with stats(), in seconds and without names (${format})`, async (t) => {
        const [metrics, scrape] = setUp(module, { buckets: [600] });
        const locks = openMeteredClient(t, metrics);
        metrics.watch(locks);
        const first = await locks.lock('invoice:1').acquire();
        const second = locks.lock('invoice:1').acquire();
        await sleep(20);
        const samplesWhileHeld = await scrape();
        assert.deepEqual(
          [samplesWhileHeld.held, samplesWhileHeld.waiting, samplesWhileHeld.acquired_total],
          [1, 1, 1],
        );
        await first.release();
        await (await second).release();

        const [samples, stats] = [await scrape(), locks.stats()];
        const toSnakeCase = (key) => key.replace(/[A-Z]/g, '_$&').toLowerCase();
        for (const [key, count] of Object.entries(stats.counters))
          assert.equal(samples[`${toSnakeCase(key)}_total`], count, key);
        for (const [key, value] of Object.entries(stats.gauges))
          assert.equal(samples[toSnakeCase(key)], value, key);
        for (const name of ['wait', 'hold']) {
          assert.equal(samples[`${name}_seconds_count`], 2);
          assert.equal(samples[`${name}_seconds_bucket{le="600"}`], 2);
          assert.equal(Math.round(samples[`${name}_seconds_sum`] * 1000), stats[`${name}Time`].sum);
        }
        assert.doesNotMatch(Object.keys(samples).join(), /invoice|lock=/);
      });
    }

    test('labels the histograms if `label` is set', async (t) => {
      const [metrics, scrape] = setUp(esm, { label: (name) => name.split(':')[0] });
      const locks = openMeteredClient(t, metrics);
      for (const name of ['invoice:1', 'invoice:2', 'report']) await locks.lock(name).run(() => {});
      const samples = await scrape();
      assert.equal(samples['wait_seconds_count{lock="invoice"}'], 2);
      assert.equal(samples['hold_seconds_count{lock="report"}'], 1);
    });

    test('sums clients, and keeps the totals of closed or unwatched ones', async (t) => {
      const [metrics, scrape] = setUp(esm);
      const [unwatched, closing] = [openMeteredClient(t, metrics), openMeteredClient(t, metrics)];
      const [stop] = [unwatched, closing, closing].map(metrics.watch);
      const readTotals = async () =>
        scrape().then((samples) => [samples.acquired_total, samples.held]);
      await Promise.all([unwatched.lock('a').acquire(), closing.lock('b').acquire()]);
      assert.deepEqual(await readTotals(), [2, 2]);
      await unwatched.lock('c').acquire();
      stop();
      await unwatched.lock('d').acquire();
      await closing.close();
      assert.deepEqual(await readTotals(), [3, 0]);
    });

    test('names an invalid option', () => {
      assert.throws(() => setUp(esm, { labels: true }), /unknown option "labels"/);
      assert.throws(() => setUp(esm, { label: true }), /label must be a function/);
    });
  });
}

test("uses prom-client's default registry unless given another", async () => {
  assert.throws(() => esm.prometheusMetrics(promClient.register), /pass the prom-client module/);
  esm.prometheusMetrics(promClient);
  assert.match(await promClient.register.metrics(), /^# TYPE leasehold_losses_total counter$/m);
});
