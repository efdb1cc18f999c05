// Proxies a cluster's bus, so that one node can be isolated in both directions.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { listenOnFreePort } from '../../support/ports.mjs';
import { mapConcurrently } from '../../support/server-group.mjs';
import { waitUntil } from '../../support/wait.mjs';

const BUS_PORT_OFFSET = 10_000;
/** The byte range of the sender's node id in a bus message header. */
const SENDER_ID_RANGE = [40, 80];

/** Resolves with `{ isolate(server), heal(), stop() }` once all bus traffic is relayed. */
export async function startBusRelay(servers) {
  const links = new Set();
  let isolated;
  const closeIsolatedLinks = () => {
    for (const link of links) if (isolated && link.nodeIds.includes(isolated.id)) link.close();
  };

  function relayConnection(server, inbound) {
    const outbound = connect({
      host: server.host,
      port: server.port + BUS_PORT_OFFSET,
      noDelay: true,
    });
    const close = () => {
      links.delete(link);
      inbound.destroy();
      outbound.destroy();
    };
    const link = { nodeIds: [server.id], close };
    links.add(link);
    for (const socket of [inbound, outbound]) socket.on('error', close).on('close', close);
    inbound.once('data', (firstChunk) => {
      link.nodeIds.push(firstChunk.toString('latin1', ...SENDER_ID_RANGE));
      closeIsolatedLinks();
      if (!links.has(link)) return;
      outbound.write(firstChunk);
      inbound.pipe(outbound).pipe(inbound);
    });
  }

  const listeners = await mapConcurrently(servers, (server) =>
    listenOnFreePort(async (port) => {
      const listener = createServer({ noDelay: true }, (socket) => relayConnection(server, socket));
      await once(listener.listen(port, server.host), 'listening');
      await server.call('CONFIG', 'SET', 'cluster-announce-bus-port', port);
      await server.call('CONFIG', 'REWRITE');
      return listener;
    }),
  );
  const getConnectedPairs = () =>
    new Set([...links].filter(({ nodeIds }) => nodeIds[1]).map(({ nodeIds }) => `${nodeIds}`));
  await waitUntil(() => getConnectedPairs().size === servers.length * (servers.length - 1));

  return {
    isolate(server) {
      isolated = server;
      closeIsolatedLinks();
    },
    heal() {
      isolated = undefined;
    },
    stop() {
      for (const listener of listeners) listener.close();
      for (const link of links) link.close();
    },
  };
}
