// Each library's documented auto-renewing lock, with default settings except the ttl. `acquire`
// resolves with `{ isHeld(), release(), token? }`. It forwards `wait` and `signal` if the library
// supports them, and calls `onLost` when the library reports a loss.

export const TTL = 3_000;

async function connectIoredis(url) {
  const { default: Redis } = await import('ioredis');
  return new Redis(url).on('error', () => {});
}

export const LIBRARIES = {
  async leasehold(url) {
    const { connect } = await import('../../../pkg/node.js');
    const locks = connect(url, { ttl: TTL });
    return async (name, { wait, signal, onLost }) => {
      const lease = await locks.lock(name).acquire({ wait, signal });
      lease.signal.addEventListener('abort', onLost);
      return { isHeld: () => lease.held, release: () => lease.release(), token: lease.token };
    };
  },

  // Its default `onLockLost` throws from a timer.
  async 'redis-semaphore'(url) {
    const [{ Mutex }, redis] = await Promise.all([import('redis-semaphore'), connectIoredis(url)]);
    return async (name, { wait, signal }) => {
      const mutex = new Mutex(redis, name, { lockTimeout: TTL, acquireTimeout: wait });
      await mutex.acquire(signal);
      return { isHeld: () => mutex.isAcquired, release: () => mutex.release() };
    };
  },

  async '@sesamecare-oss/redlock'(url) {
    const { Redlock } = await import('@sesamecare-oss/redlock');
    const redlock = new Redlock([await connectIoredis(url)]);
    return (name, { onLost }) =>
      new Promise((resolve, reject) => {
        const using = redlock.using([name], TTL, (signal) => {
          signal.addEventListener('abort', onLost);
          return new Promise((endCallback) => {
            const release = () => {
              endCallback();
              return using;
            };
            resolve({ isHeld: () => !signal.aborted, release });
          });
        });
        using.catch(reject);
      });
  },

  // It has no way to report a loss.
  async 'node-redisson'(url) {
    const { Redisson } = await import('node-redisson');
    const { hostname: host, port } = new URL(url);
    const redisson = new Redisson({
      redis: { options: { host, port: Number(port) } },
      lockWatchdogTimeout: BigInt(TTL),
    });
    return async (name, { wait }) => {
      const lock = redisson.getLock(name);
      if (!(await lock.tryLock(wait ?? false, true))) throw new Error('tryLock returned false');
      return { isHeld: () => true, release: () => lock.unlock() };
    };
  },
};
