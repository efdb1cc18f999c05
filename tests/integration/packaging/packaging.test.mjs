import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ensureTools, findExecutable, ROOT } from '../../../tools/toolchain/index.mjs';
import { createTemporaryDirectory } from '../../support/cleanup.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startBridge } from '../runtimes/bridge.mjs';
import { startChromium } from '../runtimes/chromium.mjs';
import { BUNDLERS } from './bundlers.mjs';
import { createProject, packCheckout, runAndCapture } from './project.mjs';

const FIXTURES = 'tests/integration/packaging/fixtures';
const env = await ensureTools('packages');
const { tarball, files } = await packCheckout();

/** Returns an environment whose PATH has only what npm and git need, and so no Rust. */
function createEnvWithoutRust() {
  const { path } = createTemporaryDirectory();
  for (const name of ['node', 'npm', 'git', 'sh', 'basename', 'sed', 'uname'])
    symlinkSync(findExecutable(name), join(path, name));
  return { ...process.env, PATH: path };
}

const installPackage = (source) =>
  createProject({ source, copies: [FIXTURES], env: createEnvWithoutRust() });
const project = await installPackage(tarball);

describe('packaging', { concurrency: 2 }, () => {
  let redis;
  let bridge;
  let browser;
  const servedDirectory = createTemporaryDirectory().path;
  before(async () => {
    redis = await startRedis();
    [bridge, browser] = await Promise.all([startBridge(redis), startChromium(servedDirectory)]);
  });
  after(() => Promise.all([browser, bridge, redis].map((resource) => resource?.stop())));

  async function assertTakesLock(url, run) {
    const name = randomUUID();
    const { owner, code } = await run({ url, name });
    assert.deepEqual([await redis.call('HKEYS', name), code], [[owner], 'TIMEOUT']);
  }

  const assertTakesLockInNode = (script) =>
    assertTakesLock(redis.url, async (input) =>
      JSON.parse(await runAndCapture(process.execPath, [script, JSON.stringify(input)])),
    );

  test('the tarball has the build and no sources, and installs nothing else', () => {
    const unexpectedFiles = files.filter(
      (file) => !/^(pkg\/[^/]+|package\.json|[A-Z]+(\.md)?)$/.test(file),
    );
    assert.deepEqual(unexpectedFiles, []);
    const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json')));
    assert.deepEqual(Object.keys(packages), ['', 'node_modules/leasehold']);
    assert.equal(packages['node_modules/leasehold'].hasInstallScript, undefined);
  });

  // With any of these, npm installs every devDependency in its clone of a git dependency.
  test('package.json has no field that makes npm prepare a git dependency', () => {
    const { workspaces, scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json')));
    assert.equal(workspaces, undefined);
    for (const name of ['build', 'preinstall', 'install', 'postinstall', 'prepack', 'prepare']) {
      assert.equal(scripts[name], undefined, name);
    }
  });

  // If two packages have a bin of one name, npm links that of the first in alphabetical order.
  test('the tsc on PATH is not the aliased TypeScript 5', () => {
    const expected = realpathSync(join(ROOT, 'node_modules/typescript/bin/tsc'));
    assert.equal(realpathSync(findExecutable('tsc', env)), expected);
  });

  test('from the tarball, ESM takes a lock', () =>
    assertTakesLockInNode(join(project, FIXTURES, 'main.mjs')));

  test('from the tarball, CommonJS takes a lock', () =>
    assertTakesLockInNode(join(project, FIXTURES, 'main.cjs')));

  test('from a git URL, ESM and CommonJS take a lock', async () => {
    const commit = (await runAndCapture('git', ['rev-parse', 'HEAD'], { cwd: ROOT })).trim();
    const gitProject = await installPackage(`git+${pathToFileURL(ROOT)}#${commit}`);
    assert.equal(existsSync(join(gitProject, 'node_modules/leasehold/src')), false);
    for (const main of ['main.mjs', 'main.cjs'])
      await assertTakesLockInNode(join(gitProject, FIXTURES, main));
  });

  for (const [name, bundle] of Object.entries(BUNDLERS)) {
    // The output goes where there is no node_modules to fall back on.
    async function buildBundle(entry, forNode) {
      const directory = randomUUID();
      const paths = {
        root: project,
        entry: join(project, FIXTURES, entry),
        outDir: join(servedDirectory, directory),
      };
      const { file, warnings } = await bundle({ ...paths, forNode });
      assert.deepEqual(warnings, []);
      return `/${directory}/${file}`;
    }

    test(`bundled by ${name}, it takes a lock in Node`, async () => {
      await assertTakesLockInNode(join(servedDirectory, await buildBundle('main.mjs', true)));
    });

    test(`bundled by ${name}, it takes a lock in Chromium`, async () => {
      const path = await buildBundle('app.mjs', false);
      await assertTakesLock(bridge.url, (input) => browser.call(path, 'takeLock', input));
    });
  }

  const RESOLUTIONS = [
    ['node10', 'commonjs', ['ts']],
    ['node16', 'node16', ['mts', 'cts']],
    ['nodenext', 'nodenext', ['mts', 'cts']],
    ['bundler', 'preserve', ['ts']],
  ];
  for (const [resolution, module, extensions] of RESOLUTIONS) {
    test(`TypeScript finds the types by ${resolution} resolution`, async () => {
      const sources = extensions.map((extension) => join(project, `${resolution}.${extension}`));
      for (const source of sources) cpSync(join(project, FIXTURES, 'typed.ts'), source);
      const options = ['--noEmit', '--strict', '--skipDefaultLibCheck', '--target', 'es2022'];
      // TypeScript 7 has no node10 resolution, so version 5 is installed under an alias.
      const packageName = resolution === 'node10' ? 'typescript5' : 'typescript';
      const compiler = join(ROOT, 'node_modules', packageName, 'bin/tsc');
      const modules = ['--module', module, '--moduleResolution', resolution];
      assert.equal(
        await runAndCapture(compiler, [...options, ...modules, ...sources], { cwd: project }),
        '',
      );
    });
  }

  test('publint reports no warnings', async () => {
    const { publint } = await import('publint');
    const { buffer } = Uint8Array.from(readFileSync(tarball));
    const { messages } = await publint({ pack: { tarball: buffer }, level: 'warning' });
    assert.deepEqual(messages, []);
  });

  test('are-the-types-wrong finds no problem', async () => {
    const report = await runAndCapture('attw', [tarball, '--no-definitely-typed'], { env });
    assert.match(report, /No problems found/);
  });
});
