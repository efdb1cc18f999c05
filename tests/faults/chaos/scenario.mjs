// Runs client processes under faults, and checks their reports.
import { setTimeout as sleep } from 'node:timers/promises';
import { startScript } from '../../support/child.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { waitUntil, withTimeout } from '../../support/wait.mjs';
import { readClock } from '../clock.mjs';
import { checkHolds, TAGS } from './checker.mjs';
import { WAIT_OPTIONS } from './environment.mjs';
import { FAULT_NAMES, FROZEN_REPLICA, failOver } from './faults.mjs';
import { reshardCluster } from './reshard.mjs';

const SIDES = ['majority', 'majority', 'minority'];
const LEASE_OPTIONS = { ttl: 6_000, wait: 8_000 };
/** A call that exceeds its timeout by this margin counts as a hang. */
const HANG_MARGIN_MS = 5_000;
const CALL_TIMEOUTS_MS = { acquire: LEASE_OPTIONS.wait, release: 2 * 3_000 };
const EXPECTED_OUTCOMES = [
  'ok',
  'TIMEOUT',
  'UNAVAILABLE',
  'NOT_REPLICATED',
  'UNSAFE_SERVER',
  'LOST',
];
/** A client refreshes its replica list once a second. */
const REPLICA_DISCOVERY_MS = 1_100;

/**
 * Runs `failovers` rounds, cycling through `faults`, then a reshard if `resharding` is set.
 * `options` are passed to the clients. Rejects unless every client makes progress after each round.
 */
export async function runScenario(startEnvironment, config) {
  const { failovers, faults = FAULT_NAMES, resharding, options, log = () => {} } = config;
  const environment = await startEnvironment(faults.includes(FROZEN_REPLICA) ? 2 : 1);
  const clients = SIDES.map((side) => {
    const settings = { ...environment.sides[side], options: { ...LEASE_OPTIONS, ...options } };
    return startScript(new URL('client.mjs', import.meta.url), [JSON.stringify(settings)]);
  });
  try {
    const rounds = [];
    for (let round = 0; round < failovers; round++) {
      const key = `{${TAGS[round % TAGS.length]}}`;
      const fault = faults[round % faults.length];
      const occurrence = Math.floor(round / faults.length);
      rounds.push(await runRound(environment, clients, { key, fault, occurrence }));
      log(`${round + 1}/${failovers} ${fault}`);
    }
    await waitForAllGrants(clients, readClock());
    const moved = resharding && { moved: await runReshard(environment, clients) };
    await mapConcurrently(clients, stopGracefully);
    return { rounds, ...moved, ...checkReports(clients), logs: environment.getLogs() };
  } finally {
    await mapConcurrently(clients, (client) => client.stop());
    await environment.stop();
  }
}

async function runRound(environment, clients, { key, fault, occurrence }) {
  const shard = await waitForRecovery(environment, clients, key);
  const startTime = readClock();
  const majority = clients.filter((_, index) => SIDES[index] === 'majority');
  function waitForGrant(since = readClock()) {
    const getGrants = () => majority.flatMap((client) => getHoldsSince(client, since));
    return waitUntil(() => getGrants().find(({ name }) => name.startsWith(key)), WAIT_OPTIONS);
  }
  await failOver(environment, shard, fault, occurrence, waitForGrant);
  const promotedAt = readClock();
  // The fault stays active until 2 s after the new primary's first grant.
  const firstGrant = await waitForGrant(promotedAt);
  await environment.setFailureDetection?.(false);
  await sleep(2_000);
  await environment.heal();
  return {
    fault,
    startTime,
    promotionMs: promotedAt - startTime,
    recoveryMs: firstGrant.heldFrom - promotedAt,
  };
}

async function runReshard(environment, clients) {
  const countLosses = () =>
    getReports(clients, 'call').filter((call) => call.outcome === 'LOST').length;
  await waitForRecovery(environment, clients, 0);
  const lossesBefore = countLosses();
  const moved = await reshardCluster(environment.topology);
  await waitForAllGrants(clients, readClock());
  return { ...moved, losses: countLosses() - lossesBefore };
}

async function waitForRecovery(environment, clients, key) {
  const since = readClock();
  await environment.waitForShard(key);
  await sleep(REPLICA_DISCOVERY_MS);
  await waitForAllGrants(clients, since);
  return environment.waitForShard(key);
}

/** Waits until every loop of every client has had a grant after `since`. */
async function waitForAllGrants(clients, since) {
  const hasProgressed = (client) =>
    new Set(getHoldsSince(client, since).map(({ loopId }) => loopId)).size ===
    client.messages[0]?.loopCount;
  await waitUntil(() => clients.every(hasProgressed), WAIT_OPTIONS).catch((cause) => {
    const failures = getReports(clients, 'call').filter(({ outcome }) => outcome !== 'ok');
    const lastMessages = failures.slice(-10).map(({ message }) => message);
    const stderr = clients.map((client) => client.stderr);
    throw new Error(['A client made no progress', ...lastMessages, ...stderr].join('\n'), {
      cause,
    });
  });
}

async function stopGracefully(client) {
  client.send('stop');
  const { code } = await withTimeout(30_000, client.exited, 'a client to exit');
  if (code !== 0) throw new Error(`A client exited with code ${code}:\n${client.stderr}`);
}

function getHoldsSince({ messages }, time) {
  const recent = messages.slice(messages.findLastIndex(({ heldUntil }) => heldUntil < time) + 1);
  return recent.filter(({ heldFrom }) => heldFrom > time);
}

function getReports(clients, type) {
  return clients.flatMap(({ messages }) => messages.filter((message) => message.type === type));
}

function checkReports(clients) {
  const [holds, calls] = [getReports(clients, 'hold'), getReports(clients, 'call')];
  const outcomes = {};
  for (const { call, outcome } of calls) {
    outcomes[`${call} ${outcome}`] = (outcomes[`${call} ${outcome}`] ?? 0) + 1;
  }
  return {
    holds: holds.length,
    outcomes,
    violations: {
      ...checkHolds(holds),
      hangs: calls.filter(
        ({ call, elapsedMs }) => elapsedMs > CALL_TIMEOUTS_MS[call] + HANG_MARGIN_MS,
      ),
      unexpectedErrors: calls.filter(({ outcome }) => !EXPECTED_OUTCOMES.includes(outcome)),
    },
  };
}
