// A client's drivers in a Worker, where a socket or a timer belongs to the request that created it.
// A call gets a driver of its own, unless a ping shows that an existing one is its request's.

import { now } from '../../clock.js';
import type { Driver } from '../../driver/driver.js';
import type { DriverProvider } from '../../driver/provider.js';
import { createArgumentError } from '../../validation.js';
import { RequestEntry } from './request-registry.js';
import { RequestScope } from './request-scope.js';

/** How many persistent drivers every call may probe. */
const MIN_PROBES = 2;
/** Further probes use a budget that avoided dials refill, so the mean cost is constant. */
const MAX_PROBE_BUDGET = 2048;
/** The limit for one call. */
const MAX_PROBES = 128;
/** With no budget, the last driver is still probed this often, in case reuse has become likely. */
const PROBE_INTERVAL = 20;
const resolved = Promise.resolve();

type Action<T> = (driver: Driver) => Promise<T>;

export class RequestProvider implements DriverProvider {
  readonly #createDriver: () => Driver;
  /** The entry that was active last. Its callers are the likeliest to call next. */
  #lastActive: RequestEntry | undefined;
  /** An entry created since the last microtask, which needs no probe. */
  #newEntry: RequestEntry | undefined;
  #closedDriver: Driver | undefined;
  #probeBudget = MAX_PROBE_BUDGET;
  #nextProbeTime = 0;

  constructor(createDriver: () => Driver) {
    this.#createDriver = createDriver;
  }

  run<T>(action: Action<T>, ownerKey?: string): Promise<T> {
    return ownerKey === undefined
      ? this.#runOnAny(action)
      : this.#runOnOwner(action, ownerKey, new Set());
  }

  peek(): Driver {
    return (
      this.#closedDriver ?? (this.#search(Number.POSITIVE_INFINITY) ?? this.#createEntry()).driver
    );
  }

  async close(drainTimeout: number): Promise<void> {
    const candidates = this.#listEntries().filter(
      ({ driver, scope }) => !driver.isIdle || scope.probe(),
    );
    const drivers = (await findCurrent(candidates)).map(({ driver }) => driver);
    this.#closedDriver ??= drivers.at(-1);
    await Promise.all(drivers.map((driver) => driver.close(drainTimeout)));
  }

  onActive(entry: RequestEntry): void {
    this.#lastActive = entry;
  }

  #listEntries(): RequestEntry[] {
    return [...RequestEntry.all].filter((entry) => entry.client === this && entry.driver.isUsable);
  }

  /** Re-entry must not depend on the probe, so every driver with `ownerKey` is pinged. */
  #runOnOwner<T>(action: Action<T>, ownerKey: string, pinged: Set<RequestEntry>): Promise<T> {
    const listCandidates = () =>
      this.#listEntries().filter((entry) => !pinged.has(entry) && entry.hasOwnerKey(ownerKey));
    const retry = () => this.#runOnOwner(action, ownerKey, pinged);
    const candidates = listCandidates();
    // During any ping, another call of this request may register `ownerKey`.
    if (candidates.length === 0)
      return this.#runOnAny((driver) => (listCandidates().length > 0 ? retry() : action(driver)));
    for (const entry of candidates) pinged.add(entry);
    return findCurrent(candidates).then(([entry]) =>
      entry?.driver.isUsable ? action(entry.driver) : retry(),
    );
  }

  #runOnAny<T>(action: Action<T>): Promise<T> {
    const entry = this.#newEntry ?? this.#findWithinBudget();
    if (entry === undefined) return action(this.#createEntry().driver);
    return entry.scope.ping((isCurrent) => {
      if (isCurrent && entry.driver.isUsable) return action(entry.driver);
      // Calls that were made together share the driver that the first of them has opened.
      if (this.#newEntry && this.#newEntry !== entry) return this.#runOnAny(action);
      return action(this.#createEntry().driver);
    });
  }

  #findWithinBudget(): RequestEntry | undefined {
    if (this.#probeBudget > 0)
      return this.#search(Math.min(this.#probeBudget + MIN_PROBES, MAX_PROBES));
    const match = this.#probe(RequestEntry.persistent, MIN_PROBES);
    if (match || now() < this.#nextProbeTime) return match;
    this.#nextProbeTime = now() + PROBE_INTERVAL;
    return this.#search(1);
  }

  #search(maxProbes: number): RequestEntry | undefined {
    const last = this.#lastActive;
    const match = last && this.#probe([last], 1);
    if (match || maxProbes === 1) return match;
    const others = new Set([...RequestEntry.persistent, ...this.#listEntries().reverse()]);
    if (last) others.delete(last);
    return this.#probe(others, maxProbes - 1);
  }

  #probe(candidates: Iterable<RequestEntry>, maxProbes: number): RequestEntry | undefined {
    let probeCount = 0;
    for (const entry of candidates) {
      if (entry.client !== this || !entry.driver.isUsable) continue;
      if (probeCount++ === maxProbes) break;
      if (entry.scope.probe()) {
        // An avoided dial refunds twice its probes.
        this.#probeBudget = Math.min(this.#probeBudget + 2 * probeCount, MAX_PROBE_BUDGET);
        this.#lastActive = entry;
        return entry;
      }
      this.#probeBudget = Math.max(this.#probeBudget - 1, 0);
    }
    return undefined;
  }

  #createEntry(): RequestEntry {
    const entry = new RequestEntry(this.#createDriver(), this);
    this.#newEntry = entry;
    resolved.then(() => {
      if (this.#newEntry === entry) this.#newEntry = undefined;
    });
    return entry;
  }
}

async function findCurrent(entries: RequestEntry[]): Promise<RequestEntry[]> {
  const results = await Promise.all(entries.map(({ scope }) => scope.isCurrent()));
  return entries.filter((_, index) => results[index]);
}

/** The driver of a `memory:` client, whose locks are in its one engine. */
export class MemoryProvider implements DriverProvider {
  readonly #createDriver: () => Driver;
  #entry: Pick<RequestEntry, 'driver' | 'scope'> | undefined;

  constructor(createDriver: () => Driver) {
    this.#createDriver = createDriver;
  }

  run<T>(action: Action<T>): Promise<T> {
    const { driver, scope } = this.#getEntry();
    return scope.isCurrent().then((isCurrent) => {
      if (isCurrent) return action(driver);
      throw createArgumentError(
        'a memory: client cannot exclude one request from another; use it within one request or Durable Object',
      );
    });
  }

  peek(): Driver {
    return this.#getEntry().driver;
  }

  async close(drainTimeout: number): Promise<void> {
    if (await this.#entry?.scope.isCurrent()) await this.#entry?.driver.close(drainTimeout);
  }

  #getEntry(): Pick<RequestEntry, 'driver' | 'scope'> {
    if (this.#entry === undefined || this.#entry.driver.hasFailed)
      this.#entry = { driver: this.#createDriver(), scope: new RequestScope() };
    return this.#entry;
  }
}
