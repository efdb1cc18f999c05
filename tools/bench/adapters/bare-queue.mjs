// Not a usable lock: a minimal wait queue on the server, with no expiry, cancellation or recovery.
// It measures the limit of a contended lock or semaphore, at 8 commands per grant.
//
// KEYS[1] counts the holders and waiters, and KEYS[2] lists the waiters. A waiter blocks on a list
// of its own, to which the release script pushes the grant.

const ACQUIRE_SCRIPT = `
if redis.call('incr', KEYS[1]) > tonumber(ARGV[1]) then return redis.call('rpush', KEYS[2], ARGV[2]) end
return redis.call('rpush', ARGV[2], 'granted')`;
const RELEASE_SCRIPT = `
redis.call('decr', KEYS[1])
local waiter = redis.call('lpop', KEYS[2])
if waiter then redis.call('rpush', waiter, 'granted') end
return 'released'`;

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

// All arguments are ASCII.
const encodeCommand = (...args) =>
  `*${args.length}\r\n${args.map((arg) => `$${arg.length}\r\n${arg}\r\n`).join('')}`;
const encodeScriptCall = (script, name, ...args) =>
  encodeCommand('EVAL', script, '2', `${name}:count`, `${name}:queue`, ...args);

/** One task's client. `read()` resolves with `{ value, done }`, as a stream's reader does. */
function createClient({ write, read }, permits) {
  const grantKey = crypto.randomUUID();
  async function sendCommands(commands, expectedSuffix) {
    write(encoder.encode(commands));
    for (let reply = ''; !reply.endsWith(expectedSuffix);) {
      const { value, done } = await read();
      if (done) throw new Error('the server closed the connection');
      reply += decoder.decode(value);
      if (/^-/m.test(reply)) throw new Error(`the server replied ${reply}`);
    }
  }
  return {
    async acquire(name) {
      const enqueue = encodeScriptCall(ACQUIRE_SCRIPT, name, `${permits}`, grantKey);
      await sendCommands(enqueue + encodeCommand('BLPOP', grantKey, '0'), 'granted\r\n');
      return name;
    },
    release: (name) => sendCommands(encodeScriptCall(RELEASE_SCRIPT, name), 'released\r\n'),
  };
}

export async function open({ urls, permits }) {
  const { connect } = await import('node:net');
  const { hostname: host, port } = new URL(urls[0]);
  const socket = connect({ host, port: Number(port), noDelay: true });
  const chunks = socket[Symbol.asyncIterator]();
  const connection = { write: (bytes) => socket.write(bytes), read: () => chunks.next() };
  return { ...createClient(connection, permits), close: () => socket.destroy() };
}

export async function createRequestHandler({ urls, permits }) {
  const { connect } = await import('cloudflare:sockets');
  const { host } = new URL(urls[0]);
  return async (name, criticalSection) => {
    const socket = connect(host);
    const [writer, reader] = [socket.writable.getWriter(), socket.readable.getReader()];
    const connection = { write: (bytes) => writer.write(bytes), read: () => reader.read() };
    const client = createClient(connection, permits);
    await client.acquire(name);
    await criticalSection();
    await client.release(name);
  };
}
