// The simulation's checks for multi-locks, which it cannot run because they are composed in
// JavaScript. A seed selects the calls and the faults; the timing is not deterministic.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createArray,
  createUniqueName,
  LOCKABLE_FACTORIES,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  openProxiedClient,
  useSharedServer,
  waitUntilReleased,
} from '../../support/fixture/index.mjs';

const SEED_COUNT = 6;
const CLIENT_COUNT = 3;
const TASKS_PER_CLIENT = 3;
const CALLS_PER_TASK = 25;
const MEMBER_KINDS = ['lock', 'lock', 'fair', 'fenced', 'write'];

const server = useSharedServer();

/** The Park-Miller generator. Each call returns an integer below `bound`. */
function createRandom(seed) {
  let state = seed * 7_919 + 1;
  return (bound) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % bound;
  };
}

class Workload {
  grantCount = 0;
  #members = MEMBER_KINDS.map((kind) => ({
    kind,
    name: createUniqueName(),
    lease: null,
    token: 0,
  }));
  #expectedErrors;

  constructor(expectedErrors) {
    this.#expectedErrors = expectedErrors;
  }

  get names() {
    return this.#members.map((member) => member.name);
  }

  /** Acquires random subsets of the members, and cancels some of the calls at random times. */
  async runTask(client, random) {
    for (let call = 0; call < CALLS_PER_TASK; call++) {
      const members = Array.from({ length: 1 + random(4) }, () => this.#members[random(5)]);
      const [limitIndex, waitMs, holdMs] = [random(6), random(12), random(4)];
      const waitLimits = [{ wait: 0 }, { wait: waitMs }, { signal: AbortSignal.timeout(waitMs) }];
      await this.#acquireMembers(client, members, waitLimits[limitIndex], holdMs).catch((error) => {
        const code = error.name === 'TimeoutError' ? 'TIMEOUT' : error.code;
        const isTimeout =
          limitIndex < waitLimits.length && ['TIMEOUT', 'UNAVAILABLE'].includes(code);
        if (!isTimeout && !this.#expectedErrors.includes(code)) throw error;
      });
    }
  }

  acquireAll(client) {
    return this.#acquireMembers(
      client,
      this.#members,
      { wait: LONG_TIMEOUT_MS, ttl: LONG_DURATION_MS },
      0,
    );
  }

  #acquireMembers(client, members, options, holdMs) {
    const lock = client.multiLock(
      members.map(({ kind, name }) => LOCKABLE_FACTORIES[kind](client, name)),
    );
    return lock.run(async (lease) => {
      if (lease.held) for (const member of new Set(members)) this.#checkGrant(member, lease);
      this.grantCount++;
      await sleep(holdMs);
    }, options);
  }

  #checkGrant(member, lease) {
    const token = lease.tokens[member.name];
    assert.ok(!member.lease?.held, `two holders of the ${member.kind} ${member.name}`);
    assert.ok(token > member.token, `token ${token} came after ${member.token}`);
    Object.assign(member, { lease, token });
  }
}

const FAULTS = [
  (proxy) => proxy.reset(),
  (proxy) => proxy.blackHole('replies'),
  (proxy) => proxy.blackHole('requests'),
  (proxy) => proxy.delay(15),
  (proxy) => void proxy.dropNextReply(/^EVAL/),
];

async function injectRandomFaults(proxies, random) {
  for (let fault = 0; fault < 8; fault++) {
    const proxy = proxies[random(proxies.length)];
    FAULTS[random(FAULTS.length)](proxy);
    await sleep(random(8) === 0 ? 1_200 : random(60));
    if (random(2) === 0) proxy.reset();
    await proxy.restore();
  }
}

async function runWorkload(t, seed, { ttl, expectedErrors, injectFaults }) {
  const workload = new Workload(expectedErrors);
  const opening = createArray(CLIENT_COUNT, () => openProxiedClient(t, server, { ttl }));
  const proxiedClients = await Promise.all(opening);
  const tasks = proxiedClients.flatMap(({ client }) => Array(TASKS_PER_CLIENT).fill(client));
  await Promise.all([
    ...tasks.map((client, task) => workload.runTask(client, createRandom(seed * 100 + task + 1))),
    injectFaults?.(
      proxiedClients.map(({ proxy }) => proxy),
      createRandom(seed * 100),
    ),
  ]);
  assert.ok(workload.grantCount > CALLS_PER_TASK, `only ${workload.grantCount} grants`);
  for (const { client } of proxiedClients) await workload.acquireAll(client);
  await waitUntilReleased(server, ...workload.names);
  for (const { client } of proxiedClients) assert.equal(client.stats().gauges.held, 0);
}

describe('overlapping multi-locks exclude each other, make progress and leave no key', () => {
  for (let seed = 1; seed <= SEED_COUNT; seed++) {
    // No key expires here, so a leaked key blocks the final acquires.
    it(`with cancellations, seed ${seed}`, (t) =>
      runWorkload(t, seed, { ttl: LONG_DURATION_MS, expectedErrors: [] }));
    it(`with cancellations and faults, seed ${seed}`, (t) =>
      runWorkload(t, seed, {
        ttl: 1_000,
        expectedErrors: ['LOST', 'UNAVAILABLE'],
        injectFaults: injectRandomFaults,
      }));
  }
});
