// Several locks as one. It is implemented here and not in the engine, as its members may belong
// to different clients, and so to different engines.
import { Kind, Mode } from '#bindings';
import { getWaitTime } from '../clock.js';
import type { Inspection } from '../types.js';
import { createArgumentError, createValueError, validateList } from '../validation.js';
import { acquireAllOrNone, GroupLease, joinNames, rollBack } from './group-lease.js';
import type { BaseLease, SingleLease } from './lease.js';
import { BaseLockable, SingleLockable } from './lockable.js';
import { type CallOptions, LOCK_OPTIONS, parseCallOptions, USE_DEFAULT } from './options.js';
import type { Session } from './session.js';

const MAX_MEMBERS = 100_000;
/** The minimum `wait` of a step, so that a healthy server is not reported as unavailable. */
const MIN_STEP_WAIT = 100;

export function parseMembers(session: Session, members: unknown): BaseLockable<BaseLease>[] {
  if (!Array.isArray(members)) throw createValueError('the members', 'an array', members);
  if (members.length > MAX_MEMBERS)
    throw createArgumentError(
      `there are ${members.length} members, and the limit is ${MAX_MEMBERS}`,
    );
  return [...members].map((member) => {
    if (member instanceof BaseLockable) return member;
    if (typeof member === 'string') return new SingleLockable(session, Kind.Lock, member);
    throw createValueError(
      'a member',
      'a name or a lockable (of a read-write lock, its .read or .write)',
      member,
    );
  });
}

/** The total order in which every client acquires, which prevents deadlock. */
function compareMembers(
  { session: a, name: first }: SingleLockable,
  { session: b, name: second }: SingleLockable,
) {
  const compareStrings = (left: string, right: string) =>
    left < right ? -1 : left === right ? 0 : 1;
  const getIdentity = (session: Session) => session.settings.identity || `${session.id}`;
  return (
    compareStrings(a.settings.prefix + first, b.settings.prefix + second) ||
    compareStrings(getIdentity(a), getIdentity(b))
  );
}

export class MultiLock extends BaseLockable<GroupLease> {
  readonly name: string;
  readonly #session: Session;
  /** In the caller's order, without duplicates. */
  readonly #members: SingleLockable[];
  /** The indexes of `#members`, in acquisition order. */
  readonly #order: number[];

  constructor(session: Session, members: unknown) {
    super();
    let listed: SingleLockable[] = [];
    for (const member of parseMembers(session, validateList('the members', members))) {
      if (member instanceof MultiLock) for (const inner of member.#members) listed.push(inner);
      else listed.push(member as SingleLockable);
    }
    let order = sortIndexes(listed);
    const duplicates = findDuplicates(listed, order);
    if (duplicates) {
      listed = listed.filter((_, index) => !duplicates.has(index));
      order = sortIndexes(listed);
    }
    this.#session = session;
    this.#members = listed;
    this.#order = order;
    this.name = joinNames(listed);
  }

  get session(): Session {
    return this.#session;
  }

  async acquireWith(mode: Mode, options: unknown): Promise<GroupLease | null> {
    const callOptions = parseCallOptions(options, LOCK_OPTIONS);
    const { defaultWait } = this.#session;
    const wait =
      callOptions.wait !== USE_DEFAULT ? callOptions.wait : mode === Mode.Try ? 0 : defaultWait;
    const held: SingleLease[] = [];
    try {
      if (!(await this.#acquireInOrder(held, mode, callOptions, wait)))
        return await rollBack(held).then(() => null);
    } catch (error) {
      await rollBack(held);
      throw error;
    }
    const leases = held.slice();
    for (const [rank, index] of this.#order.entries()) leases[index] = held[rank] as SingleLease;
    return new GroupLease(
      leases,
      this.#members.every((member) => member.session === this.#session),
    );
  }

  /**
   * Appends a lease to `held` for each member of `#order`, or returns false if one is refused.
   *
   * Each step tries a batch of members at once, then waits for the first that is busy. The batch
   * halves after a step that waited and doubles otherwise, so the number of attempts is linear in
   * the number of members, in whatever order they become free.
   */
  async #acquireInOrder(
    held: SingleLease[],
    mode: Mode,
    callOptions: CallOptions,
    wait: number,
  ): Promise<boolean> {
    const memberCount = this.#order.length;
    const deadline = getWaitTime() + wait;
    const getStepOptions = (): CallOptions => ({
      ...callOptions,
      wait: wait && Math.ceil(Math.max(deadline - getWaitTime(), Math.min(wait, MIN_STEP_WAIT))),
    });
    // The second batch is complete too, as another multi-lock releases its members together.
    const maxBatchSize = 2 * memberCount;
    let batchSize = maxBatchSize;
    let stepOptions = wait ? { ...callOptions, wait } : callOptions;
    while (true) {
      const batch = this.#order.slice(held.length, held.length + batchSize);
      const attempts = await acquireAllOrNone(
        batch.map((index) => this.#acquireMember(index, wait ? Mode.Probe : mode, stepOptions)),
      );
      const busyIndex = attempts.indexOf(null);
      // A lock that comes after the one waited for would be held out of order.
      const outOfOrder = busyIndex < 0 ? undefined : attempts.splice(busyIndex);
      for (const lease of attempts) held.push(lease as SingleLease);
      if (outOfOrder) {
        await rollBack(outOfOrder);
        if (!wait) return false;
        // After the deadline, MIN_STEP_WAIT for each busy member would add up without limit.
        const options = getWaitTime() < deadline ? getStepOptions() : { ...callOptions, wait: 0 };
        const awaited = await this.#acquireMember(batch[busyIndex] as number, mode, options);
        if (awaited === null) return false;
        held.push(awaited);
      }
      batchSize = outOfOrder ? Math.ceil(batchSize / 2) : Math.min(2 * batchSize, maxBatchSize);
      // Checking for lost leases after every step would take quadratic time.
      if (held.length === memberCount) {
        const lost = held.find((lease) => !lease.held);
        if (!lost) return true;
        if (getWaitTime() >= deadline) throw lost.loss;
        await rollBack(held.splice(held.indexOf(lost)));
        batchSize = maxBatchSize;
      }
      stepOptions = getStepOptions();
    }
  }

  #acquireMember(index: number, mode: Mode, stepOptions: CallOptions): Promise<SingleLease | null> {
    const member = this.#members[index] as SingleLockable;
    return member.session.acquire(member, mode, stepOptions);
  }

  async inspect(): Promise<Inspection> {
    const reports = await Promise.all(this.#members.map((member) => member.inspect()));
    return {
      held: reports.some((report) => report.held),
      holders: reports.flatMap((report) => report.holders),
      remaining: reports.reduce((maximum, report) => Math.max(maximum, report.remaining), 0),
      waiters: reports.reduce((sum, report) => sum + report.waiters, 0),
    };
  }

  async forceRelease(): Promise<boolean> {
    return (await Promise.all(this.#members.map((member) => member.forceRelease()))).includes(true);
  }
}

function sortIndexes(members: SingleLockable[]): number[] {
  const getMember = (index: number) => members[index] as SingleLockable;
  return members
    .map((_, index) => index)
    .sort((a, b) => compareMembers(getMember(a), getMember(b)));
}

/** Returns the indexes of the members that repeat an earlier one, if there are any. */
function findDuplicates(members: SingleLockable[], order: number[]): Set<number> | undefined {
  let duplicates: Set<number> | undefined;
  let previous: SingleLockable | undefined;
  for (const index of order) {
    const member = members[index] as SingleLockable;
    if (previous && compareMembers(previous, member) === 0) {
      if (previous.kind !== member.kind)
        throw createArgumentError(`${JSON.stringify(member.name)} is listed as two kinds of lock`);
      duplicates = (duplicates ?? new Set<number>()).add(index);
    }
    previous = member;
  }
  return duplicates;
}
