// The services of a runtime that a driver uses.
import type { Dial } from '../transports/socket.js';
import type { InstancePool } from './instance.js';

export interface Host {
  instances: InstancePool;
  dial: Dial;
  /** Runs `task` after the pending socket events and timers. */
  defer(task: () => void): void;
  /** Whether `defer` is fast enough to use between batches. */
  isDeferFast?: boolean;
  /** Whether a call can run in a context where previously set timers do not fire. */
  blocksOlderTimers?: boolean;
  /** Sets whether `timer` keeps the process alive. */
  setTimerRef?(timer: unknown, hasRef: boolean): void;
  /** Lets `work` finish even if the request that started it ends. */
  waitUntil?(work: Promise<unknown>): void;
}
