// The engine's failures as `LeaseholdError`s, with a socket's own error as their cause.
import { CLOSED_PROBLEM, CLOSED_REMEDY, type ErrorDetails } from '#bindings';
import { LeaseholdError } from '../types.js';

export type EngineError = ErrorDetails;

/** Keeps the structured fields, which are not part of the public API, for the command line. */
const engineErrors = new WeakMap<Error, EngineError>();

/** Returns undefined if `error` did not originate in the engine. */
export function getEngineError(error: Error): EngineError | undefined {
  return engineErrors.get(error);
}

export class ErrorConverter {
  #socketError: Error | undefined;

  /** Gives the text that the engine will quote as the cause of the failures that follow. */
  describeSocketError(error: unknown): string | undefined {
    if (error === undefined) return undefined;
    this.#socketError = error instanceof Error ? error : new Error(String(error));
    return summarize(this.#socketError);
  }

  convert(engineError: EngineError): LeaseholdError {
    const { code, message, cause } = engineError;
    const isFromSocket = this.#socketError && summarize(this.#socketError) === cause;
    const error = new LeaseholdError(
      code,
      message,
      isFromSocket ? this.#socketError : cause && new Error(cause),
    );
    engineErrors.set(error, engineError);
    return error;
  }
}

export function createClosedError(): LeaseholdError {
  return new LeaseholdError('CLOSED', `${CLOSED_PROBLEM}; ${CLOSED_REMEDY}`);
}

/** Node's error for a host with several addresses has a code and no message. */
function summarize(error: Error): string {
  return error.message || String((error as { code?: unknown }).code ?? error.name);
}
