// A Sentinel group or a cluster whose network can be partitioned. During a partition, clients on
// the `majority` side cannot reach the primary, and those on the `minority` side reach only it.

import { startProxy } from '../../support/proxy.mjs';
import {
  filterRunning,
  getAnnouncedEndpoint,
  mapConcurrently,
} from '../../support/server-group.mjs';
import { startCluster, startSentinel } from '../../support/topologies.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { startBusRelay } from './bus.mjs';

/** The timeout lets a CPU-starved sentinel leave its 30 s of TILT mode. */
export const WAIT_OPTIONS = { timeout: 120_000, interval: 100 };
const FAILURE_DETECTION_MS = 2_000;
const DETECTION_DISABLED_MS = 600_000;
const SERVER_OPTIONS = { flavor: 'redis-8', proxied: true };

export async function startSentinelEnvironment(replicaCount = 1) {
  const timeouts = { downAfter: DETECTION_DISABLED_MS, failoverTimeout: 5_000 };
  const group = await startSentinel({ ...SERVER_OPTIONS, ...timeouts, replicas: replicaCount });
  const { name } = group.target;
  const callSentinels = (...args) =>
    mapConcurrently(group.sentinels, (member) => member.call('SENTINEL', ...args));
  // With the default periods, demoting the old primary and observing it as a replica takes 20 s.
  await callSentinels('DEBUG', 'info-period', 1_000, 'publish-period', 1_000);
  const isPromotable = async (sentinel, replica) =>
    (await sentinel.call('SENTINEL', 'REPLICAS', name)).some((entry) => {
      const getField = (key) => entry[entry.indexOf(key) + 1];
      const isHealthy = getField('flags') === 'slave' && getField('master-link-status') === 'ok';
      return Number(getField('port')) === getAnnouncedEndpoint(replica).port && isHealthy;
    });
  return createEnvironment(group, [...group.servers, ...group.sentinels], {
    createTarget: (getUrl) => ({ sentinels: group.sentinels.map(getUrl), name }),
    async findShard() {
      await group.waitForReplication();
      const replicaServers = await group.getReplicas();
      const promotable = await mapConcurrently(replicaServers, (replica) =>
        mapConcurrently(group.sentinels, (sentinel) => isPromotable(sentinel, replica)),
      );
      const [replica, secondReplica] = replicaServers;
      return (
        promotable.flat().every(Boolean) && {
          primary: await group.getPrimary(),
          replica,
          secondReplica,
        }
      );
    },
    // Detection is off between faults: a machine stall could otherwise promote a server that has
    // just restarted empty, which loses every key regardless of the client.
    setFailureDetection: (isEnabled) =>
      callSentinels(
        'SET',
        name,
        'down-after-milliseconds',
        isEnabled ? FAILURE_DETECTION_MS : DETECTION_DISABLED_MS,
      ),
    requestFailover: () => group.sentinels[0].call('SENTINEL', 'FAILOVER', name),
  });
}

export async function startClusterEnvironment(replicaCount = 1) {
  const cluster = await startCluster({
    ...SERVER_OPTIONS,
    replicas: replicaCount,
    nodeTimeout: FAILURE_DETECTION_MS,
  });
  const bus = await startBusRelay(cluster.servers).catch(async (error) => {
    await cluster.stop();
    throw error;
  });
  return createEnvironment(cluster, cluster.servers, {
    bus,
    createTarget: (getUrl) => ({ cluster: cluster.servers.map(getUrl) }),
    async findShard(key) {
      await cluster.waitForReplication();
      const infos = await mapConcurrently(await cluster.getPrimaries(), (primary) =>
        primary.getInfo(),
      );
      const replicaServers = await cluster.getReplicas(key);
      const counts = [replicaServers.length, ...infos.map((info) => Number(info.connected_slaves))];
      const [replica, secondReplica] = replicaServers;
      const isComplete = counts.every((count) => count === replicaCount);
      return isComplete && { primary: await cluster.getPrimary(key), replica, secondReplica };
    },
    requestFailover: (replica, mode) => replica.call('CLUSTER', 'FAILOVER', ...mode),
  });
}

async function createEnvironment(topology, members, { bus, createTarget, findShard, ...controls }) {
  const minorityProxies = new Map(
    await mapConcurrently(members, async (member) => [member, await startProxy(member)]),
  );
  const proxies = [...minorityProxies.values(), ...topology.servers.map((server) => server.proxy)];
  const routes = members.map((member) => [
    getAnnouncedEndpoint(member).port,
    minorityProxies.get(member).port,
  ]);
  return {
    topology,
    ...controls,
    getLogs: () =>
      members
        .map((member) => `=== ${getAnnouncedEndpoint(member).port} ===\n${member.log}`)
        .join('\n'),
    sides: {
      majority: { target: createTarget((member) => getAnnouncedEndpoint(member).url), routes: {} },
      minority: {
        target: createTarget((member) => minorityProxies.get(member).url),
        routes: Object.fromEntries(routes),
      },
    },
    /** Resolves with the `{ primary, replica, secondReplica }` of `key` once all are healthy. */
    waitForShard: (key) => waitUntil(() => findShard(key), WAIT_OPTIONS),
    /** Drops packets or, if `resetConnections`, resets and refuses connections. */
    partition(primary, resetConnections) {
      const others = members
        .filter((member) => member !== primary)
        .map((member) => minorityProxies.get(member));
      for (const proxy of [primary.proxy, ...others])
        resetConnections ? proxy.stop() : proxy.blackHole();
      bus?.isolate(primary);
    },
    async heal() {
      bus?.heal();
      for (const server of topology.servers) if (server.state === 'paused') server.resume();
      for (const server of topology.servers) topology.getReplicationLink(server).restore();
      await mapConcurrently(proxies, (proxy) => proxy.restore());
      for (const proxy of proxies) proxy.clearCounts();
      const runningServers = filterRunning(topology.servers);
      await mapConcurrently(
        topology.servers,
        (server) => runningServers.includes(server) || server.restart(),
      );
    },
    async stop() {
      for (const proxy of minorityProxies.values()) proxy.stop();
      bus?.stop();
      await topology.stop();
    },
  };
}
