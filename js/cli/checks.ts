// The checks of `doctor`. Permissions and replication are tested with real locks on a unique name.
import type { ServerSummary } from '#bindings';
import { connect } from '../runtimes/node/index.js';
import type { Client, ClientOptions } from '../types.js';
import type { ConnectionConfig } from './arguments.js';
import { ignoreUnsupported, type Primary } from './deployment.js';
import { formatDuration } from './output.js';

export interface CheckContext extends ConnectionConfig {
  primary: Primary;
  /** Empty if INFO is refused. */
  summary: ServerSummary;
  probeName: string;
  /** The channel on which a release of `probeName` is published. */
  probeChannel: string;
}

export interface CheckResult {
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  remedy?: string;
}

const pass = (detail: string): CheckResult => ({ status: 'ok', detail });
const warn = (detail: string, remedy: string): CheckResult => ({ status: 'warn', detail, remedy });
const fail = (detail: string, remedy: string): CheckResult => ({ status: 'fail', detail, remedy });

const MISSING_INFO = warn('not reported by INFO', "allow INFO, or ask the server's administrator");
const NO_WAIT = { wait: 0 };
const SLOW_THRESHOLD_MS = 250;
const SAMPLE_COUNT = 5;

export const CHECKS: Record<string, (context: CheckContext) => Promise<CheckResult>> = {
  'round trip': checkRoundTrip,
  version: checkVersion,
  ACL: checkPermissions,
  eviction: checkEviction,
  persistence: checkPersistence,
  replicas: checkReplicas,
};

async function checkRoundTrip({ primary }: CheckContext): Promise<CheckResult> {
  const medianMs = await measureMedianMs(() => ignoreUnsupported(primary.call('PING')));
  const detail = `${formatDuration(medianMs)}, the median of ${SAMPLE_COUNT}`;
  return medianMs < SLOW_THRESHOLD_MS
    ? pass(detail)
    : warn(detail, 'move nearer to the server, or raise ttl and timeout');
}

async function checkVersion({ summary: { version } }: CheckContext): Promise<CheckResult> {
  if (!version) return MISSING_INFO;
  return version.isSupported ? pass(version.label) : fail(version.label, 'upgrade to 6.2 or later');
}

async function checkPermissions(context: CheckContext): Promise<CheckResult> {
  const { primary, probeName, probeChannel, summary } = context;
  if (summary.replication?.isPrimary === false)
    return warn('not tested on a replica', 'run doctor on the primary');
  const limitations = new Set<string>();
  const overrides: ClientOptions = {
    replicas: 'none',
    onEvent: (event) => event.type === 'degraded' && limitations.add(event.message),
  };
  await withClient(context, overrides, async (client) => {
    await client.lock(probeName).run(async (lease) => {
      await lease.extend();
      // Only a wait for another client's lock subscribes.
      await withClient(context, overrides, (otherClient) =>
        otherClient.lock(probeName).tryAcquire({ wait: 1000 }),
      );
    }, NO_WAIT);
    await exerciseOtherKinds(client, probeName).catch((error) => {
      if (error.code !== 'AUTH') throw error;
      limitations.add('plain locks work, but not every other kind');
    });
  });
  if ((await ignoreUnsupported(primary.call('PUBLISH', probeChannel, '0'))) === undefined) {
    limitations.add('PUBLISH is refused, so a release wakes no waiter');
  }
  if (limitations.size > 0)
    return warn([...limitations].join('; '), 'give the user the ACL rule in docs/topologies.md');
  return pass('this user can take, renew, wait for and release locks');
}

async function exerciseOtherKinds(client: Client, name: string): Promise<void> {
  const { read, write } = client.readWriteLock(name);
  const semaphore = client.semaphore(name, { permits: 1 });
  for (const lockable of [client.lock(name, { fair: true }), read, write]) {
    await lockable.run((lease) => lease.extend(), NO_WAIT);
  }
  await semaphore.run((lease) => lease.extend(), NO_WAIT).finally(() => semaphore.delete());
}

async function checkEviction({ summary: { memory } }: CheckContext): Promise<CheckResult> {
  if (!memory) return MISSING_INFO;
  const { policy, usedFraction } = memory;
  const remedy = 'set maxmemory-policy to noeviction, or keep locks on a server of their own';
  if (usedFraction === undefined) {
    if (!memory.hasEvictingPolicy) return pass(policy);
    return warn(`${policy} would evict locks if maxmemory were set`, remedy);
  }
  const usage = `${Math.round(usedFraction * 100)}% of maxmemory is used`;
  if (memory.canEvict) return fail(`${policy} evicts locks when memory is full; ${usage}`, remedy);
  if (!memory.isNearlyFull) return pass(`${policy}; ${usage}`);
  return warn(`${usage}, and a full server grants nothing`, 'free memory, or raise maxmemory');
}

async function checkPersistence({ summary, primary }: CheckContext): Promise<CheckResult> {
  if (summary.hasAppendOnlyFile === undefined) return MISSING_INFO;
  const remedy =
    'set appendonly yes and appendfsync always, or keep a restarted server closed for one ttl';
  if (!summary.hasAppendOnlyFile)
    return warn('no append-only file, so a restart loses locks', remedy);
  const [, fsyncPolicy] =
    (await ignoreUnsupported(primary.call<string[]>('CONFIG', 'GET', 'appendfsync'))) ?? [];
  if (fsyncPolicy === 'always') return pass('append-only file, synced on every write');
  return warn(
    `appendfsync is ${fsyncPolicy ?? 'unknown'}, so a power failure may lose the newest locks`,
    remedy,
  );
}

async function checkReplicas(context: CheckContext): Promise<CheckResult> {
  const { summary, probeName } = context;
  if (!summary.replication) return MISSING_INFO;
  const { isPrimary, primaryAddress, connectedCount, requiredCount } = summary.replication;
  if (!isPrimary)
    return fail('this server is a replica', `connect to its primary, ${primaryAddress}`);
  if (connectedCount === 0)
    return pass('none, so there is nothing to wait for and nothing to fail over to');
  // The latency of a grant includes its write and the WAIT that follows it.
  const medianMs = await withClient(context, { replicas: 'all' }, (client) =>
    measureMedianMs((sampleIndex) => client.lock(`${probeName}:${sampleIndex}`).acquire(NO_WAIT)),
  );
  const required = requiredCount < connectedCount ? `${requiredCount} synchronized; ` : '';
  const detail = `${connectedCount} connected; ${required}a grant and its WAIT take ${formatDuration(medianMs)}`;
  return medianMs < SLOW_THRESHOLD_MS
    ? pass(detail)
    : warn(detail, 'move the slow replica nearer, or raise replicaTimeout');
}

async function withClient<T>(
  { target, options }: ConnectionConfig,
  overrides: ClientOptions,
  action: (client: Client) => Promise<T>,
): Promise<T> {
  // `checkEviction` reports eviction, which must not fail the other checks.
  const client = connect(target, { ...options, evictionGuard: false, ...overrides });
  try {
    await client.ready();
    return await action(client);
  } finally {
    await client.close();
  }
}

async function measureMedianMs(action: (sampleIndex: number) => Promise<unknown>): Promise<number> {
  const durations: number[] = [];
  while (durations.length < SAMPLE_COUNT) {
    const start = performance.now();
    await action(durations.length);
    durations.push(performance.now() - start);
  }
  return durations.sort((a, b) => a - b)[SAMPLE_COUNT >> 1] as number;
}
