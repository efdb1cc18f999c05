import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { connect } from 'leasehold';
import { ensureTools, ROOT } from '../../../tools/toolchain/index.mjs';
import { startScript } from '../../support/child.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';

describe('examples/tcp_lock.rs', { concurrency: true }, () => {
  let server;
  let locks;
  let startExample;
  before(async () => {
    const env = await ensureTools('rust');
    execFileSync('cargo', ['build', '--quiet', '--locked', '--example', 'tcp_lock'], {
      cwd: ROOT,
      env,
    });
    const execPath = resolve(ROOT, env.CARGO_TARGET_DIR ?? 'target', 'debug/examples/tcp_lock');
    server = await startRedis();
    locks = connect(server.url);
    startExample = (...args) =>
      startScript(`${server.host}:${server.port}`, args, { execPath, ipc: false });
  });
  after(() => locks?.close().finally(() => server.stop()));

  test('waits for a JavaScript holder, renews past its ttl, and releases', async () => {
    const lock = locks.lock('shared');
    const lease = await lock.acquire();
    const example = startExample('shared', 4000);
    await waitUntil(async () => (await lock.inspect()).waiters === 1);
    await lease.release();
    const token = Number((await example.nextLine(/^acquired/)).split(' ').at(-1));
    assert.ok(token > lease.token);
    assert.equal(await lock.tryAcquire(), null);
    await example.nextLine(/^released after [1-9]\d* renewals$/);
    assert.equal((await example.exited).code, 0);
    assert.equal(await server.call('EXISTS', 'shared'), 0);
  });

  test('reports a loss', async () => {
    const example = startExample('taken', 60_000);
    await example.nextLine(/^acquired/);
    await locks.lock('taken').forceRelease();
    assert.equal((await example.exited).code, 1);
    assert.match(example.stderr, /the lease on "taken" was lost/);
  });
});
