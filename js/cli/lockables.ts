import type { Client, Lockable } from '../types.js';

/** The supported locks, keyed by the value of `--kind` and of the KIND column. */
export const LOCKABLE_FACTORIES = {
  lock: (client, name) => client.lock(name),
  fair: (client, name) => client.lock(name, { fair: true }),
  fenced: (client, name) => client.fencedLock(name),
  read: (client, name) => client.readWriteLock(name).read,
  write: (client, name) => client.readWriteLock(name).write,
} satisfies Record<string, (client: Client, name: string) => Lockable>;
