// Serializes concurrent installations across processes.
import { mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Calls `install` unless `isDone()`, in one process at a time for each `lock` path. */
export async function installOnce({ lock, isDone, install }) {
  if (isDone()) return;
  await runWithLock(lock, async () => {
    if (!isDone()) await install();
  });
}

async function runWithLock(lock, action) {
  mkdirSync(dirname(lock), { recursive: true });
  for (let attempt = 0; !tryLock(lock); attempt++) {
    const holder = readLockHolder(lock);
    if (holder && !isAlive(holder)) {
      // Remove a stale lock under a second lock, or another waiter could remove its replacement.
      await runWithLock(`${lock}.${holder}`, () => readLockHolder(lock) === holder && rmSync(lock));
      continue;
    }
    if (attempt === 30) console.error(`Waiting for process ${holder}, which holds ${lock}`);
    await sleep(100);
  }
  try {
    await action();
  } finally {
    rmSync(lock, { force: true });
  }
}

// A symlink is created atomically with its target, which stores the holder's process id.
function tryLock(lock) {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if (error.code === 'EEXIST') return false;
    throw error;
  }
}

function readLockHolder(lock) {
  try {
    return Number(readlinkSync(lock));
  } catch (error) {
    if (error.code === 'ENOENT') return undefined;
    throw error;
  }
}

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code === 'EPERM';
  }
}
