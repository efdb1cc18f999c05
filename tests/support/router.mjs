// A RESP2 proxy that routes each command by its first key, as Envoy does, over real servers.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { LOOPBACK } from './ports.mjs';
import { decodeValue } from './resp.mjs';

const KEYLESS_COMMANDS = /^(HELLO|INFO|WAIT|S?(UN)?SUBSCRIBE|CLUSTER|PUBSUB)$/;

export function encodeBulk(text) {
  return `$${Buffer.byteLength(text)}\r\n${text}\r\n`;
}

/**
 * @param {object[]} shards the servers behind it
 * @param {object} [options]
 * @param {Record<string, string | (() => string)>} [options.replies] raw replies, by command name
 * @param {boolean} [options.enforcesSlots] answers CROSSSLOT unless a script's keys share a hash tag
 * @param {boolean} [options.usesHashTags] false hashes the whole key
 */
export async function startRouter(shards, options = {}) {
  const { replies = {}, enforcesSlots = false, usesHashTags = true } = options;
  const sockets = new Set();
  const getTag = (key) => (usesHashTags && /\{([^}]+)\}/.exec(key)?.[1]) || key;
  const findShardIndex = (key) =>
    createHash('sha1').update(getTag(key)).digest()[0] % shards.length;
  const upstreams = shards.map(({ host, port }) => {
    const socket = connect({ host, port, noDelay: true });
    const pending = [];
    sockets.add(socket);
    readValues(socket, (bytes) => pending.shift()(bytes));
    return (bytes) =>
      new Promise((resolve) => {
        pending.push(resolve);
        socket.write(bytes);
      });
  });

  function route(bytes, [command, ...args]) {
    const name = command.toUpperCase();
    if (name in replies)
      return typeof replies[name] === 'function' ? replies[name]() : replies[name];
    if (name === 'PING') return '+PONG\r\n';
    if (KEYLESS_COMMANDS.test(name)) return `-ERR unsupported command '${name}'\r\n`;
    const keys = name.startsWith('EVAL') ? args.slice(2, 2 + Number(args[1])) : args.slice(0, 1);
    if (enforcesSlots && new Set(keys.map(getTag)).size > 1)
      return "-CROSSSLOT Keys in request don't hash to the same slot\r\n";
    return upstreams[findShardIndex(keys[0])](bytes);
  }

  const server = createServer({ noDelay: true }, (client) => {
    let written = Promise.resolve();
    sockets.add(client);
    readValues(client, (bytes, args) => {
      const reply = route(bytes, args);
      written = written.then(async () => client.write(await reply));
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    url: `redis://${LOOPBACK}:${server.address().port}`,
    findShard: (key) => shards[findShardIndex(key)],
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

function readValues(socket, onValue) {
  let input = Buffer.alloc(0);
  socket.on('error', () => {});
  socket.on('data', (chunk) => {
    input = Buffer.concat([input, chunk]);
    for (let next = decodeValue(input, 0); next; next = decodeValue(input, 0)) {
      onValue(input.subarray(0, next.end), next.value);
      input = input.subarray(next.end);
    }
  });
}
