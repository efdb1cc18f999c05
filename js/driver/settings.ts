// A client's validated configuration.
import type { Address, ClientOptions, TlsOptions } from '../types.js';

/** How to connect and authenticate to a server. The engine refers to a profile by its index. */
export interface Profile {
  /** The configured address, which is not passed to `mapAddress`. */
  address?: Address;
  /** A bridge's URL, for `ws:` and `wss:`. */
  webSocket?: string;
  tls?: TlsOptions;
  username?: string;
  password?: ClientOptions['password'];
}

export interface Settings extends Pick<ClientOptions, 'transport' | 'mapAddress' | 'onEvent'> {
  /** The fields of the engine's `Config` that override its defaults. */
  engine: Record<string, unknown>;
  profiles: Profile[];
  prefix: string;
  /** The servers and databases in canonical form; empty for `memory:`. */
  identity: string;
}
