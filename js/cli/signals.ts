import { closeSync, openSync } from 'node:fs';
import { isatty } from 'node:tty';
import { FORWARDED_SIGNALS } from './supervisor-protocol.js';

/** Until the command starts, a signal cancels the run. Afterwards it is forwarded. */
export class SignalHandler {
  readonly #controller = new AbortController();
  readonly abortSignal = this.#controller.signal;
  forward: ((signal: NodeJS.Signals) => void) | undefined;
  /** The signal that has ended the run. */
  fatalSignal: NodeJS.Signals | undefined;

  constructor() {
    const ignoredSignal = isUnderNohup() && 'SIGHUP';
    for (const signal of FORWARDED_SIGNALS)
      process.on(signal, () => signal === ignoredSignal || this.#handleSignal(signal));
  }

  #handleSignal(signal: NodeJS.Signals): void {
    if (this.forward) {
      this.forward(signal);
    } else if (signal !== 'SIGWINCH') {
      this.fatalSignal ??= signal;
      this.#controller.abort();
    }
  }

  /** A shell aborts its script after Ctrl-C only if the child was terminated by SIGINT. */
  reraiseInterrupt(): void {
    if (this.fatalSignal === 'SIGINT')
      process.removeAllListeners('SIGINT').kill(process.pid, 'SIGINT');
  }
}

/** A heuristic, as Node resets nohup's SIG_IGN: there is a terminal, but no standard stream uses it. */
function isUnderNohup(): boolean {
  try {
    closeSync(openSync('/dev/tty', 'r'));
    return ![0, 1, 2].some(isatty);
  } catch {
    return false;
  }
}
