// Runs the built `leasehold` command.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../../tools/toolchain/index.mjs';
import { startScript } from '../../support/child.mjs';

export const MANIFEST = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
export const BIN = join(ROOT, MANIFEST.bin.leasehold);

/**
 * Starts the CLI with only PATH and `env` in its environment. Other options go to `startScript`.
 */
export function startCli(args, { env, ...options } = {}) {
  return startScript(BIN, args, {
    ipc: false,
    env: { PATH: process.env.PATH, ...env },
    ...options,
  });
}

/** Resolves with `{ code, signal, stdout, stderr }` once the process exits and its pipes close. */
export async function waitForExit(child) {
  return { ...(await child.exited), stdout: child.lines.join('\n'), stderr: child.stderr };
}

export function runCli(args, options) {
  return waitForExit(startCli(args, options));
}

export async function runCliJson(args, options) {
  const result = await runCli([...args, '--json'], options);
  if (!result.stdout) throw new Error(`exit code ${result.code}: ${result.stderr}`);
  return JSON.parse(result.stdout);
}

export function createUrlFlags(urls) {
  return urls.flatMap((url) => ['--url', url]);
}

/** Returns a `ps` output field of `pid`, or '' if there is no such process. */
export function readProcessField(pid, field) {
  const { stdout, error } = spawnSync('ps', ['-o', `${field}=`, '-p', pid], { encoding: 'utf8' });
  if (error) throw error;
  return stdout.trim();
}

export function isAlive(pid) {
  return /^[^Z]/.test(readProcessField(pid, 'stat'));
}
