import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  createArray,
  LONG_DURATION_MS,
  matchError,
  SHORT_TTL_MS,
  startFixture,
  waitForLockSubscribers,
  waitForLoss,
  waitForRenewals,
} from '../../support/fixture/index.mjs';

describe('re-entry', CONCURRENT, () => {
  it('requires the owner option: without it each acquisition is independent', async (t) => {
    const locks = (await startFixture(t)).createClient();
    const lock = locks.lock('job');
    const outer = await lock.acquire();
    assert.equal(await lock.tryAcquire(), null);
    assert.equal(await lock.tryAcquire({ owner: locks.owner() }), null);
    const inner = await lock.tryAcquire({ owner: outer.owner });
    assert.deepEqual([inner.owner, inner.token], [outer.owner, outer.token]);
    await Promise.all([inner.release(), outer.release()]);
    assert.notEqual((await lock.acquire()).owner, outer.owner);
  });

  for (const order of ['inner first', 'outer first']) {
    it(`frees the lock with the last release, ${order}`, async (t) => {
      const { server, createClient } = await startFixture(t);
      const lock = createClient().lock('job');
      const outer = await lock.acquire();
      const inner = await lock.acquire({ owner: outer.owner });
      assert.deepEqual((await lock.inspect()).holders, [{ owner: outer.owner, count: 2 }]);
      const [first, last] = order === 'inner first' ? [inner, outer] : [outer, inner];
      await first.release();
      await first.release();
      assert.deepEqual([first.held, last.held], [false, true]);
      await (await lock.tryAcquire({ owner: last.owner })).release();
      assert.equal(await server.call('EXISTS', 'job'), 1);
      await last.release();
      assert.equal(await server.call('EXISTS', 'job'), 0);
    });
  }

  it('keeps renewing while only the inner lease is held', async (t) => {
    const locks = (await startFixture(t)).createClient({ ttl: SHORT_TTL_MS });
    const outer = await locks.lock('job').acquire();
    const inner = await locks.lock('job').acquire({ owner: outer.owner });
    await outer.release();
    await waitForRenewals(locks);
    assert.ok(inner.held);
  });

  it('bypasses the local queue, so that a nested call cannot deadlock', async (t) => {
    const lock = (await startFixture(t)).createClient().lock('job');
    const outer = await lock.acquire();
    const queued = lock.run(() => 'queued');
    assert.equal(await lock.run(() => 'nested', { owner: outer.owner }), 'nested');
    await outer.release();
    assert.equal(await queued, 'queued');
  });

  it("grants all of one owner's waiting calls with its first grant", async (t) => {
    const { server, createClient, createOtherClient } = await startFixture(t);
    const holder = await createOtherClient().lock('job').acquire();
    const locks = createClient();
    const owner = locks.owner();
    const waiting = Promise.all(createArray(5, () => locks.lock('job').acquire({ owner })));
    await waitForLockSubscribers(server, 'job');
    await holder.release();
    const leases = await waiting;
    assert.ok(leases.every((lease) => lease.held && lease.owner === owner));
    assert.equal(new Set(leases.map((lease) => lease.token)).size, 1);
  });

  it('is local to one client', async (t) => {
    const { createClient, createOtherClient } = await startFixture(t);
    const { owner } = await createClient().lock('job').acquire();
    assert.equal(await createOtherClient().lock('job').tryAcquire({ owner }), null);
  });

  it('takes a new lease, with a new token, once the owner has released', async (t) => {
    const { server, createClient } = await startFixture(t);
    const lock = createClient().lock('job');
    const first = await lock.acquire();
    const releasing = first.release();
    const second = await lock.acquire({ owner: first.owner });
    await releasing;
    assert.ok(second.token > first.token);
    assert.equal(await server.call('HLEN', 'job'), 1);
  });

  it('loses every nested lease together, and cannot enter a lost one', async (t) => {
    const { server, createClient, createOtherClient } = await startFixture(t);
    const lock = createClient({ ttl: LONG_DURATION_MS }).lock('job');
    const outer = await lock.acquire();
    const inner = await lock.acquire({ owner: outer.owner });
    await server.call('DEL', 'job');
    await createOtherClient().lock('job').acquire();
    await assert.rejects(inner.extend(), matchError('LOST'));
    assertError(await waitForLoss(outer), 'LOST');
    assert.equal(await lock.tryAcquire({ owner: outer.owner }), null);
  });
});
