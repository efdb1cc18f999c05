// The workloads of every JavaScript library and runtime. java/Workloads.java mirrors them.
//
// A workload returns the steps of one round. Only `measure` is timed; it returns { operations }
// and any of { latencies, holds, shares, stuckTasks }. `before` and `after` are optional.

const AUDIT_INTERVAL_MS = 100;
const DRAIN_TIMEOUT_MS = 2000;
const SEQUENCE_LENGTH = 50;
// 160 three-byte characters: about 500 bytes with the rest of the name.
const LONG_NAME = '鍵'.repeat(160);

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const yieldToEventLoop = () => new Promise((resolve) => setImmediate(resolve));
const runConcurrently = (count, task) =>
  Promise.all(Array.from({ length: count }, (_, index) => task(index)));
// Shared by all Node processes of a machine, so hold intervals are comparable across processes.
const readMonotonicClock = () => Number(process.hrtime.bigint()) / 1e6;

/** Returns `(name, criticalSection, options) => promise`: one acquire and release in `style`. */
function createCycle(client, { style }) {
  if (style === 'run') return client.run;
  if (style === 'using') {
    return async (name, criticalSection, options) => {
      await using _lease = await client.acquire(name, options);
      const pending = criticalSection();
      if (pending) await pending;
    };
  }
  const acquire = style === 'try' ? client.tryAcquire : client.acquire;
  return async (name, criticalSection, options) => {
    const hold = await acquire(name, options);
    if (!hold) throw new Error(`tryAcquire failed on the free lock ${name}`);
    const pending = criticalSection();
    if (pending) await pending;
    await client.release(hold);
  };
}

function createNameGenerator({ longNames, namesPerCycle }, prefix) {
  const start = longNames ? `${LONG_NAME}${prefix}:` : `${prefix}:`;
  if (!namesPerCycle) return (id) => start + id;
  return (id) => Array.from({ length: namesPerCycle }, (_, part) => `${start}${id}:${part}`);
}

/** Uncontended tasks, plus an audit task that checks that a second client is excluded. */
async function prepareSpread(spec, open) {
  const client = await open();
  const otherClient = await open({ kind: spec.kind === 'read' ? 'write' : spec.kind });
  const runCycle = createCycle(client, spec);
  // Reading the clock on every cycle would be a measurable part of the fastest ones.
  const sampleInterval = spec.tasks >= 256 ? 7 : 1;
  const noop = () => {};
  return ({ prefix, ms }) => {
    const getName = createNameGenerator(spec, prefix);
    const latencies = [];
    let operations = 0;
    let isRunning = true;
    let endTime;
    const runTask = async (task) => {
      const options = spec.signal ? { signal: new AbortController().signal } : undefined;
      while (isRunning) {
        const id = operations++;
        let criticalSection = noop;
        if (id % sampleInterval === 0) {
          const requestedAt = performance.now();
          // Checked here, because a busy socket can starve a timer.
          isRunning = requestedAt < endTime;
          criticalSection = () => void latencies.push(performance.now() - requestedAt);
        }
        await runCycle(getName(spec.namePerTask ? task : id), criticalSection, options);
      }
    };
    const runAudit = async () => {
      const name = getName('audit');
      const assertExcluded = async () => {
        if (await otherClient.tryAcquire(name))
          throw new Error('exclusion violated: a held name was granted again');
      };
      while (isRunning) {
        await runCycle(name, assertExcluded);
        await sleep(AUDIT_INTERVAL_MS);
      }
    };
    return {
      before: () =>
        client.create &&
        runConcurrently(spec.tasks + 1, (id) => client.create(getName(id ? id - 1 : 'audit'))),
      async measure() {
        const startTime = performance.now();
        endTime = startTime + ms;
        const finished = runConcurrently(spec.tasks, runTask).then(
          () => performance.now() - startTime,
        );
        const [elapsed] = await Promise.all([finished, runAudit()]);
        return { operations, elapsed, latencies };
      },
    };
  };
}

/** All tasks of all processes contend for one name. The runner checks the holds for overlap. */
async function prepareHot(spec, open) {
  const client = await open();
  const runCycle = createCycle(client, spec);
  const holdLock = spec.holdMs ? () => sleep(spec.holdMs) : yieldToEventLoop;
  return ({ prefix, ms }) => ({
    before: () => client.create?.(prefix),
    async measure() {
      const endTime = readMonotonicClock() + ms;
      const latencies = [];
      const holds = [];
      const waitingSince = new Map();
      let operations = 0;
      const runTask = async (task) => {
        const criticalSection = async () => {
          const acquiredAt = readMonotonicClock();
          latencies.push(acquiredAt - waitingSince.get(task));
          waitingSince.delete(task);
          if (acquiredAt < endTime) operations++;
          await holdLock();
          holds.push([acquiredAt, readMonotonicClock()]);
        };
        while (readMonotonicClock() < endTime) {
          waitingSince.set(task, readMonotonicClock());
          await runCycle(prefix, criticalSection);
          await sleep(1);
        }
      };
      await Promise.race([runConcurrently(spec.tasks, runTask), sleep(ms + DRAIN_TIMEOUT_MS)]);
      for (const since of waitingSince.values()) latencies.push(readMonotonicClock() - since);
      return {
        operations,
        elapsed: ms,
        latencies,
        holds,
        shares: [operations],
        stuckTasks: waitingSince.size,
      };
    },
  });
}

/** A fixed number of cycles, one after another, so that their round trips can be counted. */
async function prepareSequence(spec, open) {
  const client = await open();
  return ({ prefix }) => {
    let outerHold;
    return {
      async before() {
        if (spec.reenter) outerHold = await client.acquire(prefix);
      },
      async measure() {
        const latencies = [];
        for (let id = 0; id < SEQUENCE_LENGTH; id++) {
          const requestedAt = performance.now();
          const hold = await (outerHold
            ? client.reenter(prefix, outerHold)
            : client.acquire(`${prefix}:${id}`));
          latencies.push(performance.now() - requestedAt);
          await client.release(hold);
        }
        return { operations: SEQUENCE_LENGTH, latencies };
      },
      after: () => outerHold && client.release(outerHold).then(() => ({})),
    };
  };
}

/** Holds many locks and does nothing. The runner counts the renewals on the server. */
async function prepareHeld(spec, open, host) {
  const client = await open();
  const forEachLock = (action) =>
    runConcurrently(spec.tasks, async (task) => {
      for (let id = task; id < spec.locks; id += spec.tasks) await action(id);
    });
  return ({ prefix, ms }) => {
    const holds = [];
    return {
      before: () => forEachLock(async (id) => holds.push(await client.acquire(`${prefix}:${id}`))),
      measure: () => sleep(ms),
      async after() {
        const timers = spec.countTimers ? await host.countTimers() : undefined;
        await forEachLock((id) => client.release(holds[id]));
        return { timers };
      },
    };
  };
}

/** One client holds a lock and the others wait for it. */
async function prepareWaiting(spec, open) {
  const holder = await open();
  const cycles = await runConcurrently(spec.clients, async () => createCycle(await open(), spec));
  return ({ prefix, ms }) => {
    let hold;
    let waiters;
    const criticalSection = () => {
      if (hold) throw new Error('exclusion violated: a waiter was granted a held lock');
    };
    return {
      async before() {
        hold = await holder.acquire(prefix);
        waiters = Promise.all(cycles.map((runCycle) => runCycle(prefix, criticalSection)));
        await Promise.race([waiters, sleep(500)]);
      },
      measure: () => Promise.race([waiters, sleep(ms)]),
      async after() {
        const previousHold = hold;
        hold = undefined;
        await holder.release(previousHold);
        await Promise.race([waiters, sleep(DRAIN_TIMEOUT_MS)]);
      },
    };
  };
}

/** Time to the first grant. In a new process it includes importing the library. */
function prepareCold(spec, open, host) {
  return ({ prefix }) => ({
    async measure() {
      const requestedAt = performance.now();
      // The session would close its client, and so release the lock.
      const client = await (spec.keepsLock ? host.load().open(spec) : open());
      const hold = await client.acquire(prefix);
      const latency = performance.now() - requestedAt;
      if (!spec.keepsLock) await client.release(hold);
      return { operations: 1, latencies: [latency] };
    },
  });
}

/** Clients that each take one lock, and are then dropped without being closed. */
async function prepareUnclosed(spec, _open, host) {
  const adapter = await host.load(spec.adapter);
  return ({ prefix }) => ({
    async measure() {
      for (let index = 0; index < spec.clients; index++)
        await adapter.open(spec).run(prefix, () => {});
      return { operations: spec.clients, ...host.measureResources() };
    },
  });
}

export const WORKLOADS = {
  spread: prepareSpread,
  hot: prepareHot,
  sequence: prepareSequence,
  held: prepareHeld,
  waiting: prepareWaiting,
  cold: prepareCold,
  unclosed: prepareUnclosed,
};
