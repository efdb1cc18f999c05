// Several leases that are acquired, held and released together.

import { noop } from '../noop.js';
import type { LeaseholdError, MultiLease } from '../types.js';
import { createArgumentError } from '../validation.js';
import { BaseLease, type SingleLease } from './lease.js';

export const TICKET_SEPARATOR = '~';
const ROLLBACK_TIMEOUT = 100;

export function joinNames(members: { name: string }[]): string {
  return members.reduce((joined, { name }) => (joined ? `${joined}, ${name}` : name), '');
}

/** Waits for every attempt. If any fails, those that were granted are released. */
export async function acquireAllOrNone<Held extends BaseLease | null>(
  attempts: Promise<Held>[],
): Promise<Held[]> {
  try {
    return await Promise.all(attempts);
  } catch (error) {
    await rollBack(await Promise.all(attempts.map((attempt) => attempt.catch(() => null))));
    throw error;
  }
}

/** Releases `leases`, with a timeout so that an unresponsive server cannot extend `wait`. */
export async function rollBack(leases: (BaseLease | null)[]): Promise<void> {
  const releases = leases.flatMap((lease) => lease?.release().catch(noop) ?? []);
  if (releases.length === 0) return;
  await new Promise<unknown>((resolve) => {
    const timer = setTimeout(resolve, ROLLBACK_TIMEOUT);
    Promise.all(releases).then(() => resolve(clearTimeout(timer)));
  });
}

export class GroupLease extends BaseLease implements MultiLease {
  readonly name: string;
  readonly token: number;
  readonly owner: string;
  readonly #leases: SingleLease[];
  readonly #hasOneClient: boolean;
  #tokens: Record<string, number> | undefined;
  #controller: AbortController | undefined;

  constructor(leases: SingleLease[], hasOneClient: boolean) {
    super();
    const first = leases[0] as SingleLease;
    this.name = joinNames(leases);
    this.token = first.token;
    this.owner = first.owner;
    for (const lease of leases) if (lease !== first) lease.assignOwner(this.owner);
    this.#leases = leases;
    this.#hasOneClient = hasOneClient;
  }

  // Created on demand, as an object with new keys costs more than the locks do.
  get tokens(): Record<string, number> {
    this.#tokens ??= Object.fromEntries(this.#leases.map((lease) => [lease.name, lease.token]));
    return this.#tokens;
  }

  get loss(): LeaseholdError | undefined {
    return this.#leases.find((lease) => lease.loss)?.loss;
  }

  get remaining(): number {
    return this.#leases.reduce(
      (minimum, lease) => Math.min(minimum, lease.remaining),
      Number.POSITIVE_INFINITY,
    );
  }

  get signal(): AbortSignal {
    const signals = this.#leases.map((lease) => lease.signal);
    // Not AbortSignal.any, whose result Node keeps for ever once it has a listener.
    if (this.#controller === undefined) {
      const controller = new AbortController();
      this.#controller = controller;
      for (const signal of signals) {
        if (signal.aborted) controller.abort(signal.reason);
        else signal.addEventListener('abort', () => controller.abort(signal.reason));
      }
    }
    return this.#controller.signal;
  }

  markRunning(): void {
    for (const lease of this.#leases) lease.markRunning();
  }

  async extend(ttl?: number): Promise<void> {
    await Promise.all(this.#leases.map((lease) => lease.extend(ttl)));
  }

  detach(): string {
    if (!this.#hasOneClient)
      throw createArgumentError(
        'a multi-lock over several clients cannot be detached, as no one client could resume it',
      );
    if (!this.held && this.loss) throw this.loss;
    // Checks all members first, so that a failure detaches none.
    for (const lease of this.#leases) lease.checkDetachable();
    return this.#leases.map((lease) => TICKET_SEPARATOR + lease.detach()).join('');
  }

  async end(isLenient: boolean): Promise<void> {
    const releases = this.#leases.map((lease) => lease.end(isLenient));
    try {
      await Promise.all(releases);
    } catch (error) {
      await Promise.allSettled(releases);
      throw this.loss ?? error;
    }
  }
}
