// A socket from `cloudflare:sockets`. It reads on demand, as each promise that the runtime
// settles or cancels costs about 5% of a request's CPU time.

import { connect } from 'cloudflare:sockets';
import { now } from '../clock.js';
import { noop } from '../noop.js';
import type { Dial } from './socket.js';

/** Enough for the replies to a handshake and an acquire, which a default reader splits. */
const READ_BYTES = 12_288;

/**
 * If a request ends in mid-dial, the runtime keeps `opened` for ever, with all that its handlers
 * refer to. So they refer to their driver only through this map, which drops timed-out dials.
 */
const pendingDials = new Map<object, { deadline: number; settle(error?: unknown): void }>();

function watchDial(opened: Promise<unknown>, timeout: number, settle: (error?: unknown) => void) {
  const time = now();
  for (const [key, { deadline }] of pendingDials) {
    if (deadline > time) break;
    pendingDials.delete(key);
  }
  const key = {};
  pendingDials.set(key, { deadline: time + timeout, settle });
  forwardResult(opened, key);
}

/** A separate function, as a closure retains its whole scope. */
function forwardResult(opened: Promise<unknown>, key: object): void {
  const forward = (error?: unknown) => {
    pendingDials.get(key)?.settle(error);
    pendingDials.delete(key);
  };
  opened.then(() => forward(), forward);
}

export const dialWorkerSocket: Dial = ({ host, port, tls }, events, timeout) => {
  const hostname = host.includes(':') ? `[${host}]` : host;
  const socket = connect({ hostname, port }, { secureTransport: tls ? 'on' : 'off' });
  const reader = socket.readable.getReader({ mode: 'byob' });
  const writer = socket.writable.getWriter();
  let buffer = new ArrayBuffer(READ_BYTES);
  let isOpen = false;
  let isReading = false;

  function read(): void {
    if (isReading || !isOpen) return;
    isReading = true;
    reader.read(new Uint8Array(buffer)).then(onRead, events.close);
  }

  function onRead({ done, value }: ReadableStreamReadResult<Uint8Array<ArrayBuffer>>): void {
    if (done) {
      events.close();
      return;
    }
    isReading = false;
    buffer = value.buffer;
    events.data(value);
  }

  socket.closed.catch(noop);
  watchDial(socket.opened, timeout, (cause) => {
    isOpen = cause === undefined;
    if (isOpen) return events.open();
    // The runtime reports both causes with the same message.
    const reason = `the connection was refused${tls ? ', or the certificate is not trusted' : ''}`;
    events.close(new Error(reason, { cause }));
  });
  return {
    read,
    write: (bytes) => void writer.write(bytes.slice()).catch(events.close),
    close: () => void socket.close().catch(noop),
  };
};
