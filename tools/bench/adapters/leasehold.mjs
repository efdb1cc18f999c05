import { connect } from '../../../pkg/node.js';

const LOCKABLES = {
  lock: (locks, name) => locks.lock(name),
  fair: (locks, name) => locks.lock(name, { fair: true }),
  fenced: (locks, name) => locks.fencedLock(name),
  read: (locks, name) => locks.readWriteLock(name).read,
  write: (locks, name) => locks.readWriteLock(name).write,
  multi: (locks, names) => locks.multiLock(names),
  semaphore: (locks, name, permits) => locks.semaphore(name, { permits }),
};

function createLeaseAdapter(locks, { kind, permits }) {
  const getLockable = LOCKABLES[kind];
  return {
    acquire: (name, options) => getLockable(locks, name, permits).acquire(options),
    tryAcquire: (name, options) => getLockable(locks, name, permits).tryAcquire(options),
    run: (name, callback, options) => getLockable(locks, name, permits).run(callback, options),
    reenter: (name, { owner }) => getLockable(locks, name, permits).acquire({ owner }),
    release: (lease) => lease.release(),
  };
}

const OTHER_KINDS = {
  each: (locks) => {
    const tryAcquire = async (names) => {
      const leases = await locks.tryAcquireEach(names);
      return leases.includes(null) ? null : leases;
    };
    const release = (leases) => Promise.all(leases.map((lease) => lease.release()));
    return { acquire: tryAcquire, tryAcquire, release };
  },
  permits: (locks, { permits }) => ({
    create: (name) => locks.permits(name).trySet(permits),
    acquire: async (name) => {
      const counter = locks.permits(name);
      await counter.acquire();
      return counter;
    },
    tryAcquire: (name) => locks.permits(name).tryAcquire(),
    release: (counter) => counter.release(),
  }),
  latch: (locks) => {
    const tryAcquire = async (name) => {
      const latch = locks.latch(name);
      return (await latch.trySet(1)) ? latch : null;
    };
    const release = (latch) => Promise.all([latch.wait(), latch.countDown()]);
    return { acquire: tryAcquire, tryAcquire, release };
  },
};

export function open(spec) {
  const { topology, urls, ca } = spec;
  const target = { cluster: { cluster: urls }, quorum: { quorum: urls } }[topology] ?? urls[0];
  const locks = connect(target, ca ? { tls: { ca } } : undefined);
  return {
    ...(OTHER_KINDS[spec.kind] ?? createLeaseAdapter)(locks, spec),
    close: () => locks.close(),
  };
}

/** One client serves all of a Worker's requests, as in docs/runtimes.md. */
export function createRequestHandler({ urls, permits }) {
  const locks = connect(urls[0]);
  return (name, criticalSection, kind) =>
    LOCKABLES[kind](locks, name, permits).run(criticalSection);
}
