// The examples, and the code in docs/runtimes.md.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { after, before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { stopAfter, waitForQueueLength } from '../../support/fixture/index.mjs';
import { LOOPBACK } from '../../support/ports.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startBridge } from './bridge.mjs';
import { readDocsCodeBlock } from './code-blocks.mjs';
import { chromium, PROCESSES } from './hosts.mjs';
import { project } from './project.mjs';
import { bundleWorker, startWorker } from './workerd.mjs';

const getExamplePath = (name) => join(project, 'examples', name);

function writeDocsExample(name, marker) {
  writeFileSync(getExamplePath(name), readDocsCodeBlock(marker));
  return getExamplePath(name);
}

describe('examples', { concurrency: 2 }, () => {
  let redis;
  before(async () => {
    redis = await startRedis();
  });
  after(() => redis.stop());
  const runExample = (name, ...args) =>
    PROCESSES[0].runScript(getExamplePath(name), args, { REDIS_URL: redis.url });

  test('the OAuth Worker refreshes once among many requests', async (t) => {
    const REQUEST_COUNT = 12;
    const refreshes = [];
    const provider = createServer(async (request, response) => {
      if (request.url === '/api')
        return response.end(JSON.stringify(request.headers.authorization));
      refreshes.push(new URLSearchParams(await text(request)).get('refresh_token'));
      await waitForQueueLength(redis, 'oauth:refresh', REQUEST_COUNT - 1);
      response.end(JSON.stringify({ access_token: 'a2', refresh_token: 'r2', expires_in: 3600 }));
    });
    await once(provider.listen(0, LOOPBACK), 'listening');
    t.after(() => provider.close());
    const origin = `http://${LOOPBACK}:${provider.address().port}`;
    const worker = await stopAfter(
      t,
      startWorker(await bundleWorker(getExamplePath('oauth-worker.mjs')), {
        bindings: { REDIS_URL: redis.url, TOKEN_URL: `${origin}/token`, API_URL: `${origin}/api` },
        d1Databases: ['DB'],
      }),
    );
    const database = await worker.miniflare.getD1Database('DB');
    await database.exec("CREATE TABLE tokens AS SELECT 'a1' access, 'r1' refresh, 0 expires");

    const responses = await Promise.all(
      Array.from({ length: REQUEST_COUNT }, () => worker.call('/')),
    );
    assert.deepEqual(responses, Array(REQUEST_COUNT).fill('Bearer a2'));
    assert.equal(await worker.call('/'), 'Bearer a2');
    assert.deepEqual(refreshes, ['r1']);
  });

  test('the cron job runs on one instance, and not again on a late one', async () => {
    const outputs = await Promise.all([1, 2, 3].map(() => runExample('cron.mjs', 'Monday')));
    assert.deepEqual(outputs.sort(), ['sent the report for Monday\n', 'skipped\n', 'skipped\n']);
    assert.equal(await runExample('cron.mjs', 'Monday'), 'skipped\n');
    assert.equal(await runExample('cron.mjs', 'Tuesday'), 'sent the report for Tuesday\n');
  });

  test("the store rejects a paused holder's write", async () => {
    assert.equal(await runExample('fencing.mjs'), 'Bob: accepted\nAlice: rejected\nStored: new\n');
  });

  test('the documented Worker takes a lock, and is at most 190 kB gzipped', async (t) => {
    const files = await bundleWorker(writeDocsExample('worker.mjs', 'cloudflare:workers'));
    const worker = await stopAfter(t, startWorker(files, { bindings: { REDIS_URL: redis.url } }));
    for (let index = 0; index < 3; index++)
      assert.match(await (await fetch(worker.url)).text(), /^token \d+$/);
    const size = gzipSync(Buffer.concat(files.map((file) => readFileSync(file)))).length;
    t.diagnostic(`${size} bytes`);
    assert.ok(size <= 190_000, `it is ${size} bytes`);
  });

  for (const { name, runScript } of PROCESSES) {
    test(`the documented transport takes a lock on ${name}, and lets it exit`, async () => {
      const script = writeDocsExample(`transport ${name}.mjs`, 'function transport');
      assert.match(await runScript(script, [redis.url], { NO_COLOR: '1' }), /^\d+\n$/);
    });
  }

  test('the documented ACL lets a browser lock, and no more', async (t) => {
    const server = await startRedis({ password: 'not for browsers' });
    const [bridge, browser] = await Promise.all([startBridge(server), chromium.start({})]);
    t.after(() => Promise.all([browser, bridge, server].map((resource) => resource.stop())));
    await server.call(...readDocsCodeBlock('ACL SETUSER').trim().split(/\s+/));
    const options = { username: 'web', password: 'secret', prefix: 'web:' };

    const { tokens, degraded } = await browser.run('contend', { target: bridge.url, options });
    assert.ok(tokens[0] < tokens[1]);
    assert.deepEqual(degraded, ['info']);
    const denied = (await server.call('ACL', 'LOG', 100)).map(
      (entry) => entry[entry.indexOf('object') + 1],
    );
    assert.deepEqual([...new Set(denied)], ['info']);

    const connection = await server.connect();
    t.after(connection.close);
    await connection.call('AUTH', 'web', 'secret');
    for (const command of ['GET other', 'KEYS *', 'FLUSHALL', 'CONFIG GET *', 'SUBSCRIBE other']) {
      await assert.rejects(connection.call(...command.split(' ')), /NOPERM/);
    }
    const script = "return redis.call('get', 'other')";
    await assert.rejects(connection.call('EVAL', script, 0), /permission|can't access/);
  });
});
