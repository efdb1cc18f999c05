// Real traps, caused by corrupting an engine's memory. An exception that escaped from a timer, a
// socket or a listener would fail the test that it happened in.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { connect } from 'leasehold';
import { createArray, useSharedServer } from '../../support/fixture/index.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';
import { engineExports, engineMemories } from './memory.mjs';

const PAGE_BYTES = 65_536;
const MAX_PAGES = 65_536;

/** Grows `memory` to its maximum, so the engine cannot allocate. The pages stay untouched. */
const exhaustMemory = (memory) => memory.grow(MAX_PAGES - memory.buffer.byteLength / PAGE_BYTES);
const corruptMemory = (memory) => new Uint8Array(memory.buffer).fill(0xff);

const getResultOrError = (promise) => promise.catch((error) => error);

/** The operation that first accesses the damaged memory. */
const TRIGGERS = {
  'running out of memory': ({ locks, memory }) => {
    exhaustMemory(memory);
    const acquireLongName = (index) => locks.lock(`${index}`.padEnd(4_000, '.')).acquire();
    return Promise.allSettled(createArray(1_000, (index) => acquireLongName(index)));
  },
  'a call': ({ locks, memory }) => {
    corruptMemory(memory);
    return assert.rejects(locks.lock('other').acquire(), { code: 'UNAVAILABLE' });
  },
  'a renewal’s timer': ({ memory }) => corruptMemory(memory),
  'a message on the socket': ({ memory, blocker }) => {
    corruptMemory(memory);
    return blocker.release();
  },
  'reading `held`': ({ memory, lease }) => {
    corruptMemory(memory);
    assert.equal(lease.held, false);
  },
  'an abort': ({ memory, controller }) => {
    corruptMemory(memory);
    controller.abort();
  },
  'a release': ({ memory, lease }) => {
    corruptMemory(memory);
    return assert.rejects(lease.release(), { code: 'LOST' });
  },
  'an inspection that has just begun': ({ locks, memory }) => {
    const inspecting = locks.lock('other').inspect();
    corruptMemory(memory);
    return assert.rejects(inspecting, { code: 'UNAVAILABLE' });
  },
};

describe('a wasm trap', () => {
  const server = useSharedServer();

  async function setUp(t) {
    const options = { prefix: `${t.name}:`, ttl: 6_000 };
    const [otherClient, locks] = [connect(server.url, options), connect(server.url, options)];
    t.after(() => Promise.all([otherClient.close(), locks.close()]));
    const blocker = await otherClient.lock('taken').acquire();
    const otherLease = await otherClient.lock('kept').acquire();
    const lease = await locks.lock('held').acquire();
    const controller = new AbortController();
    const waitOptions = { wait: Infinity, signal: controller.signal };
    const waiting = getResultOrError(locks.lock('taken').acquire(waitOptions));
    const running = getResultOrError(
      locks
        .lock('running')
        .run(({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve))),
    );
    await waitUntil(async () => (await otherClient.lock('taken').inspect()).waiters === 1);
    await waitUntil(() => locks.stats().gauges.held === 2);
    const memory = engineMemories.at(-1);
    return { locks, memory, lease, blocker, otherLease, controller, waiting, running };
  }

  for (const [title, trigger] of Object.entries(TRIGGERS)) {
    test(`from ${title} fails that engine’s calls and leases only`, async (t) => {
      const fixture = await setUp(t);
      const { locks, lease, otherLease, waiting, running } = fixture;
      const { signal } = lease;
      await withTimeout(30_000, trigger(fixture));

      const error = await withTimeout(30_000, waiting);
      assert.equal(error.code, 'UNAVAILABLE');
      assert.ok(error.cause instanceof Error);
      assert.equal((await withTimeout(30_000, running)).code, 'LOST');
      assert.equal(signal.reason.code, 'LOST');
      assert.equal(lease.held, false);
      await assert.rejects(lease.extend(), { code: 'LOST' });

      assert.equal(otherLease.held, true);
      assert.equal(await locks.lock('afterwards').run(() => 'works'), 'works');
    });
  }

  test('from a panic names its source location', async (t) => {
    const { locks } = await setUp(t);
    const { core_acquire: acquire } = engineExports;
    const UNKNOWN_KIND = 200;
    engineExports.core_acquire = (core, now, _, ...rest) =>
      acquire(core, now, UNKNOWN_KIND, ...rest);
    await assert.rejects(locks.lock('other').acquire(), {
      code: 'UNAVAILABLE',
      message: /panicked at src\/[\w/]+\.rs:\d+:\d+: index out of bounds/,
    });
  });

  test('does not prevent close() from resolving', async (t) => {
    const { locks, memory, lease, waiting } = await setUp(t);
    corruptMemory(memory);
    await withTimeout(30_000, locks.close());
    assert.equal(lease.held, false);
    assert.match((await waiting).code, /^(UNAVAILABLE|CLOSED)$/);
  });
});
