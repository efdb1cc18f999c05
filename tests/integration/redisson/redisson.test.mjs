// Every synchronizer, shared with the real Redisson.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import {
  createUniqueName,
  getMemberNames,
  LONG_DURATION_MS,
  LONG_TIMEOUT_MS,
  openLongWaitClient,
  stopAfter,
} from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startCluster, startQuorum } from '../../support/topologies.mjs';
import { defineContentionTest } from './contention-cases.mjs';
import { startJvm, UNLIMITED } from './jvm.mjs';
import { defineLatencyTests } from './latency-cases.mjs';
import { defineExclusionTests, defineRenewalTests } from './pair-cases.mjs';
import {
  defineCounterTests,
  defineFairLockTests,
  defineLockTests,
  defineReaderTests,
  defineWriterTests,
} from './primitive-cases.mjs';

const VERSIONS = ['4.9.0', '3.52.0'];
const SYMMETRIC_KINDS = ['lock', 'fenced', 'fair', 'write', 'multi', 'semaphore', 'permits'];
const PAIRS = [
  ...SYMMETRIC_KINDS.map((kind) => [kind, kind]),
  ['read', 'write'],
  ['write', 'read'],
  ['lock', 'spin'],
];

const TOPOLOGIES = {
  async standalone() {
    const server = await startRedis();
    return { target: server.url, getPrimary: () => server, stop: () => server.stop() };
  },
  cluster: () => startCluster({ nodeTimeout: 30_000 }),
};

let setupQueue = Promise.resolve();

/** Concurrent setup of all tests could stall a busy machine for longer than a short lease. */
function runSerially(action) {
  const result = setupQueue.then(action);
  setupQueue = Promise.allSettled([result]);
  return result;
}

/** Starts servers and a Redisson client for the enclosing suite. */
function createFixture(jvm, version, start) {
  let topology;
  let createThread;
  before(async () => {
    topology = await start();
    createThread = await jvm().connect(topology.target);
  });
  const fixture = {
    version,
    stop: () => topology?.stop(),
    openClient: (t) => openLongWaitClient(t, topology.target),
    connectOtherService: () => jvm().connect(topology.target),
    getServer: (key) => topology.getPrimary(key),
    createThread: (kind, name) => createThread(kind, ...getMemberNames(name)),
    /** Returns a client and a Java thread for one name. A counted kind starts with a count of 1. */
    createPeers: (t, kind, name = createUniqueName()) =>
      runSerially(async () => {
        const [client, java] = [fixture.openClient(t), await fixture.createThread(kind, name)];
        if (['semaphore', 'permits', 'latch'].includes(kind)) await java.call('set', 1);
        if (kind === 'permits') await client.permits(name, { adopt: true }).available();
        await client.ready();
        return { client, name, java };
      }),
  };
  return fixture;
}

for (const version of VERSIONS) {
  describe(`Redisson ${version}`, () => {
    let jvm;
    const fixtures = Object.entries(TOPOLOGIES).map(([title, start]) => ({ title, start }));
    before(async () => {
      jvm = await startJvm(version);
    });
    for (const entry of fixtures) entry.fixture = createFixture(() => jvm, version, entry.start);
    after(async () => {
      await jvm?.stop();
      await Promise.all(fixtures.map(({ fixture }) => fixture.stop()));
    });

    function defineSuite(subject, pairs, definePairTests, otherSuites) {
      describe(subject, { concurrency: true }, () => {
        for (const { title, fixture } of fixtures) {
          for (const [clientKind, javaKind] of pairs) {
            describe(`${title}: our ${clientKind}, Java's ${javaKind}`, { concurrency: true }, () =>
              definePairTests(fixture, clientKind, javaKind),
            );
          }
          describe(title, { concurrency: true }, () => {
            for (const defineTests of otherSuites) defineTests(fixture);
          });
        }
      });
    }
    // Short leases come second, when the JVM is warm and will not stall past a renewal.
    defineSuite('exclusion and waking', PAIRS, defineExclusionTests, [defineLockTests]);
    const leasedPairs = PAIRS.filter(([clientKind]) => clientKind !== 'permits');
    defineSuite('renewal and expiry', leasedPairs, defineRenewalTests, [
      defineFairLockTests,
      defineReaderTests,
      defineCounterTests,
    ]);

    for (const { title, fixture } of fixtures) {
      describe(`mixed contention, ${title}`, () => {
        for (const kind of SYMMETRIC_KINDS) defineContentionTest(fixture, kind);
        defineWriterTests(fixture);
      });
    }

    describe('latency', () => defineLatencyTests(() => jvm));

    it('a quorum and a RedLock exclude each other', async (t) => {
      const { target } = await stopAfter(t, startQuorum(3));
      const java = await (await jvm.connect(target))('quorum', 'shared');
      const lock = openLongWaitClient(t, target).lock('shared');
      const lease = await lock.acquire();
      assert.equal(await java.acquire(0, UNLIMITED), false);
      await lease.release();
      assert.equal(await java.acquire(LONG_TIMEOUT_MS, LONG_DURATION_MS), true);
      assert.equal(await lock.tryAcquire(), null);
      const waiting = lock.run(() => 'ours');
      await java.release();
      assert.equal(await waiting, 'ours');
    });
  });
}
