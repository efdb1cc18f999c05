import Redlock from 'redlock';
import { connect, disconnect } from './ioredis.mjs';

export function open(spec) {
  const clients = connect(spec);
  const retryingRedlock = new Redlock(clients, {
    retryCount: -1,
    retryDelay: spec.retryDelay,
    retryJitter: 0,
  });
  const singleAttemptRedlock = new Redlock(clients, { retryCount: 0 });
  const mapBusyToNull = (error) =>
    error instanceof Redlock.LockError ? null : Promise.reject(error);
  return {
    acquire: (name) => retryingRedlock.lock(name, spec.ttl),
    tryAcquire: (name) => singleAttemptRedlock.lock(name, spec.ttl).catch(mapBusyToNull),
    release: (lock) => lock.unlock(),
    close: () => disconnect(clients),
  };
}
