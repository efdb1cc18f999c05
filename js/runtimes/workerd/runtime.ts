// Cloudflare Workers and Durable Objects.

import { waitUntil } from 'cloudflare:workers';
import wasmModule from '#wasm-module';
import type { Runtime } from '../../api/runtime.js';
import { InstancePool } from '../../driver/instance.js';
import { noop } from '../../noop.js';
import { dialWorkerSocket } from '../../transports/workerd-socket.js';
import { MemoryProvider, RequestProvider } from './request-provider.js';

/** An instance takes 1 ms to create and 200 kB, which is too much for each request. */
const ENGINES_PER_INSTANCE = 64;

export const workerdRuntime: Runtime = {
  instances: new InstancePool(() => wasmModule, ENGINES_PER_INSTANCE),
  dial: dialWorkerSocket,
  checkProfile({ address, tls = {} }) {
    if (address?.port === 0) return 'Workers have no Unix sockets';
    const { rejectUnauthorized, ...otherOptions } = tls;
    const [option] = Object.keys(rejectUnauthorized ? otherOptions : tls);
    return (
      option &&
      `tls.${option} cannot be honoured: Workers trust only public authorities, verify the URL's host, and send no client certificate`
    );
  },
  // An open socket keeps a Durable Object awake, and billed.
  engineConfig: { idleTimeout: 5000, frozenClock: true },
  defer: (task) => void setTimeout(task, 0),
  // Inside a Durable Object's `blockConcurrencyWhile`.
  blocksOlderTimers: true,
  waitUntil: (work) => waitUntil(work.catch(noop)),
  createProvider: (createDriver, isInMemory) =>
    new (isInMemory ? MemoryProvider : RequestProvider)(createDriver),
};
