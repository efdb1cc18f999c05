// The soak test's clients, in a separate process so that their memory can be measured.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, LeaseholdError } from 'leasehold';
import { engineMemories, measureMemory } from '../../integration/limits/memory.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { ALL_WORKLOADS, deleteCounts, QUORUM_WORKLOADS, TTL } from './workloads.mjs';

const CLIENTS_PER_TARGET = 2;
const MEAN_PAUSE_MS = 250;
const EXPECTED_ERROR_CODES = ['TIMEOUT', 'UNAVAILABLE', 'LOST', 'UNSAFE_SERVER', 'NOT_REPLICATED'];
const MAX_TRACKED_NAMES = 200;

const outcomes = {};
const completed = {};
const violations = [];
let isRunning = true;

function recordViolation(text) {
  if (violations.length < 20) violations.push(text);
}

/** Returns a function that checks each grant against the target's other leases that are held. */
function createGrantChecker(topology) {
  const names = new Map();
  function checkName(name, token, lease, { share = 1, ordered = share === 1 }) {
    const state = names.get(name) ?? { token: 0, holders: [] };
    state.holders = [...state.holders.filter((other) => other.lease.held), { lease, share }];
    const shares = state.holders.map((holder) => holder.share);
    const exceedsCapacity = shares.includes(1) ? shares.length > 1 : shares.length * share > 1;
    if (exceedsCapacity && lease.held)
      recordViolation(`${topology}: ${shares.length} holders of ${name}`);
    if (ordered && token <= state.token)
      recordViolation(`${topology}: the token of ${name} did not increase`);
    if (ordered) state.token = token;
    names.delete(name);
    names.set(name, state);
    if (names.size > MAX_TRACKED_NAMES) names.delete(names.keys().next().value);
  }
  return (lease, grantOptions = {}) => {
    if (!lease.held) return;
    const tokens = lease.tokens ?? { [lease.name]: lease.token };
    for (const [name, token] of Object.entries(tokens)) checkName(name, token, lease, grantOptions);
  };
}

async function repeatWorkload(label, runWorkload) {
  completed[label] ??= 0;
  while (isRunning) {
    const outcome = await runWorkload().then(
      () => 'ok',
      (error) => {
        if (error?.name === 'TimeoutError') return 'aborted';
        const isExpected =
          error instanceof LeaseholdError && EXPECTED_ERROR_CODES.includes(error.code);
        if (!isExpected) recordViolation(`${label}: ${error?.code} ${error?.stack}`);
        return error?.code;
      },
    );
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    if (outcome === 'ok') completed[label]++;
    await sleep(Math.random() * 2 * MEAN_PAUSE_MS);
  }
}

const clients = Object.entries(JSON.parse(process.argv[2])).flatMap(([topology, target]) => {
  const checkGrant = createGrantChecker(topology);
  const workloads = target.quorum ? QUORUM_WORKLOADS : ALL_WORKLOADS;
  return Array.from({ length: CLIENTS_PER_TARGET }, () => {
    const locks = connect(target, { ttl: TTL, timeout: 1_000, onEvent: () => {} });
    return { topology, locks, checkGrant, workloads };
  });
});
await Promise.all(clients.map(({ locks }) => waitUntil(() => locks.ready().then(() => true))));
const loops = clients.flatMap(({ topology, locks, checkGrant, workloads }) =>
  Object.entries(workloads).map(([name, runWorkload]) =>
    repeatWorkload(`${topology} ${name}`, () => runWorkload(locks, checkGrant)),
  ),
);

const REQUEST_HANDLERS = {
  memory: measureMemory,
  async stop() {
    isRunning = false;
    await Promise.all(loops);
    if (engineMemories.length !== clients.length)
      recordViolation('an engine trapped and was replaced');
    return { outcomes, completed, violations };
  },
  deleteCounts: () =>
    Promise.allSettled(
      clients
        .filter(({ workloads }) => workloads === ALL_WORKLOADS)
        .map(({ locks }) => deleteCounts(locks)),
    ).then((results) => results.every(({ status }) => status === 'fulfilled')),
  stats: () => clients.map(({ topology, locks }) => ({ topology, ...locks.stats() })),
};
process.on('message', async (type) =>
  process.send({ type, result: await REQUEST_HANDLERS[type]() }),
);
process.send({ type: 'ready' });
