// Provides one driver for all calls, on a runtime where any code may use any socket.

import type { Driver } from './driver.js';
import type { DriverProvider } from './provider.js';

/** Limits the file descriptors of clients that are never closed. */
const MAX_IDLE_CLIENTS = 128;

/** The drivers that have a connection and no call, least recently used first. */
const idleDrivers = new Set<Driver>();
/** A driver that is used again after a disconnect is not abandoned, so the limit excludes it. */
const disconnectedDrivers = new WeakSet<Driver>();

export class SingleProvider implements DriverProvider {
  readonly #createDriver: () => Driver;
  #driver: Driver | undefined;

  constructor(createDriver: () => Driver) {
    this.#createDriver = createDriver;
  }

  run<T>(action: (driver: Driver) => Promise<T>): Promise<T> {
    return action(this.peek());
  }

  peek(): Driver {
    if (this.#driver === undefined || this.#driver.hasFailed) {
      const driver = this.#createDriver();
      driver.observer = { onTurn: (hasTimer) => trackIdle(driver, hasTimer) };
      this.#driver = driver;
    }
    return this.#driver;
  }

  async close(drainTimeout: number): Promise<void> {
    await this.#driver?.close(drainTimeout);
  }
}

function trackIdle(driver: Driver, hasTimer: boolean): void {
  idleDrivers.delete(driver);
  if (!hasTimer || !driver.isIdle || disconnectedDrivers.has(driver)) return;
  idleDrivers.add(driver);
  if (idleDrivers.size <= MAX_IDLE_CLIENTS) return;
  const oldest = idleDrivers.values().next().value as Driver;
  idleDrivers.delete(oldest);
  disconnectedDrivers.add(oldest);
  oldest.disconnect();
}
