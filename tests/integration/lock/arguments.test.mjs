import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { connect } from 'leasehold';
import {
  CONCURRENT,
  formatAddress,
  matchError,
  openClient,
  startFixture,
} from '../../support/fixture/index.mjs';

const matchInvalidArgument = (pattern) => matchError('INVALID_ARGUMENT', pattern);

const INVALID_TARGETS = [
  [undefined, /target.* undefined/],
  [null, /target.* null/],
  ['', /empty string/],
  [' \n', /empty string/],
  ['undefined', /must start with/],
  ['localhost:6379', /redis:\/\//],
  ['/run/redis.sock', /unix:\/\//],
  ['"redis://localhost"', /must start with/],
  ['https://localhost', /must start with/],
  [6379, /target.* 6379/],
  [{ host: 'localhost', port: 6379 }, /must be a URL/],
  [['redis://localhost'], /array/],
  ['redis://', /host/],
  ['redis://localhost:undefined', /port/],
  ['redis://localhost:65536', /port/],
  ['redis://localhost:0', /port/],
  ['redis://localhost/one', /database/],
  ['redis://localhost/-1', /database/],
  ['redis://localhost?ssl=true', /query parameter/],
  ['redis://:a/b@localhost', /percent-encoded/],
  ['redis://:a#b@localhost', /percent-encoded/],
  ['redis://:100%@localhost', /%25/],
  ['unix://redis.sock', /absolute path/],
  [{ cluster: [] }, /cluster.* empty array/],
  [{ cluster: [undefined] }, /undefined/],
  [{ sentinels: ['redis://localhost'] }, /name/],
  [{ quorum: ['memory:'] }, /must start with/],
];

const INVALID_CLIENT_OPTIONS = {
  prefix: [5, null],
  ttl: [Number.NaN, -1, 0, '5000', Infinity],
  wait: [Number.NaN, -1, '5000'],
  timeout: [0, Number.NaN],
  connectTimeout: [-1],
  poolSize: [0, 1.5],
  replicas: ['most', -1],
  replicaTimeout: [0],
  tls: ['yes'],
  username: [5],
  password: [1234],
  transport: [{}],
  onEvent: ['log'],
  keyPrefix: ['app:'],
};

const INVALID_CALL_OPTIONS = {
  ttl: [Number.NaN, -1, 0, 5, '5000', null, Infinity, 2 ** 31, 5000n],
  wait: [Number.NaN, -1, '5000', null],
  renew: ['false', 0],
  maxHold: [Number.NaN, 0, -1],
  owner: ['', 7, {}],
  signal: [new AbortController(), null],
  permits: [2],
  tll: [5_000],
  timeout: [5_000],
};

function listOptionCases(table) {
  return Object.entries(table).flatMap(([key, values]) =>
    values.map((value) => [{ [key]: value }, new RegExp(key)]),
  );
}

describe('connect names the cause when it rejects an argument', () => {
  for (const [target, pattern] of INVALID_TARGETS) {
    it(inspect(target), () => assert.throws(() => connect(target), matchInvalidArgument(pattern)));
  }

  for (const [options, pattern] of listOptionCases(INVALID_CLIENT_OPTIONS)) {
    it(inspect(options), () =>
      assert.throws(() => connect('memory:', options), matchInvalidArgument(pattern)),
    );
  }
});

describe('no command is sent', CONCURRENT, () => {
  it('for an invalid name', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient();
    for (const name of [
      '',
      undefined,
      null,
      42,
      ['a'],
      { id: 1 },
      Symbol('a'),
      'x'.repeat(4_097),
      '\ud83d',
    ]) {
      assert.throws(() => locks.lock(name), matchInvalidArgument(/name/));
      await assert.rejects(locks.tryAcquireEach(['good', name]), matchError('INVALID_ARGUMENT'));
    }
    assert.throws(() => locks.lock('job', { ttl: 5_000 }), matchInvalidArgument(/"ttl"/));
    assert.equal(proxy.connections, 0);
  });

  it('for an invalid option, which rejects and does not throw', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const locks = createClient();
    const lock = locks.lock('job');
    const nonObjectOptions = [
      [5_000, /options/],
      [AbortSignal.abort(), /\{ signal \}/],
    ];
    for (const [options, pattern] of [
      ...listOptionCases(INVALID_CALL_OPTIONS),
      ...nonObjectOptions,
    ]) {
      await assert.rejects(lock.acquire(options), matchInvalidArgument(pattern));
      await assert.rejects(lock.tryAcquire(options), matchInvalidArgument(pattern));
      await assert.rejects(lock.run(assert.fail, options), matchInvalidArgument(pattern));
      await assert.rejects(locks.tryAcquireEach(['job'], options), matchInvalidArgument(pattern));
    }
    await assert.rejects(lock.run({ ttl: 5_000 }, assert.fail), matchInvalidArgument(/function/));
    await assert.rejects(locks.resume(undefined), matchInvalidArgument(/ticket/));
    assert.equal(proxy.connections, 0);
  });

  it('for an invalid extend ttl, and the lease stays held', async (t) => {
    const { proxy, createClient } = await startFixture(t);
    const lease = await createClient().lock('job').acquire({ ttl: 600_000 });
    proxy.clearCounts();
    for (const ttl of INVALID_CALL_OPTIONS.ttl)
      await assert.rejects(lease.extend(ttl), matchInvalidArgument(/ttl/));
    assert.deepEqual([lease.held, proxy.commands], [true, []]);
  });
});

describe('unusual but valid input', CONCURRENT, () => {
  it('URLs select the right database', async (t) => {
    const { server } = await startFixture(t);
    const address = formatAddress(server);
    const urls = [
      [`redis://${address}/`, 0],
      [`  redis://${address}\r\n`, 0],
      [`REDIS://LocalHost:${server.port}`, 0],
      [`redis://:@${address}`, 0],
      [`redis://:unneeded@${address}`, 0],
      [`valkey://${address}/2`, 2],
      [`redis://${address}/3/`, 3],
      [`redis://${address}?db=4`, 4],
      [new URL(`redis://${address}/5`), 5],
      [`unix://${server.socketPath}?db=6`, 6],
    ];
    for (const [url, database] of urls) {
      await server.call('FLUSHALL');
      await openClient(t, url)
        .lock('job')
        .run(() => {});
      assert.deepEqual(
        Object.keys(await server.getInfo('keyspace')),
        [`db${database}`],
        String(url),
      );
    }
  });

  it('passwords work with and without percent-encoding', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const unencoded = ['p@ss:w0rd', 'base64+like=', 'two words', 'pässwörd', '$!&*()'];
    const encoded = ['a/b#c?d', '100%'].map((password) => [password, encodeURIComponent(password)]);
    for (const [password, urlPassword = password] of [
      ...unencoded.map((value) => [value]),
      ...encoded,
    ]) {
      await server.call(
        'ACL',
        'SETUSER',
        'a@b',
        'reset',
        'on',
        `>${password}`,
        '~*',
        '&*',
        '+@all',
      );
      const locks = createClient({}, `redis://a%40b:${urlPassword}@${proxy.host}:${proxy.port}`);
      assert.equal(await locks.lock('job').run((lease) => lease.held), true);
    }
  });

  it('each name maps to exactly its own key', async (t) => {
    const { server, createClient, createOtherClient } = await startFixture(t);
    const names = [
      ...['job', 'Job', ' job', 'job ', '{job}', '{}', 'a{b', 'user:{42}:cart', 'a/b c.txt', '*'],
      ...[
        'caf\u00e9',
        'cafe\u0301',
        '注文',
        '🔒',
        'a\r\nb',
        'a\0b',
        `"it's"`,
        '0',
        '__proto__',
        'mode',
      ],
      '界'.repeat(4_096),
    ];
    const [client, otherClient] = [createClient(), createOtherClient()];
    const leases = await client.tryAcquireEach(names);
    assert.deepEqual(
      leases.map((lease) => lease.name),
      names,
    );
    assert.equal(await server.call('EXISTS', ...names), names.length);
    const waiting = Promise.all(names.map((name) => otherClient.lock(name).run(() => {})));
    for (const lease of leases) await (await client.resume(lease.detach())).release();
    await waiting;
    assert.deepEqual(await server.call('KEYS', '*'), ['leasehold:token']);
  });

  it('control characters in a name are escaped in error messages', async (t) => {
    const lock = (await startFixture(t)).createClient().lock('a\nb\x1b[2J');
    await lock.acquire();
    await assert.rejects(lock.acquire({ wait: 0 }), matchError('TIMEOUT', /^[ -~]+$/));
  });

  it('options may be undefined, and durations fractional', async (t) => {
    const locks = (await startFixture(t)).createClient({
      prefix: undefined,
      password: '',
      tls: undefined,
    });
    const lease = await locks.lock('job').acquire({ ttl: 100_000 / 3, owner: undefined });
    assert.ok(lease.held && lease.remaining < 33_334);
  });
});
