const END = Symbol('end');
const ABORT = Symbol('abort');

/** One direction of a proxied connection: bytes and then a close, delivered in order. */
export class ProxyStream {
  #socket;
  #getConditions;
  #onWrite;
  #queue = [];
  #timer;

  /** `getConditions()` returns the current `{ held, delay, splitting }`. */
  constructor(socket, getConditions, onWrite) {
    this.#socket = socket;
    this.#getConditions = getConditions;
    this.#onWrite = onWrite;
  }

  push(item) {
    this.#queue.push({ item, arrival: performance.now() });
    if (!this.#timer) this.flush();
  }

  end() {
    this.push(END);
  }

  abort() {
    this.push(ABORT);
  }

  abortNow() {
    clearTimeout(this.#timer);
    this.#queue = [];
    const socket = this.#socket;
    // A reset needs a connection that is established and not shutting down.
    if (socket.connecting || !socket.writable) socket.destroy();
    else socket.resetAndDestroy();
  }

  flush() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    while (this.#queue.length > 0) {
      const { held, delay, splitting } = this.#getConditions();
      if (held) return;
      const next = this.#queue[0];
      const remainingDelay = next.arrival + delay - performance.now();
      if (remainingDelay > 0) return this.#flushIn(remainingDelay);
      if (splitting && next.item.length > 1) {
        this.#deliver(next.item.subarray(0, 1));
        next.item = next.item.subarray(1);
        // Without a pause, the reader would receive the bytes coalesced.
        return this.#flushIn(1);
      }
      this.#deliver(this.#queue.shift().item);
    }
  }

  #flushIn(ms) {
    this.#timer = setTimeout(() => this.flush(), ms);
  }

  #deliver(item) {
    if (item === ABORT) return this.abortNow();
    if (!this.#socket.writable) return;
    if (item === END) return this.#socket.end();
    this.#socket.write(item);
    this.#onWrite?.();
  }
}
