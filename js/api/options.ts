// A call's options, validated and converted to the arguments of the engine.
import type { Kind } from '#bindings';
import {
  createArgumentError,
  createValueError,
  validateBoolean,
  validateDuration,
  validateInteger,
  validateName,
  validateObject,
  validateTtl,
  validateWait,
} from '../validation.js';

/** A synchronizer, as the engine identifies it. */
export interface Resource {
  readonly kind: Kind;
  readonly name: string;
  /** A semaphore's total, or 0. */
  readonly limit: number;
  /** Whether to take over an integer that has no marker. */
  readonly adopt?: boolean;
}

/** Selects the client's default for a duration. */
export const USE_DEFAULT = -1;

export interface CallOptions {
  wait: number;
  ttl: number;
  renew: boolean;
  maxHold: number;
  replicaTimeout: number;
  permits: number;
  owner: string | undefined;
  signal: AbortSignal | undefined;
}

export const LATCH_OPTIONS = ['wait', 'signal'];
export const PERMITS_OPTIONS = [...LATCH_OPTIONS, 'replicaTimeout', 'permits'];
export const LOCK_OPTIONS = [
  ...LATCH_OPTIONS,
  'ttl',
  'renew',
  'maxHold',
  'owner',
  'replicaTimeout',
];
export const SEMAPHORE_OPTIONS = [...LOCK_OPTIONS, 'permits'];

const DEFAULT_OPTIONS = parseCallOptions({}, []);

export function parseCallOptions(options: unknown, knownKeys: readonly string[]): CallOptions {
  if (options === undefined) return DEFAULT_OPTIONS;
  if (options instanceof AbortSignal) throw createArgumentError('pass the signal as { signal }');
  const { wait, ttl, renew, maxHold, replicaTimeout, permits, owner, signal } = validateObject(
    'options',
    options,
    knownKeys,
  );
  if (
    signal !== undefined &&
    typeof (signal as AbortSignal | null)?.addEventListener !== 'function'
  ) {
    throw createValueError('signal', 'an AbortSignal', signal);
  }
  return {
    wait: wait === undefined ? USE_DEFAULT : validateWait('wait', wait, 0),
    ttl: ttl === undefined ? USE_DEFAULT : validateTtl(ttl),
    renew: renew === undefined || validateBoolean('renew', renew),
    maxHold:
      maxHold === undefined || maxHold === Number.POSITIVE_INFINITY
        ? USE_DEFAULT
        : validateDuration('maxHold', maxHold),
    replicaTimeout:
      replicaTimeout === undefined
        ? USE_DEFAULT
        : validateDuration('replicaTimeout', replicaTimeout),
    permits: permits === undefined ? 1 : validateInteger('permits', permits, 1),
    owner: owner === undefined ? undefined : validateName('owner', owner),
    signal: signal as AbortSignal | undefined,
  };
}
