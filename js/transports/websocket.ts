// A socket through a WebSocket-to-TCP bridge, such as websockify.
import type { Socket, SocketEvents } from './socket.js';

export function dialWebSocket(url: string, events: SocketEvents): Socket {
  const socket = new WebSocket(url);
  socket.binaryType = 'arraybuffer';
  socket.addEventListener('open', () => events.open());
  socket.addEventListener('message', ({ data }) => {
    if (typeof data === 'string')
      events.close(new Error('the bridge sent text, and must send binary frames'));
    else events.data(new Uint8Array(data));
  });
  // The runtime's own message adds little, and may include a secret from the URL.
  socket.addEventListener('error', () => events.close(new Error('the WebSocket failed')));
  socket.addEventListener('close', () => events.close());
  return { write: (bytes) => socket.send(bytes.slice()), close: () => socket.close() };
}
