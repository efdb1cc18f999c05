import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { connect } from 'leasehold';
import {
  CONCURRENT,
  getRejection,
  SHORT_TTL_MS,
  startFixture,
  waitForLoss,
} from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';

const SECRET = 'hunter2';

function assertNoSecret(value) {
  const inspectOptions = {
    depth: 12,
    showHidden: true,
    maxStringLength: null,
    maxArrayLength: null,
  };
  for (const text of [inspect(value, inspectOptions), JSON.stringify(value)]) {
    assert.ok(!text.includes(SECRET), text);
  }
}

describe('no password appears', CONCURRENT, () => {
  it('in a client, a synchronizer or a lease that is logged', async (t) => {
    const locks = (await startFixture(t, { password: SECRET })).createClient();
    const lockables = [
      locks.lock('a'),
      locks.readWriteLock('b').read,
      locks.multiLock(['c', 'd']),
      locks.semaphore('e', { permits: 1 }),
    ];
    const leases = await Promise.all(lockables.map((lockable) => lockable.acquire()));
    const others = [locks, locks.permits('f'), locks.latch('g'), locks.stats()];
    for (const value of [...lockables, ...leases, ...others]) assertNoSecret(value);
    assertNoSecret(Buffer.from(leases[0].detach().split('.')[1], 'base64url').toString());
  });

  it('in the errors and events of an outage', async (t) => {
    const { proxy, createClient, events } = await startFixture(t, { password: SECRET });
    const locks = createClient();
    const lease = await locks.lock('job').acquire({ ttl: SHORT_TTL_MS });
    proxy.stop();
    const errors = [
      await getRejection(locks.lock('other').acquire({ wait: 500 })),
      await waitForLoss(lease),
    ];
    await proxy.restore();
    await waitUntil(() => events.some(({ type }) => type === 'reconnected'));
    assertNoSecret([errors, events]);
  });

  // A server quotes the arguments of a command that it does not know.
  for (const disabledCommands of [[], ['HELLO'], ['HELLO', 'AUTH']]) {
    it(`in an authentication error, with ${disabledCommands.join(' and ') || 'nothing'} disabled`, async (t) => {
      const config = disabledCommands.map((command) => `rename-command ${command} ""`);
      const { createClient, events } = await startFixture(t, { config });
      const error = await getRejection(createClient({ username: 'app', password: SECRET }).ready());
      assert.equal(error.code, 'AUTH');
      assertNoSecret([error, events]);
    });
  }

  it('in the error for an invalid target or option', () => {
    const url = `redis://app:${SECRET}@localhost`;
    const invalidArguments = [
      [`http://app:${SECRET}@localhost`],
      [`app:${SECRET}@localhost:6379`],
      [`${url}:port`],
      [`${url}/first`],
      [`redis://app:1/${SECRET}@localhost`],
      [`redis://app:1#${SECRET}@localhost`],
      [`redis://app:1?${SECRET}@localhost`],
      [`redis://app:${SECRET}%@localhost`],
      [`redis://localhost?password=${SECRET}`],
      [{ host: 'localhost', password: SECRET }],
      [{ quorum: [url, url] }],
      [{ cluster: url }],
      [[url]],
      [url, SECRET],
      [url, { password: [SECRET] }],
      [url, { pasword: SECRET }],
      [url, { tls: { passphrase: SECRET, port: 1 } }],
    ];
    for (const args of invalidArguments) {
      assert.throws(
        () => connect(...args),
        (error) => {
          assertNoSecret(error);
          return error.code === 'INVALID_ARGUMENT';
        },
      );
    }
  });
});
