// The interface that each directory of runtimes/ implements.
import type { Driver } from '../driver/driver.js';
import type { Host } from '../driver/host.js';
import type { DriverProvider } from '../driver/provider.js';
import type { Profile } from '../driver/settings.js';

export interface Runtime extends Host {
  /** Returns an error message if `dial` cannot support `profile`. */
  checkProfile?(profile: Profile): string | undefined;
  /** The fields of the engine's `Config` that the runtime determines. */
  engineConfig?: { idleTimeout: number; frozenClock: boolean };
  /** Whether an open socket can keep a process alive. */
  hasProcess?: boolean;
  /** For a runtime on which one driver cannot serve all callers. */
  createProvider?(createDriver: () => Driver, isInMemory: boolean): DriverProvider;
}
