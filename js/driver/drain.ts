// Lets `close()` wait for the `run` callbacks that have not settled.
import type { PendingCall, PendingCalls } from './pending-calls.js';

export class Drain {
  /** The leases whose callbacks had not settled at the last update. */
  readonly #leases: PendingCall[];
  readonly #pendingCalls: PendingCalls;
  readonly #completion = Promise.withResolvers<void>();

  constructor(leases: PendingCall[], pendingCalls: PendingCalls) {
    this.#pendingCalls = pendingCalls;
    this.#leases = leases;
  }

  get promise(): Promise<void> {
    return this.#completion.promise;
  }

  /** Ends the wait if no callback is left. */
  update(): void {
    while (this.#leases.length > 0 && !this.#leases.at(-1)?.isRunning) this.#leases.pop();
    if (this.#leases.length === 0) this.#completion.resolve();
  }

  /** Ends the wait after `timeout` milliseconds, and leaves the remaining leases to expire. */
  setTimeout(timeout: number): void {
    const timer = setTimeout(() => {
      // The other leases go first, as re-entry may make one share a key with a running lease.
      const others = this.#pendingCalls.toArray().filter((call) => !call.isRunning);
      for (const lease of [...others, ...this.#leases.splice(0)]) lease.abandon?.();
      this.update();
    }, timeout);
    this.promise.then(() => clearTimeout(timer));
  }
}
