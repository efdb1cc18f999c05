// `leasehold ls`, `inspect` and `release`.
import type { Inspection } from '../types.js';
import { createArgumentError } from '../validation.js';
import type { ConnectionConfig, Invocation } from './arguments.js';
import { ExitCode } from './exit-code.js';
import { createConflictError, LockInspector } from './lock-inspector.js';
import { formatDuration, type Output } from './output.js';

export function listLocks(
  { operand }: Invocation,
  config: ConnectionConfig,
  output: Output,
): Promise<ExitCode> {
  return withInspector(config, async (inspector) => {
    const statuses = await inspector.list(operand || '*');
    const rows = statuses.map(({ name, kind, remaining, waiters, holders }) => [
      name,
      kind,
      formatDuration(remaining),
      String(waiters),
      holders.slice(0, 2).map(formatHolder).join(', ') +
        (holders.length > 2 ? ` and ${holders.length - 2} more` : ''),
    ]);
    const header = ['NAME', 'KIND', 'LEFT', 'WAITERS', 'HOLDERS'];
    output.printResult(statuses, rows.length > 0 ? [header, ...rows] : []);
    return ExitCode.Ok;
  });
}

export function inspectLock(
  { operand: name }: Invocation,
  config: ConnectionConfig,
  output: Output,
): Promise<ExitCode> {
  return withInspector(config, async (inspector) => {
    const status = await inspector.inspect(name, await inspector.classify(name));
    const { kind, held, holders, remaining, waiters, permits, available } = status;
    output.printResult(status, [
      ['name', name],
      ...(kind === 'none' ? [] : [['kind', kind]]),
      ['held', held ? `yes, for ${formatDuration(remaining)} more unless renewed` : 'no'],
      ...holders.map((holder) => ['holder', formatHolder(holder)]),
      ...(permits === undefined ? [] : [['permits', `${available} of ${permits} free`]]),
      ['waiters', String(waiters)],
    ]);
    return ExitCode.Ok;
  });
}

export function releaseLock(
  { operand: name, flags }: Invocation,
  config: ConnectionConfig,
  output: Output,
): Promise<ExitCode> {
  if (!flags.force) {
    throw createArgumentError(
      'release needs --force: the holder may continue until its next renewal',
    );
  }
  return withInspector(config, async (inspector) => {
    const kind = await inspector.classify(name);
    if (kind === 'other')
      throw createConflictError(name, "is another library's lock, or other data");
    // A semaphore that Java created can be changed only by a caller that passes its permit count.
    const permitCount =
      kind === 'semaphore' ? (await inspector.inspect(name, kind)).permits : undefined;
    const released = await inspector.getLockable(name, kind, permitCount).forceRelease();
    output.printResult({ name, released }, [
      [released ? `released "${name}"` : `"${name}" was not held`],
    ]);
    return released ? ExitCode.Ok : ExitCode.Negative;
  });
}

function formatHolder({ owner, count, mode }: Inspection['holders'][number]): string {
  const details = [mode, count > 1 && `x${count}`].filter(Boolean).join(' ');
  return (owner || 'unknown') + (details && ` (${details})`);
}

async function withInspector(
  config: ConnectionConfig,
  action: (inspector: LockInspector) => Promise<ExitCode>,
): Promise<ExitCode> {
  const inspector = new LockInspector(config);
  try {
    return await action(inspector);
  } finally {
    await inspector.close();
  }
}
