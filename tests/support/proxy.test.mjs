import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { test } from 'node:test';
import { startProxy } from './proxy.mjs';
import { startRedis } from './redis.mjs';
import { encodeCommand, openConnection } from './resp.mjs';
import { waitUntil, withTimeout } from './wait.mjs';

async function setUp(t) {
  const server = await startRedis();
  const proxy = await startProxy(server);
  t.after(() => Promise.all([proxy.stop(), server.stop()]));
  const client = await openConnection(proxy);
  await client.call('PING');
  return { server, proxy, client };
}

test('counts connections, commands and round trips', async (t) => {
  const { proxy, client } = await setUp(t);
  assert.deepEqual([proxy.connections, proxy.openConnections], [1, 1]);
  proxy.clearCounts();
  proxy.blackHole('replies');
  const pipeline = [client.call('INCR', 'n'), client.call('INCR', 'n')];
  await waitUntil(() => proxy.commands.length === 2);
  await proxy.restore();
  await Promise.all(pipeline);
  await client.call('GET', 'n');
  assert.deepEqual(proxy.commands.map(String), ['INCR,n', 'INCR,n', 'GET,n']);
  assert.equal(proxy.roundTrips, 2);
  client.close();
  await waitUntil(() => proxy.openConnections === 0);
});

test('a black hole delivers on restore, even after the client has disconnected', async (t) => {
  const { server, proxy, client } = await setUp(t);
  proxy.blackHole();
  await assert.rejects(withTimeout(50, client.call('SET', 'key', 'late')), /Waited/);
  client.close();
  await waitUntil(() => proxy.openConnections === 0);
  assert.equal(await server.call('GET', 'key'), null);
  await proxy.restore();
  await waitUntil(() => server.call('GET', 'key'));
});

test('drops one reply after the server has run the command', async (t) => {
  const { proxy, client } = await setUp(t);
  const drop = proxy.dropNextReply(/^INCR n/);
  assert.equal(await client.call('INCR', 'other'), 1);
  await assert.rejects(client.call('INCR', 'n'), { code: 'ECONNRESET' });
  assert.deepEqual(await drop, { command: ['INCR', 'n'], dropped: ':1\r\n' });
  assert.equal(await (await openConnection(proxy)).call('INCR', 'n'), 2);
});

test('a delay keeps the order when it is shortened', async (t) => {
  const { proxy, client } = await setUp(t);
  proxy.delay(50);
  const start = performance.now();
  await client.call('PING');
  assert.ok(performance.now() - start >= 100);
  const first = client.call('ECHO', 'first');
  await waitUntil(() => proxy.commands.length === 3);
  proxy.delay(0);
  assert.deepEqual(await Promise.all([first, client.call('ECHO', 'second')]), ['first', 'second']);
});

test('resets, refuses and recovers', async (t) => {
  const { proxy, client } = await setUp(t);
  proxy.refuse();
  await assert.rejects(openConnection(proxy), { code: 'ECONNREFUSED' });
  assert.equal(await client.call('PING'), 'PONG');
  proxy.reset();
  await assert.rejects(client.call('PING'));
  await proxy.restore();
  assert.equal(await (await openConnection(proxy)).call('PING'), 'PONG');
});

test('closes connections when the server is killed', async (t) => {
  const { server, proxy, client } = await setUp(t);
  await server.kill();
  await assert.rejects(client.call('PING'));
  await assert.rejects(async () => (await openConnection(proxy)).call('PING'));
  await waitUntil(() => proxy.openConnections === 0);
});

test('splits into single bytes', async (t) => {
  const { proxy } = await setUp(t);
  proxy.splitBytes();
  const chunks = [];
  const socket = connect(proxy.port, proxy.host).on('data', (chunk) => chunks.push(chunk));
  socket.write(encodeCommand(['PING']));
  await waitUntil(() => chunks.join('') === '+PONG\r\n');
  socket.destroy();
  assert.ok(chunks.length > 1);
});
