// The client itself.
import { assertPending, equal, getRejection, ok, rejects } from './assertions.mjs';
import { defineCase, SERVER } from './case.mjs';

export const clientCases = [
  defineCase('close rejects waits, ends leases and rejects later calls', [], async ({ locks }) => {
    await locks.ready();
    const lease = await locks.lock('x').acquire();
    const waiting = getRejection(locks.lock('x').acquire());
    await assertPending(waiting);
    await locks[Symbol.asyncDispose]();
    equal([(await waiting).code, lease.held, lease.signal.aborted], ['CLOSED', false, true]);
    await rejects(locks.lock('x').acquire(), 'CLOSED');
  }),

  defineCase(
    'close releases its locks for other clients',
    [SERVER],
    async ({ locks, otherClient }) => {
      await locks.lock('x').acquire();
      await locks.close();
      ok((await otherClient.lock('x').acquire()).held, 'a lease');
    },
  ),

  defineCase('a prefix is put before the name', [SERVER], async ({ locks, openClient, prefix }) => {
    await locks.lock('inner:x').acquire();
    const inner = openClient({ prefix: `${prefix}inner:` });
    equal(await inner.lock('x').tryAcquire(), null);
    equal((await inner.lock('inner:x').tryAcquire())?.name, 'inner:x');
  }),

  defineCase('events and stats report each operation', [], async ({ openClient }) => {
    const events = [];
    const locks = openClient({ onEvent: (event) => events.push(event) });
    const lease = await locks.lock('x').acquire();
    equal(locks.stats().gauges.held, 1);
    await lease.release();
    const { counters, gauges } = locks.stats();
    equal([counters.acquired, counters.released, gauges.held], [1, 1, 0]);
    const findEvent = (type) => events.find((event) => event.type === type);
    equal([findEvent('acquired')?.token, findEvent('released')?.name], [lease.token, 'x']);
  }),

  defineCase('invalid arguments are rejected', [], async ({ locks }) => {
    await rejects(locks.lock('x').acquire({ ttl: -1 }), 'INVALID_ARGUMENT');
    await rejects(locks.lock('x').acquire({ tll: 1_000 }), 'INVALID_ARGUMENT');
    await rejects(locks.resume('no ticket'), 'INVALID_ARGUMENT');
    const signal = AbortSignal.abort('abort reason');
    equal(await getRejection(locks.lock('x').acquire({ signal })), 'abort reason');
    equal((await locks.lock('x').inspect()).held, false);
  }),
];
