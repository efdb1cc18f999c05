import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { createArray, openClient, stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startQuorum, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { createUrlFlags, runCli, runCliJson } from './cli.mjs';

const JAVA_OWNER = '3f2b8c1e-7a54-4d09-b6e1-0c9d5a7e4f21:57';

async function setUp(t, starting, options) {
  const servers = await stopAfter(t, starting);
  return [servers, openClient(t, servers.target ?? servers.url, { ttl: 120_000, ...options })];
}

const getNames = (entries) => entries.map(({ name }) => name);

describe('ls, inspect and release', { concurrency: 3 }, () => {
  test('list and release every kind, and wake its waiters', async (t) => {
    const [server, locks] = await setUp(t, startRedis());
    const env = { REDIS_URL: server.url };
    const otherClient = openClient(t, server.url);
    const kinds = {
      fair: (client) => client.lock('fair', { fair: true }),
      lock: (client) => client.lock('lock'),
      read: (client) => client.readWriteLock('read')[client === locks ? 'read' : 'write'],
      semaphore: (client) => client.semaphore('semaphore', { permits: 1 }),
      write: (client) => client.readWriteLock('write').write,
    };
    const [expected, waits] = [[], {}];
    for (const [kind, getLockable] of Object.entries(kinds)) {
      expected.push([kind, kind, (await getLockable(locks).acquire()).owner, 1]);
      waits[kind] = getLockable(otherClient).acquire({ wait: 60_000 });
      await waitUntil(async () => (await getLockable(locks).inspect()).waiters === 1);
    }
    const listed = await runCliJson(['ls'], { env });
    assert.deepEqual(
      listed.map((entry) => [entry.name, entry.kind, entry.holders[0].owner, entry.waiters]),
      expected,
    );
    assert.ok(listed.every(({ remaining }) => remaining > 0 && remaining <= 120_000));
    for (const [name, wait] of Object.entries(waits)) {
      assert.deepEqual(await runCliJson(['release', '--force', name], { env }), {
        name,
        released: true,
      });
      await (await wait).release();
    }
    assert.deepEqual(await runCliJson(['ls'], { env }), []);
    assert.equal((await runCli(['release', '--force', 'lock'], { env })).code, 1);
  });

  test("show a lock in Java's layout, and do not modify other data", async (t) => {
    const [server] = await setUp(t, startRedis());
    const env = { REDIS_URL: server.url };
    await server.call('HSET', 'java', JAVA_OWNER, 2);
    await server.call('HSET', 'cart', 'sku:1', 2);
    await server.call('HSET', 'settings', 'mode', 'dark');
    await server.call('SET', 'redlock', 'random');
    for (const key of ['java', 'cart', 'settings', 'redlock'])
      await server.call('EXPIRE', key, 120);
    await server.call('SET', 'count', 5);
    await server.call('ZADD', '{jobs}:timeout', 1, 'job');

    const { stdout } = await runCli(['ls'], { env });
    assert.match(
      stdout,
      new RegExp(
        `^NAME +KIND +LEFT +WAITERS +HOLDERS\njava +lock +[\\d.]+ s +0 +${JAVA_OWNER} \\(x2\\)$`,
      ),
    );
    assert.match(
      (await runCli(['inspect', 'java'], { env })).stdout,
      /held +yes, for .*\nholder +3f2b/,
    );
    assert.match((await runCli(['inspect', 'absent'], { env })).stdout, /held +no/);
    const { kind, held } = await runCliJson(['inspect', 'redlock'], { env });
    assert.deepEqual([kind, held], ['other', true]);
    for (const key of ['cart', 'settings', 'redlock', 'count']) {
      assert.equal((await runCli(['release', '--force', key], { env })).code, 65, key);
      assert.equal(await server.call('EXISTS', key), 1);
    }
    assert.equal((await runCli(['release', 'java'], { env })).code, 64);
    assert.equal(await server.call('EXISTS', 'java'), 1);
  });

  test('ls pages by SCAN, takes the prefix literally and the pattern as a glob', async (t) => {
    const [server, locks] = await setUp(t, startRedis(), { prefix: '[a]*:' });
    await server.call(
      'EVAL',
      "for i = 1, 3000 do redis.call('hset', '[a]*:user' .. i, 'id', i) end",
      0,
    );
    const jobs = createArray(150, (index) => `job:${index}`);
    await locks.tryAcquireEach([...jobs, 'report']);
    await locks.semaphore('job:{pool}', { permits: 3 }).acquire();
    await server.call('HSET', 'a:job:other-prefix', JAVA_OWNER, 1);
    await server.call('EXPIRE', 'a:job:other-prefix', 120);
    const runLs = (...pattern) =>
      runCliJson(['ls', ...pattern, '--url', server.url, '--prefix', '[a]*:']);
    assert.deepEqual(getNames(await runLs('job:*')), [...jobs, 'job:{pool}'].sort());
    assert.equal((await runLs()).length, 152);
    assert.equal((await server.getInfo('commandstats')).cmdstat_keys, undefined);
  });

  test('list and release a large lease, and a semaphore that has no marker', async (t) => {
    const [server, locks] = await setUp(t, startRedis());
    const env = { REDIS_URL: server.url };
    await locks.semaphore('large', { permits: 5000 }).acquire({ permits: 4000 });
    await locks.semaphore('unmarked', { permits: 3 }).acquire();
    await locks.lock('{unmarked}').acquire();
    await server.call('DEL', 'leasehold_marker:{unmarked}');
    assert.deepEqual(getNames(await runCliJson(['ls'], { env })), [
      'large',
      'unmarked',
      '{unmarked}',
    ]);
    for (const name of ['large', 'unmarked']) {
      assert.deepEqual(await runCliJson(['release', '--force', name], { env }), {
        name,
        released: true,
      });
    }
    assert.deepEqual(await server.call('MGET', 'large', 'unmarked'), ['5000', '3']);
  });

  test('control characters in names are escaped, and round-trip through JSON', async (t) => {
    const [server, locks] = await setUp(t, startRedis());
    const name = 'é\x1b[2J\n\x9b\u202e';
    await locks.lock(name).acquire();
    const env = { REDIS_URL: server.url };
    for (const args of [
      ['ls'],
      ['ls', '--json'],
      ['inspect', name],
      ['run', name, '--wait=0', '--', 'true'],
    ]) {
      const { stdout, stderr } = await runCli(args, { env });
      assert.match(stdout + stderr, /é\\u001b\[2J\\(n|u000a)\\u009b\\u202e/);
    }
    assert.deepEqual(getNames(await runCliJson(['ls'], { env })), [name]);
  });

  const TOPOLOGIES = {
    'a cluster, from one URL': [() => startCluster(), ({ cluster }) => ['--url', cluster[0]]],
    Sentinel: [
      () => startSentinel({ sentinels: 1, password: 'of-the-primary' }),
      ({ sentinels, name }) => [...createUrlFlags(sentinels), '--sentinel', name],
      'of-the-primary',
    ],
    'a quorum': [() => startQuorum(3), ({ quorum }) => ['--url', quorum.join(','), '--quorum']],
    'Redis 6.2': [() => startRedis({ flavor: 'redis-6.2' }), (url) => ['--url', url]],
  };
  for (const [title, [startServers, createFlags, password]] of Object.entries(TOPOLOGIES)) {
    test(`every command works on ${title}`, async (t) => {
      const [servers, locks] = await setUp(t, startServers(), { password });
      const flags = createFlags(servers.target ?? servers.url);
      const options = { env: { LEASEHOLD_PASSWORD: password } };
      const names = [...'abcdefgh', 'odd{name', 'odd}name'].sort();
      await locks.tryAcquireEach(names);
      assert.deepEqual(getNames(await runCliJson(['ls', ...flags], options)), names);
      assert.equal((await runCliJson(['inspect', 'a', ...flags], options)).held, true);
      assert.equal(
        (await runCliJson(['release', '--force', 'a', ...flags], options)).released,
        true,
      );
      assert.equal((await runCli(['run', 'a', ...flags, '--', 'true'], options)).code, 0);
      const report = await runCliJson(['doctor', ...flags], options);
      assert.equal(report.ok, true, JSON.stringify(report));
      assert.equal(
        new Set(report.servers.map(({ server }) => server)).size,
        /cluster|quorum/.test(title) ? 3 : 1,
      );
    });
  }

  test('ls tolerates a failed minority of a quorum, but not a failed majority', async (t) => {
    const [{ servers, target }, locks] = await setUp(t, startQuorum(3), { timeout: 1000 });
    await locks.lock('kept').acquire();
    const args = ['ls', '--quorum', ...createUrlFlags(target.quorum)];
    await servers[0].kill();
    assert.deepEqual(getNames(await runCliJson(args)), ['kept']);
    await servers[1].kill();
    assert.equal((await runCli(args)).code, 69);
  });
});
