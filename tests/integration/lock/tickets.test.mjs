import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  assertError,
  CONCURRENT,
  getCommandLines,
  LONG_DURATION_MS,
  matchError,
  SHORT_TTL_MS,
  startClientProcess,
  startFixture,
  waitForLoss,
  waitForRenewals,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';

describe('a ticket', CONCURRENT, () => {
  it('transfers a lease to another process, which can release it', async (t) => {
    const { server, createClient } = await startFixture(t);
    const child = startClientProcess(t, 'detach', server.url, { ttl: LONG_DURATION_MS });
    const ticket = await child.nextLine();
    assert.equal((await child.exited).code, 0);
    assert.match(ticket, /^[\w.-]+$/);
    const lease = await createClient().resume(ticket);
    assert.deepEqual([lease.name, lease.held], ['job', true]);
    await lease.release();
    assert.equal(await server.call('EXISTS', 'job'), 0);
  });

  it('keeps the token and the owner, and renews again', async (t) => {
    const { createClient, createOtherClient } = await startFixture(t);
    const locks = createOtherClient();
    await locks.ready();
    const first = await createClient()
      .lock('job')
      .acquire({ ttl: SHORT_TTL_MS, owner: 'worker 7 ✓' });
    const second = await locks.resume(first.detach());
    assert.deepEqual([second.token, second.owner, first.held], [first.token, 'worker 7 ✓', false]);
    await first.release();
    await waitForRenewals(locks);
    assert.ok(await locks.lock('job').tryAcquire({ owner: second.owner }));
  });

  it('from the first release still resumes', async (t) => {
    const { server, createClient } = await startFixture(t);
    const ticket =
      'lh1.MCAxODAwMDAwMDAwMDAwMDAwIDYwMDAwMCAxIDAgMSAwIDEwMDAgNyAxNCAwMTIzNDU2Nzg5YWJjZGVmOjcgYmlsbGluZ2FwcDppbnZvaWNlOjQy';
    await server.call('HSET', 'app:invoice:42', '0123456789abcdef:7', 1);
    await server.call('PEXPIRE', 'app:invoice:42', 60_000);
    const lease = await createClient({ prefix: 'app:' }).resume(ticket);
    assert.deepEqual([lease.name, lease.owner, lease.token], ['invoice:42', 'billing', 1.8e15]);
    assert.ok(lease.remaining > 60_000);
    await lease.release();
    assert.equal(await server.call('EXISTS', 'app:invoice:42'), 0);
  });

  it('resumes once, even for two concurrent calls', async (t) => {
    const { createClient, createOtherClient } = await startFixture(t);
    const ticket = (await createClient().lock('job').acquire({ ttl: LONG_DURATION_MS })).detach();
    const results = await Promise.allSettled([
      createOtherClient().resume(ticket),
      createOtherClient().resume(ticket),
    ]);
    const [fulfilled, rejected] = results.sort((a, b) => a.status.localeCompare(b.status));
    assertError(rejected.reason, 'LOST', /resumed already/);
    await fulfilled.value.extend();
  });

  it('is not renewed while detached, and is invalid once the lease has expired', async (t) => {
    const { server, proxy, createClient } = await startFixture(t);
    const locks = createClient();
    const ticket = (await locks.lock('job').acquire({ ttl: SHORT_TTL_MS })).detach();
    await waitUntilReleased(server, 'job');
    assert.deepEqual(getCommandLines(proxy, / job renew /), []);
    const next = await locks.lock('job').acquire();
    await assert.rejects(locks.resume(ticket), matchError('LOST'));
    await next.extend();
  });

  it('preserves renew: false and the remaining maxHold', async (t) => {
    const locks = (await startFixture(t)).createClient();
    const detachAndResume = async (name, options) =>
      locks.resume((await locks.lock(name).acquire(options)).detach());
    const leases = [
      await detachAndResume('a', { ttl: SHORT_TTL_MS, renew: false }),
      await detachAndResume('b', { maxHold: SHORT_TTL_MS }),
    ];
    assertError(await waitForLoss(leases[0]), 'LOST', /fixed ttl/);
    assertError(await waitForLoss(leases[1]), 'LOST', /maxHold/);
  });

  it('can be resumed in a client that is waiting for the same name', async (t) => {
    const locks = (await startFixture(t)).createClient({ ttl: LONG_DURATION_MS });
    const first = await locks.lock('job').acquire();
    const waiting = locks.lock('job').acquire();
    const resumed = await locks.resume(first.detach());
    assert.equal(await Promise.race([waiting, 'still waiting']), 'still waiting');
    await resumed.release();
    assert.ok((await waiting).token > resumed.token);
  });

  it("survives its client's close", async (t) => {
    const { createClient, createOtherClient } = await startFixture(t);
    const locks = createClient();
    const ticket = (await locks.lock('job').acquire({ ttl: LONG_DURATION_MS })).detach();
    await locks.close();
    assert.ok((await createOtherClient().resume(ticket)).held);
  });

  it('is rejected when truncated or from another prefix, with no command sent', async (t) => {
    const { proxy, createClient, createOtherClient } = await startFixture(t);
    const ticket = (await createOtherClient({ prefix: 'a:' }).lock('job').acquire()).detach();
    const locks = createClient({ prefix: 'a:' });
    for (let length = 0; length < ticket.length; length++) {
      await assert.rejects(locks.resume(ticket.slice(0, length)), matchError('INVALID_ARGUMENT'));
    }
    const foreign = createClient({ prefix: 'b:' }).resume(ticket);
    await assert.rejects(foreign, matchError('INVALID_ARGUMENT', /prefix/));
    assert.equal(proxy.connections, 0);
    assert.ok((await locks.resume(` ${ticket}\n`)).held);
  });

  it('is not issued for a lease that is re-entered, released or detached', async (t) => {
    const lock = (await startFixture(t)).createClient().lock('job');
    const outer = await lock.acquire();
    const inner = await lock.acquire({ owner: outer.owner });
    assert.throws(() => outer.detach(), matchError('INVALID_ARGUMENT', /re-entered/));
    await inner.release();
    assert.throws(() => inner.detach(), matchError('LOST'));
    outer.detach();
    assert.throws(() => outer.detach(), matchError('LOST'));
  });
});
