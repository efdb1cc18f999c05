// A `resume` call, which converts a ticket back to a lease.
import type { Driver } from '../driver/driver.js';
import type { LeaseholdError } from '../types.js';
import { SingleLease } from './lease.js';

export async function resumeLease(driver: Driver, ticket: string): Promise<SingleLease> {
  const [{ id, name, owner }, enginePromise] = driver.call((core, now) => core.resume(now, ticket));
  // The lease can be lost after the engine has granted it, and before this function continues.
  let loss: LeaseholdError | undefined;
  driver.pendingCalls.add(id, {
    markLost(error) {
      loss = error;
    },
    interrupt() {
      if (driver.tryCall((core, now) => core.cancel(now, id))) driver.requestTurn();
    },
  });
  driver.registerOwner(owner, name, id);
  let token: number;
  try {
    token = await driver.trackPromise(enginePromise);
  } catch (error) {
    driver.pendingCalls.take(id);
    // The turn reports to the driver's observer that it is idle.
    driver.requestTurn();
    throw error;
  }
  driver.pendingCalls.take(id);
  const lease = new SingleLease(driver, id, name, token, owner);
  if (loss) lease.markLost(loss);
  return lease;
}
