// A socket over web streams, for users' own transports.

import { noop } from '../noop.js';
import type { Connection, Transport } from '../types.js';
import type { Dial } from './socket.js';

export function createStreamDial(transport: Transport): Dial {
  return (server, events) => {
    let write: ((bytes: Uint8Array) => void) | undefined;
    let disconnect: (() => Promise<unknown>) | undefined;
    let isClosed = false;
    const close = () => {
      isClosed = true;
      disconnect?.().catch(noop);
    };
    const runReadLoop = async (connection: Connection & { close?(): unknown }) => {
      const reader = (connection.readable as ReadableStream<Uint8Array>).getReader();
      const writer = (connection.writable as WritableStream<Uint8Array>).getWriter();
      if (connection.close) {
        // A runtime's own socket, whose reader reports any failure. A Worker's stays open if its
        // streams are aborted, and never frees what awaits a write when the request ends.
        write = (bytes) => writer.write(bytes.slice()).catch(noop);
        disconnect = async () => connection.close?.();
      } else {
        write = (bytes) => writer.write(bytes.slice()).catch(events.close);
        disconnect = () => Promise.all([reader.cancel(), writer.abort()]);
      }
      if (isClosed) return close();
      events.open();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        if (!ArrayBuffer.isView(next.value)) throw new TypeError('the transport must give bytes');
        events.data(next.value);
      }
      events.close();
    };
    Promise.resolve(transport(server)).then(runReadLoop).catch(events.close);
    return { write: (bytes) => write?.(bytes), close };
  };
}
