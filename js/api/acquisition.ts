// A pending acquire, which ends with the engine's result or when its signal aborts.
import { Kind } from '#bindings';
import type { Abortable } from '../driver/abort-registry.js';
import type { Driver } from '../driver/driver.js';
import type { PendingCall } from '../driver/pending-calls.js';
import { SingleLease } from './lease.js';
import type { CallOptions, Resource } from './options.js';

export class Acquisition<T> implements PendingCall, Abortable {
  readonly promise: Promise<T>;
  readonly #driver: Driver;
  readonly #id: number;
  readonly #resource: Resource;
  readonly #owner: string | undefined;
  readonly #signal: AbortSignal | undefined;
  #resolve!: (value: unknown) => void;
  #reject!: (error: unknown) => void;

  constructor(driver: Driver, id: number, resource: Resource, options: CallOptions) {
    this.#driver = driver;
    this.#id = id;
    this.#resource = resource;
    this.#owner = options.owner;
    this.#signal = options.signal;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve as (value: unknown) => void;
      this.#reject = reject;
    });
    driver.pendingCalls.add(id, this);
    if (options.owner !== undefined) driver.registerOwner(options.owner, resource.name, id);
    if (this.#signal) driver.abortRegistry.add(this.#signal, this);
  }

  resolve(token: number | null): void {
    if (this.#signal) this.#driver.abortRegistry.remove(this.#signal, this);
    const { kind, name } = this.#resource;
    if (token === null) this.#resolve(null);
    else if (kind === Kind.Permits || kind === Kind.Latch) this.#resolve(true);
    else this.#resolve(new SingleLease(this.#driver, this.#id, name, token, this.#owner));
  }

  reject(error: unknown): void {
    if (this.#signal) this.#driver.abortRegistry.remove(this.#signal, this);
    this.#reject(error);
  }

  interrupt(error: unknown): void {
    this.abort(error);
  }

  abort(reason: unknown): void {
    // The engine refuses to cancel a call whose result is already queued.
    if (!this.#driver.tryCall((core, now) => core.cancel(now, this.#id))) return;
    this.#driver.requestTurn();
    this.#driver.pendingCalls.take(this.#id);
    this.reject(reason);
    this.#driver.abortRegistry.sweep();
  }
}
