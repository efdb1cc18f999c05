import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { stopAfter } from '../../support/fixture/index.mjs';
import { findFreePort } from '../../support/ports.mjs';
import { startRedis } from '../../support/redis.mjs';
import { BIN, MANIFEST, runCli, runCliJson } from './cli.mjs';

describe('the command line', { concurrency: 3 }, () => {
  let server;
  before(async () => {
    server = await startRedis({ password: 'hunter2' });
  });
  after(() => server.stop());

  test('is executable, and prints its version', () => {
    assert.equal(execFileSync(BIN, ['--version'], { encoding: 'utf8' }), `${MANIFEST.version}\n`);
  });

  test('docs/cli.md lists every option and exit code of --help', async () => {
    const { code, stdout } = await runCli(['run', '--help']);
    const documentation = readFileSync(new URL('../../../docs/cli.md', import.meta.url), 'utf8');
    const codes = stdout.split('Exit codes:')[1].match(/(?<= {2})\d+(?= {2})/g);
    assert.deepEqual([code, codes.length], [0, 12]);
    for (const exitCode of codes) assert.ok(documentation.includes(`| ${exitCode} |`), exitCode);
    for (const option of stdout.match(/--[a-z]+/g))
      assert.match(documentation, new RegExp(`\`(release )?${option}\\b`));
  });

  const USAGE_ERRORS = [
    ['', /one of run, ls/],
    ['run job echo hi', /usage: leasehold run NAME/],
    ['run job tool --help', /usage: leasehold run NAME/],
    ['run job ls -l', /go after --/],
    ['run job --ttl 30 -- true', /--ttl needs a time with its unit/],
    ['run job --ttl 30ms -- true', /1s or more/],
    ['run job --wait -- true', /--wait needs a value/],
    ['run job --kind toString -- true', /--kind must be one of/],
    ['run job --replicas most -- true', /replicas must be/],
    ['ls a b', /in quotes/],
    ['ls --ttl 5s', /ls has no --ttl/],
    ['ls --password=hunter2', /unknown option --password/],
    ['ls --cacert absent.pem', /cannot read/],
    ['ls --url=', /--url or REDIS_URL/],
    ['ls --url memory:', /exclude nobody/],
    ['ls --url URL --url URL', /--sentinel NAME, --cluster and --quorum/],
    ['ls --url URL#hunter2', /percent-encoded/],
    ['inspect URL', /as --url/],
  ];
  for (const [line, expectedMessage] of USAGE_ERRORS) {
    test(`explains "leasehold ${line}"`, async () => {
      const args = line.replaceAll('URL', server.url).split(' ').filter(Boolean);
      const { code, stdout, stderr } = await runCli(args, { env: { REDIS_URL: server.url } });
      assert.deepEqual([code, stdout], [64, '']);
      assert.match(stderr, expectedMessage);
      assert.doesNotMatch(stderr, /hunter2/);
    });
  }

  test('has no default server', async () => {
    const { code, stderr } = await runCli(['ls', '--json']);
    assert.deepEqual([code, JSON.parse(stderr).error.code], [64, 'INVALID_ARGUMENT']);
  });

  for (const [subcommand, ...rest] of [
    ['ls'],
    ['doctor'],
    ['run', 'job', '--wait=0', '--', 'true'],
  ]) {
    test(`${subcommand} exits 77 for a wrong password and 69 for no server, and prints no password`, async () => {
      const wrongPasswordUrl = server.url.replace('hunter2', 'hunter3');
      const noServerUrl = `redis://:hunter2@127.0.0.1:${await findFreePort()}`;
      const results = await Promise.all(
        [wrongPasswordUrl, noServerUrl].map((url) => runCli([subcommand, '--url', url, ...rest])),
      );
      assert.deepEqual(
        results.map(({ code }) => code),
        [77, 69],
      );
      assert.doesNotMatch(JSON.stringify(results), /hunter/);
    });
  }

  test('connects with a private CA and a client certificate', async (t) => {
    const tlsServer = await stopAfter(t, startRedis({ tls: { clientAuth: true } }));
    const { ca, client } = tlsServer.certificates;
    const files = ['--cacert', ca.certFile, '--cert', client.certFile, '--key', client.keyFile];
    assert.deepEqual(await runCliJson(['ls', '--url', tlsServer.url, ...files]), []);
  });
});
