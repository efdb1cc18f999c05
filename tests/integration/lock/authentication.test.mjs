import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CONCURRENT,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  startFixture,
  waitForLockSubscribers,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const WITHOUT_RESP3 = { config: ['rename-command HELLO ""'] };

function addUser(server, name, password) {
  return server.call('ACL', 'SETUSER', name, 'reset', 'on', `>${password}`, '~*', '&*', '+@all');
}

const formatUrl = (proxy, credentials, path = '') =>
  `redis://${credentials}@${proxy.host}:${proxy.port}${path}`;

async function listDatabases(server) {
  return Object.keys(await server.getInfo('keyspace'));
}

for (const [protocol, serverOptions] of [
  ['RESP3', {}],
  ['RESP2', WITHOUT_RESP3],
]) {
  describe(`authentication over ${protocol}`, CONCURRENT, () => {
    it('takes a password from the URL, unless the option overrides it', async (t) => {
      const { proxy, createClient } = await startFixture(t, {
        ...serverOptions,
        password: 'right',
      });
      assert.ok(await createClient().lock('a').tryAcquire());
      assert.ok(
        await createClient({ password: 'right' }, formatUrl(proxy, ':wrong'))
          .lock('b')
          .tryAcquire(),
      );
      assert.ok(await createClient({}, formatUrl(proxy, 'default:right')).lock('c').tryAcquire());
    });

    it('fails immediately when the password is wrong or missing', async (t) => {
      const { proxy, createClient } = await startFixture(t, {
        ...serverOptions,
        password: 'right',
      });
      const acquire = (credentials) =>
        createClient({ wait: Infinity }, formatUrl(proxy, credentials)).lock('job').acquire();
      await assert.rejects(acquire(':wrong'), matchError('AUTH', /password/));
      await assert.rejects(acquire(''), matchError('AUTH', /requires a password/));
    });

    it('keeps its user and its database on every connection', async (t) => {
      const { server, proxy, createClient } = await startFixture(t, serverOptions);
      await addUser(server, 'app', 'pw');
      const [holder, waiter] = [0, 1].map(() =>
        createClient({}, formatUrl(proxy, 'app:pw', '/3')).lock('job'),
      );
      const lease = await holder.acquire();
      const waiting = waiter.acquire();
      await waitForLockSubscribers(server, 'job');
      proxy.reset();
      await lease.release();
      await waiting;
      const connections = (await server.call('CLIENT', 'LIST')).trim().split('\n');
      const clientConnections = connections.filter((line) => !/ flags=\w*U| cmd=NULL/.test(line));
      assert.ok(clientConnections.length >= 2);
      for (const line of clientConnections) assert.match(line, / db=3 .* user=app\b/);
      assert.deepEqual(await listDatabases(server), ['db3']);
    });

    it('that fails runs no script as the default user', async (t) => {
      const { server, proxy, createClient } = await startFixture(t, serverOptions);
      await addUser(server, 'app', 'right');
      for (const credentials of ['app:wrong', 'nobody:right', 'app']) {
        await assert.rejects(
          createClient({}, formatUrl(proxy, credentials)).lock('job').acquire(),
          matchError('AUTH'),
        );
      }
      assert.deepEqual(getCommandLines(proxy, /^EVAL/), []);
    });

    it('with a nonexistent database runs no script in database 0', async (t) => {
      const { proxy, createClient } = await startFixture(t, serverOptions);
      const acquiring = createClient({ wait: Infinity }, `${proxy.url}/99`).lock('job').acquire();
      await assert.rejects(acquiring, matchError('SERVER', /database 99/));
      assert.deepEqual(getCommandLines(proxy, /^EVAL/), []);
    });
  });
}

describe('a password function', CONCURRENT, () => {
  it('is called for each connection, so a lease survives a rotation', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    await addUser(server, 'app', 'first');
    let currentPassword = 'first';
    const password = t.mock.fn(async () => currentPassword);
    const lease = await createClient({ username: 'app', password })
      .lock('job')
      .acquire({ ttl: LONG_DURATION_MS });
    currentPassword = 'second';
    await addUser(server, 'app', currentPassword);
    await server.call('CLIENT', 'KILL', 'USER', 'app');
    await lease.extend();
    assert.deepEqual([password.mock.callCount(), proxy.connections], [2, 2]);
  });

  it('that lags behind a rotation does not lose the lease', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    await addUser(server, 'app', 'first');
    let currentPassword = 'first';
    const locks = createClient({ username: 'app', password: () => currentPassword });
    const lease = await locks.lock('job').acquire({ ttl: LONG_DURATION_MS });
    await addUser(server, 'app', 'second');
    await server.call('CLIENT', 'KILL', 'USER', 'app');
    await waitUntil(() => proxy.connections > 2);
    currentPassword = 'second';
    await waitUntil(() => locks.stats().counters.renewals > 0);
    await lease.release();
  });

  it("that throws is retried, and its error is the call's cause", async (t) => {
    const { createClient } = await startFixture(t, { password: 'right' });
    const providerError = new Error('The secret store is unavailable');
    let password = () => Promise.reject(providerError);
    const lock = createClient({ password: () => password() }).lock('job');
    await assert.rejects(lock.acquire({ wait: 500 }), (error) => error.cause === providerError);
    password = () => 'right';
    assert.ok((await lock.acquire()).held);
  });
});

it('a user without permission for a key gets AUTH for that name only', async (t) => {
  const { server, createClient } = await startFixture(t);
  await server.call(
    'ACL',
    'SETUSER',
    'app',
    'on',
    '>pw',
    '~allowed',
    '~leasehold:*',
    '&*',
    '+@all',
  );
  const locks = createClient({ username: 'app', password: 'pw' });
  const [lease] = await Promise.all([
    locks.lock('allowed').acquire(),
    assert.rejects(locks.lock('denied').acquire(), matchError('AUTH', /ACL/)),
  ]);
  assert.ok(lease.held);
});
