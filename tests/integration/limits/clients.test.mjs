import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from 'leasehold';
import { createArray, openClient, stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { engineMemories } from './memory.mjs';

const MAX_IDLE_CLIENTS = 128;

test('clients that are closed sequentially share one instance, and keep their stats', async () => {
  const clients = [];
  for (let index = 0; index < 100; index++) {
    await using locks = connect('memory:');
    await locks.lock('job').run(() => {});
    clients.push(locks);
  }
  assert.equal(new Set(engineMemories).size, 1);
  assert.ok(clients.every((locks) => locks.stats().counters.acquired === 1));
});

test('clients that are never closed keep a bounded number of connections', async (t) => {
  const server = await stopAfter(t, startRedis());
  await using holder = connect(server.url, { ttl: 600_000 });
  const lease = await holder.lock('held').acquire();
  const first = connect(server.url);
  await first.lock('job').run(() => {});
  for (let index = 0; index < 4 * MAX_IDLE_CLIENTS; index++)
    await connect(server.url)
      .lock('job')
      .run(() => {});

  // The two extra connections are the holder's and the test's own.
  const countConnections = async () => Number((await server.getInfo('clients')).connected_clients);
  await waitUntil(async () => (await countConnections()) <= MAX_IDLE_CLIENTS + 2, {
    timeout: 10_000,
  });
  assert.deepEqual([lease.held, holder.stats().gauges.connections], [true, 1]);
  assert.equal(first.stats().gauges.connections, 0);
  await first.lock('job').run(() => {});
  assert.equal(first.stats().counters.acquired, 2);
});

test('any number of clients that are in use keep their connections', async (t) => {
  const server = await stopAfter(t, startRedis());
  const clients = createArray(2 * MAX_IDLE_CLIENTS, () => openClient(t, server.url));
  for (let round = 0; round < 5; round++)
    for (const locks of clients) await locks.lock('job').run(() => {});
  const dialCount = Number((await server.getInfo('stats')).total_connections_received);
  assert.ok(dialCount < 2.5 * clients.length, `${dialCount} dials`);
});
