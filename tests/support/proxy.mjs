// A TCP proxy that counts and injects faults. It runs in the test's process, so it is paused
// while that event loop is blocked. A pattern is a RegExp over a space-joined command.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { LOOPBACK, listenOnFreePort } from './ports.mjs';
import { ProxyStream } from './proxy-stream.mjs';
import { createDecoder } from './resp.mjs';

const DIRECTIONS = ['requests', 'replies'];
const HANDSHAKE_COMMAND_COUNT = 8;

/** Starts a proxy for `{ host, port, url? }`. Its `url` keeps the scheme and the credentials. */
export function startProxy(upstream) {
  return listenOnFreePort((port) => new FaultProxy(upstream, port).restore());
}

/** The faults of a set of connections, present and future. */
class Faults {
  held = new Set();
  delays = { requests: 0, replies: 0 };
  splitting = false;
  refusing = false;

  constructor(relays, covers) {
    this.covers = covers;
    this.relays = () => [...relays].filter(covers);
  }

  /** Buffers `requests`, `replies` or both, and any close, until `restore()`. */
  blackHole(direction) {
    if (direction && !DIRECTIONS.includes(direction)) throw new Error(`No direction ${direction}`);
    for (const name of direction ? [direction] : DIRECTIONS) this.held.add(name);
  }

  /** Delays each direction by `ms`, or by `{ requests, replies }`, keeping the order. */
  delay(ms) {
    Object.assign(this.delays, typeof ms === 'number' ? { requests: ms, replies: ms } : ms);
  }

  /** Forwards bytes one at a time. */
  splitBytes() {
    this.splitting = true;
  }

  /** Resets the open connections. Buffered bytes are lost. */
  reset() {
    for (const relay of this.relays()) relay.reset();
  }

  /** Refuses new connections. Open ones continue; `reset()` ends those. */
  refuse() {
    this.refusing = true;
  }

  /** Ends all these faults and delivers the buffered bytes. */
  restore() {
    this.held.clear();
    this.delay(0);
    this.splitting = false;
    this.refusing = false;
    for (const relay of this.relays()) relay.flush();
  }
}

class FaultProxy extends Faults {
  host = LOOPBACK;
  /** Connections accepted. */
  connections = 0;
  /** Commands received, each an array of strings. Stays empty under TLS. */
  commands = [];
  /**
   * Round trips: a connection's first write, and each write that follows a reply. Add a
   * `delay` to count a pipeline as one although it takes several packets.
   */
  roundTrips = 0;
  #relays;
  #scopes = [this];
  #dropRules = [];
  #listener;
  #upstream;

  constructor(upstream, port) {
    const relays = new Set();
    super(relays, () => true);
    this.#relays = relays;
    this.port = port;
    this.setUpstream(upstream);
    this.#listener = createServer({ allowHalfOpen: true, noDelay: true }, (s) => this.#accept(s));
  }

  get openConnections() {
    return [...this.#relays].filter((relay) => relay.isOpen).length;
  }

  /** Sends new connections to another server. */
  setUpstream(upstream) {
    this.#upstream = upstream;
    const url = new URL(upstream.url ?? 'redis://upstream');
    url.host = `${this.host}:${this.port}`;
    this.url = url.href;
  }

  clearCounts() {
    this.connections = 0;
    this.commands = [];
    this.roundTrips = 0;
  }

  /**
   * Lets the server run the next command that matches, drops all replies from then on, and
   * resets the connection. Resolves with `{ command, dropped }`; the text in `dropped` shows
   * whether the command worked or got, say, NOSCRIPT.
   */
  dropNextReply(pattern = /^/) {
    return new Promise((resolve) => this.#dropRules.push({ pattern, resolve }));
  }

  /** Faults, restored separately, for connections with a match among their first commands. */
  matchConnections(pattern) {
    const covers = (relay) => relay.firstCommands.some((command) => pattern.test(command));
    const scope = new Faults(this.#relays, covers);
    this.#scopes.push(scope);
    return scope;
  }

  /** Stops listening, so that a new connection gets ECONNREFUSED. */
  refuse() {
    if (this.#listener.listening) this.#listener.close();
  }

  async restore() {
    super.restore();
    if (!this.#listener.listening) {
      await once(this.#listener.listen(this.port, this.host), 'listening');
    }
    return this;
  }

  stop() {
    this.refuse();
    this.reset();
  }

  #accept(client) {
    this.connections++;
    const relay = new Relay(client, this.#upstream, {
      faults: () => this.#scopes.filter((scope) => scope.covers(relay)),
      onRoundTrip: () => this.roundTrips++,
      onCommand: (command) => this.#recordCommand(relay, command),
      onClose: () => this.#relays.delete(relay),
    });
    this.#relays.add(relay);
  }

  #recordCommand(relay, command) {
    this.commands.push(command);
    const index = this.#dropRules.findIndex(({ pattern }) => pattern.test(command.join(' ')));
    if (index < 0 || relay.isDropping) return;
    const [{ resolve }] = this.#dropRules.splice(index, 1);
    relay.dropReplies().then((dropped) => resolve({ command, dropped }));
  }
}

/** One client's connection, and the one made for it to the server. */
class Relay {
  firstCommands = [];
  #client;
  #requests;
  #replies;
  #observer;
  #decode = createDecoder();
  #hasReply = true;
  #dropped;
  #closed;

  constructor(client, { host, port }, observer) {
    const server = connect({ host, port, allowHalfOpen: true, noDelay: true });
    this.#client = client;
    this.#observer = observer;
    this.#requests = new ProxyStream(server, () => this.#getConditions('requests'));
    this.#replies = new ProxyStream(
      client,
      () => this.#getConditions('replies'),
      () => {
        this.#hasReply = true;
      },
    );
    client.on('data', (chunk) => this.#onRequest(chunk));
    client.on('end', () => this.#requests.end()).on('error', () => this.#requests.abort());
    server.on('data', (chunk) => (this.#dropped ?? this.#replies).push(chunk));
    server.on('end', () => (this.isDropping ? this.reset() : this.#replies.end()));
    server.on('error', () => (this.isDropping ? this.reset() : this.#replies.abort()));
    const closing = [client, server].map((s) => new Promise((resolve) => s.on('close', resolve)));
    this.#closed = Promise.all(closing).then(observer.onClose);
  }

  get isOpen() {
    return !this.#client.destroyed && !this.#client.readableEnded;
  }

  get isDropping() {
    return this.#dropped !== undefined;
  }

  flush() {
    this.#requests.flush();
    this.#replies.flush();
  }

  reset() {
    this.#requests.abortNow();
    this.#replies.abortNow();
  }

  async dropReplies() {
    this.#dropped = [];
    await this.#closed;
    return Buffer.concat(this.#dropped).toString();
  }

  #onRequest(chunk) {
    if (this.isDropping) return;
    if (this.#hasReply) this.#observer.onRoundTrip();
    this.#hasReply = false;
    const before = this.#observer.faults();
    for (const command of this.#decodeCommands(chunk)) {
      if (this.firstCommands.length < HANDSHAKE_COMMAND_COUNT)
        this.firstCommands.push(command.join(' '));
      this.#observer.onCommand(command);
    }
    const joined = this.#observer.faults().filter((faults) => !before.includes(faults));
    if (joined.some((faults) => faults.refusing)) return this.reset();
    this.#requests.push(chunk);
    // The server runs what it has read before it sees the end, so its close proves the command ran.
    if (this.isDropping) this.#requests.end();
  }

  #decodeCommands(chunk) {
    try {
      return this.#decode(chunk).filter(Array.isArray);
    } catch {
      // Another protocol, such as TLS: relay it unread.
      this.#decode = () => [];
      return [];
    }
  }

  #getConditions(direction) {
    const all = this.#observer.faults();
    return {
      held: all.some((faults) => faults.held.has(direction)),
      delay: Math.max(...all.map((faults) => faults.delays[direction])),
      splitting: all.some((faults) => faults.splitting),
    };
  }
}
