import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  acquireAndRelease,
  assertIncreasing,
  CONCURRENT,
  createArray,
  matchError,
  SHORT_TTL_MS,
  startFixture,
} from '../../support/fixture/index.mjs';

/** The tokens of `callCount` concurrent calls on each lock, in the order of their grants. */
async function collectTokens(locks, callCount) {
  const tokens = [];
  const startCalls = (lock) =>
    createArray(callCount, () => lock.run(({ token }) => tokens.push(token)));
  await Promise.all(locks.flatMap(startCalls));
  return tokens;
}

describe('tokens increase strictly', CONCURRENT, () => {
  it('over handovers within clients and grants between them', async (t) => {
    const { createClient } = await startFixture(t);
    const clients = createArray(3, () => createClient());
    const locks = clients.map((client) => client.lock('job'));
    assertIncreasing(await collectTokens(locks, 700));
    assert.ok(clients.every((client) => client.stats().counters.handovers > 0));
  });

  it('over an expiry and a forced release', async (t) => {
    const { createClient, createOtherClient } = await startFixture(t);
    const expiring = await createClient().lock('job').acquire({ ttl: SHORT_TTL_MS, renew: false });
    const forced = await createOtherClient().lock('job').acquire();
    const lock = createClient().lock('job');
    await lock.forceRelease();
    assertIncreasing([expiring.token, forced.token, await acquireAndRelease(lock)]);
  });

  it('over a restart without persistence, immediately after handovers', async (t) => {
    const { server, createClient } = await startFixture(t);
    const earlierTokens = await collectTokens([createClient().lock('job')], 500);
    await server.restart();
    assertIncreasing([...earlierTokens, await acquireAndRelease(createClient().lock('job'))]);
  });

  it('over the readers and the semaphore leases of one batch', async (t) => {
    const locks = (await startFixture(t)).createClient();
    for (const lock of [locks.readWriteLock('a').read, locks.semaphore('b', { permits: 200 })]) {
      const leases = await Promise.all(createArray(200, () => lock.acquire()));
      assertIncreasing(leases.map((lease) => lease.token));
    }
  });

  it('over different kinds on one name', async (t) => {
    const locks = (await startFixture(t)).createClient();
    const { read, write } = locks.readWriteLock('job');
    const kinds = [
      locks.lock('job'),
      locks.fencedLock('job'),
      read,
      locks.lock('job', { fair: true }),
      write,
    ];
    const tokens = [];
    for (const lock of [...kinds, ...kinds, locks.semaphore('job', { permits: 2 })]) {
      tokens.push(...(await collectTokens([lock], 20)));
    }
    assertIncreasing(tokens);
  });

  for (const hasSnapshot of [false, true]) {
    it(`for a fenced lock, over a restart ${hasSnapshot ? 'from an old snapshot' : 'with no data'}`, async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient().fencedLock('job');
      const tokens = await collectTokens([lock], 5);
      if (hasSnapshot) await server.call('SAVE');
      tokens.push(...(await collectTokens([lock], 5)));
      await server.restart({ keepData: hasSnapshot });
      assert.equal(await server.call('EXISTS', 'redisson_lock_token:{job}'), Number(hasSnapshot));
      assertIncreasing([...tokens, await acquireAndRelease(createClient().fencedLock('job'))]);
    });
  }

  it('when the counter is deleted', async (t) => {
    const { server, createClient } = await startFixture(t);
    const lock = createClient().lock('job');
    const tokens = [];
    for (let round = 0; round < 20; round++) {
      tokens.push(...(await collectTokens([lock], 50)));
      await server.call('FLUSHALL');
    }
    assertIncreasing(tokens);
  });

  it("from a counter that is ahead of the server's clock", async (t) => {
    const { server, createClient } = await startFixture(t);
    const futureToken = (Date.now() + 86_400_000) * 1_000;
    await server.call('SET', 'leasehold:token', futureToken);
    const locks = createArray(2, () => createClient().lock('job'));
    assertIncreasing([futureToken, ...(await collectTokens(locks, 30))]);
  });
});

describe('the token counter', CONCURRENT, () => {
  it('is one key for all names', async (t) => {
    const { server, createClient } = await startFixture(t);
    const locks = createClient();
    await Promise.all(createArray(500, (index) => acquireAndRelease(locks.lock(`job:${index}`))));
    assert.deepEqual(await server.call('KEYS', '*'), ['leasehold:token']);
  });

  for (const value of ['text', '1.5', String(Number.MAX_SAFE_INTEGER)]) {
    it(`grants no token and no lock when it contains ${value}`, async (t) => {
      const { server, createClient } = await startFixture(t);
      await server.call('SET', 'leasehold:token', value);
      const expected = matchError('NAME_CONFLICT', /leasehold:token/);
      await assert.rejects(createClient().lock('job').acquire(), expected);
      assert.deepEqual(await server.call('MGET', 'leasehold:token'), [value]);
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });
  }

  it('cannot be locked', async (t) => {
    const lock = (await startFixture(t)).createClient().lock('leasehold:token');
    await assert.rejects(lock.acquire(), matchError('NAME_CONFLICT'));
  });
});
