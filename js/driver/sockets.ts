// A driver's open sockets, and the choice of how to dial each.

import { isIpAddress, type Socket, type SocketEvents } from '../transports/socket.js';
import { createStreamDial } from '../transports/streams.js';
import { dialWebSocket } from '../transports/websocket.js';
import type { Address } from '../types.js';
import type { Host } from './host.js';
import type { Profile, Settings } from './settings.js';

export interface ConnectionEvents {
  open(connectionId: number, username: string | undefined, password: string | undefined): void;
  data(connectionId: number, bytes: Uint8Array): void;
  close(connectionId: number, error: unknown): void;
}

export class Sockets {
  readonly #sockets = new Map<number, Socket | undefined>();
  readonly #host: Host;
  readonly #settings: Settings;
  readonly #events: ConnectionEvents;

  constructor(host: Host, settings: Settings, events: ConnectionEvents) {
    this.#host = host;
    this.#settings = settings;
    this.#events = events;
  }

  dial(connectionId: number, address: Address, profileIndex: number, timeout: number): void {
    this.#sockets.set(connectionId, undefined);
    const profile = this.#settings.profiles[profileIndex] as Profile;
    this.#connect(connectionId, address, profile, timeout).catch((error) =>
      this.#handleError(connectionId, error),
    );
  }

  async #connect(
    connectionId: number,
    address: Address,
    profile: Profile,
    timeout: number,
  ): Promise<void> {
    // User callbacks must not run during the driver's turn.
    await undefined;
    const isDynamic = typeof profile.password === 'function';
    const password =
      typeof profile.password === 'function' ? await profile.password() : profile.password;
    if (isDynamic && typeof password !== 'string')
      throw new TypeError('the `password` function gave no string');
    if (!this.#sockets.has(connectionId)) return;
    const socket = this.#createSocket(address, profile, timeout, {
      open: () => this.#events.open(connectionId, profile.username, password),
      data: (bytes) => this.#events.data(connectionId, bytes),
      close: (error) => this.#handleError(connectionId, error),
    });
    this.#sockets.set(connectionId, socket);
  }

  #createSocket(address: Address, profile: Profile, timeout: number, events: SocketEvents): Socket {
    const { mapAddress, transport } = this.#settings;
    const configured = profile.address;
    const isConfigured = address.host === configured?.host && address.port === configured.port;
    const server = isConfigured
      ? (profile.webSocket ?? address)
      : (mapAddress?.(address) ?? address);
    if (typeof server === 'string') return dialWebSocket(server, events);
    if (profile.webSocket)
      throw new Error('`mapAddress` must give a WebSocket URL for this server');
    // Hosted clusters announce IP addresses, under a certificate for the name that was configured.
    const inheritsServername =
      configured && isIpAddress(server.host) && !isIpAddress(configured.host);
    const tls =
      profile.tls &&
      (inheritsServername ? { servername: configured.host, ...profile.tls } : profile.tls);
    const dial = transport ? createStreamDial(transport) : this.#host.dial;
    return dial({ host: server.host, port: server.port, tls }, events, timeout);
  }

  write(connectionId: number, bytes: Uint8Array<ArrayBuffer>): void {
    try {
      this.#sockets.get(connectionId)?.write(bytes);
    } catch (error) {
      this.#handleError(connectionId, error);
    }
  }

  close(connectionId: number): void {
    const socket = this.#sockets.get(connectionId);
    this.#sockets.delete(connectionId);
    socket?.close();
  }

  readAll(): void {
    for (const socket of this.#sockets.values()) socket?.read?.();
  }

  closeAll(): void {
    for (const connectionId of this.#sockets.keys()) this.close(connectionId);
  }

  #handleError(connectionId: number, error: unknown): void {
    if (!this.#sockets.has(connectionId)) return;
    this.close(connectionId);
    this.#events.close(connectionId, error);
  }
}
