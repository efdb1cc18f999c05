import type { Driver } from './driver.js';

/** Selects the driver for each call of a client: always the same, or on Workers one per request. */
export interface DriverProvider {
  /** Calls `action` with a driver that the caller may use, preferring one that has `ownerKey`. */
  run<T>(action: (driver: Driver) => Promise<T>, ownerKey?: string): Promise<T>;
  /** Returns a driver for synchronous reads, which is probably the one that `run` would use. */
  peek(): Driver;
  close(drainTimeout: number): Promise<void>;
}
