import { Redisson } from 'node-redisson';
import { parseAddress } from './ioredis.mjs';

export function open({ urls, ttl, renew, pipelined }) {
  const redisson = new Redisson({
    redis: { options: { ...parseAddress(urls[0]), enableAutoPipelining: pipelined } },
    lockWatchdogTimeout: BigInt(ttl),
  });
  const leaseTime = renew ? true : ttl;
  const acquireLock = async (lock, wait) => ((await lock.tryLock(wait, leaseTime)) ? lock : null);
  return {
    acquire: (name) => acquireLock(redisson.getLock(name), false),
    tryAcquire: (name) => acquireLock(redisson.getLock(name), 0),
    reenter: (_name, lock) => acquireLock(lock, false),
    release: (lock) => lock.unlock(),
    close: () => redisson.quit(),
  };
}
