// A loopback server with scripted replies.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { LOOPBACK } from '../../support/ports.mjs';
import { createDecoder, encodeCommand } from '../../support/resp.mjs';

const INFO = 'run_id:abc\r\nrole:master\r\n';

export const VALID_REPLIES = {
  HELLO: encodeCommand(['proto', '3']),
  INFO: `$${INFO.length}\r\n${INFO}\r\n`,
  SELECT: '+OK\r\n',
  PING: '+PONG\r\n',
  EVAL: '*3\r\n:1000\r\n:0\r\n:0\r\n',
  HEXISTS: ':1\r\n',
  HDEL: ':1\r\n',
  PUBLISH: ':0\r\n',
};

/** A reply that starts with `prefix` and repeats `unit` until the client disconnects. */
export function repeatForever(prefix, unit) {
  const chunk = Buffer.from(unit.repeat(Math.ceil(65_536 / unit.length)));
  return (socket) => {
    const fillSocket = () => {
      while (socket.writable && socket.write(chunk));
    };
    socket.removeAllListeners('data').on('drain', fillSocket).write(prefix);
    fillSocket();
  };
}

/** `replies` maps a command name to text or a function of the socket. It may change later. */
export async function startMockServer(replies) {
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket);
    const decode = createDecoder();
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    socket.on('data', (chunk) => {
      for (const [name] of decode(chunk)) {
        const command = name.toUpperCase().replace('EVALSHA', 'EVAL');
        const reply = replies[command] ?? VALID_REPLIES[command] ?? '';
        if (typeof reply === 'function') return reply(socket);
        socket.write(reply, 'latin1');
      }
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { url: `redis://${LOOPBACK}:${server.address().port}`, sockets, stop };
}
