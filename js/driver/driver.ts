// Runs one engine: passes it the time and the sockets' bytes, and dispatches its results.
// `src/wasm/` is the other half.
import { type Core, LoadFlag, RecordType } from '#bindings';
import { getJumpTotal, now } from '../clock.js';
import { noop } from '../noop.js';
import { type Address, LeaseholdError, type LeaseholdEvent, type Stats } from '../types.js';
import { AbortRegistry } from './abort-registry.js';
import { Drain } from './drain.js';
import { createClosedError, type EngineError, ErrorConverter } from './errors.js';
import type { Host } from './host.js';
import { createSeed, type Instance } from './instance.js';
import { PendingCalls } from './pending-calls.js';
import { Scheduler } from './scheduler.js';
import type { Settings } from './settings.js';
import { Sockets } from './sockets.js';

/** After this many idle milliseconds, the process may have been cloned from a snapshot. */
const RESEED_IDLE_TIME = 1000;

/** Implemented by the providers, which track their drivers. */
export interface DriverObserver {
  /** If `hasTimer` is false, the driver has no connection either. */
  onTurn(hasTimer: boolean): void;
  /** Call `id` can be re-entered by a later call with the same `ownerKey`. */
  onOwnerRegistered?(ownerKey: string, id: number): void;
}

export class Driver {
  readonly abortRegistry = new AbortRegistry();
  readonly pendingCalls = new PendingCalls();
  observer: DriverObserver | undefined;
  readonly #instance: Instance;
  readonly #core: Core;
  readonly #host: Host;
  readonly #onEvent: Settings['onEvent'];
  readonly #sockets: Sockets;
  readonly #scheduler: Scheduler;
  readonly #errors = new ErrorConverter();
  /** Rejects the pending promises of the engine, which cannot settle them after a trap. */
  readonly #promiseRejecters = new Set<(error: unknown) => void>();
  /** The unread details of the current turn, in reverse order. */
  #details: unknown[] | undefined;
  #loadFlags = 0;
  #lastTurnTime = now();
  #jumpTotal = getJumpTotal();
  #isInTurn = false;
  #resolveCleanup: (() => void) | undefined;
  #closePromise: Promise<void> | undefined;
  #drain: Drain | undefined;
  /** The error that every call throws once the engine has trapped. */
  #failure: LeaseholdError | undefined;
  #isRetired = false;
  #finalStats: Stats | undefined;

  constructor(host: Host, settings: Settings) {
    this.#instance = host.instances.takeSlot();
    this.#core = this.#instance.createCore(settings.engine);
    this.#host = host;
    this.#onEvent = settings.onEvent;
    this.#scheduler = new Scheduler(host, () => this.turn());
    this.#sockets = new Sockets(host, settings, {
      open: (connectionId, username, password) =>
        this.#handleSocketEvent((core, now) =>
          core.handleOpen(now, connectionId, username, password),
        ),
      data: (connectionId, bytes) =>
        this.#handleSocketEvent((core, now) => core.handleData(now, connectionId, bytes)),
      close: (connectionId, error) => {
        const cause = this.#errors.describeSocketError(error);
        this.#handleSocketEvent((core, now) => core.handleClosed(now, connectionId, cause));
      },
    });
  }

  get hasFailed(): boolean {
    return !this.#isRetired && !this.isUsable;
  }

  get isUsable(): boolean {
    return !this.#isRetired && !this.#failure && this.#instance.isUsable;
  }

  /** Whether no call, lease or release is open. */
  get isIdle(): boolean {
    return this.pendingCalls.size === 0 && (this.#loadFlags & LoadFlag.Busy) === 0;
  }

  /** Calls the engine and requests a turn. Throws the engine's error. */
  call<T>(action: (core: Core, now: number) => T): T {
    const time = now();
    if (time - this.#lastTurnTime > RESEED_IDLE_TIME && this.isIdle) {
      this.#lastTurnTime = time;
      this.callWithoutTurn((core) => core.reseed(createSeed()));
    }
    if (this.#host.blocksOlderTimers) this.#scheduler.invalidateTimers();
    this.requestTurn();
    return this.callWithoutTurn(action, time);
  }

  requestTurn(): void {
    this.#scheduler.requestTurn((this.#loadFlags & LoadFlag.InFlight) !== 0);
  }

  /** As `callWithoutTurn`, but returns undefined on failure. A trap fails all pending calls. */
  tryCall<T>(action: (core: Core, now: number) => T, time?: number): T | undefined {
    try {
      return this.callWithoutTurn(action, time);
    } catch {
      return undefined;
    }
  }

  /** Calls the engine. An `action` that ignores the time passes 0, to avoid reading the clock. */
  callWithoutTurn<T>(action: (core: Core, now: number) => T, time = now()): T {
    if (this.#failure) throw this.#failure;
    if (this.#isRetired) throw createClosedError();
    try {
      this.#reportClockJumps();
      return this.#instance.run(action, this.#core, time);
    } catch (error) {
      throw error instanceof Error
        ? this.#handleTrap(error)
        : this.#errors.convert(error as EngineError);
    }
  }

  /** As `call`, for a method of the engine that returns a promise. */
  callAsync<T>(action: (core: Core, now: number) => Promise<T>): Promise<T> {
    try {
      return this.trackPromise(this.call(action));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Wraps a promise that the engine has just returned, so that a trap rejects it. Its continuations
   * run after the turn that settles it, and so after any lease loss that the same turn reports.
   */
  trackPromise<T>(enginePromise: Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    // The engine reports this flag only from the next turn on.
    this.#loadFlags |= LoadFlag.Busy;
    this.#promiseRejecters.add(reject);
    enginePromise.then(
      (value) => {
        this.#promiseRejecters.delete(reject);
        resolve(value);
      },
      (error) => {
        this.#promiseRejecters.delete(reject);
        reject(this.#errors.convert(error));
      },
    );
    return promise;
  }

  getStats(): Stats {
    return this.#finalStats
      ? structuredClone(this.#finalStats)
      : this.callWithoutTurn((core) => core.getStats());
  }

  /** Lets a later call with the same owner and name find this driver. */
  registerOwner(owner: string, name: string, id: number): void {
    this.observer?.onOwnerRegistered?.(formatOwnerKey(owner, name), id);
  }

  /** Closes the connections that are not in use. The next call dials again. */
  disconnect(): void {
    this.tryCall((core) => core.closeIdleConnections(), 0);
    this.requestTurn();
  }

  /** Frees the engine. It touches no socket or timer, so any request may call it. */
  retireIfIdle(): void {
    if (!this.isUsable || !this.isIdle || this.#isInTurn) return;
    this.tryCall((core) => core.free(), 0);
    this.#isRetired = true;
    this.#host.instances.returnSlot(this.#instance);
  }

  close(drainTimeout: number): Promise<void> {
    // Called from a user's listener, it waits until the turn has dispatched its grants.
    if (this.#isInTurn) return Promise.resolve().then(() => this.close(drainTimeout));
    this.#closePromise ??= this.#shutDown();
    this.#drain?.setTimeout(drainTimeout);
    return this.#closePromise;
  }

  async #shutDown(): Promise<void> {
    const running = this.pendingCalls.toArray().filter((call) => call.isRunning);
    if (running.length > 0) {
      this.#drain = new Drain(running, this.pendingCalls);
      for (const call of this.pendingCalls.toArray()) call.interrupt?.(createClosedError());
      this.requestTurn();
      await this.#drain.promise;
    }
    for (const call of this.pendingCalls.toArray()) call.revoke?.();
    await this.callAsync((core, now) => core.close(now)).catch(noop);
    this.#finalStats = this.tryCall((core) => core.getStats(), 0);
    this.retireIfIdle();
  }

  turn(): void {
    if (this.#isRetired) this.#stopIo();
    if (this.#isInTurn || this.#isRetired || this.#failure) return;
    this.#isInTurn = true;
    try {
      this.#lastTurnTime = now();
      this.#reportClockJumps();
      this.#dispatchRecords(this.#instance.run(turnCore, this.#core, this.#lastTurnTime) >>> 3);
    } catch (error) {
      this.#handleTrap(error);
    } finally {
      this.#isInTurn = false;
    }
  }

  #reportClockJumps(): void {
    const duration = getJumpTotal() - this.#jumpTotal;
    if (duration === 0) return;
    this.#jumpTotal = getJumpTotal();
    this.#instance.run((core) => core.postponeCalls(duration), this.#core, 0);
  }

  /** `src/wasm/records.rs` describes the layout of the numbers from `start` on. */
  #dispatchRecords(start: number): void {
    let view = this.#instance.view;
    const end = start + (view[start] as number);
    const deadline = view[start + 1] as number;
    this.#loadFlags = view[start + 2] as number;
    this.#details = undefined;
    for (let index = start + 3; index < end && this.#instance.isUsable; index += 4) {
      view = this.#instance.view;
      const type = view[index] as RecordType;
      const id = view[index + 1] as number;
      this.#dispatchRecord(type, id, view[index + 2] as number, view[index + 3] as number);
    }
    // If a call from a user's listener has trapped, this throws and so fails this driver too.
    if (!this.#instance.isUsable) this.callWithoutTurn(noop, 0);
    this.#finishTurn(deadline);
  }

  #dispatchRecord(recordType: RecordType, id: number, first: number, second: number): void {
    switch (recordType) {
      case RecordType.Granted:
      case RecordType.Released:
        this.pendingCalls.take(id)?.resolve?.(first);
        break;
      case RecordType.Refused:
        this.pendingCalls.take(id)?.resolve?.(null);
        break;
      case RecordType.Failed:
      case RecordType.Lost: {
        const error = this.#takeDetail<EngineError>();
        const call = this.pendingCalls.take(id);
        if (recordType === RecordType.Lost) call?.markLost?.(this.#errors.convert(error));
        else call?.reject?.(this.#errors.convert(error));
        break;
      }
      case RecordType.Send:
        this.#sockets.write(id, new Uint8Array(this.#instance.view.buffer, first, second));
        break;
      case RecordType.Dial:
        this.#sockets.dial(id, this.#takeDetail<Address>(), first, second);
        break;
      case RecordType.Close:
        this.#sockets.close(id);
        break;
      case RecordType.Event:
        this.#emitEvent(this.#takeDetail());
        break;
      default: {
        recordType satisfies never;
      }
    }
  }

  #takeDetail<T>(): T {
    this.#details ??= this.callWithoutTurn((core) => core.takeDetails(), 0).reverse();
    return this.#details.pop() as T;
  }

  #finishTurn(deadline: number): void {
    const isDue = deadline >= 0 && deadline <= this.#lastTurnTime;
    if (isDue || this.#loadFlags & LoadFlag.Backlog) this.#scheduler.requestTurn(true);
    if (!isDue)
      this.#scheduler.setDeadline(
        deadline,
        this.#lastTurnTime,
        (this.#loadFlags & LoadFlag.Busy) !== 0,
      );
    if (!(this.#loadFlags & (LoadFlag.InFlight | LoadFlag.Backlog))) this.abortRegistry.sweep();
    // A read that is pending when a request ends costs CPU time to cancel, and workerd leaks 1 kB.
    if (this.#loadFlags !== 0) this.#sockets.readAll();
    this.#setCleanupPending((this.#loadFlags & LoadFlag.CleanupPending) !== 0);
    this.#drain?.update();
    this.observer?.onTurn(deadline >= 0);
  }

  /** Keeps a request open until its releases and rollbacks have completed. */
  #setCleanupPending(isCleanupPending: boolean): void {
    if (!isCleanupPending) {
      this.#resolveCleanup?.();
      this.#resolveCleanup = undefined;
    } else if (this.#host.waitUntil && !this.#resolveCleanup) {
      const { promise, resolve } = Promise.withResolvers<void>();
      this.#resolveCleanup = resolve;
      this.#host.waitUntil(promise);
    }
  }

  #handleSocketEvent(action: (core: Core, now: number) => void): void {
    this.tryCall(action);
    this.#scheduler.requestAfterIo();
  }

  #emitEvent(event: LeaseholdEvent): void {
    if ('error' in event) event.error = this.#errors.convert(event.error as unknown as EngineError);
    try {
      const result: unknown = this.#onEvent?.(event);
      if (result instanceof Promise) result.catch(noop);
    } catch {
      // An exception from `onEvent` must not affect any lock.
    }
  }

  /** Fails every call and lease, as the engine's state is undefined. The provider replaces it. */
  #handleTrap(cause: unknown): LeaseholdError {
    if (this.#failure) return this.#failure;
    const reason = cause instanceof Error ? cause.message.replaceAll('\n', ' ') : cause;
    const failure = `the lock engine failed (${reason})`;
    this.#failure = new LeaseholdError('UNAVAILABLE', `${failure}; try again`, cause);
    this.#stopIo();
    const lost = new LeaseholdError('LOST', `the lease was lost: ${failure}`, cause);
    for (const call of this.pendingCalls.toArray()) {
      if (call.markLost) call.markLost(lost);
      else call.reject?.(this.#failure);
    }
    this.abortRegistry.sweep();
    this.#drain?.update();
    for (const reject of this.#promiseRejecters) reject(this.#failure);
    return this.#failure;
  }

  #stopIo(): void {
    this.#sockets.closeAll();
    this.#scheduler.setDeadline(-1, 0, false);
    this.#setCleanupPending(false);
    this.observer?.onTurn(false);
  }
}

export function formatOwnerKey(owner: string, name: string): string {
  return `${owner}\0${name}`;
}

function turnCore(core: Core, now: number): number {
  return core.turn(now);
}
