// The measured libraries.
//   category  'leasehold', a peer's language, or 'reference'
//   settings  merged into the case before it is passed to the adapter
//   supports  whether the library has the features that a case needs

const isOneOf = (value, ...values) => values.includes(value);

// These peers send no WAIT, so they are comparable on a replica topology only with `withoutWait`.
const createPollingPeerFilter =
  (...kinds) =>
  ({ kind, topology, reenter, withoutWait }) =>
    isOneOf(kind, ...kinds) && (topology !== 'replica' || withoutWait) && !reenter;

const redisSemaphore = {
  category: 'JavaScript',
  adapter: 'redis-semaphore',
  supports: createPollingPeerFilter('lock', 'each', 'semaphore'),
};

const isRedissonCase = ({ runtime, workload, kind }) =>
  runtime === 'node' && workload !== 'cold' && kind !== 'each';

export const LIBRARIES = {
  leasehold: { category: 'leasehold', adapter: 'leasehold', supports: () => true },
  'redis-semaphore': redisSemaphore,
  'redis-semaphore-pipelined': {
    ...redisSemaphore,
    settings: { pipelined: true },
    supports: (spec) => redisSemaphore.supports(spec) && !spec.usesDefaultOptions,
  },
  // Lets the runtime close the connection, which is faster than `disconnect()`.
  'redis-semaphore-unclosed': {
    ...redisSemaphore,
    settings: { skipsDisconnect: true },
    supports: ({ workload }) => isOneOf(workload, 'requests', 'queue'),
  },
  redlock: {
    category: 'JavaScript',
    adapter: 'redlock',
    supports: (spec) => createPollingPeerFilter('lock', 'each', 'multi')(spec) && !spec.renew,
  },
  'redlock-universal': {
    category: 'JavaScript',
    adapter: 'redlock-universal',
    supports: (spec) => createPollingPeerFilter('lock', 'each')(spec) && !spec.renew,
  },
  'node-redisson': {
    category: 'JavaScript',
    adapter: 'node-redisson',
    supports: ({ kind, topology }) => kind === 'lock' && topology === 'standalone',
  },
  'redisson-async': { category: 'Java', supports: isRedissonCase },
  'redisson-blocking': {
    category: 'Java',
    settings: { blocking: true },
    supports: (spec) => isRedissonCase(spec) && isOneOf(spec.workload, 'spread', 'hot'),
  },
  bare: {
    category: 'reference',
    adapter: 'bare',
    supports: ({ workload, kind, topology, runtime }) =>
      workload === 'spread' && kind === 'lock' && topology !== 'quorum' && runtime !== 'workerd',
  },
  'bare-socket': {
    category: 'reference',
    adapter: 'bare-socket',
    supports: ({ workload }) => workload === 'requests',
  },
  'bare-queue': {
    category: 'reference',
    adapter: 'bare-queue',
    // A waiter blocks its connection, so each task needs its own.
    supports: ({ workload, tasks }) => workload === 'queue' || (workload === 'hot' && tasks === 1),
  },
};

export const isPeer = (name) => isOneOf(LIBRARIES[name].category, 'JavaScript', 'Java');

/** Returns the settings that the process of library `name` receives for `benchCase`. */
export function createSpec(name, benchCase) {
  const { category, adapter, settings } = LIBRARIES[name];
  const spec = { ...benchCase, ...settings, adapter };
  if (category === 'leasehold') return spec;
  // Peers always use their fastest call style, whichever one leasehold is measured with.
  if (isOneOf(spec.style, 'run', 'using')) spec.style = 'acquire';
  return { ...spec, emulatesBulkAcquire: spec.kind === 'each' };
}
