// Validates a client's options, and divides them between the engine and the driver.

import type { Profile, Settings } from '../driver/settings.js';
import type { ClientOptions, TlsOptions } from '../types.js';
import {
  createArgumentError,
  validateBoolean,
  validateDuration,
  validateFunction,
  validateInteger,
  validateName,
  validateObject,
  validateString,
  validateTtl,
  validateWait,
} from '../validation.js';
import type { Runtime } from './runtime.js';
import { formatIdentity, parseTarget } from './target.js';

const ENGINE_OPTIONS: Record<string, (label: string, value: unknown) => unknown> = {
  prefix: (label, value) => (value === '' ? '' : validateName(label, value)),
  ttl: (_, value) => validateTtl(value),
  wait: (label, value) => validateWait(label, value, 0),
  timeout: validateDuration,
  connectTimeout: validateDuration,
  poolSize: (label, value) => validateInteger(label, value, 1, 64),
  replicas: parseReplicas,
  replicaTimeout: validateDuration,
  waitForDisk: validateBoolean,
  restartGuard: validateBoolean,
  evictionGuard: validateBoolean,
};
const CALLBACK_OPTIONS = ['transport', 'mapAddress', 'onEvent'] as const;
const CLIENT_OPTIONS = [
  ...Object.keys(ENGINE_OPTIONS),
  'tls',
  'username',
  'password',
  ...CALLBACK_OPTIONS,
];
/** The idle timeout of a socket that keeps the process alive. */
const SHORT_IDLE_TIMEOUT = 1000;

export function parseSettings(
  runtime: Runtime,
  target: unknown,
  rawOptions: unknown = {},
): Settings {
  const options = validateObject('options', rawOptions, CLIENT_OPTIONS) as ClientOptions;
  const { username, password, transport, mapAddress, onEvent } = options;
  for (const key of CALLBACK_OPTIONS)
    if (options[key] !== undefined) validateFunction(key, options[key]);
  if (username !== undefined) validateString('username', username);
  if (password !== undefined && typeof password !== 'function')
    validateString('password', password);
  const { servers, profiles } = parseTarget(target, {
    tls: parseTls(options.tls),
    username: username || undefined,
    password: password || undefined,
  });
  for (const profile of profiles) validateProfile(runtime, profile, transport !== undefined);

  const engine: Settings['engine'] = {
    ...runtime.engineConfig,
    servers,
    events: onEvent !== undefined,
  };
  if (runtime.hasProcess && (transport || profiles.some(({ webSocket }) => webSocket))) {
    engine.idleTimeout = SHORT_IDLE_TIMEOUT;
  }
  for (const [key, parse] of Object.entries(ENGINE_OPTIONS)) {
    const value = options[key as keyof ClientOptions];
    if (value !== undefined) engine[key] = parse(key, value);
  }
  return {
    engine,
    profiles,
    prefix: options.prefix ?? '',
    identity: servers
      .map((member) => `${formatIdentity(member)}/${member.database}`)
      .sort()
      .join(' '),
    transport,
    mapAddress,
    onEvent,
  };
}

function parseReplicas(label: string, value: unknown) {
  if (value === 'all' || value === 'any') return value;
  if (value === 'none') return 0;
  if (typeof value === 'number') return validateInteger(label, value, 0, 1000);
  throw createArgumentError("replicas must be 'all', 'any', 'none' or a number");
}

function parseTls(tls: unknown): TlsOptions | undefined {
  if (tls === undefined || tls === false) return undefined;
  if (tls === true) return {};
  const options = validateObject('tls', tls, [
    'ca',
    'cert',
    'key',
    'passphrase',
    'servername',
    'rejectUnauthorized',
  ]);
  if (options.rejectUnauthorized !== undefined)
    validateBoolean('tls.rejectUnauthorized', options.rejectUnauthorized);
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}

function validateProfile(runtime: Runtime, profile: Profile, hasTransport: boolean): void {
  if (profile.webSocket === undefined) {
    const message = hasTransport ? undefined : runtime.checkProfile?.(profile);
    if (message) throw createArgumentError(message);
  } else if (profile.tls) {
    throw createArgumentError('`tls` cannot be honoured over a WebSocket; use a wss:// URL');
  } else if (hasTransport) {
    throw createArgumentError('`transport` replaces the WebSocket; give it a redis:// URL');
  }
}
