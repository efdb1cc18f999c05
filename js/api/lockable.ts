import { Kind, Mode, QueryType } from '#bindings';
import type { Inspection, Lockable, Semaphore } from '../types.js';
import { createValueError, validateInteger, validateName } from '../validation.js';
import { type BaseLease, runWithLease, type SingleLease } from './lease.js';
import { LOCK_OPTIONS, parseCallOptions, type Resource, SEMAPHORE_OPTIONS } from './options.js';
import type { Session } from './session.js';

/** The base of single locks and multi-locks. */
export abstract class BaseLockable<Held extends BaseLease> implements Lockable<Held> {
  abstract readonly name: string;
  abstract readonly session: Session;
  abstract acquireWith(mode: Mode, options: unknown): Promise<Held | null>;
  abstract inspect(): Promise<Inspection>;
  abstract forceRelease(): Promise<boolean>;

  acquire(options?: unknown): Promise<Held> {
    return this.acquireWith(Mode.Require, options) as Promise<Held>;
  }

  tryAcquire(options?: unknown): Promise<Held | null> {
    return this.acquireWith(Mode.Try, options);
  }

  run<T>(work: (lease: Held) => T | PromiseLike<T>, options?: unknown): Promise<T> {
    if (typeof work !== 'function')
      return Promise.reject(createValueError("run's first argument", 'a function', work));
    const running = runWithLease(this.acquire(options), work);
    this.session.runtime.waitUntil?.(running);
    return running;
  }
}

export class SingleLockable extends BaseLockable<SingleLease> implements Resource {
  declare readonly name: string;
  declare readonly kind: Kind;
  declare readonly limit: number;
  readonly #session: Session;

  constructor(session: Session, kind: Kind, name: unknown, limit = 0) {
    super();
    this.name = validateName('the name', name);
    this.kind = kind;
    this.limit = limit;
    this.#session = session;
  }

  // Not a field, so that logging a lock shows no password.
  get session(): Session {
    return this.#session;
  }

  acquireWith(mode: Mode, options: unknown): Promise<SingleLease | null> {
    const knownKeys = this.kind === Kind.Semaphore ? SEMAPHORE_OPTIONS : LOCK_OPTIONS;
    try {
      return this.#session.acquire(this, mode, parseCallOptions(options, knownKeys));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  inspect(): Promise<Inspection> {
    return this.#session.query(this, QueryType.Inspect);
  }

  forceRelease(): Promise<boolean> {
    return this.#session.query(this, QueryType.ForceRelease);
  }
}

export class LeasedSemaphore extends SingleLockable implements Semaphore {
  declare limit: number;
  readonly adopt: boolean;

  constructor(session: Session, name: unknown, limit: number, adopt: boolean) {
    super(session, Kind.Semaphore, name, limit);
    this.adopt = adopt;
  }

  async setPermits(permits: number): Promise<void> {
    await this.session.query(this, QueryType.Set, validateInteger('permits', permits, 1));
    this.limit = permits;
  }

  delete(): Promise<boolean> {
    return this.session.query(this, QueryType.Delete);
  }
}
