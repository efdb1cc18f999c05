// Formats the library's errors for the command line, whose options differ from the library's.
import type { Remedy } from '#bindings';
import { getEngineError } from '../driver/errors.js';

/** By `Remedy.apiName`. A remedy whose option or method has no entry here is omitted. */
const CLI_REMEDIES: Record<string, string> = {
  wait: 'raise --wait',
  ttl: 'raise --ttl',
  prefix: 'set --prefix',
  replicas: 'lower --replicas and accept that a failover can lose a lock',
  password: 'set LEASEHOLD_PASSWORD',
  sentinels: 'add --sentinel NAME',
  name: 'check --sentinel',
};

/** `remedy` is undefined if the error has none that a user of the command can apply. */
export function describeError(error: Error): { problem: string; remedy: string | undefined } {
  const { problem, remedies } = getEngineError(error) ?? { problem: error.message, remedies: [] };
  return { problem, remedy: joinAlternatives(remedies.flatMap(translateRemedy)) };
}

export function formatError(error: Error): string {
  const { problem, remedy } = describeError(error);
  return remedy ? `${problem}; ${remedy}` : problem;
}

function translateRemedy({ text, apiName }: Remedy): string | [] {
  return apiName ? (CLI_REMEDIES[apiName] ?? []) : text;
}

function joinAlternatives(texts: string[]): string | undefined {
  return texts.length > 1 ? `${texts.slice(0, -1).join(', ')}, or ${texts.at(-1)}` : texts[0];
}
