import { LEASE_ENDED_MESSAGE } from '#bindings';
import type { Driver } from '../driver/driver.js';
import type { PendingCall } from '../driver/pending-calls.js';
import { noop } from '../noop.js';
import { type Lease, LeaseholdError } from '../types.js';
import { validateTtl } from '../validation.js';
import { USE_DEFAULT } from './options.js';

/** The base of single leases and group leases. */
export abstract class BaseLease implements Lease {
  abstract readonly name: string;
  abstract readonly token: number;
  abstract readonly owner: string;
  abstract readonly signal: AbortSignal;
  abstract readonly remaining: number;
  abstract extend(ttl?: number): Promise<void>;
  abstract detach(): string;
  /** The error with which it was lost or interrupted, if any. */
  abstract readonly loss: LeaseholdError | undefined;
  /** Releases. With `isLenient`, it rejects on a loss, but not on an unconfirmed release. */
  abstract end(isLenient: boolean): Promise<void>;
  /** Makes `close()` wait for its release. */
  abstract markRunning(): void;

  get held(): boolean {
    return this.remaining > 0;
  }

  release(): Promise<void> {
    return this.end(false);
  }

  // An unconfirmed release must not fail work that ended under a valid lease; the key expires.
  [Symbol.asyncDispose](): Promise<void> {
    return this.end(true);
  }
}

export async function runWithLease<Held extends BaseLease, T>(
  acquiring: Promise<Held>,
  work: (lease: Held) => T | PromiseLike<T>,
): Promise<T> {
  const lease = await acquiring;
  let result: T;
  try {
    if (!lease.held || lease.loss) throw lease.loss;
    lease.markRunning();
    result = await work(lease);
  } catch (error) {
    await lease.end(true).catch(noop);
    throw error;
  }
  await lease.end(true);
  if (lease.loss) throw lease.loss;
  return result;
}

function createEndedError(): LeaseholdError {
  return new LeaseholdError('LOST', LEASE_ENDED_MESSAGE);
}

enum State {
  Held,
  /** Held, by a `run` callback. */
  Running,
  /** Lost, and not yet released. */
  Lost,
  Ended,
}

/** A separate object, as a million leases may be held and few are being released. */
class PendingRelease {
  resolve!: () => void;
  reject!: (error: unknown) => void;
  readonly promise = new Promise<void>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor(readonly isLenient: boolean) {}
}

export class SingleLease extends BaseLease implements PendingCall {
  declare readonly name: string;
  declare readonly token: number;
  readonly #driver: Driver;
  readonly #id: number;
  #owner: string | undefined;
  #state = State.Held;
  #loss: LeaseholdError | undefined;
  #controller: AbortController | undefined;
  #release: PendingRelease | undefined;

  constructor(driver: Driver, id: number, name: string, token: number, owner: string | undefined) {
    super();
    this.name = name;
    this.token = token;
    this.#driver = driver;
    this.#id = id;
    this.#owner = owner;
    driver.pendingCalls.add(id, this);
  }

  get owner(): string {
    this.#owner ??=
      this.#driver.tryCall((core) => core.getDefaultOwner(this.#id), 0) ?? crypto.randomUUID();
    if (this.#state <= State.Running) this.#driver.registerOwner(this.#owner, this.name, this.#id);
    return this.#owner;
  }

  assignOwner(owner: string): void {
    this.#driver.tryCall((core) => core.assignOwner(this.#id, owner), 0);
    this.#driver.registerOwner(owner, this.name, this.#id);
  }

  get loss(): LeaseholdError | undefined {
    return this.#loss;
  }

  get remaining(): number {
    if (this.#state > State.Running) return 0;
    const remaining = this.#driver.tryCall((core, now) => core.getRemaining(now, this.#id)) ?? 0;
    // The clock is ahead of the timer, as after a blocked event loop: report the loss now.
    if (remaining === 0) this.#driver.turn();
    return remaining;
  }

  get signal(): AbortSignal {
    if (this.#controller === undefined) {
      this.#controller = new AbortController();
      if (this.#loss) this.#controller.abort(this.#loss);
    }
    void this.remaining;
    return this.#controller.signal;
  }

  async extend(ttl?: number): Promise<void> {
    const duration = ttl === undefined ? USE_DEFAULT : validateTtl(ttl);
    if (this.#state === State.Ended) throw this.#loss ?? createEndedError();
    try {
      await this.#driver.callAsync((core, now) => core.extend(now, this.#id, duration));
    } catch (error) {
      throw (this.held ? undefined : this.#loss) ?? error;
    }
  }

  detach(): string {
    this.checkDetachable();
    const ticket = this.#driver.call((core, now) => core.detach(now, this.#id));
    this.#state = State.Ended;
    this.#driver.pendingCalls.take(this.#id);
    return ticket;
  }

  checkDetachable(): void {
    if (!this.held) throw this.#loss ?? createEndedError();
    this.#driver.callWithoutTurn((core) => core.checkDetachable(this.#id));
  }

  end(isLenient: boolean): Promise<void> {
    const state = this.#state;
    if (state === State.Ended) return Promise.resolve(this.#release?.promise).catch(noop);
    const release = new PendingRelease(isLenient);
    this.#state = State.Ended;
    this.#release = release;
    if (state === State.Lost) release.reject(this.#loss);
    try {
      this.#driver.call((core, now) => core.release(now, this.#id));
    } catch (error) {
      release.reject(error);
    }
    return release.promise;
  }

  resolve(): void {
    this.#release?.resolve();
  }

  reject(error: unknown): void {
    if (this.#release?.isLenient) this.#release.resolve();
    else this.#release?.reject(error);
  }

  markLost(error: LeaseholdError): void {
    if (this.#state <= State.Running) this.#state = State.Lost;
    this.#release?.reject(error);
    this.#abortSignal(error);
  }

  markRunning(): void {
    this.#state = State.Running;
  }

  get isRunning(): boolean {
    return this.#state === State.Running;
  }

  interrupt(): void {
    if (!this.held) return;
    this.#abortSignal(
      new LeaseholdError('CLOSED', 'the client was closed while this lease was held'),
    );
  }

  abandon(): void {
    try {
      if (this.isRunning) this.detach();
    } catch {
      // It has been re-entered, so the release below leaves the key to the other lease.
    }
    if (this.held) this.release().catch(noop);
  }

  revoke(): void {
    if (!this.held) return;
    this.interrupt();
    this.#state = State.Ended;
    this.#driver.pendingCalls.take(this.#id);
  }

  #abortSignal(error: LeaseholdError): void {
    this.#loss ??= error;
    this.#controller?.abort(error);
  }
}
