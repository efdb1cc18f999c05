// A socket from `node:net` or `node:tls`. It does not keep the process alive.
import { Buffer } from 'node:buffer';
import { connect, type Socket as NetSocket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { type Dial, isIpAddress } from './socket.js';

/** Shared by all sockets, as the engine copies its input. */
const readBuffer = new Uint8Array(65536);

export const dialNodeSocket: Dial = ({ host, port, tls }, events) => {
  const address = port === 0 ? { path: host } : { host, port };
  let socket: NetSocket | undefined;
  let isClosed = false;
  // A new buffer for each write would cost page faults and collections. Weak, as it may be large.
  let writeBuffer: WeakRef<Buffer> | undefined;
  const attachSocket = (
    newSocket: NetSocket,
    openEvent: string,
    verify?: () => Error | undefined,
  ) => {
    socket = newSocket;
    newSocket.on(openEvent, () => {
      const identityError = verify?.();
      if (identityError) return events.close(identityError);
      if (port !== 0) newSocket.setNoDelay(true);
      newSocket.unref();
      events.open();
    });
    newSocket.on('data', events.data).on('error', events.close);
    newSocket.on('close', () => events.close()).unref();
  };
  if (tls === undefined) {
    // Reading into one buffer avoids an allocation and the stream overhead on every reply.
    const callback = (length: number, buffer: Uint8Array) => {
      events.data(buffer.subarray(0, length));
      return true;
    };
    attachSocket(connect({ ...address, onread: { buffer: readBuffer, callback } }), 'connect');
  } else {
    const options = {
      ...address,
      servername: port === 0 || isIpAddress(host) ? undefined : host,
      ...tls,
    };
    // Loaded on demand, as it takes longer than all the rest of starting up.
    import('node:tls')
      .then(({ connect, checkServerIdentity }) => {
        if (isClosed) return;
        const tlsSocket = connect(options as ConnectionOptions);
        // Without a `servername`, Bun accepts a certificate for any name.
        const verify = () => checkServerIdentity(host, tlsSocket.getPeerCertificate());
        const isUnverified =
          'Bun' in globalThis && !options.servername && options.rejectUnauthorized !== false;
        attachSocket(tlsSocket, 'secureConnect', isUnverified ? verify : undefined);
      })
      .catch(events.close);
  }
  return {
    write(bytes) {
      // While anything is queued, `writeBuffer` may be part of it.
      if (socket?.writableLength) return void socket.write(Buffer.from(bytes));
      let buffer = writeBuffer?.deref();
      if (buffer === undefined || buffer.length < bytes.length) {
        buffer = Buffer.allocUnsafe(bytes.length);
        writeBuffer = new WeakRef(buffer);
      }
      buffer.set(bytes);
      socket?.write(buffer.subarray(0, bytes.length));
    },
    close() {
      isClosed = true;
      socket?.destroy();
    },
  };
};
