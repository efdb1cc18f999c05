// The parent of `run`'s command. It is a separate process so that it can stop the command in
// time even if `run` is killed or stopped. It knows only when the lease ends, and opens no socket.
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProcessTree, trySignal } from './process-tree.js';
import {
  type ExitResult,
  FORWARDED_SIGNALS,
  type SupervisorCommand,
  type SupervisorEvent,
} from './supervisor-protocol.js';
import { createDeadline, getRemainingMs, type Timestamp } from './timestamp.js';

/** The fractions of `ttl` that remain at SIGTERM and at SIGKILL. Renewal is due at 2/3. */
const SIGTERM_TTL_FRACTION = 1 / 3;
const SIGKILL_TTL_FRACTION = 1 / 10;
/** Allows for a process such as `tee`, which exits just after the command that writes to it. */
const ORPHAN_TIMEOUT_MS = 250;
const POLL_INTERVAL_MS = 25;

let leaseEnd: Timestamp;
let forwardSignal: ((signal: NodeJS.Signals) => void) | undefined;

async function superviseCommand({
  command,
  env,
  ttl,
}: SupervisorCommand & { type: 'start' }): Promise<ExitResult> {
  const isLeaseSafe = () =>
    process.connected && getRemainingMs(leaseEnd) > ttl * SIGTERM_TTL_FRACTION;
  const waitWhile = async (condition: () => boolean) => {
    while (isLeaseSafe() && condition()) await sleep(POLL_INTERVAL_MS);
  };
  if (!isLeaseSafe()) return { type: 'stopped' };

  const [program = '', ...args] = command;
  const child = spawn(program, args, { env, stdio: 'inherit', detached: true });
  const { pid } = child;
  if (pid === undefined) throw await new Promise((resolve) => child.on('error', resolve));
  const processTree = new ProcessTree(pid);
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  let wasTerminated = false;
  forwardSignal = (signal) => {
    wasTerminated ||= signal === 'SIGTERM';
    // SIGUSR1 and SIGUSR2 would terminate children that have no handler.
    if (!signal.startsWith('SIGUSR')) processTree.sendSignal(signal);
    else if (isRunning()) trySignal(pid, signal);
  };
  sendEvent({ type: 'started', pid });

  await waitWhile(isRunning);
  const hasExited = !isRunning();
  const orphanDeadline = createDeadline(() => ORPHAN_TIMEOUT_MS);
  // A shell exits on SIGTERM immediately, while its child may still be shutting down.
  await waitWhile(
    () => (wasTerminated || getRemainingMs(orphanDeadline) > 0) && processTree.isAlive,
  );
  const hadOrphans = processTree.isAlive;
  if (hadOrphans) await terminateTree(processTree, ttl);
  if (!hasExited) return { type: 'stopped' };
  return { type: 'exited', code: child.exitCode, signal: child.signalCode, hadOrphans };
}

async function terminateTree(processTree: ProcessTree, ttl: number): Promise<void> {
  const graceDeadline = createDeadline(() => ttl * (SIGTERM_TTL_FRACTION - SIGKILL_TTL_FRACTION));
  const getGraceMs = () =>
    Math.min(getRemainingMs(graceDeadline), getRemainingMs(leaseEnd) - ttl * SIGKILL_TTL_FRACTION);
  if (getGraceMs() > 0) {
    processTree.sendSignal('SIGTERM');
    processTree.sendSignal('SIGCONT');
  }
  while (getGraceMs() > 0 && processTree.isAlive)
    await sleep(Math.min(POLL_INTERVAL_MS, getGraceMs()));
  await processTree.kill();
}

function sendEvent(event: SupervisorEvent, onSent: () => void = () => {}): void {
  process.send?.(event, onSent);
}

process.title = 'leasehold supervisor';
// A service manager signals every process of a unit, and this one must exit last.
for (const signal of FORWARDED_SIGNALS) process.on(signal, () => {});
process.on('message', async (message: SupervisorCommand) => {
  if (message.type === 'signal') return forwardSignal?.(message.signal);
  leaseEnd = message.leaseEnd;
  if (message.type !== 'start') return;
  const result = await superviseCommand(message).catch((error): ExitResult => {
    if (!error.syscall?.startsWith('spawn')) throw error;
    return { type: 'spawnFailed', code: error.code };
  });
  sendEvent(result, () => process.exit());
});
sendEvent({ type: 'ready' });
