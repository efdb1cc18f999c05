// `leasehold run`: holds the lease, and keeps the supervisor informed of its expiry time.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import { fileURLToPath } from 'node:url';
import { noop } from '../noop.js';
import { connect } from '../runtimes/node/index.js';
import { type Lease, LeaseholdError } from '../types.js';
import { createArgumentError } from '../validation.js';
import { type ConnectionConfig, type Flags, type Invocation, parseDuration } from './arguments.js';
import { formatError } from './errors.js';
import { ExitCode, getSignalExitCode } from './exit-code.js';
import { LOCKABLE_FACTORIES } from './lockables.js';
import type { Output } from './output.js';
import { ProcessTree } from './process-tree.js';
import { SignalHandler } from './signals.js';
import type { ExitResult, SupervisorCommand, SupervisorEvent } from './supervisor-protocol.js';
import { createDeadline } from './timestamp.js';

/** A shorter lease leaves no time between SIGTERM and SIGKILL. */
const MIN_TTL_MS = 1000;
const UPDATES_PER_TTL = 30;

export async function runCommand(
  { operand: name, command, flags }: Invocation,
  { target, options }: ConnectionConfig,
  output: Output,
): Promise<number> {
  if (process.platform === 'win32')
    throw createArgumentError('run needs POSIX process groups; use WSL');
  const { ttl, wait, createLockable } = parseRunOptions(flags);
  let renewalError = 'leasehold was stopped, or the server was slow';
  const client = connect(target, {
    ...options,
    onEvent(event) {
      if (event.type === 'renewalFailed') renewalError = formatError(event.error);
    },
  });
  const signals = new SignalHandler();
  const noticeTimer = setTimeout(
    () => isatty(2) && output.printNote(`waiting for "${name}"`),
    1000,
  );
  try {
    const lease = await createLockable(client, name).acquire({
      ttl,
      wait,
      signal: signals.abortSignal,
    });
    clearTimeout(noticeTimer);
    process.on('SIGTSTP', () => output.printNote('not suspending, as that would lose the lock'));
    const result = await runSupervised(lease, ttl, command, signals);
    const lossError = lease.signal.reason;
    if (result.type === 'stopped') {
      const reason = lossError
        ? formatError(lossError)
        : `the lease on "${name}" was not renewed in time: ${renewalError}`;
      throw new LeaseholdError('LOST', `stopped the command, as ${reason}`);
    }
    await lease.release().catch((error) => {
      if (error.code === 'LOST') throw error;
      output.printNote(`the lock is left to expire: ${formatError(error)}`);
    });
    if (result.type === 'exited' && result.signal === 'SIGINT') signals.fatalSignal = result.signal;
    return reportExit(result, command, output);
  } catch (error) {
    if (!signals.fatalSignal) throw error;
    return getSignalExitCode(signals.fatalSignal);
  } finally {
    clearTimeout(noticeTimer);
    await client.close();
    signals.reraiseInterrupt();
  }
}

function parseRunOptions({ ttl = '10s', wait = '30s', kind = 'lock' }: Flags) {
  const createLockable =
    Object.hasOwn(LOCKABLE_FACTORIES, kind) &&
    LOCKABLE_FACTORIES[kind as keyof typeof LOCKABLE_FACTORIES];
  if (!createLockable)
    throw createArgumentError(
      `--kind must be one of ${Object.keys(LOCKABLE_FACTORIES).join(', ')}`,
    );
  const ttlMs = parseDuration('ttl', ttl);
  if (ttlMs < MIN_TTL_MS) throw createArgumentError('--ttl must be 1s or more');
  const isUnlimited = /^(forever|infinity)$/i.test(wait);
  return { createLockable, ttl: ttlMs, wait: isUnlimited ? Infinity : parseDuration('wait', wait) };
}

/** Resolves once the command and its children have exited. */
async function runSupervised(
  lease: Lease,
  ttl: number,
  command: string[],
  signals: SignalHandler,
): Promise<ExitResult> {
  const { LEASEHOLD_USERNAME: _user, LEASEHOLD_PASSWORD: _password, ...inheritedEnv } = process.env;
  const env = { ...inheritedEnv, LEASEHOLD_NAME: lease.name, LEASEHOLD_TOKEN: String(lease.token) };
  // `detached` gives it its own session, so a signal to this process's group does not reach it.
  const supervisor = fork(fileURLToPath(new URL('./supervisor.js', import.meta.url)), {
    detached: true,
    execArgv: [],
    env: { ...inheritedEnv, NODE_OPTIONS: undefined },
  });
  const sendCommand = (message: SupervisorCommand) => supervisor.send(message, noop);
  const getLeaseEnd = () => createDeadline(() => lease.remaining);
  const sendLeaseEnd = () => sendCommand({ type: 'lease', leaseEnd: getLeaseEnd() });
  const updateTimer = setInterval(sendLeaseEnd, ttl / UPDATES_PER_TTL);
  lease.signal.addEventListener('abort', sendLeaseEnd);
  let processTree: ProcessTree | undefined;
  let result: ExitResult | undefined;
  supervisor.on('message', (event: SupervisorEvent) => {
    if (event.type === 'started') {
      processTree = new ProcessTree(event.pid);
    } else if (event.type !== 'ready') {
      result = event;
    } else if (signals.fatalSignal) {
      supervisor.kill('SIGKILL');
    } else {
      sendCommand({ type: 'start', command, env, ttl, leaseEnd: getLeaseEnd() });
      signals.forward = (signal) => sendCommand({ type: 'signal', signal });
    }
  });
  await once(supervisor, 'close').finally(() => clearInterval(updateTimer));
  if (result) return result;
  await processTree?.kill();
  throw new Error('the supervisor process exited unexpectedly, so the command was killed');
}

/** Prints what the user must know about `result`, and returns the exit code. */
function reportExit(
  result: Exclude<ExitResult, { type: 'stopped' }>,
  [program]: string[],
  output: Output,
): number {
  if (result.type === 'exited') {
    if (result.hadOrphans) output.printNote('stopped the processes that the command left running');
    return result.signal ? getSignalExitCode(result.signal) : (result.code ?? ExitCode.Other);
  }
  if (result.code !== 'ENOENT') {
    output.printError(result.code, `cannot run "${program}" (${result.code})`);
    return ExitCode.NotExecutable;
  }
  // A whole shell command line is not echoed, as it may contain a secret.
  const problem = /[\s=]/.test(program ?? '')
    ? "the command was not found; no shell interprets it, so for a shell command line use -- sh -c '...'"
    : `the command "${program}" was not found`;
  output.printError(result.code, problem);
  return ExitCode.NotFound;
}
