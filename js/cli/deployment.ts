// Raw commands that the API does not offer, such as SCAN and INFO.
import type { Core } from '#bindings';
import { Session } from '../api/session.js';
import { parseSettings } from '../api/settings.js';
import { getEngineError } from '../driver/errors.js';
import { nodeRuntime } from '../runtimes/node/runtime.js';
import { LeaseholdError, type ServerTarget } from '../types.js';
import type { ConnectionConfig } from './arguments.js';

export interface Primary {
  label: string;
  call<T>(...args: string[]): Promise<T>;
  ownsKey(key: string): boolean;
}

/** One server, one primary under Sentinel, or one cluster. */
export class Deployment {
  readonly target: ServerTarget;
  readonly label: string;
  readonly #session: Session;

  /** One for each member of a quorum, and otherwise one. */
  static createAll({ target, options }: ConnectionConfig): Deployment[] {
    const members = typeof target === 'object' && 'quorum' in target ? target.quorum : [target];
    return members.map((member) => new Deployment({ target: member, options }));
  }

  private constructor({ target, options }: ConnectionConfig & { target: ServerTarget }) {
    this.target = target;
    this.#session = new Session(nodeRuntime, parseSettings(nodeRuntime, target, options));
    this.label = this.#session.settings.identity.replace(/:0$/, '');
  }

  /** Calls one of the engine's pure functions (src/wasm/cli.rs). */
  compute<T>(action: (core: Core) => T): T {
    return this.#session.compute(action);
  }

  /** Sends a command whose first argument is its key. */
  callWithKey<T>(command: string, key: string, ...args: string[]): Promise<T> {
    return this.#call([command, key, ...args], this.#computeSlot(key));
  }

  async listPrimaries(): Promise<Primary[]> {
    if (!(await this.#detectCluster())) {
      return [{ label: this.label, call: (...args) => this.#call(args), ownsKey: () => true }];
    }
    const reply = await this.#call(['CLUSTER', 'SLOTS']);
    const primaries = this.compute((core) => core.listPrimarySlots(reply));
    if (!primaries)
      throw new LeaseholdError('PROTOCOL', "the cluster's slot map has no usable addresses");
    if (primaries.length === 0)
      throw new LeaseholdError('UNAVAILABLE', 'the cluster serves no slots');
    return primaries.map(({ address, ranges }) => ({
      label: address,
      call: (...args) => this.#call(args, ranges[0]?.[0]),
      ownsKey: (key) => {
        const slot = this.#computeSlot(key);
        return ranges.some(([first, last]) => first <= slot && slot <= last);
      },
    }));
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  async #detectCluster(): Promise<boolean> {
    // HELLO needs no permission. A server that does not support it is treated as standalone.
    const fields = await ignoreUnsupported(this.#call<unknown[]>(['HELLO']));
    return fields?.[fields.indexOf('mode') + 1] === 'cluster';
  }

  #computeSlot(key: string): number {
    return this.compute((core) => core.computeSlot(key));
  }

  #call<T>(args: string[], slot = 0): Promise<T> {
    return this.#session.command(args, slot) as Promise<T>;
  }
}

/** Resolves to undefined for a command that the server lacks, or that this user may not run. */
export function ignoreUnsupported<T>(reply: Promise<T>): Promise<T | undefined> {
  return reply.catch((error) => {
    // The cause is the server's error reply, which starts with its error code.
    if (error.code === 'SERVER' || getEngineError(error)?.cause?.startsWith('NOPERM'))
      return undefined;
    throw error;
  });
}
