// Starts the servers of one case, and a route to them for each library.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { startProxy } from '../../tests/support/proxy.mjs';
import { ProxyStream } from '../../tests/support/proxy-stream.mjs';
import { startRedis } from '../../tests/support/redis.mjs';
import { startCluster, startQuorum, startReplicated } from '../../tests/support/topologies.mjs';

const wrapSingleServer = (server) => ({ servers: [server], stop: () => server.stop() });

const TOPOLOGIES = {
  standalone: () => startRedis().then(wrapSingleServer),
  tls: () => startRedis({ tls: true }).then(wrapSingleServer),
  replica: () => startReplicated({ replicas: 1 }),
  cluster: () => startCluster({ primaries: 3, nodeTimeout: 15_000 }),
  quorum: () => startQuorum(3),
};

// Only delays: the counting proxy parses every command, and would be the bottleneck at full rate.
async function startDelayProxy({ host, port }, roundTripMs) {
  const relay = (from, to, delay) => {
    const stream = new ProxyStream(to, () => ({ delay }));
    from.on('data', (chunk) => stream.push(chunk)).on('close', () => stream.end());
    from.on('error', () => stream.abort());
  };
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host, port, noDelay: true });
    // The whole delay is in one direction, because timers have a resolution of 1 ms.
    relay(client, server, roundTripMs);
    relay(server, client, 0);
  });
  await once(listener.listen(0, host), 'listening');
  return { url: `redis://${host}:${listener.address().port}`, stop: () => listener.close() };
}

async function readCounters(servers, proxy) {
  const counters = {
    commands: proxy?.commands?.length,
    roundTrips: proxy?.roundTrips,
    // Unlike `commands`, this includes the commands inside scripts.
    executedCommands: 0,
    cpuMicros: 0,
    expiriesSet: 0,
  };
  for (const info of await Promise.all(servers.map((server) => server.getInfo('all')))) {
    counters.executedCommands += Number(info.total_commands_processed);
    counters.cpuMicros += (Number(info.used_cpu_user) + Number(info.used_cpu_sys)) * 1e6;
    for (const calls of [info.cmdstat_pexpire, info.cmdstat_pexpireat]) {
      counters.expiriesSet += Number(/calls=(\d+)/.exec(calls)?.[1] ?? 0);
    }
  }
  return counters;
}

export async function startServers({ topology, delay, countsCommands }) {
  const { servers, stop } = await TOPOLOGIES[topology]();
  const proxies = [];
  return {
    // One proxy per library, so that one library's idle traffic is not counted for another.
    async createRoute() {
      let proxy;
      if (countsCommands) proxy = await startProxy(servers[0]);
      else if (delay) proxy = await startDelayProxy(servers[0], delay);
      if (proxy) proxies.push(proxy);
      return {
        urls: (proxy ? [proxy] : servers).map(({ url }) => url),
        ca: servers[0].certificates?.ca.cert,
        readCounters: () => readCounters(servers, proxy),
      };
    },
    async stop() {
      for (const proxy of proxies) proxy.stop();
      await stop();
    },
  };
}
