import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { spawnWithCleanup } from './cleanup.mjs';
import { withTimeout } from './wait.mjs';

/**
 * Runs a Node script (a path or file URL) in a process of its own. Other options go to `spawn`.
 * The child has `process.send` unless `ipc` is false.
 */
export function startScript(script, args = [], options = {}) {
  const { execPath = process.execPath, execArgv = [], ipc = true, ...spawnOptions } = options;
  const path = script instanceof URL ? fileURLToPath(script) : script;
  return new Child(
    spawnWithCleanup(execPath, [...execArgv, path, ...args.map(String)], {
      stdio: ['pipe', 'pipe', 'pipe', ...(ipc ? ['ipc'] : [])],
      ...spawnOptions,
    }),
  );
}

class Child {
  /** Every line of stdout so far. */
  lines = [];
  /** Every IPC message so far. */
  messages = [];
  stderr = '';
  #process;
  #unreadLines = [];
  #unreadMessages = [];
  #listeners = new Set();

  constructor(child) {
    this.#process = child;
    this.pid = child.pid;
    /** Resolves with `{ code, signal }`. */
    this.exited = child.exited;
    const collectInto = (history, unread) => (item) => {
      history.push(item);
      unread.push(item);
      for (const listener of this.#listeners) listener();
    };
    createInterface(child.stdout).on('line', collectInto(this.lines, this.#unreadLines));
    child.on('message', collectInto(this.messages, this.#unreadMessages));
    child.stderr.setEncoding('utf8').on('data', (text) => {
      this.stderr += text;
    });
  }

  /** Takes the first unread line that matches a RegExp, equals a string or passes a function. */
  nextLine(match, options) {
    return this.#takeMatch(this.#unreadLines, match, options);
  }

  /** As `nextLine`; a string also matches a message's `type`. */
  nextMessage(match, options) {
    return this.#takeMatch(this.#unreadMessages, match, options);
  }

  send(message) {
    this.#process.send(message);
  }

  writeLine(line) {
    this.#process.stdin.write(`${line}\n`);
  }

  sendSignal(name) {
    this.#process.kill(name);
  }

  /** SIGKILL, if it still runs. */
  stop() {
    this.sendSignal('SIGKILL');
    return this.exited;
  }

  async #takeMatch(unread, match, { timeout = 30_000 } = {}) {
    let listener;
    const found = new Promise((resolve, reject) => {
      listener = () => {
        const index = unread.findIndex((item) => matches(item, match));
        if (index < 0) return;
        this.#listeners.delete(listener);
        resolve(unread.splice(index, 1)[0]);
      };
      this.#listeners.add(listener);
      listener();
      this.exited.then(({ code, signal }) => {
        const awaited = match ?? 'anything';
        reject(new Error(`Child ended (${signal ?? code}) before ${awaited}\n${this.stderr}`));
      }, reject);
    });
    try {
      return await withTimeout(timeout, found, `${match ?? 'anything'} from process ${this.pid}`);
    } finally {
      this.#listeners.delete(listener);
    }
  }
}

function matches(item, match) {
  if (match === undefined) return true;
  if (match instanceof RegExp) return match.test(item);
  if (typeof match === 'function') return match(item);
  return item === match || item?.type === match;
}
