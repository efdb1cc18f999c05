// Argument validation. Each failure is an INVALID_ARGUMENT whose message names the argument.
import { LeaseholdError } from './types.js';

export const MAX_INTEGER = 2 ** 31 - 1;
const MAX_NAME_LENGTH = 4096;
const MIN_TTL = 10;

export function createArgumentError(message: string): LeaseholdError {
  return new LeaseholdError('INVALID_ARGUMENT', message);
}

/** Never includes a string, which might be a misplaced password. */
function describeValue(value: unknown): string {
  if (typeof value === 'string') return value === '' ? 'an empty string' : 'a string';
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  if (typeof value === 'function') return 'a function';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

export function createValueError(label: string, expected: string, value: unknown): LeaseholdError {
  return createArgumentError(`${label} must be ${expected}, not ${describeValue(value)}`);
}

export function validateObject(
  label: string,
  value: unknown,
  knownKeys: readonly string[],
  hint = '',
) {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw createValueError(label, 'an object', value);
  }
  for (const key in value) {
    if (!knownKeys.includes(key)) {
      throw createArgumentError(
        `unknown option ${JSON.stringify(key)}; the options here are ${knownKeys.join(', ')}${hint}`,
      );
    }
  }
  return value as Record<string, unknown>;
}

export function validateList(label: string, value: unknown): readonly unknown[] {
  if (!Array.isArray(value) || value.length === 0)
    throw createValueError(label, 'a list of one or more', value);
  return [...value];
}

export function validateName(label: string, value: unknown): string {
  if (typeof value !== 'string' || value === '')
    throw createValueError(label, 'a non-empty string', value);
  if (value.length > MAX_NAME_LENGTH) {
    throw createArgumentError(
      `${label} has ${value.length} characters, and the limit is ${MAX_NAME_LENGTH}`,
    );
  }
  // Two such names could encode to the same key.
  if (!value.isWellFormed())
    throw createArgumentError(`${label} has half of a surrogate pair in it`);
  return value;
}

export function validateInteger(
  label: string,
  value: unknown,
  min: number,
  max = MAX_INTEGER,
): number {
  if (Number.isInteger(value) && (value as number) >= min && (value as number) <= max) {
    return value as number;
  }
  throw createValueError(label, `a whole number from ${min} to ${max}`, value);
}

export function validateDuration(label: string, value: unknown, min = 1): number {
  if (typeof value === 'number' && value >= min && value <= MAX_INTEGER) return Math.ceil(value);
  throw createValueError(label, `a number of milliseconds from ${min} to ${MAX_INTEGER}`, value);
}

export function validateTtl(value: unknown): number {
  return validateDuration('ttl', value, MIN_TTL);
}

/** Accepts `Infinity`, which it converts to a finite number for the engine. */
export function validateWait(label: string, value: unknown, min: number): number {
  if (typeof value === 'number' && value >= min) {
    return Math.min(Math.ceil(value), Number.MAX_SAFE_INTEGER);
  }
  throw createValueError(label, `a number of milliseconds from ${min} to Infinity`, value);
}

export function validateBoolean(label: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw createValueError(label, 'true or false', value);
  return value;
}

export function validateString(label: string, value: unknown): string {
  if (typeof value !== 'string') throw createValueError(label, 'a string', value);
  return value;
}

export function validateFunction<T>(label: string, value: T): T {
  if (typeof value !== 'function') throw createValueError(label, 'a function', value);
  return value;
}
