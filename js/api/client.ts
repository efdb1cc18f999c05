import { Kind, QueryType } from '#bindings';
import type { Client, Connect, Lease, ReadWriteLock, Stats } from '../types.js';
import {
  MAX_INTEGER,
  validateBoolean,
  validateInteger,
  validateObject,
  validateString,
  validateWait,
} from '../validation.js';
import { CountDownLatch, OwnerlessPermits } from './counters.js';
import { acquireAllOrNone, GroupLease, TICKET_SEPARATOR } from './group-lease.js';
import { LeasedSemaphore, SingleLockable } from './lockable.js';
import { MultiLock, parseMembers } from './multi-lock.js';
import { LOCK_OPTIONS, parseCallOptions } from './options.js';
import type { Runtime } from './runtime.js';
import { Session } from './session.js';
import { parseSettings } from './settings.js';

/** Returns `connect` for one runtime. */
export function createConnect(runtime: Runtime): Connect {
  return (target, options) =>
    new LockClient(new Session(runtime, parseSettings(runtime, target, options)));
}

class LockClient implements Client {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  lock(name: string, options?: unknown): SingleLockable {
    const fair =
      options === undefined
        ? false
        : (validateObject('options', options, ['fair'], '; the others go to acquire() or run()')
            .fair ?? false);
    return new SingleLockable(
      this.#session,
      validateBoolean('fair', fair) ? Kind.Fair : Kind.Lock,
      name,
    );
  }

  fencedLock(name: string): SingleLockable {
    return new SingleLockable(this.#session, Kind.Fenced, name);
  }

  readWriteLock(name: string): ReadWriteLock {
    return {
      read: new SingleLockable(this.#session, Kind.Read, name),
      write: new SingleLockable(this.#session, Kind.Write, name),
    };
  }

  multiLock(members: unknown): MultiLock {
    return new MultiLock(this.#session, members);
  }

  semaphore(name: string, options: unknown): LeasedSemaphore {
    const { permits, adopt = false } = validateObject("a semaphore's { permits }", options, [
      'permits',
      'adopt',
    ]);
    return new LeasedSemaphore(
      this.#session,
      name,
      validateInteger('permits', permits, 1),
      validateBoolean('adopt', adopt),
    );
  }

  permits(name: string, options?: unknown): OwnerlessPermits {
    return new OwnerlessPermits(this.#session, name, options);
  }

  latch(name: string, options?: unknown): CountDownLatch {
    return new CountDownLatch(this.#session, name, options);
  }

  async tryAcquireEach(members: unknown, options?: unknown): Promise<(Lease | null)[]> {
    parseCallOptions(options, LOCK_OPTIONS);
    return acquireAllOrNone(
      parseMembers(this.#session, members).map((member) => member.tryAcquire(options)),
    );
  }

  async ready(): Promise<void> {
    await this.#session.query({ kind: Kind.Lock, name: '', limit: 0 }, QueryType.Ready);
  }

  async close(options: unknown = {}): Promise<void> {
    const { drainTimeout } = validateObject('options', options, ['drainTimeout']);
    await this.#session.close(
      drainTimeout === undefined
        ? undefined
        : Math.min(validateWait('drainTimeout', drainTimeout, 0), MAX_INTEGER),
    );
  }

  stats(): Stats {
    return this.#session.getStats();
  }

  owner(): string {
    return crypto.randomUUID();
  }

  async resume(ticket: string): Promise<Lease> {
    const [single = '', ...members] = validateString('the ticket', ticket)
      .trim()
      .split(TICKET_SEPARATOR);
    if (single || members.length === 0) return this.#session.resume(ticket);
    // Validates every member first, as resuming a ticket consumes it.
    await this.#session.checkTickets(members);
    return new GroupLease(
      await acquireAllOrNone(members.map((member) => this.#session.resume(member))),
      true,
    );
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
