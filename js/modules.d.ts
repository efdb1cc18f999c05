// Modules that tools/build/bundle.mjs or the Workers runtime supply.

declare module '#engine' {
  /** Creates a WebAssembly instance with its own glue. `schedule` must run Rust's futures later. */
  export function instantiate(
    module: WebAssembly.Module,
    schedule: (task: () => void) => void,
  ): {
    Core: typeof import('#bindings').Core;
    memory: WebAssembly.Memory;
  };
}

declare module '#wasm-base64' {
  const base64: string;
  export default base64;
}

/** As `#wasm-base64`, but in a separate file that the ESM and CommonJS bundles share. */
declare module '#wasm-base64-file' {
  const base64: string;
  export default base64;
}

declare module '#wasm-module' {
  const compiled: WebAssembly.Module;
  export default compiled;
}

declare module 'cloudflare:sockets' {
  export function connect(
    address: { hostname: string; port: number },
    options: { secureTransport: 'on' | 'off' },
  ): ReadableWritablePair<Uint8Array, Uint8Array> & {
    opened: Promise<unknown>;
    closed: Promise<void>;
    close(): Promise<void>;
  };
}

declare module 'cloudflare:workers' {
  export function waitUntil(work: Promise<unknown>): void;
}
