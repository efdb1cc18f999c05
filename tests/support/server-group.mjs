// The code that all topologies share.
import { LOOPBACK } from './ports.mjs';
import { startProxy } from './proxy.mjs';
import { startRedis } from './redis.mjs';
import { waitUntil } from './wait.mjs';

/**
 * Resolves with `{ servers, getReplicationLink, stop }` and the fields that `build(group)` returns.
 * Stops the servers if `build` throws.
 */
export async function buildTopology({ proxied = false, ...serverOptions }, build) {
  const group = new ServerGroup(proxied, serverOptions);
  try {
    const additions = await build(group);
    await mapConcurrently(group.servers, (server) => server.waitForMinUptime());
    return {
      servers: group.servers,
      getReplicationLink: (replica) => group.getReplicationLink(replica),
      stop: () => group.stop(),
      ...additions,
    };
  } catch (error) {
    await group.stop();
    throw error;
  }
}

/** The endpoint that `server` announces to clients and other servers: its proxy, if any. */
export function getAnnouncedEndpoint(server) {
  return server.proxy ?? server;
}

export function filterRunning(servers) {
  return servers.filter((server) => server.state === 'running');
}

/** Calls `action` on all `items` concurrently. */
export function mapConcurrently(items, action) {
  return Promise.all(items.map(action));
}

/** Resolves when `count` replicas have acknowledged a new write, which leaves no key behind. */
export async function waitForReplication(primary, count) {
  let attempt = 0;
  await waitUntil(async () => {
    const connection = await primary.connect();
    try {
      // A cluster node serves only some keys, so each attempt takes another.
      const key = `replication-check:${attempt++}`;
      await connection.call('SET', key, 1);
      await connection.call('DEL', key);
      // A write made before the first replica connects has offset 0, which any replica satisfies.
      if ((await connection.call('WAIT', count, 100)) < count) return false;
      const info = await connection.call('INFO', 'replication');
      return (info.match(/state=online,offset=[1-9]/g) ?? []).length >= count;
    } finally {
      connection.close();
    }
  });
}

class ServerGroup {
  /** The servers that hold data. */
  servers = [];
  #proxied;
  #options;
  #resources = [];
  #links = new Map();

  constructor(proxied, options) {
    this.#proxied = proxied;
    this.#options = options;
  }

  addResource(stoppable) {
    this.#resources.push(stoppable);
    return stoppable;
  }

  /** Adds `count` servers. `configure(port, announcedPort)` gives their own config lines. */
  async addServers(count, configure = () => []) {
    const added = [];
    while (added.length < count) {
      const proxy = this.#proxied
        ? this.addResource(await startProxy({ host: LOOPBACK }))
        : undefined;
      const config = (port) => [
        `replica-announce-port ${proxy?.port ?? port}`,
        ...configure(port, proxy?.port ?? port),
        ...(this.#options.config ?? []),
      ];
      const server = this.addResource(
        await startRedis({ ...this.#options, config, skipUptimeWait: true }),
      );
      proxy?.setUpstream(server);
      server.proxy = proxy;
      added.push(server);
    }
    this.servers.push(...added);
    return added;
  }

  getReplicationLink(replica) {
    if (!this.#proxied)
      throw new Error('getReplicationLink() needs a topology started with { proxied: true }');
    if (!this.#links.has(replica)) this.#links.set(replica, this.#createLink(replica));
    return this.#links.get(replica);
  }

  async stop() {
    await mapConcurrently(this.#resources, (stoppable) => stoppable.stop());
  }

  // A replica names its port when it connects, whichever server is its primary by then.
  #createLink(replica) {
    const handshake = new RegExp(
      `^REPLCONF .*listening-port ${getAnnouncedEndpoint(replica).port}\\b`,
      'i',
    );
    const scopes = this.servers.map((server) => server.proxy.matchConnections(handshake));
    const applyToAll = (action) => void scopes.map(action);
    return {
      stall: () => applyToAll((faults) => faults.blackHole()),
      delay: (ms) => applyToAll((faults) => faults.delay(ms)),
      cut() {
        applyToAll((faults) => faults.refuse());
        applyToAll((faults) => faults.reset());
      },
      restore: () => applyToAll((faults) => faults.restore()),
    };
  }
}
