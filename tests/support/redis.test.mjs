import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { connect as connectTls } from 'node:tls';
import { startScript } from './child.mjs';
import { stopAfter } from './fixture/resources.mjs';
import { FLAVORS, startRedis } from './redis.mjs';
import { openConnection } from './resp.mjs';
import { waitUntil, withTimeout } from './wait.mjs';

const VERSIONS = { 'redis-6.2': /^6\.2\./, 'redis-7.2': /^7\.2\./, 'redis-8': /^8\./ };

for (const flavor of FLAVORS) {
  test(`${flavor} replies, pauses, and restarts empty`, async (t) => {
    const server = await stopAfter(t, startRedis({ flavor, password: 'p@ss "word"' }));
    const info = await server.getInfo('server');
    if (flavor === 'valkey') assert.equal(info.server_name, 'valkey');
    else assert.match(info.redis_version, VERSIONS[flavor]);
    assert.equal(decodeURIComponent(new URL(server.url).password), 'p@ss "word"');
    await assert.rejects(server.call('NOSUCHCOMMAND'), /unknown command/);

    server.pause();
    const write = server.call('SET', 'key', 'é');
    await assert.rejects(withTimeout(50, write), /Waited/);
    server.resume();
    await write;
    await server.call('SAVE');
    await server.restart({ keepData: true });
    assert.deepEqual(await server.call('MGET', 'key', 'other'), ['é', null]);
    await server.restart();
    assert.equal(await server.call('DBSIZE'), 0);
  });

  test(`${flavor} serves TLS with certificates on both sides`, async (t) => {
    const server = await stopAfter(t, startRedis({ flavor, tls: { clientAuth: true } }));
    const { ca, client } = server.certificates;
    const socket = connectTls({ host: server.host, port: server.port, ca: ca.cert, ...client });
    socket.write('PING\r\n');
    assert.equal(String(await once(socket, 'data')), '+PONG\r\n');
    socket.destroy();
  });

  for (const unixSocket of [false, true]) {
    test(`${flavor} lists its ${unixSocket ? 'Unix' : 'TCP'} clients' commands`, async (t) => {
      const server = await stopAfter(t, startRedis({ flavor, unixSocket }));
      const monitor = await server.startMonitor();
      const client = await openConnection(unixSocket ? { path: server.socketPath } : server);
      const command = ['EVAL', 'return redis.call("get", KEYS[1])\n', '1', 'é\\'];
      await client.call(...command);
      await server.call('PING');
      assert.deepEqual(await monitor.takeCommands(), [command]);
      assert.deepEqual(await monitor.takeCommands(), []);
    });
  }
}

test('a server that cannot start reports the cause', async (t) => {
  const { port } = await stopAfter(t, startRedis());
  await assert.rejects(startRedis({ port }), /Address already in use/);
  await assert.rejects(startRedis({ args: ['--no-such-option', 1] }), /no-such-option/);
});

test('even a paused server ends with a killed test process', async (t) => {
  const child = startScript(new URL('scripts/abandon-server.mjs', import.meta.url));
  t.after(() => child.stop());
  const { host, port, socketPath } = await child.nextMessage('started');
  await child.nextLine(/paused/);
  assert.deepEqual(await child.stop(), { code: null, signal: 'SIGKILL' });
  await assert.rejects(child.nextLine(), /Child ended \(SIGKILL\)/);
  await waitUntil(() => !existsSync(dirname(socketPath)));
  await waitUntil(() =>
    openConnection({ host, port }).then(
      (connection) => connection.close(),
      (error) => error.code === 'ECONNREFUSED',
    ),
  );
});

test('waitUntil reports the last error as the cause of its timeout', async () => {
  const cause = new Error('not yet');
  await assert.rejects(
    waitUntil(() => Promise.reject(cause), { timeout: 30 }),
    { cause },
  );
  await assert.rejects(
    waitUntil(() => new Promise(() => {}), { timeout: 30 }),
    /Still false/,
  );
});
