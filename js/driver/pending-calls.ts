// The calls and leases that receive the engine's records, by id.
import type { LeaseholdError } from '../types.js';

export interface PendingCall {
  /** `token` is null if the name is held by someone else, and 0 for a release. */
  resolve?(token: number | null): void;
  reject?(error: unknown): void;
  /** Reports the loss of a lease. */
  markLost?(error: LeaseholdError): void;
  /** Rejects a waiter, or aborts a lease's signal, because the client is closing. */
  interrupt?(error: LeaseholdError): void;
  /** Whether it is a lease whose `run` callback has not settled. */
  readonly isRunning?: boolean;
  /** Releases a lease, or leaves its key to expire if a callback is using it. */
  abandon?(): void;
  /** Ends a lease that the client is about to release. */
  revoke?(): void;
}

/** A power of two, as a mask is much faster than the remainder of a float. */
const RING_SIZE = 16384;

/**
 * A map from ids, which are sequential and mostly short-lived. The latest are kept in a ring,
 * because a `Map` reallocates its table under that churn: with 1,000 concurrent callers in Node,
 * it takes over 30% more CPU time per acquire and release.
 */
export class PendingCalls {
  readonly #ringIds: number[] = [];
  readonly #ringCalls: (PendingCall | undefined)[] = [];
  readonly #olderCalls = new Map<number, PendingCall>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  /** `id` must not be present. */
  add(id: number, call: PendingCall): void {
    const index = id & (RING_SIZE - 1);
    const evicted = this.#ringCalls[index];
    if (evicted !== undefined) this.#olderCalls.set(this.#ringIds[index] as number, evicted);
    this.#ringIds[index] = id;
    this.#ringCalls[index] = call;
    this.#size++;
  }

  has(id: number): boolean {
    const index = id & (RING_SIZE - 1);
    const isInRing = this.#ringIds[index] === id && this.#ringCalls[index] !== undefined;
    return isInRing || this.#olderCalls.has(id);
  }

  take(id: number): PendingCall | undefined {
    const index = id & (RING_SIZE - 1);
    let call = this.#ringIds[index] === id ? this.#ringCalls[index] : undefined;
    if (call !== undefined) {
      this.#ringCalls[index] = undefined;
    } else {
      call = this.#olderCalls.get(id);
      this.#olderCalls.delete(id);
    }
    if (call !== undefined) this.#size--;
    return call;
  }

  toArray(): PendingCall[] {
    return [...this.#olderCalls.values(), ...this.#ringCalls.filter((call) => call !== undefined)];
  }
}
