// The two synchronizers that are a counter without leases.
import { Kind, Mode, QueryType } from '#bindings';
import type { Latch, Permits } from '../types.js';
import {
  MAX_INTEGER,
  validateBoolean,
  validateInteger,
  validateName,
  validateObject,
} from '../validation.js';
import {
  type CallOptions,
  LATCH_OPTIONS,
  PERMITS_OPTIONS,
  parseCallOptions,
  type Resource,
} from './options.js';
import type { Session } from './session.js';

abstract class Counter implements Resource {
  readonly name: string;
  readonly limit = 0;
  readonly adopt: boolean;
  abstract readonly kind: Kind;
  readonly #session: Session;

  constructor(session: Session, name: unknown, options: unknown = {}) {
    this.name = validateName('the name', name);
    const { adopt = false } = validateObject('options', options, ['adopt']);
    this.adopt = validateBoolean('adopt', adopt);
    this.#session = session;
  }

  delete(): Promise<boolean> {
    return this.query(QueryType.Delete);
  }

  protected query<Type extends QueryType>(type: Type, amount?: number) {
    return this.#session.query(this, type, amount);
  }

  protected acquireWith(mode: Mode, options: CallOptions): Promise<true | null> {
    return this.#session.acquire(this, mode, options);
  }
}

export class OwnerlessPermits extends Counter implements Permits {
  readonly kind = Kind.Permits;

  async trySet(permits: number): Promise<boolean> {
    return this.query(QueryType.Set, validateInteger('permits', permits, 0));
  }

  async acquire(permits?: unknown, options?: unknown): Promise<void> {
    await this.acquireWith(Mode.Require, parsePermitArguments(permits, options));
  }

  async tryAcquire(permits?: unknown, options?: unknown): Promise<boolean> {
    return (await this.acquireWith(Mode.Try, parsePermitArguments(permits, options))) !== null;
  }

  async release(permits = 1): Promise<void> {
    await this.query(QueryType.Add, validateInteger('permits', permits, 1));
  }

  async add(permits: number): Promise<number> {
    return this.query(QueryType.Add, validateInteger('permits', permits, -MAX_INTEGER));
  }

  drain(): Promise<number> {
    return this.query(QueryType.Drain);
  }

  available(): Promise<number> {
    return this.query(QueryType.Count);
  }
}

function parsePermitArguments(first: unknown, second: unknown): CallOptions {
  if (typeof first === 'object' && second === undefined)
    return parseCallOptions(first, PERMITS_OPTIONS);
  const options = parseCallOptions(second, PERMITS_OPTIONS);
  return first === undefined
    ? options
    : { ...options, permits: validateInteger('permits', first, 1) };
}

export class CountDownLatch extends Counter implements Latch {
  readonly kind = Kind.Latch;

  async trySet(count: number): Promise<boolean> {
    return this.query(QueryType.Set, validateInteger('count', count, 1));
  }

  countDown(): Promise<number> {
    return this.query(QueryType.Add, -1);
  }

  async wait(options?: unknown): Promise<void> {
    await this.acquireWith(Mode.Require, parseCallOptions(options, LATCH_OPTIONS));
  }

  count(): Promise<number> {
    return this.query(QueryType.Count);
  }
}
