import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  SHORT_TTL_MS,
  startFixture,
  waitForLoss,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const CREATE_COMMANDS = {
  string: ['SET', 'job', 'data'],
  hash: ['HSET', 'job', 'field', 'data'],
  list: ['RPUSH', 'job', 'data'],
  set: ['SADD', 'job', 'data'],
  'sorted set': ['ZADD', 'job', 1, 'data'],
};
const JAVA_HOLDER = '8743c9c0-0795-4907-87fd-6c719a6b4586:1';

describe('a foreign key', CONCURRENT, () => {
  for (const [type, command] of Object.entries(CREATE_COMMANDS)) {
    it(`of type ${type} is a conflict without a TTL, busy with one, and never changed`, async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient({ wait: Infinity }).lock('job');
      await server.call(...command);
      const dump = await server.call('DUMP', 'job');
      for (const method of ['acquire', 'tryAcquire', 'inspect', 'forceRelease']) {
        await assert.rejects(lock[method](), matchError('NAME_CONFLICT', /"job"/, /prefix/));
      }
      assert.equal(await server.call('PTTL', 'job'), -1);

      await server.call('PEXPIRE', 'job', LONG_DURATION_MS);
      assert.equal(await lock.tryAcquire({ ttl: 2 * LONG_DURATION_MS }), null);
      assert.deepEqual((await lock.inspect()).holders, [{ owner: '', count: 1 }]);
      await assert.rejects(lock.forceRelease(), matchError('NAME_CONFLICT'));
      const remainingTtl = await server.call('PTTL', 'job');
      assert.ok(remainingTtl > LONG_DURATION_MS / 2 && remainingTtl <= LONG_DURATION_MS);
      assert.equal(await server.call('DUMP', 'job'), dump);
    });
  }

  it('does not fail the other names in its batch', async (t) => {
    const { server, createClient } = await startFixture(t);
    await server.call(...CREATE_COMMANDS.string);
    const locks = createClient();
    const results = await Promise.allSettled(
      ['a', 'job', 'b'].map((name) => locks.lock(name).acquire()),
    );
    const outcomes = results.map(({ value, reason }) => value?.name ?? reason.code);
    assert.deepEqual(outcomes, ['a', 'NAME_CONFLICT', 'b']);
  });

  it('fails tryAcquireEach, which then keeps nothing', async (t) => {
    const { server, createClient } = await startFixture(t);
    await server.call(...CREATE_COMMANDS.string);
    await assert.rejects(
      createClient().tryAcquireEach(['a', 'job', 'b']),
      matchError('NAME_CONFLICT'),
    );
    await waitUntilReleased(server, 'a', 'b');
  });

  it('that replaces a held lock is not modified by renewal or release', async (t) => {
    const { server, createClient } = await startFixture(t);
    const locks = createClient();
    const renewing = await locks.lock('a').acquire({ ttl: SHORT_TTL_MS });
    const releasing = await locks.lock('b').acquire({ ttl: LONG_DURATION_MS });
    await server.call('MSET', 'a', 'data', 'b', 'data');
    await assert.rejects(releasing.release(), matchError('LOST'));
    assertError(await waitForLoss(renewing), 'LOST');
    await locks.close();
    assert.deepEqual(await server.call('MGET', 'a', 'b'), ['data', 'data']);
    assert.equal(await server.call('PTTL', 'a'), -1);
  });
});

describe("another library's lock", CONCURRENT, () => {
  it('created with SET NX PX is waited for, and excluded by a lease', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const setIfAbsent = () => server.call('SET', 'job', 'foreign', 'NX', 'PX', LONG_DURATION_MS);
    await setIfAbsent();
    const waiting = createClient().lock('job').acquire();
    await waitUntil(() => getCommandLines(proxy, /^EVAL/).length > 2);
    assert.equal(await server.call('GET', 'job'), 'foreign');
    await server.call('DEL', 'job');
    await waiting;
    assert.equal(await setIfAbsent(), null);
  });

  it("in Redisson's layout is busy, and shown with its hold count", async (t) => {
    const { server, createClient } = await startFixture(t);
    await server.call('HSET', 'job', JAVA_HOLDER, 3);
    await server.call('PEXPIRE', 'job', LONG_DURATION_MS);
    const lock = createClient().lock('job');
    assert.equal(await lock.tryAcquire({ owner: JAVA_HOLDER }), null);
    assert.deepEqual((await lock.inspect()).holders, [{ owner: JAVA_HOLDER, count: 3 }]);
    assert.deepEqual(await server.call('HGETALL', 'job'), [JAVA_HOLDER, '3']);
  });
});
