// A command and the processes that it has started.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

interface ProcessInfo {
  pid: number;
  parentPid: number;
  groupId: number;
  sessionId: number;
}

const hasProcfs = process.platform === 'linux' && isProcfsUsable();

/**
 * The command leads a session and a process group. On Linux, the tree is that session and any
 * session that a member is observed to start; elsewhere it is the process group.
 */
export class ProcessTree {
  readonly #leaderPid: number;
  #sessionIds: Set<number>;

  constructor(leaderPid: number) {
    this.#leaderPid = leaderPid;
    this.#sessionIds = new Set([leaderPid]);
  }

  get isAlive(): boolean {
    return this.#findGroupIds().length > 0;
  }

  sendSignal(signal: NodeJS.Signals): void {
    for (const groupId of this.#findGroupIds()) trySignal(-groupId, signal);
  }

  /** Resolves when every process has exited. */
  async kill(): Promise<void> {
    do {
      this.sendSignal('SIGKILL');
      await sleep(10);
    } while (this.isAlive);
  }

  #findGroupIds(): number[] {
    if (!hasProcfs) return trySignal(-this.#leaderPid, 0) ? [this.#leaderPid] : [];
    const processes = listLiveProcesses();
    const members = new Map<number, ProcessInfo>();
    for (let previousSize = -1; previousSize < members.size;) {
      previousSize = members.size;
      for (const candidate of processes) {
        if (!this.#sessionIds.has(candidate.sessionId) && !members.has(candidate.parentPid))
          continue;
        members.set(candidate.pid, candidate);
        this.#sessionIds.add(candidate.sessionId);
      }
    }
    // The id of an empty session may be reused by an unrelated process.
    this.#sessionIds = new Set([...members.values()].map(({ sessionId }) => sessionId));
    return [...new Set([...members.values()].map(({ groupId }) => groupId))];
  }
}

/** Returns whether the process `id` exists, or the group `-id` if `id` is negative. */
export function trySignal(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Excludes zombies, which in a container may never be reaped. */
function listLiveProcesses(): ProcessInfo[] {
  return readdirSync('/proc').flatMap((entry) => {
    if (!/^\d+$/.test(entry)) return [];
    try {
      const stat = readFileSync(`/proc/${entry}/stat`, 'latin1');
      const [state, ...ids] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 4);
      const [parentPid = 0, groupId = 0, sessionId = 0] = ids.map(Number);
      return state === 'Z' || state === 'X'
        ? []
        : [{ pid: Number(entry), parentPid, groupId, sessionId }];
    } catch {
      return [];
    }
  });
}

/** In a sandbox, /proc may be missing or belong to another PID namespace. */
function isProcfsUsable(): boolean {
  try {
    return readlinkSync('/proc/self') === String(process.pid);
  } catch {
    return false;
  }
}
