// Keeps node_modules in sync with package-lock.json.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installOnce } from './once.mjs';
import { runInstaller, TOOLS_DIRECTORY } from './system.mjs';

/** Runs `npm ci` in `directory` unless it matches its lock file, and returns its bin directory. */
export async function ensureNpmPackages(directory, env) {
  const args = ['ci', '--include=dev', '--no-audit', '--no-fund'];
  try {
    await installOnce({
      lock: join(TOOLS_DIRECTORY, 'npm.lock'),
      isDone: () => matchesLockFile(directory),
      install: () => runInstaller('npm', args, { cwd: directory, env }),
    });
  } catch (cause) {
    throw new Error(`the npm packages of ${directory}: ${cause.message}`, { cause });
  }
  return join(directory, 'node_modules', '.bin');
}

// npm records what it installed in a hidden lock file, so a plain `npm install` counts as well.
function matchesLockFile(directory) {
  const hiddenLockFile = join(directory, 'node_modules', '.package-lock.json');
  const expected = readPackages(join(directory, 'package-lock.json'));
  const installed = existsSync(hiddenLockFile) ? readPackages(hiddenLockFile) : {};
  return Object.entries(expected)
    .filter(([path]) => path.startsWith('node_modules/'))
    .every(([path, { version, optional }]) =>
      installed[path] ? installed[path].version === version : optional,
    );
}

function readPackages(lockFile) {
  return JSON.parse(readFileSync(lockFile, 'utf8')).packages;
}
