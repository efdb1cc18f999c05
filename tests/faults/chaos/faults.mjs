// Faults that make a replica replace its primary. `occurrence` counts the uses of a fault.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil, withTimeout } from '../../support/wait.mjs';
import { WAIT_OPTIONS } from './environment.mjs';

const MANUAL_MODES = [[], ['FORCE'], ['TAKEOVER']];

const isPrimary = async (server) => (await server.getInfo('replication')).role === 'master';

const FAULTS = {
  kill: (_, { primary }) => primary.kill(),
  // A reset shows the primary that its replica is gone, so a client may lower its replica count.
  partition: (environment, { primary }, occurrence) =>
    environment.partition(primary, occurrence % 2 === 0),
  // The primary dies with writes that its replica never had.
  async 'stalled replica'(environment, { primary, replica }) {
    environment.topology.getReplicationLink(replica).stall();
    await sleep(1_500);
    await primary.kill();
    primary.proxy.reset();
  },
  async manual(environment, { replica }, occurrence) {
    // A failover request can be rejected or time out, so it is retried.
    await waitUntil(async () => {
      await environment.requestFailover(replica, MANUAL_MODES[occurrence % MANUAL_MODES.length]);
      return waitUntil(() => isPrimary(replica), { timeout: 10_000, interval: 100 });
    }, WAIT_OPTIONS);
  },
};

/** The faults for a primary with one replica. */
export const FAULT_NAMES = Object.keys(FAULTS);

/** For a primary with two replicas: it fails while granting without the frozen one. */
export const FROZEN_REPLICA = 'frozen replica';

async function freezeAndFail(environment, shard, occurrence, waitForGrant) {
  shard.secondReplica.pause();
  // Lets every grant that was acknowledged before the freeze reach its client.
  await sleep(1_000);
  // Well before `repl-timeout` would drop the replica.
  await withTimeout(30_000, waitForGrant(), 'a grant without the frozen replica');
  await sleep(1_000);
  await (occurrence % 2 === 0
    ? FAULTS.partition(environment, shard, occurrence / 2)
    : FAULTS.kill(environment, shard));
}

/** Resolves once the shard's replica is its primary. The fault is still active at that point. */
export async function failOver(environment, shard, fault, occurrence, waitForGrant) {
  await (fault === FROZEN_REPLICA ? freezeAndFail : FAULTS[fault])(
    environment,
    shard,
    occurrence,
    waitForGrant,
  );
  await environment.setFailureDetection?.(fault !== 'manual');
  await waitUntil(() => isPrimary(shard.replica), WAIT_OPTIONS);
  // A sentinel completes a failover only once every replica that it considers up is reconfigured,
  // or after `failover-timeout`. So the frozen replica must stay marked as down until then.
  if (fault !== FROZEN_REPLICA) await environment.setFailureDetection?.(false);
}
