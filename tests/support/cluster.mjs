import {
  buildTopology,
  filterRunning,
  getAnnouncedEndpoint,
  mapConcurrently,
  waitForReplication,
} from './server-group.mjs';
import { waitUntil } from './wait.mjs';

const SLOTS = 16_384;
const BUS_OFFSET = 10_000;

/** A cluster with `replicas` for each primary. Proxies do not cover the cluster bus. */
export function startCluster({
  primaries = 3,
  replicas = 0,
  nodeTimeout = 1_500,
  ...options
} = {}) {
  return buildTopology(options, async (group) => {
    const servers = await group.addServers(primaries * (1 + replicas), (port, announcedPort) => [
      'cluster-enabled yes',
      `cluster-node-timeout ${nodeTimeout}`,
      `cluster-announce-port ${announcedPort}`,
      `cluster-announce-bus-port ${port + BUS_OFFSET}`,
      // Replicas stay with their primary, and may take over however long their link was stalled.
      'cluster-allow-replica-migration no',
      'cluster-replica-validity-factor 0',
    ]);
    await formCluster(servers, primaries, replicas);
    return {
      target: {
        cluster: servers.slice(0, primaries).map((server) => getAnnouncedEndpoint(server).url),
      },
      ...createClusterMethods(servers),
    };
  });
}

async function formCluster(servers, primaryCount, replicas) {
  const primaries = servers.slice(0, primaryCount);
  await mapConcurrently(servers, async (server, index) => {
    server.id = await server.call('CLUSTER', 'MYID');
    await server.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
  });
  await mapConcurrently(primaries, (primary, index) => {
    const [first, end] = [index, index + 1].map((position) =>
      Math.floor((position * SLOTS) / primaryCount),
    );
    const slots = Array.from({ length: end - first }, (_, offset) => first + offset);
    return primary.call('CLUSTER', 'ADDSLOTS', ...slots);
  });
  await meetAllPairs(servers);
  await mapConcurrently(servers.slice(primaryCount), (replica, index) =>
    waitUntil(() => replica.call('CLUSTER', 'REPLICATE', primaries[index % primaryCount].id)),
  );
  await mapConcurrently(primaries, (primary) => waitForReplication(primary, replicas));
  await waitUntil(async () => {
    const ranges = await getAgreedRanges(servers);
    return ranges?.every((range) => range.replicas.length === replicas);
  });
}

/** Repeats CLUSTER MEET for every pair, because gossip takes minutes with a long node timeout. */
async function meetAllPairs(servers) {
  const meet = (server, { host, port }) => server.call('CLUSTER', 'MEET', host, port);
  const knowsAllNodes = async (server) => {
    const info = await server.call('CLUSTER', 'INFO');
    return [`slots_assigned:${SLOTS}\r`, `known_nodes:${servers.length}\r`].every((line) =>
      info.includes(line),
    );
  };
  await mapConcurrently(servers, (server, index) =>
    mapConcurrently(servers.slice(0, index), (other) => meet(server, other)),
  );
  await mapConcurrently(servers, (server) =>
    waitUntil(async () => {
      if (await waitUntil(() => knowsAllNodes(server), { timeout: 1_000 }).catch(() => false))
        return true;
      const others = servers.filter((other) => other !== server);
      await mapConcurrently(others, (other) =>
        Promise.all([meet(server, other), meet(other, server)]),
      );
    }),
  );
}

/** The slot map, if every running node is healthy and has the same one, with running primaries. */
async function getAgreedRanges(servers) {
  const views = await mapConcurrently(filterRunning(servers), async (server) => {
    if (!(await server.call('CLUSTER', 'INFO')).includes('cluster_state:ok')) return undefined;
    const ranges = await server.call('CLUSTER', 'SLOTS');
    return ranges
      .map(([first, last, ...nodes]) => [first, last, ...nodes.map(([, , id]) => id)])
      .map(([first, last, primary, ...replicas]) => [first, last, primary, replicas.sort()])
      .sort(([a], [b]) => a - b);
  });
  if (!views.every((view) => view && String(view) === String(views[0]))) return undefined;
  const findById = (id) => servers.find((server) => server.id === id);
  const ranges = views[0].map(([first, last, primary, replicas]) => ({
    first,
    last,
    primary: findById(primary),
    replicas: filterRunning(replicas.map(findById)),
  }));
  return ranges.every(({ primary }) => primary.state === 'running') ? ranges : undefined;
}

// These take a key, or a slot as a number, and wait until the cluster is healthy and agrees.
function createClusterMethods(servers) {
  const getRanges = () => waitUntil(() => getAgreedRanges(servers));
  const getSlot = async (key) =>
    typeof key === 'number' ? key : filterRunning(servers)[0].call('CLUSTER', 'KEYSLOT', key);
  async function getRange(key) {
    const slot = await getSlot(key);
    return (await getRanges()).find(({ first, last }) => first <= slot && slot <= last);
  }
  const getPrimary = async (key) => (await getRange(key)).primary;
  const getPrimaries = async () => [...new Set((await getRanges()).map((range) => range.primary))];

  /** Leaves the slot migrating, to `to` or any other primary, for the test to continue. */
  async function beginSlotMigration(key, to) {
    const slot = await getSlot(key);
    const from = await getPrimary(slot);
    const all = await getPrimaries();
    return beginMigration(slot, from, to ?? all.find((server) => server !== from), all);
  }

  return {
    getSlot,
    getPrimary,
    getPrimaries,
    getReplicas: async (key) => (await getRange(key)).replicas,
    /** Resolves when the running replicas of every primary have acknowledged a new write. */
    waitForReplication: async () => {
      for (const range of await getRanges())
        await waitForReplication(range.primary, range.replicas.length);
    },
    beginSlotMigration,
    /** Moves a whole slot, key by key. Resolves with its new primary. */
    moveSlot: async (key, to) => (await beginSlotMigration(key, to)).finish(),
    /** CLUSTER FAILOVER on a replica of the key's primary; `mode` may be FORCE or TAKEOVER. */
    async failover(key, ...mode) {
      const replica = await waitUntil(async () => (await getRange(key)).replicas[0]);
      await replica.call('CLUSTER', 'FAILOVER', ...mode);
      await waitUntil(async () => (await getPrimary(key)) === replica);
      return replica;
    },
  };
}

async function beginMigration(slot, from, to, primaries) {
  await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
  await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);

  /** Moves the named key, or any. Resolves with its name, or undefined when none is left. */
  async function moveKey(name) {
    const key = name ?? (await from.call('CLUSTER', 'GETKEYSINSLOT', slot, 1))[0];
    if (key === undefined) return undefined;
    const auth = to.password ? ['AUTH', to.password] : [];
    await from.call('MIGRATE', to.host, to.port, '', 0, 10_000, ...auth, 'KEYS', key);
    return key;
  }

  async function finish() {
    while ((await moveKey()) !== undefined);
    // The new owner is updated first, or the two would redirect to each other.
    for (const server of new Set([to, from, ...primaries])) {
      await server.call('CLUSTER', 'SETSLOT', slot, 'NODE', to.id);
    }
    return to;
  }

  return { slot, from, to, moveKey, finish };
}
