// Groups of real servers. Each resolves, when ready, with `{ target, servers, stop() }` and more;
// `target` is what `connect` takes. Options not named here go to `startRedis`.
//
// With `proxied: true`, each server is announced under the address of its own `server.proxy`, and
// `getReplicationLink(replica)` returns `{ stall(), cut(), delay(ms), restore() }`, which affect
// only that replica's link.

import { startRedis } from './redis.mjs';
import {
  buildTopology,
  filterRunning,
  getAnnouncedEndpoint,
  mapConcurrently,
  waitForReplication,
} from './server-group.mjs';
import { waitUntil } from './wait.mjs';

export { startCluster } from './cluster.mjs';

/** Independent servers. */
export function startQuorum(count = 3, options = {}) {
  return buildTopology(options, async (group) => {
    const servers = await group.addServers(count);
    return { target: { quorum: servers.map((server) => getAnnouncedEndpoint(server).url) } };
  });
}

/** A primary and its replicas. `target` is the first primary itself, never its proxy. */
export function startReplicated({ replicas = 1, ...options } = {}) {
  return buildTopology(options, async (group) => {
    let primary = await addReplicated(group, replicas);
    const getFollowers = () => filterRunning(group.servers).filter((server) => server !== primary);
    return {
      target: primary.url,
      ...createRoleMethods(group, async () => primary),
      /** A manual failover: all other running servers follow `replica`. */
      async promote(replica) {
        await replica.call('REPLICAOF', 'NO', 'ONE');
        primary = replica;
        const { host, port } = getAnnouncedEndpoint(replica);
        await mapConcurrently(getFollowers(), (server) => server.call('REPLICAOF', host, port));
      },
    };
  });
}

/** A primary, its replicas, and `sentinels` that know each other and all of them. */
export function startSentinel({
  replicas = 1,
  sentinels: count = 3,
  name = 'locks',
  downAfter = 1_000,
  failoverTimeout = 3_000,
  sentinelPassword,
  ...options
} = {}) {
  return buildTopology(options, async (group) => {
    const { host, port } = getAnnouncedEndpoint(await addReplicated(group, replicas));
    const { flavor, password } = options;
    const config = [
      `sentinel monitor ${name} ${host} ${port} ${Math.floor(count / 2) + 1}`,
      `sentinel failover-timeout ${name} ${failoverTimeout}`,
      ...(password ? [`sentinel auth-pass ${name} ${JSON.stringify(password)}`] : []),
    ];
    const sentinels = [];
    while (sentinels.length < count) {
      const settings = { flavor, config, sentinel: true, password: sentinelPassword };
      sentinels.push(group.addResource(await startRedis(settings)));
    }
    await sendHelloMessages(sentinels, `${name},${host},${port},0`);
    await mapConcurrently(sentinels, (sentinel) =>
      waitUntil(() => hasDiscoveredAll(sentinel, name, replicas, count - 1)),
    );
    // Set last, so that a slow start on a loaded machine is not treated as a failure.
    await mapConcurrently(sentinels, (sentinel) =>
      sentinel.call('SENTINEL', 'SET', name, 'down-after-milliseconds', downAfter),
    );

    const getPrimary = () =>
      waitUntil(async () => {
        const queryAddress = (sentinel) =>
          sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name);
        const ports = (await mapConcurrently(filterRunning(sentinels), queryAddress)).map(
          ([, text]) => Number(text),
        );
        const isAgreed = (server) =>
          ports.every((reportedPort) => reportedPort === getAnnouncedEndpoint(server).port);
        return ports.length > 0 && filterRunning(group.servers).find(isAgreed);
      });
    return {
      target: { sentinels: sentinels.map((sentinel) => sentinel.url), name },
      sentinels,
      ...createRoleMethods(group, getPrimary),
      /** SENTINEL FAILOVER. Resolves with the new primary. */
      async failover() {
        const oldPrimary = await getPrimary();
        await waitUntil(() => filterRunning(sentinels)[0].call('SENTINEL', 'FAILOVER', name));
        await waitUntil(async () => (await getPrimary()) !== oldPrimary);
        return getPrimary();
      },
    };
  });
}

async function addReplicated(group, replicas) {
  const [primary] = await group.addServers(1);
  const { host, port } = getAnnouncedEndpoint(primary);
  await group.addServers(replicas, () => [`replicaof ${host} ${port}`]);
  await waitForReplication(primary, replicas);
  return primary;
}

function createRoleMethods(group, getPrimary) {
  async function getReplicas() {
    const current = await getPrimary();
    return filterRunning(group.servers).filter((server) => server !== current);
  }
  return {
    /** The current primary; under Sentinel, once the sentinels agree on one that runs. */
    getPrimary,
    /** The other running servers. */
    getReplicas,
    /** Resolves when those have all acknowledged a new write. */
    waitForReplication: async () =>
      waitForReplication(await getPrimary(), (await getReplicas()).length),
  };
}

// Without this, sentinels send their first hello messages after two seconds.
async function sendHelloMessages(sentinels, primary) {
  for (const sender of sentinels) {
    const hello = `${sender.host},${sender.port},${await sender.call('SENTINEL', 'MYID')},0`;
    const others = sentinels.filter((sentinel) => sentinel !== sender);
    await mapConcurrently(others, (other) =>
      other.call('PUBLISH', '__sentinel__:hello', `${hello},${primary}`),
    );
  }
}

async function hasDiscoveredAll(sentinel, name, replicas, peerCount) {
  const listInstances = (kind) => sentinel.call('SENTINEL', kind, name);
  const getField = (entry, key) => entry[entry.indexOf(key) + 1];
  const linked = (await listInstances('REPLICAS')).filter(
    (entry) =>
      getField(entry, 'flags') === 'slave' && getField(entry, 'master-link-status') === 'ok',
  );
  const knownPeers = (await listInstances('SENTINELS')).filter(
    (entry) => getField(entry, 'flags') === 'sentinel',
  );
  return linked.length === replicas && knownPeers.length === peerCount;
}
