// A user's project, outside the checkout, with the package installed as a user would install it.
import { execFile } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../../../tools/toolchain/index.mjs';
import { createTemporaryDirectory } from '../../support/cleanup.mjs';

/** Resolves with the stdout of `command`. On failure, the error's message includes it. */
export async function runAndCapture(command, args, options) {
  const settings = { timeout: 300_000, killSignal: 'SIGKILL', ...options };
  try {
    return (await promisify(execFile)(command, args, settings)).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error.code ?? error.signal });
  }
}

/** Packs the working tree. The tarball is removed when this process exits. */
export async function packCheckout() {
  const { path } = createTemporaryDirectory();
  const stdout = await runAndCapture('npm', ['pack', '--json', '--pack-destination', path], {
    cwd: ROOT,
  });
  const [{ filename, files }] = Object.values(JSON.parse(stdout));
  return { tarball: join(path, filename), files: files.map((file) => file.path) };
}

/**
 * Resolves with the path of a new project, which is removed when this process exits. `copies` are
 * directories of the checkout, copied to the same relative paths. `source` defaults to a new
 * tarball.
 */
export async function createProject({ copies = [], source, env } = {}) {
  const { path } = createTemporaryDirectory();
  writeFileSync(join(path, 'package.json'), '{ "private": true, "type": "module" }');
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--no-update-notifier'];
  await runAndCapture('npm', ['install', ...flags, source ?? (await packCheckout()).tarball], {
    cwd: path,
    // From version 12, npm installs from git only with allow-git.
    env: { ...(env ?? process.env), npm_config_allow_git: 'root' },
  });
  for (const copy of copies) cpSync(join(ROOT, copy), join(path, copy), { recursive: true });
  return path;
}
