// The interface that every transport implements.
import type { Address, TlsOptions } from '../types.js';

/** A socket's callbacks. None is called before `Dial` has returned. */
export interface SocketEvents {
  open(): void;
  /** `bytes` may be reused after the call. */
  data(bytes: Uint8Array): void;
  close(error?: unknown): void;
}

export interface Socket {
  /** `bytes` is a view of the engine's memory, and is valid only during the call. */
  write(bytes: Uint8Array<ArrayBuffer>): void;
  /** Requests the next `data` event. A socket without this method reads continuously. */
  read?(): void;
  close(): void;
}

export type Dial = (
  server: Address & { tls: TlsOptions | undefined },
  events: SocketEvents,
  /** The engine's `connectTimeout`, after which it ignores the result. */
  timeout: number,
) => Socket;

export function isIpAddress(host: string): boolean {
  return /^[\d.]+$|:/.test(host);
}
