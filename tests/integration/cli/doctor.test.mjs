import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { connect } from 'leasehold';
import { stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startReplicated } from '../../support/topologies.mjs';
import { readPage } from '../docs/pages.mjs';
import { runCli } from './cli.mjs';

/** Returns the exit code, and each check's result keyed by the check's name. */
async function runDoctor(url) {
  const { code, stdout, stderr } = await runCli(['doctor', '--json', '--url', url]);
  assert.equal(stderr, '');
  const { checks } = JSON.parse(stdout).servers[0];
  for (const { status, remedy } of checks) assert.equal(Boolean(remedy), status !== 'ok');
  return { code, ...Object.fromEntries(checks.map((result) => [result.check, result])) };
}

function assertCheck(result, status, pattern) {
  assert.match(
    `${result.status}: ${result.detail}; ${result.remedy}`,
    new RegExp(`^${status}: .*${pattern}`),
  );
}

describe('leasehold doctor', { concurrency: 3 }, () => {
  test('passes a durable server, and leaves only the token counter', async (t) => {
    const server = await stopAfter(
      t,
      startRedis({ config: ['appendonly yes', 'appendfsync always'] }),
    );
    const { code, version, ACL, eviction, persistence, replicas } = await runDoctor(server.url);
    assert.equal(code, 0);
    for (const result of [version, ACL, eviction, persistence, replicas])
      assertCheck(result, 'ok', '');
    const keys = await server.call('KEYS', '*');
    assert.deepEqual(
      keys.filter((key) => !key.startsWith('leasehold:token')),
      [],
    );
  });

  test('fails an evicting server and warns of missing persistence, with remedies', async (t) => {
    const server = await stopAfter(
      t,
      startRedis({ config: ['maxmemory 64mb', 'maxmemory-policy volatile-lru'] }),
    );
    const { code, stdout } = await runCli(['doctor', '--url', server.url]);
    assert.equal(code, 1);
    assert.match(stdout, /fail +eviction +volatile-lru.*\n +-> set maxmemory-policy to noeviction/);
    assert.match(stdout, /warn +persistence .*\n +-> set appendonly yes/);
  });

  test("times WAIT, and fails a frozen replica and a replica's URL", async (t) => {
    const group = await stopAfter(t, startReplicated());
    const [replica] = await group.getReplicas();
    assertCheck((await runDoctor(group.target)).replicas, '(ok|warn)', '1 connected; .*WAIT take');
    assertCheck((await runDoctor(replica.url)).replicas, 'fail', 'connect to its primary');
    replica.pause();
    const { code, replicas } = await runDoctor(group.target);
    assert.equal(code, 1);
    assertCheck(replicas, 'fail', '0 of 1');
  });

  test('the documented ACL rules suffice for every command', async (t) => {
    const server = await stopAfter(t, startRedis());
    const [, rule] = /ACL SETUSER (everything[^`]*)/.exec(readPage('docs/topologies.md').text);
    const [, cliRule] = /need `(\+scan[^`]*)/.exec(readPage('docs/cli.md').text);
    await server.call('ACL', 'SETUSER', ...`${rule} ${cliRule}`.split(/\s+/));
    const locks = connect(server.url, { prefix: 'app:' });
    await locks.lock('job').acquire();
    await locks.semaphore('pool', { permits: 2 }).acquire();
    const flags = ['--prefix', 'app:', '--url', server.url.replace('//', '//everything:secret@')];
    try {
      assert.match((await runCli(['doctor', ...flags])).stdout, /ok +ACL.*faults: 0/s);
      assert.match((await runCli(['ls', ...flags])).stdout, /job +lock.*pool +semaphore/s);
      assert.equal((await runCli(['release', '--force', 'job', ...flags])).code, 0);
    } finally {
      await locks.close();
    }
  });

  const ACL_CASES = [
    ['-@scripting', 'fail', 'eval'],
    ['-hset', 'fail', 'ACL'],
    ['-zadd', 'warn', 'plain locks work'],
    ['resetchannels', 'warn', 'PUBLISH'],
    ['-subscribe', 'warn', 'subscribing'],
    ['-@dangerous', 'warn', 'INFO'],
  ];
  for (const [rule, status, pattern] of ACL_CASES) {
    test(`reports an ACL user with ${rule}`, async (t) => {
      const server = await stopAfter(
        t,
        startRedis({ config: [`user app on >secret ~* &* +@all ${rule}`] }),
      );
      const { ACL } = await runDoctor(server.url.replace('//', '//app:secret@'));
      assertCheck(ACL, status, pattern);
    });
  }
});
