import ioredis from 'ioredis';
import { Mutex, RedlockMutex, RedlockSemaphore, Semaphore } from 'redis-semaphore';
import { connect, disconnect, parseAddress } from './ioredis.mjs';

export function open(spec) {
  const { kind, topology, permits, ttl } = spec;
  const clients = connect(spec);
  const [servers, MutexClass, SemaphoreClass] =
    topology === 'quorum'
      ? [clients, RedlockMutex, RedlockSemaphore]
      : [clients[0], Mutex, Semaphore];
  const retryOptions = {
    lockTimeout: ttl,
    acquireTimeout: 30_000,
    retryInterval: spec.retryDelay,
    refreshInterval: spec.renew ? ttl / 3 : 0,
  };
  const singleAttemptOptions = { ...retryOptions, acquireAttemptsLimit: 1 };
  const createLock = (name, options) =>
    kind === 'semaphore'
      ? new SemaphoreClass(servers, name, permits, options)
      : new MutexClass(servers, name, options);
  return {
    async acquire(name, options) {
      const lock = createLock(name, retryOptions);
      await lock.acquire(options?.signal);
      return lock;
    },
    async tryAcquire(name, options) {
      const lock = createLock(name, singleAttemptOptions);
      return (await lock.tryAcquire(options?.signal)) ? lock : null;
    },
    release: (lock) => lock.release(),
    close: () => disconnect(clients),
  };
}

/** The library has no fair or read-write lock, so its mutex is measured for those kinds. */
export function createRequestHandler({ urls, ttl, permits, retryDelay, skipsDisconnect }) {
  // A Worker needs a connection per request. These options skip the ioredis handshake.
  const options = {
    ...parseAddress(urls[0]),
    protocol: 2,
    enableReadyCheck: false,
    disableClientInfo: true,
  };
  const lockOptions = {
    lockTimeout: ttl,
    acquireTimeout: 30_000,
    retryInterval: retryDelay,
    refreshInterval: 0,
  };
  return async (name, criticalSection, kind) => {
    const client = new ioredis.Redis(options);
    const lock =
      kind === 'semaphore'
        ? new Semaphore(client, name, permits, lockOptions)
        : new Mutex(client, name, lockOptions);
    await lock.acquire();
    await criticalSection();
    await lock.release();
    if (!skipsDisconnect) client.disconnect();
  };
}
