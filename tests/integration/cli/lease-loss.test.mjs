// Under any fault, the command and its children exit before another client acquires the lock.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { connect } from 'leasehold';
import { stopAfter } from '../../support/fixture/index.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { isAlive, readProcessField, startCli, waitForExit } from './cli.mjs';

// Only SIGKILL ends these processes. On Linux, one child also starts a new session.
const IGNORE_SIGTERM_SCRIPT = `
  trap "" TERM
  sleep 90 & child=$!
  ${process.platform === 'linux' ? 'setsid' : ''} sleep 90 & detached=$!
  trap "echo got-sigterm" TERM
  echo $$ $child $detached
  wait; wait; wait`;

describe('leasehold run, when the lease may be lost', { concurrency: true }, () => {
  let server;
  let locks;
  before(async () => {
    server = await startRedis();
    locks = connect(server.url);
  });
  after(() => locks.close().finally(() => server.stop()));

  async function startJob(t, name, url = server.url) {
    const args = [
      'run',
      name,
      '--url',
      url,
      '--ttl',
      '6s',
      '--',
      'sh',
      '-c',
      IGNORE_SIGTERM_SCRIPT,
    ];
    const child = await stopAfter(t, startCli(args, { detached: true }));
    const pids = (await child.nextLine()).split(' ');
    assert.deepEqual(pids.map(isAlive), [true, true, true]);
    const getLivePids = () => pids.filter(isAlive);
    return {
      child,
      pids,
      getLivePids,
      getLivePidsAtNextGrant: () => locks.lock(name).run(getLivePids),
    };
  }

  test('a command outlives the ttl while renewals work', async (t) => {
    const { child, pids, getLivePids } = await startJob(t, 'healthy');
    assert.equal(await locks.lock('healthy').tryAcquire({ wait: 7000 }), null);
    assert.deepEqual([getLivePids(), child.lines.length], [pids, 1]);
  });

  test('the network fails', async (t) => {
    const proxy = await startProxy(server);
    const { child, getLivePidsAtNextGrant } = await startJob(t, 'cut-off', proxy.url);
    await proxy.stop();
    assert.deepEqual(await getLivePidsAtNextGrant(), []);
    const { code, stdout, stderr } = await waitForExit(child);
    assert.equal(code, 76);
    assert.match(stdout, /got-sigterm/);
    assert.match(stderr, /stopped the command, as the lease on "cut-off"/);
  });

  test('leasehold and its process group are killed', async (t) => {
    const { child, getLivePidsAtNextGrant } = await startJob(t, 'killed');
    process.kill(-child.pid, 'SIGKILL');
    assert.deepEqual(await getLivePidsAtNextGrant(), []);
    assert.match((await waitForExit(child)).stdout, /got-sigterm/);
  });

  test('leasehold is frozen', async (t) => {
    const { child, getLivePidsAtNextGrant } = await startJob(t, 'frozen');
    child.sendSignal('SIGSTOP');
    assert.deepEqual(await getLivePidsAtNextGrant(), []);
    child.sendSignal('SIGCONT');
    const { code, stdout } = await waitForExit(child);
    assert.equal(code, 76);
    assert.match(stdout, /got-sigterm/);
  });

  test('the supervisor is killed', async (t) => {
    const { child, pids, getLivePidsAtNextGrant } = await startJob(t, 'unguarded');
    const supervisorPid = readProcessField(pids[0], 'ppid');
    assert.equal(readProcessField(supervisorPid, 'ppid'), String(child.pid));
    process.kill(Number(supervisorPid), 'SIGKILL');
    assert.deepEqual(await getLivePidsAtNextGrant(), []);
    assert.equal((await child.exited).code, 70);
  });

  test('a forced release leaves no time for SIGTERM', async (t) => {
    const { child, getLivePids } = await startJob(t, 'forced');
    await locks.lock('forced').forceRelease();
    await waitUntil(() => getLivePids().length === 0);
    const { code, stdout, stderr } = await waitForExit(child);
    assert.equal(code, 76);
    assert.doesNotMatch(stdout, /got-sigterm/);
    assert.match(stderr, /force-released/);
  });
});
