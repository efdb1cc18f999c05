// One `abort` listener for each AbortSignal, shared by all the calls that use it.

export interface Abortable {
  abort(reason: unknown): void;
}

/** Most signals have one call at a time, which then needs no set. */
interface SignalCalls {
  first: Abortable | undefined;
  others: Set<Abortable> | undefined;
}

const MAX_UNUSED_SIGNALS = 4096;

export class AbortRegistry {
  readonly #signals = new Map<AbortSignal, SignalCalls>();
  /** `addEventListener` is slower than an acquire, so listeners are removed only when idle. */
  #unusedSignals: AbortSignal[] = [];

  add(signal: AbortSignal, call: Abortable): void {
    const calls = this.#signals.get(signal);
    if (calls === undefined) {
      this.#signals.set(signal, { first: call, others: undefined });
      signal.addEventListener('abort', this.#onAbort);
    } else if (calls.first === undefined && !calls.others?.size) {
      calls.first = call;
    } else {
      calls.others ??= new Set();
      calls.others.add(call);
    }
  }

  remove(signal: AbortSignal, call: Abortable): void {
    const calls = this.#signals.get(signal) as SignalCalls;
    if (calls.first === call) calls.first = undefined;
    else calls.others?.delete(call);
    if (this.#unusedSignals.push(signal) > MAX_UNUSED_SIGNALS) this.sweep();
  }

  /** Removes the listeners of the signals that have no call. */
  sweep(): void {
    if (this.#unusedSignals.length === 0) return;
    for (const signal of this.#unusedSignals) {
      const calls = this.#signals.get(signal);
      if (calls === undefined || calls.first !== undefined || calls.others?.size) continue;
      this.#signals.delete(signal);
      signal.removeEventListener('abort', this.#onAbort);
    }
    this.#unusedSignals = [];
  }

  readonly #onAbort = (event: Event): void => {
    const signal = event.target as AbortSignal;
    const { first, others = [] } = this.#signals.get(signal) ?? {};
    for (const call of [first, ...others]) call?.abort(signal.reason);
  };
}
