// Exit codes. Errors use the range of sysexits.h, which rarely collides with a command's own codes.
import { constants } from 'node:os';
import type { ErrorCode } from '../types.js';

export enum ExitCode {
  Ok = 0,
  /** `release` found nothing held, or a check of `doctor` failed. */
  Negative = 1,
  Usage = 64,
  NameConflict = 65,
  Unavailable = 69,
  Other = 70,
  Busy = 75,
  Lost = 76,
  Auth = 77,
  Unsafe = 78,
  NotExecutable = 126,
  NotFound = 127,
}

export const EXIT_CODE_BY_ERROR: Record<ErrorCode, ExitCode> = {
  INVALID_ARGUMENT: ExitCode.Usage,
  NAME_CONFLICT: ExitCode.NameConflict,
  UNAVAILABLE: ExitCode.Unavailable,
  TIMEOUT: ExitCode.Busy,
  LOST: ExitCode.Lost,
  AUTH: ExitCode.Auth,
  UNSAFE_SERVER: ExitCode.Unsafe,
  NOT_REPLICATED: ExitCode.Unsafe,
  OVERLOADED: ExitCode.Other,
  PROTOCOL: ExitCode.Other,
  SERVER: ExitCode.Other,
  CLOSED: ExitCode.Other,
};

/** The code that a shell reports for a process terminated by `signal`. */
export function getSignalExitCode(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
