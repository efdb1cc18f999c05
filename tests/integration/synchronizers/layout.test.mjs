// The keys and the ticket format that docs/data-layout.md specifies.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import {
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  openLongWaitClient,
  openProxiedClient,
  stopAfter,
  useSharedServer,
} from '../../support/fixture/index.mjs';
import { startCluster } from '../../support/topologies.mjs';

const server = useSharedServer();

it('each kind has these keys while held, and these after release', async (t) => {
  const token = 'leasehold:token';
  const marker = 'leasehold_marker:{n}';
  for (const [kind, keysWhileHeld, keysAfterRelease] of [
    ['lock', [token, 'n'], [token]],
    ['fair', [token, 'n'], [token]],
    ['write', [token, 'n'], [token]],
    ['read', [token, 'n', '{n}:HOLDER:rwlock_timeout:1'], [token]],
    ['fenced', [token, 'n', 'redisson_lock_token:{n}'], [token, 'redisson_lock_token:{n}']],
    ['semaphore', [token, marker, 'n', '{n}:timeout'], [token, marker, 'n']],
  ]) {
    await server.call('FLUSHALL');
    const lease = await LOCKABLE_FACTORIES[kind](openLongWaitClient(t, server.url), 'n').acquire({
      ttl: LONG_DURATION_MS,
    });
    const listKeys = async () =>
      (await server.call('KEYS', '*')).map((key) => key.replace(lease.owner, 'HOLDER')).sort();
    assert.deepEqual(await listKeys(), keysWhileHeld);
    await lease.release();
    assert.deepEqual(await listKeys(), keysAfterRelease);
  }
});

it('a prefix precedes the name, wherever the name appears in a key', async (t) => {
  const client = openLongWaitClient(t, server.url, { prefix: 'app:' });
  await client.fencedLock('a').acquire();
  await client.lock('b').acquire();
  assert.deepEqual((await server.call('KEYS', '*app:*')).sort(), [
    'app:a',
    'app:b',
    'app:leasehold:token',
    'redisson_lock_token:{app:a}',
  ]);
});

it("on a cluster, the token counter is in the lock's slot", async (t) => {
  const cluster = await stopAfter(t, startCluster({ nodeTimeout: 30_000 }));
  const client = openLongWaitClient(t, cluster.target);
  await client.lock('name').run(() => {});
  const [key] = await (await cluster.getPrimary('name')).call('KEYS', '*');
  assert.match(key, /^leasehold:token:\{\d+\}$/);
  assert.equal(await cluster.getSlot(key), await cluster.getSlot('name'));
});

it('a ticket has the documented fields', async (t) => {
  const semaphore = openLongWaitClient(t, server.url, { prefix: 'p:' }).semaphore('café 1', {
    permits: 5,
  });
  const lease = await semaphore.acquire({ permits: 2, ttl: LONG_DURATION_MS, owner: 'the owner' });
  const [format, body] = lease.detach().split('.');
  assert.equal(format, 'lh1');
  assert.match(
    Buffer.from(body, 'base64url').toString(),
    RegExp(
      `^5 ${lease.token} ${LONG_DURATION_MS} 1 0 2 5 1000 9 9 [\\da-f]{16}:\\d+ the ownerp:café 1$`,
    ),
  );
});

it('a ticket in the first format resumes', async (t) => {
  await server.call('HSET', 'report', '00000000000000ab:7', 1);
  await server.call('PEXPIRE', 'report', LONG_DURATION_MS);
  const text = '0 1800000000000000 10000 1 0 1 0 1000 5 6 00000000000000ab:7 alicereport';
  const lease = await openLongWaitClient(t, server.url).resume(
    `lh1.${Buffer.from(text).toString('base64url')}`,
  );
  assert.deepEqual([lease.name, lease.owner, lease.token], ['report', 'alice', 18e14]);
  await lease.release();
  assert.equal(await server.call('EXISTS', 'report'), 0);
});

it("a fenced lock's tokens are its counter's, through local queues and lost replies", async (t) => {
  const name = createUniqueName();
  const getCounter = () => server.call('GET', `redisson_lock_token:{${name}}`).then(Number);
  const { proxy, client } = await openProxiedClient(t, server);
  const lock = client.fencedLock(name);
  const futureToken = (Date.now() + 86_400_000) * 1_000;
  await server.call('SET', `redisson_lock_token:{${name}}`, futureToken);
  const tokens = await Promise.all([1, 2, 3].map(() => lock.run(({ token }) => token)));
  assert.deepEqual(tokens, [futureToken + 1, futureToken + 2, futureToken + 3]);
  assert.ok(Number(await server.call('GET', 'leasehold:token')) < futureToken);
  const [, lease] = await Promise.all([proxy.dropNextReply(/^EVAL/), lock.acquire()]);
  assert.ok(lease.token > futureToken + 3);
  assert.equal(lease.token, await getCounter());
  assert.equal((await lock.acquire({ owner: lease.owner })).token, lease.token);
});
