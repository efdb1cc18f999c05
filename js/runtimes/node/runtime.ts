// Node, Deno and Bun, which share `node:net`. Only the driver's timer keeps the process alive.

import { Buffer } from 'node:buffer';
import { setImmediate } from 'node:timers';
import base64 from '#wasm-base64-file';
import type { Runtime } from '../../api/runtime.js';
import { InstancePool } from '../../driver/instance.js';
import { dialNodeSocket } from '../../transports/node-socket.js';

declare const Deno: { refTimer(id: number): void; unrefTimer(id: number): void };

export const nodeRuntime: Runtime = {
  instances: new InstancePool(() => new WebAssembly.Module(Buffer.from(base64, 'base64')), 1),
  dial: dialNodeSocket,
  hasProcess: true,
  defer: setImmediate,
  isDeferFast: true,
  setTimerRef(timer, hasRef) {
    if (typeof timer === 'number') (hasRef ? Deno.refTimer : Deno.unrefTimer)(timer);
    else (timer as NodeJS.Timeout)[hasRef ? 'ref' : 'unref']();
  },
};
