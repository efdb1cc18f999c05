// One iteration of each usage pattern. Names rotate over time, so that state retained per name
// shows as memory growth. Synchronizers whose keys persist by design use fixed names.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

export const TTL = 3_000;
const PERMITS = 3;

const sleepBriefly = () => sleep(randomInt(150));
const createRotatingName = (prefix) =>
  `${prefix}:${Math.floor(Date.now() / 2_000)}:${randomInt(2)}`;

/** Usually a long wait; sometimes a short or an aborted one. */
function pickWaitOptions() {
  const choice = randomInt(8);
  if (choice === 0) return { signal: AbortSignal.timeout(randomInt(30)) };
  return { wait: choice === 1 ? randomInt(30) : 2 * TTL };
}

/** Holds briefly, or occasionally long enough to be renewed. */
function holdLock(lockable, checkGrant, grantOptions) {
  return lockable.run(async (lease) => {
    checkGrant(lease, grantOptions);
    lease.signal.addEventListener('abort', () => {});
    await (randomInt(30) === 0 ? sleep(TTL / 2) : sleepBriefly());
  }, pickWaitOptions());
}

/** These support a quorum too. Each takes a client, and calls `checkGrant` for each grant. */
export const QUORUM_WORKLOADS = {
  lock: (locks, checkGrant) => holdLock(locks.lock(createRotatingName('lock')), checkGrant),
  read: (locks, checkGrant) =>
    holdLock(locks.readWriteLock(createRotatingName('rw')).read, checkGrant, { share: 0 }),
  write: (locks, checkGrant) =>
    holdLock(locks.readWriteLock(createRotatingName('rw')).write, checkGrant),
  multi: (locks, checkGrant) =>
    holdLock(
      locks.multiLock([createRotatingName('lock'), createRotatingName('other')]),
      checkGrant,
    ),
  async reentry(locks, checkGrant) {
    const lock = locks.lock(createRotatingName('lock'));
    await lock.run(async (lease) => {
      checkGrant(lease);
      await lock.run((inner) => inner.extend(), { owner: lease.owner });
      await lock.inspect();
    }, pickWaitOptions());
  },
  async each(locks, checkGrant) {
    const names = Array.from({ length: 8 }, (_, index) => createRotatingName(`each${index}`));
    const leases = (await locks.tryAcquireEach(names)).filter(Boolean);
    for (const lease of leases) checkGrant(lease);
    await Promise.all(leases.map((lease) => lease.release()));
  },
  async ticket(locks) {
    const lease = await locks.lock(createRotatingName('ticket')).acquire(pickWaitOptions());
    try {
      await (await locks.resume(lease.detach())).release();
    } finally {
      await lease.release();
    }
  },
  async abandoned(locks, checkGrant) {
    const lease = await locks.lock(createRotatingName('abandoned')).tryAcquire({ renew: false });
    if (lease) checkGrant(lease);
  },
};

export const ALL_WORKLOADS = {
  ...QUORUM_WORKLOADS,
  fair: (locks, checkGrant) =>
    holdLock(locks.lock(createRotatingName('fair'), { fair: true }), checkGrant),
  fenced: (locks, checkGrant) => holdLock(locks.fencedLock('fenced'), checkGrant),
  semaphore: (locks, checkGrant) =>
    holdLock(getSemaphore(locks), checkGrant, { share: 1 / PERMITS }),
  async permits(locks) {
    const permits = locks.permits('permits');
    // These permits have no owner, so a restart or an unacknowledged release loses them.
    if ((await permits.available()) <= 0) await permits.release();
    await permits.acquire(1, pickWaitOptions());
    await sleepBriefly();
    await permits.release();
  },
  async latch(locks) {
    const latch = locks.latch('latch');
    await latch.trySet(1);
    await Promise.all([
      latch.wait(pickWaitOptions()),
      sleepBriefly().then(() => latch.countDown()),
    ]);
  },
};

function getSemaphore(locks) {
  return locks.semaphore('semaphore', { permits: PERMITS });
}

/** A count stays on the server until its user deletes it. */
export function deleteCounts(locks) {
  const counts = [getSemaphore(locks), locks.permits('permits'), locks.latch('latch')];
  return Promise.all(counts.map((count) => count.delete()));
}
