// A process that contends for every kind of lease, and reports the intervals in which `lease.held`
// was true. The parent process checks them.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'leasehold';
import { readClock } from '../clock.mjs';
import { PERMITS, TAGS } from './checker.mjs';

const { target, options, routes } = JSON.parse(process.argv[2]);
const mapAddress = ({ host, port }) => ({ host, port: routes[port] ?? port });
const createClient = () => connect(target, { ...options, mapAddress });
const sharedClient = createClient();
const stopController = new AbortController();
const randomBetween = (min, max) => min + Math.random() * (max - min);

/** Returns one function per loop, which selects the next lockable and its holder `capacity`. */
function createSelectors() {
  const selectExclusive = (lockable) => () => ({ lockable, capacity: 1 });
  const createTagSelectors = (tag) => {
    const { read, write } = sharedClient.readWriteLock(`{${tag}}read-write`);
    const semaphore = sharedClient.semaphore(`{${tag}}semaphore`, { permits: PERMITS });
    return [
      selectExclusive(sharedClient.lock(`{${tag}}plain`)),
      selectExclusive(sharedClient.lock(`{${tag}}fair`, { fair: true })),
      selectExclusive(sharedClient.fencedLock(`{${tag}}fenced`)),
      () => (Math.random() < 0.5 ? { lockable: read, capacity: 'any' } : selectExclusive(write)()),
      () => ({ lockable: semaphore, capacity: PERMITS }),
    ];
  };
  const plain = selectExclusive(sharedClient.lock(`{${TAGS[0]}}plain`));
  const multi = selectExclusive(
    sharedClient.multiLock(TAGS.slice(1).map((tag) => `{${tag}}plain`)),
  );
  // As in a Worker, a new client has no earlier observation of the servers.
  function selectWithNewClient() {
    const client = createClient();
    const tag = TAGS[Math.floor(randomBetween(0, TAGS.length))];
    return { lockable: client.lock(`{${tag}}plain`), capacity: 1, close: () => client.close() };
  }
  // A second loop on the same name exercises local handover.
  return [...TAGS.flatMap(createTagSelectors), plain, multi, selectWithNewClient];
}

/** Returns the last time at which `lease.held` was true, or undefined if it never was. */
async function holdLease(lease) {
  // A few holds are long enough to be renewed, and to outlast a failover.
  const endTime =
    readClock() + (Math.random() < 0.03 ? randomBetween(2_000, 4_500) : randomBetween(10, 150));
  let lastHeldAt;
  for (let now = readClock(); lease.held; now = readClock()) {
    lastHeldAt = now;
    if (now >= endTime || stopController.signal.aborted) break;
    await sleep(Math.min(endTime - now, 50));
  }
  return lastHeldAt;
}

async function callAndReport(call, name, action) {
  const startTime = readClock();
  const sendReport = (outcome, message) =>
    process.send({
      type: 'call',
      call,
      name,
      outcome,
      message,
      elapsedMs: readClock() - startTime,
    });
  try {
    const result = await action();
    sendReport('ok');
    return result;
  } catch (error) {
    if (error !== stopController.signal.reason) sendReport(error.code ?? error.name, error.message);
    return undefined;
  }
}

async function runContentionLoop(selectLockable, loopId) {
  const { signal } = stopController;
  while (!signal.aborted) {
    const { lockable, capacity, close } = selectLockable();
    const requestedAt = readClock();
    const lease = await callAndReport('acquire', lockable.name, () => lockable.acquire({ signal }));
    if (lease) {
      const heldFrom = readClock();
      const heldUntil = await holdLease(lease);
      const tokens = heldUntil === undefined ? {} : (lease.tokens ?? { [lease.name]: lease.token });
      for (const [name, token] of Object.entries(tokens)) {
        process.send({
          type: 'hold',
          loopId,
          name,
          capacity,
          token,
          requestedAt,
          heldFrom,
          heldUntil,
        });
      }
      await callAndReport('release', lockable.name, () => lease.release());
    }
    await close?.();
    await sleep(randomBetween(50, 500));
  }
}

process.once('message', () => stopController.abort());
const loops = createSelectors().map(runContentionLoop);
process.send({ type: 'started', loopCount: loops.length });
await Promise.all(loops);
await sharedClient.close();
process.send({ type: 'stopped' }, () => process.disconnect());
