// Browsers, and any runtime that has WebSockets but no TCP.

import base64 from '#wasm-base64';
import type { Runtime } from '../../api/runtime.js';
import { InstancePool } from '../../driver/instance.js';

const NO_TCP_MESSAGE =
  'this runtime has no TCP sockets; use a ws:// or wss:// bridge, or pass `transport`';

export const browserRuntime: Runtime = {
  instances: new InstancePool(() => new WebAssembly.Module(Uint8Array.fromBase64(base64)), 1),
  dial() {
    throw new Error(NO_TCP_MESSAGE);
  },
  checkProfile: () => NO_TCP_MESSAGE,
  // A timer would be throttled to once a second in a hidden tab.
  defer(task) {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      task();
    };
    port2.postMessage(undefined);
  },
};
