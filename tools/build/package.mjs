// Builds pkg/ and js/generated/ from src/ and js/. With --check, fails if either is stale instead.
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureTools, ROOT } from '../toolchain/index.mjs';
import { bundleEntryPoints, NODE_WASM_FILE, WASM_FILE } from './bundle.mjs';
import { buildWasm } from './wasm.mjs';

const env = await ensureTools('wasm', 'packages');
const workDirectory = mkdtempSync(join(tmpdir(), 'leasehold-build-'));
const packageDirectory = join(workDirectory, 'pkg');
const generatedDirectory = join(workDirectory, 'generated');

const bundle = (entryPoints, options) => bundleEntryPoints(packageDirectory, entryPoints, options);
const writePackageFile = (name, contents) => writeFileSync(join(packageDirectory, name), contents);

function writePublicDeclarations() {
  const options = ['--ignoreConfig', '--declaration', '--emitDeclarationOnly', '--strict'];
  const sources = ['js/types.ts', 'js/api/metrics.ts'];
  execFileSync(
    join(ROOT, 'node_modules/.bin/tsc'),
    [...options, '--target', 'es2022', '--outDir', workDirectory, ...sources],
    { cwd: ROOT, env, stdio: 'inherit' },
  );
  const readDeclarations = (path) => readFileSync(join(workDirectory, path), 'utf8');
  const types = `${readDeclarations('types.d.ts')}/** Creates a client. It returns at once, and connects on first use. */\nexport declare const connect: Connect;\n`;
  for (const name of ['index.d.ts', 'index.d.cts']) writePackageFile(name, types);
  const metrics = readDeclarations('api/metrics.d.ts');
  writePackageFile('metrics.d.ts', metrics.replace('../types.js', './index.js'));
  writePackageFile('metrics.d.cts', metrics.replace('../types.js', './index.cjs'));
}

async function buildPackage() {
  const options = { workDirectory, env, keepNames: process.argv.includes('--names') };
  // Optimized for speed where it is read from disk, and for size where it is downloaded.
  const fast = await buildWasm({ profile: 'fast', features: ['cli'], ...options });
  const small = await buildWasm({ profile: 'release', ...options });
  writeFileSync(join(generatedDirectory, 'bindings.d.ts'), fast.declarations);
  writePackageFile(WASM_FILE, small.wasm);
  writePackageFile(NODE_WASM_FILE, `module.exports = '${fast.wasm.toString('base64')}';\n`);
  await bundle({ node: 'js/runtimes/node/index.ts', cli: 'js/cli/main.ts' }, { engine: fast });
  await bundle({ node: 'js/runtimes/node/index.ts' }, { engine: fast, format: 'cjs' });
  await bundle({ browser: 'js/runtimes/browser/index.ts' }, { engine: small });
  // Removes the comments, which Wrangler would upload. Names are kept for stack traces.
  await bundle(
    { workerd: 'js/runtimes/workerd/index.ts' },
    { engine: small, minifyWhitespace: true },
  );
  await bundle({ supervisor: 'js/cli/supervisor.ts' });
  for (const format of ['esm', 'cjs']) await bundle({ metrics: 'js/api/metrics.ts' }, { format });
  writePublicDeclarations();
}

function findStaleFiles(builtDirectory, committedDirectory) {
  const [built, committed] = [readdirSync(builtDirectory), readdirSync(committedDirectory)];
  const isStale = (name) =>
    !built.includes(name) ||
    !committed.includes(name) ||
    !readFileSync(join(builtDirectory, name)).equals(readFileSync(join(committedDirectory, name)));
  return [...new Set([...built, ...committed])].filter(isStale);
}

/** Copies `builtDirectory` to `path` in the repository or, with --check, compares the two. */
function updateDirectory(builtDirectory, path) {
  const committedDirectory = join(ROOT, path);
  mkdirSync(committedDirectory, { recursive: true });
  const staleFiles = findStaleFiles(builtDirectory, committedDirectory);
  if (!process.argv.includes('--check')) {
    for (const name of staleFiles) rmSync(join(committedDirectory, name), { force: true });
    cpSync(builtDirectory, committedDirectory, { recursive: true });
  } else if (staleFiles.length > 0) {
    console.error(
      `${path}/ is stale (${staleFiles.join(', ')}): run npm run compile, and commit the result`,
    );
    process.exitCode = 1;
  }
}

try {
  for (const directory of [packageDirectory, generatedDirectory]) mkdirSync(directory);
  await buildPackage();
  updateDirectory(packageDirectory, 'pkg');
  updateDirectory(generatedDirectory, 'js/generated');
} finally {
  rmSync(workDirectory, { recursive: true, force: true });
}
