#!/usr/bin/env node
// The `leasehold` command.
import { createRequire } from 'node:module';
import { LeaseholdError } from '../types.js';
import {
  type ConnectionConfig,
  type Invocation,
  parseArguments,
  readConnectionConfig,
  type Subcommand,
  splitArguments,
} from './arguments.js';
import { runDoctor } from './doctor.js';
import { formatError } from './errors.js';
import { EXIT_CODE_BY_ERROR, ExitCode } from './exit-code.js';
import { HELP } from './help.js';
import { inspectLock, listLocks, releaseLock } from './lock-commands.js';
import { Output } from './output.js';
import { runCommand } from './run.js';

type Handler = (
  invocation: Invocation,
  config: ConnectionConfig,
  output: Output,
) => Promise<number>;

const HANDLERS: Record<Subcommand, Handler> = {
  run: runCommand,
  ls: listLocks,
  inspect: inspectLock,
  release: releaseLock,
  doctor: runDoctor,
};

async function main(args: string[]): Promise<number> {
  const output = new Output(splitArguments(args)[0].includes('--json'));
  try {
    const invocation = parseArguments(args);
    if (typeof invocation === 'string') {
      const { version } = createRequire(import.meta.url)('../package.json');
      output.print(invocation === 'help' ? HELP : `${version}\n`);
      return ExitCode.Ok;
    }
    // Removes a password in --url from the process list.
    process.title = `leasehold ${invocation.subcommand} ${invocation.operand}`;
    const config = readConnectionConfig(invocation.flags, process.env);
    return await HANDLERS[invocation.subcommand](invocation, config, output);
  } catch (error) {
    if (!(error instanceof LeaseholdError)) {
      output.printError('INTERNAL', String(error));
      return ExitCode.Other;
    }
    output.printError(error.code, formatError(error));
    return EXIT_CODE_BY_ERROR[error.code];
  }
}

process.exitCode = await main(process.argv.slice(2));
