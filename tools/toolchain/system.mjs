// Locates and runs external programs.
import { execFile, spawn } from 'node:child_process';
import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { basename, delimiter, join, resolve as resolvePath } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = resolvePath(fileURLToPath(import.meta.url), '../../..');
// Checkouts may share .tools through a symlink. Use the real path, because a conda prefix is
// reinstalled when its path changes.
const toolsPath = join(ROOT, '.tools');
export const TOOLS_DIRECTORY = existsSync(toolsPath) ? realpathSync(toolsPath) : toolsPath;

/** The full path of a command on `env.PATH`, or undefined. */
export function findExecutable(command, env = process.env) {
  return (env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((directory) => resolvePath(directory, command))
    .find(isExecutable);
}

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Resolves with the stdout and stderr of `command`, or with '' if it is missing or fails. */
export function captureOutput(env, command, ...args) {
  const path = findExecutable(command, env);
  if (!path) return Promise.resolve('');
  // Keeps a rustup proxy binary from downloading a toolchain on `--version`.
  const options = { env: { ...env, RUSTUP_AUTO_INSTALL: '0' }, timeout: 60_000 };
  return new Promise((resolve) => {
    execFile(path, args, options, (error, stdout, stderr) => resolve(error ? '' : stdout + stderr));
  });
}

/** Runs `command` with inherited stdout and stderr, and rejects unless the exit code is 0. */
export function runCommand(command, args, options) {
  return new Promise((resolve, reject) => {
    spawn(command, args, { cwd: ROOT, stdio: ['ignore', 'inherit', 'inherit'], ...options })
      .on('error', reject)
      .on('exit', (code, signal) => {
        if (code === 0) resolve();
        else reject(new Error(`${basename(command)} exited with ${signal ?? `code ${code}`}`));
      });
  });
}

/** Like `runCommand`, but redirects stdout to stderr, because the caller's stdout may be parsed. */
export function runInstaller(command, args, options) {
  console.error(`Installing: ${basename(command)} ${args.join(' ')}`);
  return runCommand(command, args, { stdio: ['ignore', 2, 2], ...options });
}
