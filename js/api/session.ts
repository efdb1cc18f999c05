// The state that a client's synchronizers share: its settings and its drivers.
import type { Core, Mode, QueryType } from '#bindings';
import { Driver, formatOwnerKey } from '../driver/driver.js';
import { createClosedError } from '../driver/errors.js';
import type { DriverProvider } from '../driver/provider.js';
import type { Settings } from '../driver/settings.js';
import { SingleProvider } from '../driver/single-provider.js';
import type { Inspection, Stats } from '../types.js';
import { Acquisition } from './acquisition.js';
import type { SingleLease } from './lease.js';
import type { CallOptions, Resource } from './options.js';
import { resumeLease } from './resumption.js';
import type { Runtime } from './runtime.js';

/** The type of each query's `Output`. */
interface QueryResults {
  [QueryType.Ready]: undefined;
  [QueryType.Inspect]: Inspection;
  [QueryType.ForceRelease]: boolean;
  [QueryType.Set]: boolean;
  [QueryType.Add]: number;
  [QueryType.Drain]: number;
  [QueryType.Delete]: boolean;
  [QueryType.Count]: number;
}

const DEFAULT_DRAIN_TIMEOUT = 10_000;
let sessionCount = 0;

export class Session {
  readonly runtime: Runtime;
  readonly settings: Settings;
  /** Distinguishes `memory:` clients, whose `settings.identity` is empty. */
  readonly id = ++sessionCount;
  readonly #provider: DriverProvider;
  #isClosed = false;
  #defaultWait: number | undefined;

  constructor(runtime: Runtime, settings: Settings) {
    this.runtime = runtime;
    this.settings = settings;
    const createDriver = () => new Driver(runtime, settings);
    this.#provider =
      runtime.createProvider?.(createDriver, settings.identity === '') ??
      new SingleProvider(createDriver);
  }

  /** The client's `wait`, whose default is defined in the engine. */
  get defaultWait(): number {
    if (this.#isClosed) throw createClosedError();
    this.#defaultWait ??= this.#provider.peek().callWithoutTurn((core) => core.getDefaultWait(), 0);
    return this.#defaultWait;
  }

  getStats(): Stats {
    return this.#provider.peek().getStats();
  }

  /** Resolves to a lease, to true for a kind that has no leases, or to null if refused. */
  acquire<T>(resource: Resource, mode: Mode, options: CallOptions): Promise<T> {
    const { wait, ttl, renew, maxHold, owner, permits, replicaTimeout, signal } = options;
    const { kind, name, limit, adopt = false } = resource;
    const start = (driver: Driver) => {
      if (signal?.aborted) throw signal.reason;
      if (this.#isClosed) throw createClosedError();
      // biome-ignore format: the engine's signature
      const id = driver.call((core, now) =>
        core.acquire(now, kind, name, mode, wait, ttl, renew, maxHold, owner, permits, limit, replicaTimeout, adopt),
      );
      return new Acquisition<T>(driver, id, resource, options).promise;
    };
    return this.#withDriver(start, owner && formatOwnerKey(owner, name));
  }

  /** Rejects if `resume` would reject any of `tickets` as invalid. */
  checkTickets(tickets: readonly string[]): Promise<void> {
    return this.#withDriver(async (driver) => {
      for (const ticket of tickets) driver.callWithoutTurn((core) => core.checkTicket(ticket));
    });
  }

  resume(ticket: string): Promise<SingleLease> {
    return this.#withDriver((driver) => resumeLease(driver, ticket));
  }

  query<Type extends QueryType>(
    resource: Resource,
    type: Type,
    amount = 0,
  ): Promise<QueryResults[Type]> {
    const { kind, name, limit, adopt = false } = resource;
    return this.#withDriver((driver) =>
      driver.callAsync((core, now) => core.query(now, kind, name, type, amount, limit, adopt)),
    );
  }

  /** For the command line: calls one of the pure functions in src/wasm/cli.rs. */
  compute<T>(action: (core: Core) => T): T {
    return this.#provider.peek().callWithoutTurn(action, 0);
  }

  /** For the command line: sends a command to the primary of `slot`, and decodes the reply. */
  command(args: readonly string[], slot = 0): Promise<unknown> {
    return this.#withDriver((driver) =>
      driver.callAsync((core, now) => core.command(now, slot, args.join('\0'))),
    ).then(decodeReply);
  }

  close(drainTimeout = DEFAULT_DRAIN_TIMEOUT): Promise<void> {
    this.#isClosed = true;
    return this.#provider.close(drainTimeout);
  }

  /** Starts a call. An exception from `action` becomes a rejection. */
  #withDriver<T>(action: (driver: Driver) => Promise<T>, ownerKey?: string): Promise<T> {
    try {
      if (this.#isClosed) throw createClosedError();
      return this.#provider.run(action, ownerKey);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

function decodeReply(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(decodeReply);
  return ArrayBuffer.isView(reply) ? decoder.decode(reply) : reply;
}
