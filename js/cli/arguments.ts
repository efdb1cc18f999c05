// Parses and validates the arguments. No message quotes a value, as it may be a misplaced password.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { ClientOptions, Target } from '../types.js';
import { createArgumentError } from '../validation.js';

const STRING_OPTION = { type: 'string' } as const;
const BOOLEAN_OPTION = { type: 'boolean' } as const;

const COMMON_OPTIONS = {
  url: { type: 'string', multiple: true },
  sentinel: STRING_OPTION,
  cluster: BOOLEAN_OPTION,
  quorum: BOOLEAN_OPTION,
  prefix: STRING_OPTION,
  cacert: STRING_OPTION,
  cert: STRING_OPTION,
  key: STRING_OPTION,
  json: BOOLEAN_OPTION,
  help: { type: 'boolean', short: 'h' },
  version: BOOLEAN_OPTION,
} as const;
const RUN_OPTIONS = {
  wait: STRING_OPTION,
  ttl: STRING_OPTION,
  kind: STRING_OPTION,
  replicas: STRING_OPTION,
};
const OPTIONS = { ...COMMON_OPTIONS, ...RUN_OPTIONS, force: BOOLEAN_OPTION };

const SUBCOMMANDS = {
  run: {
    usage: 'run NAME [options] -- COMMAND [ARG...]',
    operandCounts: [1],
    options: Object.keys(RUN_OPTIONS),
  },
  ls: {
    usage: "ls ['PATTERN'], in quotes to prevent shell expansion",
    operandCounts: [0, 1],
    options: [],
  },
  inspect: { usage: 'inspect NAME', operandCounts: [1], options: [] },
  release: { usage: 'release --force NAME', operandCounts: [1], options: ['force'] },
  doctor: { usage: 'doctor', operandCounts: [0], options: [] },
} satisfies Record<string, { usage: string; operandCounts: number[]; options: string[] }>;

export type Subcommand = keyof typeof SUBCOMMANDS;
export type Flags = ReturnType<typeof parseOptions>['values'];

export interface Invocation {
  subcommand: Subcommand;
  /** The name or the pattern; empty if there is none. */
  operand: string;
  /** The arguments of `run` after `--`. */
  command: string[];
  flags: Flags;
}

/** The arguments of `connect()`. */
export interface ConnectionConfig {
  target: Target;
  options: ClientOptions;
}

/** Splits `args` at the first `--`. */
export function splitArguments(args: string[]): [ownArgs: string[], trailingArgs: string[]] {
  const index = args.indexOf('--');
  return index < 0 ? [args, []] : [args.slice(0, index), args.slice(index + 1)];
}

function parseOptions(args: string[]) {
  validateOptions(args);
  return parseArgs({ args, options: OPTIONS, allowPositionals: true });
}

export function parseArguments(args: string[]): Invocation | 'help' | 'version' {
  const [ownArgs, trailingArgs] = splitArguments(args);
  const { values: flags, positionals } = parseOptions(ownArgs);
  const [firstArg = '', ...operands] = positionals;
  // In `run NAME tool --help`, exit code 0 would falsely indicate that the tool had run.
  const lacksSeparator = firstArg === 'run' && operands.length > 1;
  if (!lacksSeparator && (flags.help || firstArg === 'help')) return 'help';
  if (!lacksSeparator && flags.version) return 'version';
  if (!Object.hasOwn(SUBCOMMANDS, firstArg)) {
    throw createArgumentError(
      `the subcommand must be one of ${Object.keys(SUBCOMMANDS).join(', ')}; see --help`,
    );
  }
  const subcommand = firstArg as Subcommand;
  const syntax = SUBCOMMANDS[subcommand];
  const command = subcommand === 'run' ? trailingArgs : [];
  if (subcommand !== 'run') operands.push(...trailingArgs);
  if (operands.some((operand) => /^(redis|valkey)s?:\/\//i.test(operand))) {
    throw createArgumentError("give the server's URL as --url URL");
  }
  if (!syntax.operandCounts.includes(operands.length) || (subcommand === 'run' && !command[0])) {
    throw createArgumentError(`usage: leasehold ${syntax.usage}`);
  }
  const allowedOptions: string[] = [...Object.keys(COMMON_OPTIONS), ...syntax.options];
  const unexpectedOption = Object.keys(flags).find((name) => !allowedOptions.includes(name));
  if (unexpectedOption)
    throw createArgumentError(`${subcommand} has no --${unexpectedOption}; see --help`);
  if (operands[0] === '') throw createArgumentError('the name is empty');
  return { subcommand, operand: operands[0] ?? '', command, flags };
}

/** Reports what strict `parseArgs` would, with messages that never quote a value. */
function validateOptions(args: string[]): void {
  const { tokens } = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const { name, rawName, value, inlineValue } = token;
    if (!Object.hasOwn(OPTIONS, name)) {
      const hint = args.includes('run') ? 'a command and its own options go after --; ' : '';
      const option = /^--?[\w-]+/.exec(rawName)?.[0] ?? 'name';
      throw createArgumentError(`unknown option ${option}; ${hint}see --help`);
    }
    if (OPTIONS[name as keyof typeof OPTIONS].type === 'boolean') {
      if (value !== undefined) throw createArgumentError(`${rawName} takes no value`);
    } else if (value === undefined || (!inlineValue && /^-./s.test(value))) {
      throw createArgumentError(`${rawName} needs a value`);
    }
  }
}

export function readConnectionConfig(flags: Flags, env: NodeJS.ProcessEnv): ConnectionConfig {
  const tls = {
    ca: readPem('cacert', flags.cacert),
    cert: readPem('cert', flags.cert),
    key: readPem('key', flags.key),
  };
  return {
    target: parseTarget(flags, flags.url ?? [env.REDIS_URL ?? '']),
    options: {
      prefix: flags.prefix,
      username: env.LEASEHOLD_USERNAME,
      password: env.LEASEHOLD_PASSWORD,
      tls: Object.values(tls).some(Boolean) ? tls : undefined,
      replicas: /^\d+$/.test(flags.replicas ?? '')
        ? Number(flags.replicas)
        : (flags.replicas as ClientOptions['replicas']),
    },
  };
}

function parseTarget({ sentinel, cluster, quorum }: Flags, urlLists: string[]): Target {
  // A comma may also be part of a password.
  const urls = urlLists.flatMap((list) => list.trim().split(/[\s,]+(?=\w+:\/\/)/));
  if (urls.includes('')) throw createArgumentError('specify the server with --url or REDIS_URL');
  if (urls.some((url) => /^memory:/i.test(url))) {
    throw createArgumentError('memory: is private to one process, so it would exclude nobody');
  }
  const topologies = [
    sentinel !== undefined && { sentinels: urls, name: sentinel },
    cluster && { cluster: urls },
    quorum && { quorum: urls },
  ].filter((topology) => typeof topology === 'object');
  if (topologies.length > 1 || (topologies.length === 0 && urls.length > 1)) {
    throw createArgumentError(
      'specify the topology of the URLs with one of --sentinel NAME, --cluster and --quorum',
    );
  }
  return topologies[0] ?? (urls[0] as string);
}

function readPem(option: string, path: string | undefined): string | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path, 'utf8');
  } catch (error) {
    throw createArgumentError(
      `cannot read the file of --${option}: ${(error as NodeJS.ErrnoException).code}`,
    );
  }
}

const MS_PER_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** A unit is required, as flock(1) counts seconds and the library milliseconds. */
export function parseDuration(option: string, value: string): number {
  if (value === '0') return 0;
  const [, amount, unit = ''] = /^(\d+|\d*\.\d+) ?(ms|s|m|h)$/i.exec(value.trim()) ?? [];
  const scale = MS_PER_UNIT[unit.toLowerCase()];
  if (!scale)
    throw createArgumentError(`--${option} needs a time with its unit, as in 500ms, 30s, 5m or 2h`);
  return Math.round(Number(amount) * scale);
}
