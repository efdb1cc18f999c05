// Parses a target into the engine's servers and the profiles for connecting to them.
// No message here quotes a URL, since it may hold a password.

import type { Profile } from '../driver/settings.js';
import type { Address } from '../types.js';
import {
  createArgumentError,
  createValueError,
  validateInteger,
  validateList,
  validateName,
  validateObject,
} from '../validation.js';

/** The engine's `Servers`. */
export interface Servers {
  endpoints: { address: Address; profile: number }[];
  sentinelName?: string;
  cluster: boolean;
  profile: number;
  database: number;
}

export interface ParsedTarget {
  /** Empty for `memory:`. */
  servers: Servers[];
  profiles: Profile[];
}

type Overrides = Pick<Profile, 'tls' | 'username' | 'password'>;
type ParsedUrl = Profile & { address: Address; database: number };

const SCHEMES = ['redis:', 'rediss:', 'valkey:', 'valkeys:', 'unix:', 'ws:', 'wss:'];
const ENCODING_HINT = 'special characters in a password must be percent-encoded';

export function parseTarget(target: unknown, overrides: Overrides): ParsedTarget {
  const profiles: Profile[] = [];
  if (isUrl(target) && /^memory:(\/\/)?$/i.test(String(target).trim()))
    return { servers: [], profiles };
  const isQuorum = typeof target === 'object' && target !== null && 'quorum' in target;
  const members = isQuorum
    ? validateList('quorum', validateObject('the target', target, ['quorum']).quorum)
    : [target];
  const servers = members.map((member) => parseServers(member, overrides, profiles));
  const identities = servers.map(formatIdentity);
  const duplicate = identities.find((identity, index) => identities.indexOf(identity) !== index);
  if (duplicate)
    throw createArgumentError(
      `the quorum lists ${duplicate} twice; its servers must be independent`,
    );
  return { servers, profiles };
}

/** Returns a canonical string for a set of servers. */
export function formatIdentity({ endpoints, sentinelName }: Servers): string {
  const addresses = endpoints.map(({ address }) => `${address.host}:${address.port}`).sort();
  return `${sentinelName ? `${sentinelName} at ` : ''}${addresses.join()}`;
}

function isUrl(value: unknown): value is string | URL {
  return typeof value === 'string' || value instanceof URL;
}

function parseServers(target: unknown, overrides: Overrides, profiles: Profile[]): Servers {
  const addProfile = (profile: Profile) => profiles.push(profile) - 1;
  const { urls, sentinelName, cluster, database } = parseGroup(target);
  const parsed = urls.map((url) => parseUrl(url, sentinelName ? 26379 : 6379));
  const first = parsed[0] as ParsedUrl;
  const endpoints = parsed.map((server) => ({
    address: server.address,
    profile: addProfile(applyOverrides(server, sentinelName ? { tls: overrides.tls } : overrides)),
  }));
  if (cluster && parsed.some((server) => ![0, first.database].includes(server.database)))
    throw createArgumentError(
      "a cluster's URLs name different databases; give it in the first URL",
    );
  const discovered = sentinelName ? { tls: first.tls, webSocket: first.webSocket } : first;
  return {
    endpoints,
    sentinelName,
    cluster,
    profile: addProfile(applyOverrides(discovered, overrides)),
    database: database ?? first.database,
  };
}

function applyOverrides(profile: Profile, { tls, username, password }: Overrides): Profile {
  return {
    ...profile,
    tls: tls ?? profile.tls,
    username: username ?? profile.username,
    password: password ?? profile.password,
  };
}

function parseGroup(target: unknown) {
  if (isUrl(target)) return { urls: [target], cluster: false };
  if (typeof target !== 'object' || target === null || Array.isArray(target)) {
    throw createValueError(
      'the target',
      'a URL such as redis://localhost:6379, or { sentinels, name }, { cluster } or { quorum }',
      target,
    );
  }
  if ('cluster' in target) {
    return {
      urls: validateList('cluster', validateObject('the target', target, ['cluster']).cluster),
      cluster: true,
    };
  }
  if (!('sentinels' in target)) {
    throw createArgumentError(
      'the target must be a URL such as redis://localhost:6379, or have `sentinels`, `cluster` or (at the top) `quorum`',
    );
  }
  const { sentinels, name, database } = validateObject('the target', target, [
    'sentinels',
    'name',
    'database',
  ]);
  return {
    urls: validateList('sentinels', sentinels),
    sentinelName: validateName("the primary's name", name),
    cluster: false,
    database: database === undefined ? undefined : validateInteger('database', database, 0),
  };
}

function parseUrl(value: unknown, defaultPort: number): ParsedUrl {
  const text = isUrl(value) ? String(value).trim() : '';
  if (text === '')
    throw createValueError(
      'a server',
      'a URL such as redis://localhost:6379',
      isUrl(value) ? '' : value,
    );
  if (!SCHEMES.some((scheme) => text.toLowerCase().startsWith(`${scheme}/`))) {
    throw createArgumentError(`a server's URL must start with one of ${SCHEMES.join('//, ')}//`);
  }
  if (/^unix:\/\/[^/]*@/i.test(text))
    throw createArgumentError('a unix: URL cannot hold a login; pass `username` and `password`');
  if (!URL.canParse(text))
    throw createArgumentError(`the URL is malformed: check its host and port; ${ENCODING_HINT}`);
  const url = new URL(text);
  if (url.hash || (url.pathname.includes('@') && url.protocol !== 'unix:'))
    throw createArgumentError(`the URL is malformed: ${ENCODING_HINT}`);
  const credentials = {
    username: decodeComponent(url.username),
    password: decodeComponent(url.password),
  };
  const queryDatabase = url.searchParams.get('db');
  if (queryDatabase !== null) url.searchParams.delete('db');
  if (url.protocol.startsWith('ws')) {
    const address = {
      host: parseHost(url) + url.pathname.replace(/^\/$/, ''),
      port: Number(url.port || (url.protocol === 'ws:' ? 80 : 443)),
    };
    return {
      ...credentials,
      address,
      webSocket: url.origin + url.pathname + url.search,
      database: parseDatabase(queryDatabase),
    };
  }
  if (url.search)
    throw createArgumentError(
      `the only query parameter that a URL may have is db; settings go in the options, and ${ENCODING_HINT}`,
    );
  if (url.protocol === 'unix:') {
    if (url.host || url.pathname.length < 2)
      throw createArgumentError('a unix: URL needs an absolute path, as in unix:///run/redis.sock');
    return {
      address: { host: decodeComponent(url.pathname) as string, port: 0 },
      database: parseDatabase(queryDatabase),
    };
  }
  if (!url.hostname || url.port === '0')
    throw createArgumentError(
      'the URL needs a host and a port above 0, as in redis://localhost:6379',
    );
  return {
    ...credentials,
    address: { host: parseHost(url), port: Number(url.port || defaultPort) },
    tls: url.protocol === 'rediss:' || url.protocol === 'valkeys:' ? {} : undefined,
    database: parseDatabase(url.pathname.replaceAll(/^\/|\/$/g, '') || queryDatabase),
  };
}

function parseHost(url: URL): string {
  return (decodeComponent(url.hostname) as string).toLowerCase().replace(/^\[(.*)\]$/, '$1');
}

function parseDatabase(text: string | null): number {
  if (text !== null && !/^\d{1,9}$/.test(text))
    throw createArgumentError(
      "the URL's database must be a whole number, as in redis://localhost/2",
    );
  return Number(text);
}

function decodeComponent(part: string): string | undefined {
  try {
    return decodeURIComponent(part) || undefined;
  } catch {
    throw createArgumentError('the URL has a % that starts no escape; write it as %25');
  }
}
