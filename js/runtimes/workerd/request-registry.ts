// The drivers of an isolate's requests. The runtime does not report the end of a request, so a
// driver is listed only while its turns or heartbeats run. Dropping a live, idle one costs a dial.
import { now } from '../../clock.js';
import type { Driver, DriverObserver } from '../../driver/driver.js';
import { RequestScope } from './request-scope.js';

/** A request that does nothing after its last lock ends within this many milliseconds. */
const LINGER_DELAY = 10;
const HEARTBEAT_INTERVAL = 1000;
/** Counted in sweeps and not in time, as a blocked isolate delays every heartbeat. */
const MAX_MISSED_SWEEPS = 3;

/** Every entry, oldest first. */
const entries = new Set<RequestEntry>();
/** Those that have had a heartbeat, as a Durable Object does and few requests do. */
const persistent = new Set<RequestEntry>();
/** The other idle ones, least recently used first: before `LINGER_DELAY`, and after it. */
const recentlyIdle = { entries: new Set<RequestEntry>(), maxSize: 64 };
const lingering = { entries: new Set<RequestEntry>(), maxSize: 256 };
let lastSweepTime = 0;

export class RequestEntry implements DriverObserver {
  static readonly all: ReadonlySet<RequestEntry> = entries;
  static readonly persistent: ReadonlySet<RequestEntry> = persistent;
  readonly scope = new RequestScope();
  readonly driver: Driver;
  readonly client: { onActive(entry: RequestEntry): void };
  /** For each owner key, the ids of its calls, some of which may have ended. */
  readonly #callIds = new Map<string, Set<number>>();
  #idleList = recentlyIdle;
  #heartbeatTimer: ReturnType<typeof setTimeout> | undefined;
  #lingerTimer: ReturnType<typeof setTimeout> | undefined;
  #missedSweeps = 0;

  constructor(driver: Driver, client: RequestEntry['client']) {
    this.driver = driver;
    this.client = client;
    driver.observer = this;
    this.onTurn(false);
    RequestEntry.#sweep();
  }

  onTurn(hasTimer: boolean): void {
    const { isIdle, isUsable } = this.driver;
    if (!isUsable || (isIdle && !hasTimer)) {
      // A timer would keep a Durable Object from hibernating.
      clearTimeout(this.#heartbeatTimer);
      this.#heartbeatTimer = undefined;
      persistent.delete(this);
    } else {
      this.#heartbeatTimer ??= setTimeout(this.#onHeartbeat, HEARTBEAT_INTERVAL);
      if (isIdle) this.#lingerTimer ??= setTimeout(this.#onLinger, LINGER_DELAY);
    }
    this.#markAlive();
    if (isUsable) this.client.onActive(this);
  }

  onOwnerRegistered(ownerKey: string, id: number): void {
    this.#callIds.set(ownerKey, (this.#callIds.get(ownerKey) ?? new Set<number>()).add(id));
  }

  hasOwnerKey(ownerKey: string): boolean {
    return this.#pruneCallIds(ownerKey) > 0;
  }

  /** Removes the ids of the calls for `ownerKey` that have ended, and returns how many are left. */
  #pruneCallIds(ownerKey: string): number {
    const ids = this.#callIds.get(ownerKey);
    if (ids === undefined) return 0;
    for (const id of ids) if (!this.driver.pendingCalls.has(id)) ids.delete(id);
    if (ids.size === 0) this.#callIds.delete(ownerKey);
    return ids.size;
  }

  /** Records that the request is still running. */
  #markAlive(): void {
    this.#missedSweeps = 0;
    const list = this.#idleList;
    list.entries.delete(this);
    if (!this.driver.isUsable) {
      this.#drop();
      return;
    }
    entries.add(this);
    if (!this.driver.isIdle || persistent.has(this)) return;
    list.entries.add(this);
    if (list.entries.size <= list.maxSize) return;
    const oldest = list.entries.values().next().value as RequestEntry;
    list.entries.delete(oldest);
    if (oldest.driver.isIdle) oldest.#drop();
  }

  #drop(): void {
    for (const list of [entries, persistent, this.#idleList.entries]) list.delete(this);
    this.driver.retireIfIdle();
  }

  readonly #onLinger = (): void => {
    recentlyIdle.entries.delete(this);
    this.#idleList = lingering;
    this.#markAlive();
  };

  readonly #onHeartbeat = (): void => {
    this.#heartbeatTimer = undefined;
    for (const ownerKey of this.#callIds.keys()) this.#pruneCallIds(ownerKey);
    if (this.driver.isUsable) persistent.add(this);
    // The turn sets the next heartbeat, or closes the sockets of a driver that was dropped.
    this.driver.requestTurn();
  };

  static #sweep(): void {
    const time = now();
    if (time - lastSweepTime < HEARTBEAT_INTERVAL) return;
    lastSweepTime = time;
    for (const entry of entries) if (++entry.#missedSweeps > MAX_MISSED_SWEEPS) entry.#drop();
  }
}
