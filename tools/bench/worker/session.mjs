import { WORKLOADS } from './workloads.mjs';

/** Emulates a bulk acquire with concurrent single acquires, as the library's users would. */
function addBulkAcquire(client) {
  const tryAcquire = async (names) => {
    const holds = await Promise.all(names.map((name) => client.tryAcquire(name)));
    return holds.includes(null) ? null : holds;
  };
  return {
    ...client,
    acquire: tryAcquire,
    tryAcquire,
    release: (holds) => Promise.all(holds.map(client.release)),
  };
}

/**
 * Returns the steps that the runner calls, for one library in one case.
 *
 * `host.load(name)` returns a module of adapters/. Its `open(spec)` returns a client with
 * `acquire(name, options)`, `tryAcquire(name, options)`, `release(hold)` and `close()`, and
 * optionally `run(name, callback, options)`, `reenter(name, hold)` and `create(name)`.
 */
export function createSession(host) {
  const clients = [];
  let startRound;
  let round;
  return {
    async open(spec) {
      const open = async (overrides) => {
        const client = await (await host.load(spec.adapter)).open({ ...spec, ...overrides });
        clients.push(client);
        return spec.emulatesBulkAcquire ? addBulkAcquire(client) : client;
      };
      startRound = await WORKLOADS[spec.workload](spec, open, host);
    },
    async before(settings) {
      round = startRound(settings);
      await round.before?.();
    },
    async measure() {
      const cpuBefore = host.cpuMicros?.();
      const startTime = performance.now();
      const result = await round.measure();
      return {
        elapsed: performance.now() - startTime,
        cpu: host.cpuMicros?.() - cpuBefore,
        ...result,
      };
    },
    after: () => round.after?.(),
    async close() {
      await Promise.all(clients.splice(0).map((client) => client.close()));
    },
  };
}

/** Runs one `{ step, argument }` and returns JSON, which has `error` if the step failed. */
export async function handleCall(session, { step, argument }) {
  try {
    return JSON.stringify((await session[step](argument)) ?? {});
  } catch (error) {
    console.error(error);
    return JSON.stringify({ error: String(error) });
  }
}
