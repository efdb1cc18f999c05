// Lower bound for a lock in a Worker request: one socket, one SET and one DEL.
import { connect } from 'cloudflare:sockets';

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

export function createRequestHandler({ urls, ttl }) {
  const { host } = new URL(urls[0]);
  return async (name) => {
    const socket = connect(host);
    const [writer, reader] = [socket.writable.getWriter(), socket.readable.getReader()];
    for (const [command, expected] of [
      [`SET ${name} 1 NX PX ${ttl}`, '+OK\r\n'],
      [`DEL ${name}`, ':1\r\n'],
    ]) {
      writer.write(encoder.encode(`${command}\r\n`));
      const reply = decoder.decode((await reader.read()).value);
      if (reply !== expected) throw new Error(`${command} returned ${reply}`);
    }
  };
}
