import assert from 'node:assert/strict';
import { test } from 'node:test';
import { matchError, startFixture, waitForQueueLength } from '../../support/fixture/index.mjs';

// The order in which close() visits calls depends on their ids.
for (let idOffset = 0; idOffset < 8; idOffset++) {
  test(`close() rejects a tryAcquire behind a waiting reader, after ${idOffset} calls`, async (t) => {
    const { server, createOtherClient } = await startFixture(t);
    const client = createOtherClient();
    for (let index = 0; index < idOffset; index++) await client.ready();
    const lock = client.readWriteLock('job');
    await client.lock('other').acquire();
    await lock.read.acquire();
    const writing = createOtherClient().readWriteLock('job').write.acquire();
    await waitForQueueLength(server, 'job', 1);
    const reading = assert.rejects(lock.read.acquire(), matchError('CLOSED'));
    await waitForQueueLength(server, 'job', 2);
    const trying = assert.rejects(lock.write.tryAcquire(), matchError('CLOSED'));
    await Promise.all([client.close(), reading, trying, writing]);
    assert.equal(await server.call('EXISTS', 'other'), 0);
  });
}
