import { describe, it } from 'node:test';
import { LONG_DURATION_MS, LONG_TIMEOUT_MS } from '../../support/fixture/index.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { assertNotStarved, CONTENDERS, GRANT_COUNT, startContention } from './contention.mjs';
import { NAME } from './fixture.mjs';

describe('starvation', { concurrency: 2 }, () => {
  for (const [localKind, remoteKind] of [
    ['a long-lived client', 'a long-lived client'],
    ['a client per call', 'a client per call'],
    ['a long-lived client', 'a client of 0.1.0'],
    ['a client per call', 'a client of 0.1.0'],
    ['a client of 0.1.0', 'a long-lived client'],
    ['a client of 0.1.0', 'a client per call'],
  ]) {
    it(`${remoteKind} with latency is granted beside 3 loops of ${localKind}`, (t) =>
      assertNotStarved(t, localKind, (url) => CONTENDERS[remoteKind](t, url)));
  }

  it('a client that polls with SET NX is granted beside 3 loops', async (t) => {
    const { server, hold, stop } = await startContention(t, 'a long-lived client');
    try {
      for (let index = 0; index < GRANT_COUNT; index++) {
        await waitUntil(() => server.call('SET', NAME, 'peer', 'NX', 'PX', LONG_DURATION_MS), {
          timeout: LONG_TIMEOUT_MS,
        });
        await hold();
        await server.call('DEL', NAME);
        await waitUntil(() => server.call('EXISTS', NAME));
      }
    } finally {
      await stop();
    }
  });
});
