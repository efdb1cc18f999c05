import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ensureTools } from '../../tools/toolchain/index.mjs';
import { createTemporaryDirectory } from './cleanup.mjs';

/**
 * A new authority, and a server and a client certificate signed by it: `{ ca, server, client }`,
 * each `{ cert, key, certFile, keyFile }`. The files last as long as this process.
 */
export async function createCertificates({ hosts = ['localhost', '127.0.0.1', '::1'] } = {}) {
  const env = await ensureTools('openssl');
  const directory = createTemporaryDirectory().path;

  async function issueCertificate(name, issuer, extensions) {
    const certFile = join(directory, `${name}.crt`);
    const keyFile = join(directory, `${name}.key`);
    const args = [
      ...['req', '-x509', '-config', '/dev/null', '-days', '2', '-subj', `/CN=leasehold-${name}`],
      ...['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-noenc'],
      ...['-out', certFile, '-keyout', keyFile],
      ...(issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : []),
      ...extensions.flatMap((extension) => ['-addext', extension]),
    ];
    await promisify(execFile)('openssl', args, { env });
    const [cert, key] = [certFile, keyFile].map((file) => readFileSync(file, 'utf8'));
    return { cert, key, certFile, keyFile };
  }

  const names = hosts.map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`);
  const ca = await issueCertificate('ca', null, [
    'basicConstraints=critical,CA:TRUE',
    'keyUsage=keyCertSign',
  ]);
  // A server is the client of its primary, too.
  const serverUsage = 'extendedKeyUsage=serverAuth,clientAuth';
  const server = await issueCertificate('server', ca, [`subjectAltName=${names}`, serverUsage]);
  const client = await issueCertificate('client', ca, ['extendedKeyUsage=clientAuth']);
  return { ca, server, client };
}
