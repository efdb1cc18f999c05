import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from 'leasehold';
import { encodeCommand } from '../../support/resp.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';
import { engineMemories } from './memory.mjs';
import { repeatForever, startMockServer, VALID_REPLIES } from './mock-server.mjs';

const MiB = 2 ** 20;
/** No timer can end a call, so a rejection is caused by the reply alone. */
const NO_TIMEOUTS = { timeout: 600_000, wait: Infinity };
const PROTOCOL = { name: 'LeaseholdError', code: 'PROTOCOL' };

const getEngineSize = () => engineMemories.at(-1).buffer.byteLength;
const assertProtocolError = (call) => assert.rejects(withTimeout(60_000, call), PROTOCOL);
const INFO_WITH_REPLICA = 'role:master\r\nslave0:ip=replica,port=1,state=online,offset=1,lag=0\r\n';

async function setUp(t, replies, { target = (url) => url, ...options } = {}) {
  const mock = await startMockServer(replies);
  const locks = connect(target(mock.url), { ...NO_TIMEOUTS, ...options });
  // With the malformed replies, close() would wait for `timeout` on an unconfirmed undo.
  t.after(() => {
    for (const command of Object.keys(replies)) delete replies[command];
    return withTimeout(60_000, locks.close()).finally(mock.stop);
  });
  return { mock, locks };
}

const MALFORMED_REPLIES = {
  HTTP: { HELLO: 'HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n' },
  'a TLS alert': { HELLO: '\x15\x03\x03\x00\x02\x02\x46' },
  'endless nesting': { EVAL: repeatForever('', '*1\r\n') },
  'endless attributes': { EVAL: repeatForever('', '|0\r\n') },
  'an endless line': { EVAL: repeatForever('+', 'a') },
  'a huge string length': { EVAL: '$9000000000\r\n' },
  'a huge array length': { EVAL: '*60000000\r\n' },
  'a length beyond 64 bits': { EVAL: '$99999999999999999999999\r\n' },
  'a negative length': { EVAL: '*-7\r\n' },
  'a string longer than its declared length': { EVAL: '$2\r\nabcdef\r\n' },
  'a number for HELLO': { HELLO: ':1\r\n' },
  'a list for INFO': { INFO: '*0\r\n' },
  'OK for a script': { EVAL: '+OK\r\n' },
  'null for a script': { EVAL: '_\r\n' },
  // A token and its reserved count alone would mean that all acquires were granted.
  'a count for a script': { EVAL: ':1\r\n' },
  'a token without its reserved count': { EVAL: '*1\r\n:1000\r\n' },
  'too many results': { EVAL: '*4\r\n:1000\r\n:0\r\n:0\r\n:0\r\n' },
  'a negative token': { EVAL: '*3\r\n:-5\r\n:0\r\n:0\r\n' },
  'a token that is not a safe integer': { EVAL: `*3\r\n:${2 ** 53}\r\n:0\r\n:0\r\n` },
  'an unknown result': { EVAL: '*3\r\n:0\r\n:0\r\n*1\r\n:99\r\n' },
  'text for WAIT': {
    INFO: `$${INFO_WITH_REPLICA.length}\r\n${INFO_WITH_REPLICA}\r\n`,
    WAIT: '+OK\r\n',
  },
};

for (const [title, replies] of Object.entries(MALFORMED_REPLIES)) {
  test(`${title} gets PROTOCOL, in under 4 MiB`, async (t) => {
    const { locks } = await setUp(t, replies);
    await assertProtocolError(locks.lock('a').acquire());
    assert.ok(getEngineSize() < 4 * MiB, `${getEngineSize()} bytes`);
  });
}

const OVERSIZED_REPLIES = {
  strings: repeatForever('*100000\r\n', `$100000\r\n${'a'.repeat(100_000)}\r\n`),
  lists: repeatForever('*100000\r\n', `*1000\r\n${':1\r\n'.repeat(1000)}`),
};

for (const [title, reply] of Object.entries(OVERSIZED_REPLIES)) {
  test(`a reply of endless ${title} gets PROTOCOL at the size limit`, async (t) => {
    const { locks } = await setUp(t, { EVAL: reply });
    await assertProtocolError(locks.lock('a').acquire());
    // A growing buffer's capacity may be twice its length.
    assert.ok(getEngineSize() < 2 * 64 * MiB + 4 * MiB, `${getEngineSize()} bytes`);
  });
}

test('a reply with no pending command gets PROTOCOL', async (t) => {
  // With a database to select, the acquire is not sent until the handshake completes.
  const { locks } = await setUp(
    t,
    { INFO: `${VALID_REPLIES.INFO}:1\r\n` },
    { target: (url) => `${url}/1` },
  );
  await assertProtocolError(locks.lock('a').acquire());
});

test('a reply on an idle connection is never matched to the next call', async (t) => {
  const { mock, locks } = await setUp(t, {});
  await locks.ready();
  for (const socket of mock.sockets) socket.write('*3\r\n:666\r\n:0\r\n:0\r\n');
  await waitUntil(() => mock.sockets.size === 0);
  assert.equal((await locks.lock('a').acquire()).token, 1000);
});

test('endless pushes neither fill memory nor keep a call from ending', async (t) => {
  const push = encodeCommand(['message', 'unknown', 'x']).replace('*', '>');
  const { locks } = await setUp(t, { EVAL: repeatForever('', push) }, { timeout: 500 });
  await assert.rejects(withTimeout(60_000, locks.lock('a').tryAcquire()), { code: 'UNAVAILABLE' });
  assert.ok(getEngineSize() < 4 * MiB, `${getEngineSize()} bytes`);
});

test('a malformed reply to a release gets PROTOCOL', async (t) => {
  const { locks } = await setUp(t, { HDEL: '*0\r\n' });
  await assertProtocolError((await locks.lock('a').acquire()).release());
});

test('a malformed reply never renews a lease', async (t) => {
  const replies = {};
  const { locks } = await setUp(t, replies);
  const lease = await locks.lock('a').acquire({ ttl: 1_500 });
  replies.EVAL = '+OK\r\n';
  await waitUntil(() => lease.signal.aborted);
  assert.equal(lease.signal.reason.code, 'LOST');
  assert.equal(locks.stats().counters.renewals, 0);
});

const createClusterTarget = (url) => ({ cluster: [url] });
const createSentinelTarget = (url) => ({ sentinels: [url], name: 'locks' });
const TOPOLOGIES = {
  'a slot map of numbers': [createClusterTarget, { CLUSTER: '*2\r\n:1\r\n:2\r\n' }],
  'a slot map with no port': [
    createClusterTarget,
    { CLUSTER: '*1\r\n*3\r\n:0\r\n:16383\r\n*1\r\n+\r\n' },
  ],
  'a slot map that is not an array': [createClusterTarget, { CLUSTER: '+OK\r\n' }],
  'a sentinel that answers OK': [createSentinelTarget, { SENTINEL: '+OK\r\n' }],
  'a sentinel that names no port': [
    createSentinelTarget,
    { SENTINEL: encodeCommand(['127.0.0.1', 'port']) },
  ],
};

for (const [title, [target, replies]] of Object.entries(TOPOLOGIES)) {
  test(`${title} gets PROTOCOL`, async (t) => {
    const { locks } = await setUp(t, replies, { target });
    await assertProtocolError(locks.lock('a').acquire());
  });
}

test('the client recovers once the server sends valid replies', async (t) => {
  const replies = { HELLO: 'HTTP/1.1 502 Bad Gateway\r\n\r\n' };
  const { locks } = await setUp(t, replies);
  await assertProtocolError(locks.lock('a').acquire());
  delete replies.HELLO;
  assert.equal((await waitUntil(() => locks.lock('a').acquire())).token, 1000);
});
