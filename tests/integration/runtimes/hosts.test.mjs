// The conformance suite and every transport, on every runtime. A job in Node, Deno or Bun ends only
// when its process exits, and `acquireAndDetach` leaves its client open, so these tests also check
// that an idle client does not keep the process alive.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { after, before, describe, test } from 'node:test';
import { createServer } from 'node:tls';
import { getCases } from '../../conformance/suite.mjs';
import { createCertificates } from '../../support/certificates.mjs';
import { LOOPBACK } from '../../support/ports.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startBridge } from './bridge.mjs';
import { HOSTS } from './hosts.mjs';

const [trusted, privateCa, misnamed] = await Promise.all([
  createCertificates(),
  createCertificates(),
  createCertificates({ hosts: ['redis.test'] }),
]);
const SERVERS = {
  plain: { password: 'p@ss word' },
  unix: { unixSocket: true },
  ipv6: { host: '::1' },
  tls: { tls: { certificates: trusted } },
  privateCaTls: { tls: { certificates: privateCa } },
  mutualTls: { tls: { certificates: privateCa, clientAuth: true } },
  misnamedTls: { tls: { certificates: misnamed } },
};

// A failed dial is retried until the timeout. The longer one is a fallback for a busy machine.
const TIMEOUTS = [2_000, 20_000];

describe('runtimes', { concurrency: 2 }, () => {
  const servers = {};
  const bridges = {};
  const credentials = { password: SERVERS.plain.password };
  before(async () => {
    for (const [name, options] of Object.entries(SERVERS))
      servers[name] = await startRedis(options);
    [bridges.plain, bridges.tls, bridges.privateCaTls] = await Promise.all(
      [undefined, trusted.server, privateCa.server].map((cert) => startBridge(servers.plain, cert)),
    );
  });
  after(() =>
    Promise.all(
      [...Object.values(bridges), ...Object.values(servers)].map((resource) => resource.stop()),
    ),
  );

  for (const { name: runtime, supports, start } of HOSTS) {
    describe(runtime, { concurrency: 3 }, () => {
      let host;
      before(async () => {
        host = await start(trusted);
      });
      after(() => host?.stop());

      async function assertConforms(target, options) {
        const expected = { passed: getCases(target).length, failures: [] };
        assert.deepEqual(await host.run('runConformance', { target, options }), expected);
      }

      async function assertAcquires(server, target, options) {
        const name = randomUUID();
        const result = await host.run('acquireAndDetach', { target, options, name });
        assert.deepEqual(await server.call('HKEYS', name), [result.owner], result.message);
      }

      async function assertFails(target, options, code, message) {
        let result;
        for (const timeout of TIMEOUTS) {
          const shortTimeoutOptions = { ...options, timeout, connectTimeout: timeout };
          result = await host.run('acquireAndDetach', {
            target,
            options: shortTimeoutOptions,
            name: randomUUID(),
          });
          if (result.code !== 'UNAVAILABLE' || message.test(result.message)) break;
        }
        assert.equal(result.code, code, result.message);
        assert.match(result.message, message);
      }

      const assertInvalid = (target, options, message) =>
        assertFails(target, options, 'INVALID_ARGUMENT', message);

      test('conforms', () =>
        supports.tcp
          ? assertConforms(servers.plain.url)
          : assertConforms(bridges.plain.url, credentials));

      test('ws://', () => assertAcquires(servers.plain, bridges.plain.url, credentials));
      test('wss://', () => assertAcquires(servers.plain, bridges.tls.url, credentials));
      test('wss:// is verified', () =>
        assertFails(bridges.privateCaTls.url, credentials, 'UNAVAILABLE', /WebSocket/));
      test('wss:// refuses TLS options', () =>
        assertInvalid(
          bridges.privateCaTls.url,
          { tls: { ca: privateCa.ca.cert } },
          /cannot be honoured/,
        ));

      if (!supports.tcp) {
        test('refuses TCP', () => assertInvalid(servers.plain.url, {}, /no TCP.*ws:/));
        return;
      }

      test('TCP', () => assertAcquires(servers.plain, servers.plain.url));
      test('IPv6', () => assertAcquires(servers.ipv6, servers.ipv6.url));
      test('TLS', () => assertAcquires(servers.tls, servers.tls.url));
      test('TLS rejects an unknown CA', () =>
        assertFails(servers.privateCaTls.url, {}, 'UNAVAILABLE', /certificate/i));

      test('TLS sends the server name (SNI)', async (t) => {
        const names = [];
        const tlsProxy = createServer(trusted.server, (socket) => {
          names.push(socket.servername);
          pipeline(socket, connect(servers.plain.port, LOOPBACK), socket, () => {});
        });
        await once(tlsProxy.listen(0, LOOPBACK), 'listening');
        t.after(() => tlsProxy.close());
        await assertAcquires(
          servers.plain,
          `rediss://localhost:${tlsProxy.address().port}`,
          credentials,
        );
        assert.deepEqual(names, ['localhost']);
      });

      if (supports.unix)
        test('a Unix socket', () => assertAcquires(servers.unix, servers.unix.url));
      else
        test('refuses a Unix socket', () => assertInvalid(servers.unix.url, {}, /no Unix sockets/));

      const ca = privateCa.ca.cert;
      const { cert, key } = privateCa.client;
      if (supports.tlsOptions) {
        test('TLS with a private CA', () =>
          assertAcquires(servers.privateCaTls, servers.privateCaTls.url, { tls: { ca } }));
        test("a private CA replaces the runtime's", () =>
          assertFails(servers.tls.url, { tls: { ca } }, 'UNAVAILABLE', /certificate/i));
        test('TLS without verification', () =>
          assertAcquires(servers.misnamedTls, servers.misnamedTls.url, {
            tls: { rejectUnauthorized: false },
          }));
        test('TLS with a client certificate', async () => {
          await assertAcquires(servers.mutualTls, servers.mutualTls.url, {
            tls: { ca, cert, key },
          });
          await assertFails(servers.mutualTls.url, { tls: { ca } }, 'UNAVAILABLE', /127\.0\.0\.1/);
        });
        test("TLS verifies the server's name", async () => {
          const [server, tls] = [servers.misnamedTls, { ca: misnamed.ca.cert }];
          await assertFails(server.url, { tls }, 'UNAVAILABLE', /cert/i);
          await assertFails(
            server.url,
            { tls: { ...tls, servername: 'other.test' } },
            'UNAVAILABLE',
            /cert/i,
          );
          await assertAcquires(server, server.url, { tls: { ...tls, servername: 'redis.test' } });
        });
      } else {
        test('refuses TLS options', async () => {
          for (const tls of [
            { ca },
            { cert, key },
            { servername: 'redis.test' },
            { rejectUnauthorized: false },
          ]) {
            await assertInvalid(servers.privateCaTls.url, { tls }, /^tls\.\w+ cannot be honoured/);
          }
        });
      }
    });
  }
});
