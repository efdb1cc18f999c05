// Inspects names whose kind of synchronizer is not known in advance.
import type { KeyClass } from '#bindings';
import { connect } from '../runtimes/node/index.js';
import { type Client, type Inspection, LeaseholdError, type Lockable } from '../types.js';
import type { ConnectionConfig } from './arguments.js';
import { Deployment } from './deployment.js';
import { classifyKey, scanCandidates } from './keys.js';
import { LOCKABLE_FACTORIES } from './lockables.js';

export type LockStatus = { name: string; kind: KeyClass } & Inspection;

/** Classifies a name by its keys, and then queries it through the API. */
export class LockInspector {
  readonly #client: Client;
  readonly #prefix: string;
  #deployments: Deployment[];
  readonly #majority: number;

  constructor(config: ConnectionConfig) {
    this.#client = connect(config.target, config.options);
    this.#prefix = config.options.prefix ?? '';
    this.#deployments = Deployment.createAll(config);
    this.#majority = Math.floor(this.#deployments.length / 2) + 1;
  }

  async classify(name: string): Promise<KeyClass> {
    const kinds = await this.#runOnMembers((deployment) =>
      classifyKey(deployment, this.#prefix + name),
    );
    return kinds.find((kind) => kind !== 'none') ?? 'none';
  }

  getLockable(name: string, kind: KeyClass, permitCount = 1): Lockable {
    if (kind === 'data')
      throw createConflictError(name, 'is a counter, an idle semaphore or other data');
    if (kind === 'semaphore')
      return this.#client.semaphore(name, { permits: Math.max(permitCount, 1) });
    return LOCKABLE_FACTORIES[kind === 'none' || kind === 'other' ? 'lock' : kind](
      this.#client,
      name,
    );
  }

  async inspect(name: string, kind: KeyClass): Promise<LockStatus> {
    return { name, kind, ...(await this.getLockable(name, kind).inspect()) };
  }

  async list(pattern: string): Promise<LockStatus[]> {
    const statusByName = new Map<string, LockStatus>();
    const inspectCandidate = async (key: string) => {
      const name = key.slice(this.#prefix.length);
      if (statusByName.has(name)) return;
      try {
        const kind = await this.classify(name);
        if (kind === 'none' || kind === 'other') return;
        const status = await this.inspect(name, kind);
        if (status.held) statusByName.set(name, status);
      } catch (error) {
        // Other data, or a key that is not a valid name.
        if (!['NAME_CONFLICT', 'INVALID_ARGUMENT'].includes((error as LeaseholdError).code))
          throw error;
      }
    };
    await this.#runOnMembers(async (deployment) => {
      for await (const keys of scanCandidates(deployment, this.#prefix, pattern)) {
        await Promise.all(keys.map(inspectCandidate));
      }
    });
    return [...statusByName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async close(): Promise<void> {
    await Promise.all([this.#client, ...this.#deployments].map((member) => member.close()));
  }

  /** Excludes an unavailable quorum member from later calls, as long as a majority remains. */
  async #runOnMembers<T>(action: (deployment: Deployment) => Promise<T>): Promise<T[]> {
    const runOnMember = async (deployment: Deployment) => {
      try {
        return [await action(deployment)];
      } catch (error) {
        const others = this.#deployments.filter((member) => member !== deployment);
        if ((error as LeaseholdError).code !== 'UNAVAILABLE' || others.length < this.#majority)
          throw error;
        this.#deployments = others;
        void deployment.close();
        return [];
      }
    };
    return (await Promise.all(this.#deployments.map(runOnMember))).flat();
  }
}

export function createConflictError(name: string, problem: string): LeaseholdError {
  return new LeaseholdError('NAME_CONFLICT', `"${name}" ${problem}, and is left as it is`);
}
