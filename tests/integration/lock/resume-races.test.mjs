// The result of `resume` is a promise, so other results of the engine can overtake it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from 'leasehold';

test('a lease that is lost before resume() resolves reports the loss', async (t) => {
  let onAcquired;
  const locks = connect('memory:', {
    onEvent: ({ type }) => type === 'acquired' && onAcquired?.(),
  });
  t.after(() => locks.close());
  const ticket = (await locks.lock('job').acquire()).detach();
  const forceRelease = Promise.withResolvers();
  onAcquired = () => forceRelease.resolve(locks.lock('job').forceRelease());

  const lease = await locks.resume(ticket);
  assert.equal(await forceRelease.promise, true);
  assert.equal(lease.signal.reason.code, 'LOST');
  await assert.rejects(lease.release(), { code: 'LOST' });
});

test('close() rejects a pending resume() while it waits for a run() callback', async () => {
  const locks = connect('memory:');
  const ticket = (await locks.lock('job').acquire()).detach();
  let closing;
  const running = locks.lock('other').run(async () => {
    const resuming = locks.resume(ticket);
    closing = locks.close();
    await assert.rejects(resuming, { code: 'CLOSED' });
  });
  await assert.rejects(running, { code: 'CLOSED' });
  await closing;
});
