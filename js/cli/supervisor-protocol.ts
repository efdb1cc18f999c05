// The IPC messages between `run` and its supervisor process.
import type { Timestamp } from './timestamp.js';

/** The signals that `run` forwards to the command. */
export const FORWARDED_SIGNALS = [
  'SIGHUP',
  'SIGINT',
  'SIGQUIT',
  'SIGTERM',
  'SIGUSR1',
  'SIGUSR2',
  'SIGWINCH',
] as const;

export type SupervisorCommand =
  | { type: 'start'; command: string[]; env: NodeJS.ProcessEnv; ttl: number; leaseEnd: Timestamp }
  | { type: 'lease'; leaseEnd: Timestamp }
  | { type: 'signal'; signal: NodeJS.Signals };

export type ExitResult =
  | { type: 'exited'; code: number | null; signal: NodeJS.Signals | null; hadOrphans: boolean }
  | { type: 'spawnFailed'; code: string }
  /** The supervisor stopped the command, or did not start it, because the lease was expiring. */
  | { type: 'stopped' };

export type SupervisorEvent = { type: 'ready' } | { type: 'started'; pid: number } | ExitResult;
