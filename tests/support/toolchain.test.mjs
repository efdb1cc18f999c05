import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { fetchMicromamba } from '../../tools/toolchain/conda.mjs';
import { ensureTools, ROOT } from '../../tools/toolchain/index.mjs';
import { ensureNpmPackages } from '../../tools/toolchain/npm.mjs';
import { installOnce } from '../../tools/toolchain/once.mjs';
import { startScript } from './child.mjs';
import { createTemporaryDirectory } from './cleanup.mjs';
import { LOOPBACK } from './ports.mjs';

function createTestDirectory(t) {
  const directory = createTemporaryDirectory();
  t.after(directory.remove);
  return (name = '') => join(directory.path, name);
}

async function runToolchain(PATH, ...groups) {
  const child = startScript(join(ROOT, 'tools/toolchain/index.mjs'), groups, { env: { PATH } });
  return { ...(await child.exited), path: child.lines[0], stderr: child.stderr };
}

test('a server on PATH is used only if it is recent enough', async (t) => {
  const getPath = createTestDirectory(t);
  await ensureTools('redis-8');
  for (const [version, isUsed] of [
    ['6.2.0', true],
    ['10.0.1', true],
    ['6.0.16', false],
  ]) {
    const script = `#!/bin/sh\necho Redis server v=${version}\n`;
    writeFileSync(getPath('redis-server'), script, { mode: 0o755 });
    const PATH = `${getPath()}:${process.env.PATH}`;
    const { code, path } = await runToolchain(PATH, 'redis');
    assert.deepEqual([code, path === PATH], [0, isUsed], version);
  }
});

test('names everything that it cannot install', async (t) => {
  const { code, stderr } = await runToolchain(createTestDirectory(t)(), 'chromium');
  assert.equal(code, 1);
  assert.match(stderr, /chromium and chromedriver: .*apt-get install chromium chromium-driver/);
  await assert.rejects(ensureTools('reddis'), /Unknown tool group "reddis"/);
});

test('installs once for many callers, despite a stale lock', async (t) => {
  const getPath = createTestDirectory(t);
  const exitedProcess = startScript(getPath('missing.mjs'));
  await exitedProcess.exited;
  symlinkSync(String(exitedProcess.pid), getPath('lock'));
  let installCount = 0;
  async function install() {
    installCount++;
    await new Promise(setImmediate);
    writeFileSync(getPath('done'), '');
  }
  const job = { lock: getPath('lock'), isDone: () => existsSync(getPath('done')), install };
  await Promise.all([1, 2, 3].map(() => installOnce(job)));
  assert.equal(installCount, 1);
});

test('npm packages are installed when the lock file has changed, and only then', async (t) => {
  const getPath = createTestDirectory(t);
  const writeJson = (name, json) => writeFileSync(getPath(name), JSON.stringify(json));
  const manifest = { name: 'sample', dependencies: { local: 'file:local' } };
  mkdirSync(getPath('local'));
  writeJson('local/package.json', { name: 'local', version: '1.0.0' });
  writeJson('package.json', manifest);
  const packages = {
    '': manifest,
    local: { version: '1.0.0' },
    'node_modules/local': { resolved: 'local', link: true },
  };
  writeJson('package-lock.json', { lockfileVersion: 3, packages });
  await ensureNpmPackages(getPath());
  assert.ok(existsSync(getPath('node_modules/local/package.json')));

  // `npm ci` begins by emptying node_modules.
  writeJson('node_modules/marker', {});
  await ensureNpmPackages(getPath());
  assert.ok(existsSync(getPath('node_modules/marker')));
  writeJson('node_modules/.package-lock.json', {
    packages: { 'node_modules/local': { version: '0' } },
  });
  await ensureNpmPackages(getPath());
  assert.ok(!existsSync(getPath('node_modules/marker')));
});

test('a downloaded micromamba is kept only if its checksum is right', async (t) => {
  const path = createTestDirectory(t)('micromamba');
  const checksum = createHash('sha256').update('complete').digest('hex');
  let body = 'truncated';
  const server = createServer(({ url }, reply) => reply.end(url.endsWith('256') ? checksum : body));
  await once(server.listen(0, LOOPBACK), 'listening');
  t.after(() => server.close());
  const release = `http://${LOOPBACK}:${server.address().port}`;
  await assert.rejects(fetchMicromamba(release, path), /wrong checksum/);
  assert.ok(!existsSync(path));
  body = 'complete';
  await fetchMicromamba(release, path);
  assert.equal(readFileSync(path, 'utf8'), 'complete');
});
