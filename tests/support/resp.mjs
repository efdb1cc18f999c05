// A RESP2 client that shares no code with the product, to inspect servers independently.
import { once } from 'node:events';
import { connect } from 'node:net';

export function encodeCommand(args) {
  const parts = args.map(String).map((arg) => `$${Buffer.byteLength(arg)}\r\n${arg}\r\n`);
  return `*${args.length}\r\n${parts.join('')}`;
}

/** Returns a function from the next bytes of a stream to the values that they complete. */
export function createDecoder() {
  let pending = Buffer.alloc(0);
  return (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    const values = [];
    for (let next = decodeValue(pending, 0); next; next = decodeValue(pending, 0)) {
      values.push(next.value);
      pending = pending.subarray(next.end);
    }
    return values;
  };
}

/** The value at `start` and the offset of its `end`, or undefined if it is incomplete. */
export function decodeValue(bytes, start) {
  const lineEnd = bytes.indexOf('\r\n', start);
  if (lineEnd < 0) return undefined;
  const type = String.fromCharCode(bytes[start]);
  const line = bytes.toString('utf8', start + 1, lineEnd);
  const number = Number(line);
  let end = lineEnd + 2;
  if (type === '+') return { value: line, end };
  if (type === '-') return { value: new Error(line), end };
  if (!':$*'.includes(type) || !Number.isInteger(number)) {
    throw new Error(`Not RESP2: ${type}${line}`);
  }
  if (type === ':') return { value: number, end };
  if (number < 0) return { value: null, end };
  if (type === '$') {
    if (bytes.length < end + number + 2) return undefined;
    return { value: bytes.toString('utf8', end, end + number), end: end + number + 2 };
  }
  const value = [];
  while (value.length < number) {
    const item = decodeValue(bytes, end);
    if (!item) return undefined;
    value.push(item.value);
    end = item.end;
  }
  return { value, end };
}

/**
 * Connects to `{ host, port }` or `{ path }`. `call` rejects on an error reply; `onMessage` gets
 * replies with no pending command, as after SUBSCRIBE or MONITOR.
 */
export async function openConnection({ host, port, path, password }, onMessage) {
  const socket = connect({ host, port, path, noDelay: true });
  await once(socket, 'connect');
  const pendingCalls = [];
  const read = createDecoder();
  let failure = new Error('The connection is closed');
  socket.on('data', (chunk) => {
    for (const value of read(chunk)) {
      const caller = pendingCalls.shift();
      if (!caller) onMessage?.(value);
      else if (value instanceof Error) caller.reject(value);
      else caller.resolve(value);
    }
  });
  socket.on('error', (error) => {
    failure = error;
  });
  socket.on('close', () => {
    for (const caller of pendingCalls.splice(0)) caller.reject(failure);
  });
  const close = () => void socket.destroy();
  const call = (...args) =>
    new Promise((resolve, reject) => {
      if (socket.destroyed) return reject(failure);
      pendingCalls.push({ resolve, reject });
      socket.write(encodeCommand(args));
    });
  try {
    if (password) await call('AUTH', password);
  } catch (error) {
    close();
    throw error;
  }
  return { call, close };
}
