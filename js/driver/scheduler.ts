// Schedules a driver's turns: soon after each call or socket event, and at the engine's deadline.
import type { Host } from './host.js';

/** After this many turns in microtasks, the next one yields to sockets and timers. */
const MAX_CONSECUTIVE_TURNS = 64;
const MAX_TIMER_DELAY = 2 ** 31 - 1;
const resolved = Promise.resolve();

enum TurnState {
  None,
  Deferred,
  Queued,
}

export class Scheduler {
  readonly #host: Host;
  readonly #turn: () => void;
  #turnState = TurnState.None;
  #consecutiveTurns = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #timerDeadline = Number.POSITIVE_INFINITY;
  #hasRef = true;

  constructor(host: Host, turn: () => void) {
    this.#host = host;
    this.#turn = turn;
  }

  /** Requests a turn. With `canBatch`, it may be deferred so that more calls can share it. */
  requestTurn(canBatch: boolean): void {
    if (this.#turnState !== TurnState.None) return;
    if (this.#consecutiveTurns >= MAX_CONSECUTIVE_TURNS || (canBatch && this.#host.isDeferFast)) {
      this.#defer();
    } else {
      this.#turnState = TurnState.Queued;
      this.#consecutiveTurns++;
      resolved.then(this.#run);
    }
  }

  /** Requests a turn from a socket event, which shows that the event loop is not starved. */
  requestAfterIo(): void {
    this.#consecutiveTurns = 0;
    this.requestTurn(false);
  }

  /** Makes the next `requestTurn` and `setDeadline` set their timers again. */
  invalidateTimers(): void {
    if (this.#turnState === TurnState.Deferred) this.#turnState = TurnState.None;
    this.#timerDeadline = Number.POSITIVE_INFINITY;
  }

  /** Sets the timer, unless it is due sooner already: an early turn is harmless. */
  setDeadline(deadline: number, now: number, isBusy: boolean): void {
    if (deadline < 0 || deadline < this.#timerDeadline) {
      clearTimeout(this.#timer);
      this.#timerDeadline = deadline < 0 ? Number.POSITIVE_INFINITY : deadline;
      this.#timer =
        deadline < 0
          ? undefined
          : setTimeout(this.#onTimer, Math.min(Math.ceil(deadline - now), MAX_TIMER_DELAY));
      this.#hasRef = true;
    }
    if (this.#timer !== undefined && isBusy !== this.#hasRef) {
      this.#hasRef = isBusy;
      this.#host.setTimerRef?.(this.#timer, isBusy);
    }
  }

  #defer(): void {
    this.#turnState = TurnState.Deferred;
    this.#host.defer(this.#runDeferred);
  }

  readonly #run = (): void => {
    this.#turnState = TurnState.None;
    this.#turn();
  };

  readonly #runDeferred = (): void => {
    this.#consecutiveTurns = 0;
    this.#run();
  };

  // After a blocked event loop, replies that are waiting must be read before they count as late.
  readonly #onTimer = (): void => {
    this.#timer = undefined;
    this.#timerDeadline = Number.POSITIVE_INFINITY;
    if (this.#turnState === TurnState.None) this.#defer();
  };
}
