// Whether the running code belongs to the request, or Durable Object, that created a scope.

declare const WebSocketPair: new () => [WebSocket, WebSocket];
declare const Cloudflare: { compatibilityFlags: Record<string, boolean> };

/** An ended request sends no pong. The wait is repeated, as a timer can fire before a pong. */
const PONG_TIMEOUT = 10;
const MAX_PONG_WAITS = 5;
/** On since the compatibility date 2024-10-14. */
const hasPromiseContexts = Cloudflare.compatibilityFlags.handle_cross_request_promise_resolution;
const resolved = Promise.resolve();

export class RequestScope {
  readonly #socket = new WebSocketPair()[0];
  #sendPing!: () => void;
  #pongCount = 0;
  #isPinged = false;
  readonly #pongWaiters = new Set<() => void>();

  constructor() {
    this.#listenForPing();
  }

  /**
   * A hint, as it is undocumented that this getter throws in other requests. It only avoids a
   * ping, for which the runtime logs a warning if this request has ended. A throw takes 20 µs.
   */
  probe(): boolean {
    try {
      return this.#socket.readyState >= 0;
    } catch {
      return false;
    }
  }

  /**
   * Calls back in a microtask, with true only in the scope's own request. A promise's continuation
   * runs in the request that created it, so it precedes that microtask only if the two are the same.
   */
  ping<T>(callback: (isCurrent: boolean) => T | Promise<T>): Promise<T> {
    // A Worker that turns the flag off has only the probe.
    if (!hasPromiseContexts) return resolved.then(() => callback(this.probe()));
    const pongCount = this.#pongCount;
    this.#isPinged = true;
    this.#sendPing();
    return resolved.then(() => callback(this.#pongCount > pongCount));
  }

  /** As `ping`, without its false negative while another request's ping is being delivered. */
  async isCurrent(): Promise<boolean> {
    const [wasPinged, pongCount] = [this.#isPinged, this.#pongCount];
    if (await this.ping(Boolean)) return true;
    if (!wasPinged) return false;
    // In the scope's own request, the pong resumes this before anyone else can ping again.
    for (let count = 0; count < MAX_PONG_WAITS && this.#pongCount === pongCount; count++) {
      const { promise, resolve } = Promise.withResolvers<void>();
      this.#pongWaiters.add(resolve);
      const timer = setTimeout(resolve, PONG_TIMEOUT);
      await promise;
      clearTimeout(timer);
      this.#pongWaiters.delete(resolve);
    }
    return this.ping(Boolean);
  }

  #listenForPing(): void {
    new Promise<void>((resolve) => {
      this.#sendPing = resolve;
    }).then(() => {
      this.#pongCount++;
      this.#isPinged = false;
      this.#listenForPing();
      for (const resume of this.#pongWaiters) resume();
    });
  }
}
