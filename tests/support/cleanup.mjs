// Processes and directories that are removed when this process ends, even if it is killed.
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Like `spawn`. The child also has `exited`: a promise of `{ code, signal }` after its output. */
export function spawnWithCleanup(command, args, options) {
  const child = spawn(command, args, options);
  child.exited = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal }));
  });
  if (child.pid) child.on('exit', runAfterProcessExit('kill', '-9', String(child.pid)));
  return child;
}

export function createTemporaryDirectory() {
  const path = mkdtempSync(join(tmpdir(), 'leasehold-'));
  const controller = runAfterProcessExit('rm', '-rf', path);
  return {
    path,
    remove() {
      rmSync(path, { recursive: true, force: true, maxRetries: 5 });
      controller();
    },
  };
}

// No handler runs on SIGKILL, but the shell's stdin then closes without a line.
function runAfterProcessExit(...command) {
  const shell = spawn('/bin/sh', ['-c', 'read -r line || "$@"', 'sh', ...command], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  shell.stdin.unref();
  return () => {
    if (shell.stdin.writable) shell.stdin.end('\n');
  };
}
