// The conformance suite on each kind of server.
import { after, before, describe, test } from 'node:test';
import { connect } from 'leasehold';
import { getCases } from '../../conformance/suite.mjs';
import { FLAVORS } from '../../support/redis.mjs';
import { startCluster, startReplicated, startSentinel } from '../../support/topologies.mjs';
import {
  assertNothingDenied,
  createUser,
  getClusterAdditions,
  getRule,
  PREFIX,
  restrictSentinels,
} from './acl.mjs';

const RESP2 = { config: ['rename-command HELLO ""'] };
/** Each case has a UUID for its prefix. */
const ANY_UUID = '????????-????-????-????-????????????:';

const startStandalone = (options) => startReplicated({ replicas: 0, ...options });
const startStableSentinel = (options) => startSentinel({ downAfter: 600_000, ...options });
const startStableCluster = (options) => startCluster({ nodeTimeout: 60_000, ...options });

/** With `additions`, clients have only the minimal ACL plus those rules. */
function describeConformance(title, start, additions) {
  describe(title, () => {
    let topology;
    const environment = { connect };
    before(async () => {
      topology = await start();
      environment.target = topology.target;
      if (!additions) return;
      const rule = getRule('everything').map((arg) => arg.replace(PREFIX, ANY_UUID));
      environment.options = await createUser(topology.servers, 'user', [...rule, ...additions]);
      if (topology.sentinels) environment.target = await restrictSentinels(topology);
    });
    after(() => topology.stop());

    describe('cases', { concurrency: 12 }, () => {
      for (const { name, run } of getCases('redis:')) test(name, () => run(environment));
    });
    if (additions) {
      const getAllServers = () => [...topology.servers, ...(topology.sentinels ?? [])];
      test('nothing was denied', () => assertNothingDenied(getAllServers()));
    }
  });
}

describe('conformance', { concurrency: 2 }, () => {
  for (const flavor of FLAVORS) {
    describeConformance(`${flavor}, minimal ACL`, () => startStandalone({ flavor }), []);
    describeConformance(
      `${flavor}, Cluster, minimal ACL`,
      () => startStableCluster({ flavor }),
      getClusterAdditions(flavor),
    );
  }
  describeConformance('a replica', () => startReplicated());
  describeConformance('Sentinel, minimal ACL', startStableSentinel, []);
  describeConformance('RESP2', () => startStandalone(RESP2));
  describeConformance('RESP2, Sentinel', () => startStableSentinel(RESP2));
  describeConformance('RESP2, Cluster with replicas', () =>
    startStableCluster({ ...RESP2, replicas: 1 }),
  );
});
