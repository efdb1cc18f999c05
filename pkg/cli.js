#!/usr/bin/env node
import {
  LeaseholdError,
  Session,
  connect,
  createArgumentError,
  getEngineError,
  nodeRuntime,
  noop,
  parseSettings
} from "./node-shared.js";

// js/cli/main.ts
import { createRequire } from "node:module";

// js/cli/arguments.ts
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
var STRING_OPTION = { type: "string" }, BOOLEAN_OPTION = { type: "boolean" }, COMMON_OPTIONS = {
  url: { type: "string", multiple: !0 },
  sentinel: STRING_OPTION,
  cluster: BOOLEAN_OPTION,
  quorum: BOOLEAN_OPTION,
  prefix: STRING_OPTION,
  cacert: STRING_OPTION,
  cert: STRING_OPTION,
  key: STRING_OPTION,
  json: BOOLEAN_OPTION,
  help: { type: "boolean", short: "h" },
  version: BOOLEAN_OPTION
}, RUN_OPTIONS = {
  wait: STRING_OPTION,
  ttl: STRING_OPTION,
  kind: STRING_OPTION,
  replicas: STRING_OPTION
}, OPTIONS = { ...COMMON_OPTIONS, ...RUN_OPTIONS, force: BOOLEAN_OPTION }, SUBCOMMANDS = {
  run: {
    usage: "run NAME [options] -- COMMAND [ARG...]",
    operandCounts: [1],
    options: Object.keys(RUN_OPTIONS)
  },
  ls: {
    usage: "ls ['PATTERN'], in quotes to prevent shell expansion",
    operandCounts: [0, 1],
    options: []
  },
  inspect: { usage: "inspect NAME", operandCounts: [1], options: [] },
  release: { usage: "release --force NAME", operandCounts: [1], options: ["force"] },
  doctor: { usage: "doctor", operandCounts: [0], options: [] }
};
function splitArguments(args) {
  let index = args.indexOf("--");
  return index < 0 ? [args, []] : [args.slice(0, index), args.slice(index + 1)];
}
function parseOptions(args) {
  return validateOptions(args), parseArgs({ args, options: OPTIONS, allowPositionals: !0 });
}
function parseArguments(args) {
  let [ownArgs, trailingArgs] = splitArguments(args), { values: flags, positionals } = parseOptions(ownArgs), [firstArg = "", ...operands] = positionals, lacksSeparator = firstArg === "run" && operands.length > 1;
  if (!lacksSeparator && (flags.help || firstArg === "help")) return "help";
  if (!lacksSeparator && flags.version) return "version";
  if (!Object.hasOwn(SUBCOMMANDS, firstArg))
    throw createArgumentError(
      `the subcommand must be one of ${Object.keys(SUBCOMMANDS).join(", ")}; see --help`
    );
  let subcommand = firstArg, syntax = SUBCOMMANDS[subcommand], command = subcommand === "run" ? trailingArgs : [];
  if (subcommand !== "run" && operands.push(...trailingArgs), operands.some((operand) => /^(redis|valkey)s?:\/\//i.test(operand)))
    throw createArgumentError("give the server's URL as --url URL");
  if (!syntax.operandCounts.includes(operands.length) || subcommand === "run" && !command[0])
    throw createArgumentError(`usage: leasehold ${syntax.usage}`);
  let allowedOptions = [...Object.keys(COMMON_OPTIONS), ...syntax.options], unexpectedOption = Object.keys(flags).find((name) => !allowedOptions.includes(name));
  if (unexpectedOption)
    throw createArgumentError(`${subcommand} has no --${unexpectedOption}; see --help`);
  if (operands[0] === "") throw createArgumentError("the name is empty");
  return { subcommand, operand: operands[0] ?? "", command, flags };
}
function validateOptions(args) {
  let { tokens } = parseArgs({ args, options: OPTIONS, strict: !1, tokens: !0 });
  for (let token of tokens) {
    if (token.kind !== "option") continue;
    let { name, rawName, value, inlineValue } = token;
    if (!Object.hasOwn(OPTIONS, name)) {
      let hint = args.includes("run") ? "a command and its own options go after --; " : "", option = /^--?[\w-]+/.exec(rawName)?.[0] ?? "name";
      throw createArgumentError(`unknown option ${option}; ${hint}see --help`);
    }
    if (OPTIONS[name].type === "boolean") {
      if (value !== void 0) throw createArgumentError(`${rawName} takes no value`);
    } else if (value === void 0 || !inlineValue && /^-./s.test(value))
      throw createArgumentError(`${rawName} needs a value`);
  }
}
function readConnectionConfig(flags, env) {
  let tls = {
    ca: readPem("cacert", flags.cacert),
    cert: readPem("cert", flags.cert),
    key: readPem("key", flags.key)
  };
  return {
    target: parseTarget(flags, flags.url ?? [env.REDIS_URL ?? ""]),
    options: {
      prefix: flags.prefix,
      username: env.LEASEHOLD_USERNAME,
      password: env.LEASEHOLD_PASSWORD,
      tls: Object.values(tls).some(Boolean) ? tls : void 0,
      replicas: /^\d+$/.test(flags.replicas ?? "") ? Number(flags.replicas) : flags.replicas
    }
  };
}
function parseTarget({ sentinel, cluster, quorum }, urlLists) {
  let urls = urlLists.flatMap((list) => list.trim().split(/[\s,]+(?=\w+:\/\/)/));
  if (urls.includes("")) throw createArgumentError("specify the server with --url or REDIS_URL");
  if (urls.some((url) => /^memory:/i.test(url)))
    throw createArgumentError("memory: is private to one process, so it would exclude nobody");
  let topologies = [
    sentinel !== void 0 && { sentinels: urls, name: sentinel },
    cluster && { cluster: urls },
    quorum && { quorum: urls }
  ].filter((topology) => typeof topology == "object");
  if (topologies.length > 1 || topologies.length === 0 && urls.length > 1)
    throw createArgumentError(
      "specify the topology of the URLs with one of --sentinel NAME, --cluster and --quorum"
    );
  return topologies[0] ?? urls[0];
}
function readPem(option, path) {
  try {
    return path === void 0 ? void 0 : readFileSync(path, "utf8");
  } catch (error) {
    throw createArgumentError(
      `cannot read the file of --${option}: ${error.code}`
    );
  }
}
var MS_PER_UNIT = { ms: 1, s: 1e3, m: 6e4, h: 36e5 };
function parseDuration(option, value) {
  if (value === "0") return 0;
  let [, amount, unit = ""] = /^(\d+|\d*\.\d+) ?(ms|s|m|h)$/i.exec(value.trim()) ?? [], scale = MS_PER_UNIT[unit.toLowerCase()];
  if (!scale)
    throw createArgumentError(`--${option} needs a time with its unit, as in 500ms, 30s, 5m or 2h`);
  return Math.round(Number(amount) * scale);
}

// js/cli/deployment.ts
var Deployment = class _Deployment {
  target;
  label;
  #session;
  /** One for each member of a quorum, and otherwise one. */
  static createAll({ target, options }) {
    return (typeof target == "object" && "quorum" in target ? target.quorum : [target]).map((member) => new _Deployment({ target: member, options }));
  }
  constructor({ target, options }) {
    this.target = target, this.#session = new Session(nodeRuntime, parseSettings(nodeRuntime, target, options)), this.label = this.#session.settings.identity.replace(/:0$/, "");
  }
  /** Calls one of the engine's pure functions (src/wasm/cli.rs). */
  compute(action) {
    return this.#session.compute(action);
  }
  /** Sends a command whose first argument is its key. */
  callWithKey(command, key, ...args) {
    return this.#call([command, key, ...args], this.#computeSlot(key));
  }
  async listPrimaries() {
    if (!await this.#detectCluster())
      return [{ label: this.label, call: (...args) => this.#call(args), ownsKey: () => !0 }];
    let reply = await this.#call(["CLUSTER", "SLOTS"]), primaries = this.compute((core) => core.listPrimarySlots(reply));
    if (!primaries)
      throw new LeaseholdError("PROTOCOL", "the cluster's slot map has no usable addresses");
    if (primaries.length === 0)
      throw new LeaseholdError("UNAVAILABLE", "the cluster serves no slots");
    return primaries.map(({ address, ranges }) => ({
      label: address,
      call: (...args) => this.#call(args, ranges[0]?.[0]),
      ownsKey: (key) => {
        let slot = this.#computeSlot(key);
        return ranges.some(([first, last]) => first <= slot && slot <= last);
      }
    }));
  }
  close() {
    return this.#session.close();
  }
  async #detectCluster() {
    let fields = await ignoreUnsupported(this.#call(["HELLO"]));
    return fields?.[fields.indexOf("mode") + 1] === "cluster";
  }
  #computeSlot(key) {
    return this.compute((core) => core.computeSlot(key));
  }
  #call(args, slot = 0) {
    return this.#session.command(args, slot);
  }
};
function ignoreUnsupported(reply) {
  return reply.catch((error) => {
    if (!(error.code === "SERVER" || getEngineError(error)?.cause?.startsWith("NOPERM")))
      throw error;
  });
}

// js/cli/output.ts
import { writeSync } from "node:fs";

// js/cli/exit-code.ts
import { constants } from "node:os";
var EXIT_CODE_BY_ERROR = {
  INVALID_ARGUMENT: 64 /* Usage */,
  NAME_CONFLICT: 65 /* NameConflict */,
  UNAVAILABLE: 69 /* Unavailable */,
  TIMEOUT: 75 /* Busy */,
  LOST: 76 /* Lost */,
  AUTH: 77 /* Auth */,
  UNSAFE_SERVER: 78 /* Unsafe */,
  NOT_REPLICATED: 78 /* Unsafe */,
  OVERLOADED: 70 /* Other */,
  PROTOCOL: 70 /* Other */,
  SERVER: 70 /* Other */,
  CLOSED: 70 /* Other */
};
function getSignalExitCode(signal) {
  return 128 + constants.signals[signal];
}

// js/cli/output.ts
var MAX_COLUMN_WIDTH = 60, CONTROL_CHARACTERS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
function escapeControlCharacters(text) {
  return text.replace(
    CONTROL_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`
  );
}
var Output = class {
  constructor(isJson) {
    this.isJson = isJson;
  }
  isJson;
  /** Prints `value` with --json, and otherwise `rows` as a table. */
  printResult(value, rows) {
    let lines = this.isJson ? [escapeControlCharacters(JSON.stringify(value))] : formatTable(rows);
    this.print(lines.map((line) => `${line}
`).join(""));
  }
  print(text) {
    process.stdout.on("error", (error) => {
      error.code !== "EPIPE" && (this.printError(error.code ?? "INTERNAL", `cannot write the result: ${error.message}`), process.exit(70 /* Other */));
    }), process.stdout.write(text);
  }
  printError(code, message) {
    this.#writeStderr({ error: { code, message } }, message);
  }
  printNote(message) {
    this.#writeStderr({ note: message }, message);
  }
  #writeStderr(value, message) {
    try {
      writeSync(
        2,
        `${escapeControlCharacters(this.isJson ? JSON.stringify(value) : `leasehold: ${message}`)}
`
      );
    } catch {
    }
  }
};
function formatTable(rows) {
  let cells = rows.map((row) => row.map(escapeControlCharacters)), widths = [];
  for (let row of cells)
    row.slice(0, -1).forEach((cell, index) => {
      widths[index] = Math.max(widths[index] ?? 0, Math.min(cell.length, MAX_COLUMN_WIDTH));
    });
  let padCell = (cell, index, row) => index === row.length - 1 ? cell : cell.padEnd(widths[index] ?? 0);
  return cells.map((row) => row.map(padCell).join("  "));
}
function formatDuration(ms) {
  return ms >= 1e3 ? `${(ms / 1e3).toFixed(1)} s` : `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
}

// js/cli/checks.ts
var pass = (detail) => ({ status: "ok", detail }), warn = (detail, remedy) => ({ status: "warn", detail, remedy }), fail = (detail, remedy) => ({ status: "fail", detail, remedy }), MISSING_INFO = warn("not reported by INFO", "allow INFO, or ask the server's administrator"), NO_WAIT = { wait: 0 }, SLOW_THRESHOLD_MS = 250, SAMPLE_COUNT = 5, CHECKS = {
  "round trip": checkRoundTrip,
  version: checkVersion,
  ACL: checkPermissions,
  eviction: checkEviction,
  persistence: checkPersistence,
  replicas: checkReplicas
};
async function checkRoundTrip({ primary }) {
  let medianMs = await measureMedianMs(() => ignoreUnsupported(primary.call("PING"))), detail = `${formatDuration(medianMs)}, the median of ${SAMPLE_COUNT}`;
  return medianMs < SLOW_THRESHOLD_MS ? pass(detail) : warn(detail, "move nearer to the server, or raise ttl and timeout");
}
async function checkVersion({ summary: { version } }) {
  return version ? version.isSupported ? pass(version.label) : fail(version.label, "upgrade to 6.2 or later") : MISSING_INFO;
}
async function checkPermissions(context) {
  let { primary, probeName, probeChannel, summary } = context;
  if (summary.replication?.isPrimary === !1)
    return warn("not tested on a replica", "run doctor on the primary");
  let limitations = /* @__PURE__ */ new Set(), overrides = {
    replicas: "none",
    onEvent: (event) => event.type === "degraded" && limitations.add(event.message)
  };
  return await withClient(context, overrides, async (client) => {
    await client.lock(probeName).run(async (lease) => {
      await lease.extend(), await withClient(
        context,
        overrides,
        (otherClient) => otherClient.lock(probeName).tryAcquire({ wait: 1e3 })
      );
    }, NO_WAIT), await exerciseOtherKinds(client, probeName).catch((error) => {
      if (error.code !== "AUTH") throw error;
      limitations.add("plain locks work, but not every other kind");
    });
  }), await ignoreUnsupported(primary.call("PUBLISH", probeChannel, "0")) === void 0 && limitations.add("PUBLISH is refused, so a release wakes no waiter"), limitations.size > 0 ? warn([...limitations].join("; "), "give the user the ACL rule in docs/topologies.md") : pass("this user can take, renew, wait for and release locks");
}
async function exerciseOtherKinds(client, name) {
  let { read, write } = client.readWriteLock(name), semaphore = client.semaphore(name, { permits: 1 });
  for (let lockable of [client.lock(name, { fair: !0 }), read, write])
    await lockable.run((lease) => lease.extend(), NO_WAIT);
  await semaphore.run((lease) => lease.extend(), NO_WAIT).finally(() => semaphore.delete());
}
async function checkEviction({ summary: { memory } }) {
  if (!memory) return MISSING_INFO;
  let { policy, usedFraction } = memory, remedy = "set maxmemory-policy to noeviction, or keep locks on a server of their own";
  if (usedFraction === void 0)
    return memory.hasEvictingPolicy ? warn(`${policy} would evict locks if maxmemory were set`, remedy) : pass(policy);
  let usage = `${Math.round(usedFraction * 100)}% of maxmemory is used`;
  return memory.canEvict ? fail(`${policy} evicts locks when memory is full; ${usage}`, remedy) : memory.isNearlyFull ? warn(`${usage}, and a full server grants nothing`, "free memory, or raise maxmemory") : pass(`${policy}; ${usage}`);
}
async function checkPersistence({ summary, primary }) {
  if (summary.hasAppendOnlyFile === void 0) return MISSING_INFO;
  let remedy = "set appendonly yes and appendfsync always, or keep a restarted server closed for one ttl";
  if (!summary.hasAppendOnlyFile)
    return warn("no append-only file, so a restart loses locks", remedy);
  let [, fsyncPolicy] = await ignoreUnsupported(primary.call("CONFIG", "GET", "appendfsync")) ?? [];
  return fsyncPolicy === "always" ? pass("append-only file, synced on every write") : warn(
    `appendfsync is ${fsyncPolicy ?? "unknown"}, so a power failure may lose the newest locks`,
    remedy
  );
}
async function checkReplicas(context) {
  let { summary, probeName } = context;
  if (!summary.replication) return MISSING_INFO;
  let { isPrimary, primaryAddress, connectedCount, requiredCount } = summary.replication;
  if (!isPrimary)
    return fail("this server is a replica", `connect to its primary, ${primaryAddress}`);
  if (connectedCount === 0)
    return pass("none, so there is nothing to wait for and nothing to fail over to");
  let medianMs = await withClient(
    context,
    { replicas: "all" },
    (client) => measureMedianMs((sampleIndex) => client.lock(`${probeName}:${sampleIndex}`).acquire(NO_WAIT))
  ), required = requiredCount < connectedCount ? `${requiredCount} synchronized; ` : "", detail = `${connectedCount} connected; ${required}a grant and its WAIT take ${formatDuration(medianMs)}`;
  return medianMs < SLOW_THRESHOLD_MS ? pass(detail) : warn(detail, "move the slow replica nearer, or raise replicaTimeout");
}
async function withClient({ target, options }, overrides, action) {
  let client = connect(target, { ...options, evictionGuard: !1, ...overrides });
  try {
    return await client.ready(), await action(client);
  } finally {
    await client.close();
  }
}
async function measureMedianMs(action) {
  let durations = [];
  for (; durations.length < SAMPLE_COUNT; ) {
    let start = performance.now();
    await action(durations.length), durations.push(performance.now() - start);
  }
  return durations.sort((a, b) => a - b)[SAMPLE_COUNT >> 1];
}

// js/cli/errors.ts
var CLI_REMEDIES = {
  wait: "raise --wait",
  ttl: "raise --ttl",
  prefix: "set --prefix",
  replicas: "lower --replicas and accept that a failover can lose a lock",
  password: "set LEASEHOLD_PASSWORD",
  sentinels: "add --sentinel NAME",
  name: "check --sentinel"
};
function describeError(error) {
  let { problem, remedies } = getEngineError(error) ?? { problem: error.message, remedies: [] };
  return { problem, remedy: joinAlternatives(remedies.flatMap(translateRemedy)) };
}
function formatError(error) {
  let { problem, remedy } = describeError(error);
  return remedy ? `${problem}; ${remedy}` : problem;
}
function translateRemedy({ text, apiName }) {
  return apiName ? CLI_REMEDIES[apiName] ?? [] : text;
}
function joinAlternatives(texts) {
  return texts.length > 1 ? `${texts.slice(0, -1).join(", ")}, or ${texts.at(-1)}` : texts[0];
}

// js/cli/doctor.ts
async function runDoctor(_, config, output) {
  let deployments = Deployment.createAll(config), servers = [];
  for (let deployment of deployments)
    try {
      for (let primary of await deployment.listPrimaries())
        servers.push(await checkPrimary(deployment, primary, config.options));
    } catch (error) {
      if (deployments.length === 1) throw error;
      servers.push({
        server: deployment.label,
        checks: [{ check: "round trip", ...createFailure(error) }]
      });
    } finally {
      await deployment.close();
    }
  let countStatus = (status) => servers.flatMap(({ checks }) => checks).filter((result) => result.status === status).length, ok = countStatus("fail") === 0, rows = servers.flatMap(({ server, checks }) => [
    [server],
    ...checks.flatMap(({ check, status, detail, remedy }) => [
      [`  ${status}`, check, detail],
      ...remedy ? [["", "", `-> ${remedy}`]] : []
    ])
  ]);
  return output.printResult({ ok, servers }, [
    ...rows,
    [`faults: ${countStatus("fail")}, warnings: ${countStatus("warn")}`]
  ]), ok ? 0 /* Ok */ : 1 /* Negative */;
}
async function checkPrimary(deployment, primary, options) {
  let checks = [], context;
  try {
    let info = await ignoreUnsupported(primary.call("INFO")) ?? "", prefix = options.prefix ?? "", probeName = createProbeName(primary, prefix);
    context = {
      target: deployment.target,
      options,
      primary,
      summary: deployment.compute((core) => core.summarizeInfo(info)),
      probeName,
      probeChannel: deployment.compute((core) => core.getReleaseChannel(prefix + probeName))
    };
  } catch (error) {
    return { server: primary.label, checks: [{ check: "round trip", ...createFailure(error) }] };
  }
  for (let [check, runCheck] of Object.entries(CHECKS))
    checks.push({ check, ...await runCheck(context).catch(createFailure) });
  return { server: primary.label, checks };
}
function createProbeName(primary, prefix) {
  let formatName = (tag) => `leasehold-doctor:{${tag}}:${process.pid}:${Date.now()}`;
  for (let tag = 0; tag < 1e3; tag++)
    if (primary.ownsKey(prefix + formatName(tag))) return formatName(tag);
  return formatName(0);
}
function createFailure(error) {
  let { problem, remedy = "check the URL, the network and the server's log" } = describeError(
    error
  );
  return { status: "fail", detail: problem, remedy };
}

// js/cli/help.ts
var HELP = `leasehold: distributed locks on Redis

Usage:
  leasehold run NAME [options] -- COMMAND [ARG...]   run a command while holding a lock
  leasehold ls [PATTERN]                             list what is held
  leasehold inspect NAME                             show holders, time left and waiters
  leasehold release --force NAME                     free a lock, whoever holds it
  leasehold doctor                                   check that the server is safe for locks

Options:
  --url URL          the server, or any node of a cluster (default: $REDIS_URL)
  --sentinel NAME    each --url is a sentinel, which knows the primary as NAME
  --cluster          each --url is a node of one cluster
  --quorum           each --url is an independent server, and a majority decides
  --prefix TEXT      put before every name
  --cacert FILE      for TLS: the authorities to trust
  --cert FILE        for TLS: the client's certificate, with --key FILE
  --json             print results and errors as JSON
  -h, --help         print this
  --version          print the version

Options of run:
  --wait TIME        how long to wait for the lock: 0, 90s, 5m, forever (default: 30s)
  --ttl TIME         the lease, which is renewed while the command runs (default: 10s)
  --kind KIND        lock, fair, fenced, read or write (default: lock)
  --replicas WHO     who must acknowledge the lock: all, any, none or a number

Environment:
  LEASEHOLD_USERNAME and LEASEHOLD_PASSWORD replace the URL's; with --sentinel they are the
  primary's. The command is given LEASEHOLD_TOKEN, the fencing token, and LEASEHOLD_NAME.

Exit codes:
  0    done; run passes on the command's own code, or 128 + its signal
  1    release found nothing held, or doctor found a fault
  64   bad arguments                     75   someone else holds the lock
  65   the name is a key of other data   76   the lease could not be kept
  69   no answer from the server         77   the login or a permission was refused
  70   any other failure                 78   the server is unsafe, or replicas lag
  126  the command cannot be run         127  the command was not found
`;

// js/cli/keys.ts
async function classifyKey(deployment, key) {
  let replies = [];
  for (; ; ) {
    let step = deployment.compute((core) => core.classifyKey(key, replies));
    if (typeof step == "string") return step;
    replies.push(...await Promise.all(step.map((command) => deployment.callWithKey(...command))));
  }
}
async function* scanCandidates(deployment, prefix, pattern) {
  let filters = deployment.compute((core) => core.createScanFilters(prefix, pattern));
  for (let primary of await deployment.listPrimaries())
    for (let { keyType, glob, keyPrefix, keySuffix } of filters)
      for await (let page of scanKeys(primary, keyType, glob))
        yield (keyType === "hash" ? await filterLockHashes(deployment, primary, page) : page).map((key) => key.slice(keyPrefix.length, key.length - keySuffix.length));
}
async function filterLockHashes(deployment, primary, keys) {
  let mayBeLock = (await Promise.all(
    keys.map((key) => primary.call("HRANDFIELD", key).catch(() => null))
  )).map(
    (field) => field === null || deployment.compute((core) => core.isLockField(field))
  );
  return keys.filter((_, index) => mayBeLock[index]);
}
async function* scanKeys(primary, keyType, glob) {
  let options = ["MATCH", glob, "COUNT", "1000", "TYPE", keyType], cursor = "0";
  do {
    let [nextCursor, keys] = await primary.call("SCAN", cursor, ...options);
    cursor = nextCursor, yield keys.filter((key) => !key.includes("\0"));
  } while (cursor !== "0");
}

// js/cli/lockables.ts
var LOCKABLE_FACTORIES = {
  lock: (client, name) => client.lock(name),
  fair: (client, name) => client.lock(name, { fair: !0 }),
  fenced: (client, name) => client.fencedLock(name),
  read: (client, name) => client.readWriteLock(name).read,
  write: (client, name) => client.readWriteLock(name).write
};

// js/cli/lock-inspector.ts
var LockInspector = class {
  #client;
  #prefix;
  #deployments;
  #majority;
  constructor(config) {
    this.#client = connect(config.target, config.options), this.#prefix = config.options.prefix ?? "", this.#deployments = Deployment.createAll(config), this.#majority = Math.floor(this.#deployments.length / 2) + 1;
  }
  async classify(name) {
    return (await this.#runOnMembers(
      (deployment) => classifyKey(deployment, this.#prefix + name)
    )).find((kind) => kind !== "none") ?? "none";
  }
  getLockable(name, kind, permitCount = 1) {
    if (kind === "data")
      throw createConflictError(name, "is a counter, an idle semaphore or other data");
    return kind === "semaphore" ? this.#client.semaphore(name, { permits: Math.max(permitCount, 1) }) : LOCKABLE_FACTORIES[kind === "none" || kind === "other" ? "lock" : kind](
      this.#client,
      name
    );
  }
  async inspect(name, kind) {
    return { name, kind, ...await this.getLockable(name, kind).inspect() };
  }
  async list(pattern) {
    let statusByName = /* @__PURE__ */ new Map(), inspectCandidate = async (key) => {
      let name = key.slice(this.#prefix.length);
      if (!statusByName.has(name))
        try {
          let kind = await this.classify(name);
          if (kind === "none" || kind === "other") return;
          let status = await this.inspect(name, kind);
          status.held && statusByName.set(name, status);
        } catch (error) {
          if (!["NAME_CONFLICT", "INVALID_ARGUMENT"].includes(error.code))
            throw error;
        }
    };
    return await this.#runOnMembers(async (deployment) => {
      for await (let keys of scanCandidates(deployment, this.#prefix, pattern))
        await Promise.all(keys.map(inspectCandidate));
    }), [...statusByName.values()].sort((a, b) => a.name < b.name ? -1 : 1);
  }
  async close() {
    await Promise.all([this.#client, ...this.#deployments].map((member) => member.close()));
  }
  /** Excludes an unavailable quorum member from later calls, as long as a majority remains. */
  async #runOnMembers(action) {
    let runOnMember = async (deployment) => {
      try {
        return [await action(deployment)];
      } catch (error) {
        let others = this.#deployments.filter((member) => member !== deployment);
        if (error.code !== "UNAVAILABLE" || others.length < this.#majority)
          throw error;
        return this.#deployments = others, deployment.close(), [];
      }
    };
    return (await Promise.all(this.#deployments.map(runOnMember))).flat();
  }
};
function createConflictError(name, problem) {
  return new LeaseholdError("NAME_CONFLICT", `"${name}" ${problem}, and is left as it is`);
}

// js/cli/lock-commands.ts
function listLocks({ operand }, config, output) {
  return withInspector(config, async (inspector) => {
    let statuses = await inspector.list(operand || "*"), rows = statuses.map(({ name, kind, remaining, waiters, holders }) => [
      name,
      kind,
      formatDuration(remaining),
      String(waiters),
      holders.slice(0, 2).map(formatHolder).join(", ") + (holders.length > 2 ? ` and ${holders.length - 2} more` : "")
    ]), header = ["NAME", "KIND", "LEFT", "WAITERS", "HOLDERS"];
    return output.printResult(statuses, rows.length > 0 ? [header, ...rows] : []), 0 /* Ok */;
  });
}
function inspectLock({ operand: name }, config, output) {
  return withInspector(config, async (inspector) => {
    let status = await inspector.inspect(name, await inspector.classify(name)), { kind, held, holders, remaining, waiters, permits, available } = status;
    return output.printResult(status, [
      ["name", name],
      ...kind === "none" ? [] : [["kind", kind]],
      ["held", held ? `yes, for ${formatDuration(remaining)} more unless renewed` : "no"],
      ...holders.map((holder) => ["holder", formatHolder(holder)]),
      ...permits === void 0 ? [] : [["permits", `${available} of ${permits} free`]],
      ["waiters", String(waiters)]
    ]), 0 /* Ok */;
  });
}
function releaseLock({ operand: name, flags }, config, output) {
  if (!flags.force)
    throw createArgumentError(
      "release needs --force: the holder may continue until its next renewal"
    );
  return withInspector(config, async (inspector) => {
    let kind = await inspector.classify(name);
    if (kind === "other")
      throw createConflictError(name, "is another library's lock, or other data");
    let permitCount = kind === "semaphore" ? (await inspector.inspect(name, kind)).permits : void 0, released = await inspector.getLockable(name, kind, permitCount).forceRelease();
    return output.printResult({ name, released }, [
      [released ? `released "${name}"` : `"${name}" was not held`]
    ]), released ? 0 /* Ok */ : 1 /* Negative */;
  });
}
function formatHolder({ owner, count, mode }) {
  let details = [mode, count > 1 && `x${count}`].filter(Boolean).join(" ");
  return (owner || "unknown") + (details && ` (${details})`);
}
async function withInspector(config, action) {
  let inspector = new LockInspector(config);
  try {
    return await action(inspector);
  } finally {
    await inspector.close();
  }
}

// js/cli/run.ts
import { fork } from "node:child_process";
import { once } from "node:events";
import { isatty as isatty2 } from "node:tty";
import { fileURLToPath } from "node:url";

// js/cli/process-tree.ts
import { readdirSync, readFileSync as readFileSync2, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
var hasProcfs = process.platform === "linux" && isProcfsUsable(), ProcessTree = class {
  #leaderPid;
  #sessionIds;
  constructor(leaderPid) {
    this.#leaderPid = leaderPid, this.#sessionIds = /* @__PURE__ */ new Set([leaderPid]);
  }
  get isAlive() {
    return this.#findGroupIds().length > 0;
  }
  sendSignal(signal) {
    for (let groupId of this.#findGroupIds()) trySignal(-groupId, signal);
  }
  /** Resolves when every process has exited. */
  async kill() {
    do
      this.sendSignal("SIGKILL"), await sleep(10);
    while (this.isAlive);
  }
  #findGroupIds() {
    if (!hasProcfs) return trySignal(-this.#leaderPid, 0) ? [this.#leaderPid] : [];
    let processes = listLiveProcesses(), members = /* @__PURE__ */ new Map();
    for (let previousSize = -1; previousSize < members.size; ) {
      previousSize = members.size;
      for (let candidate of processes)
        !this.#sessionIds.has(candidate.sessionId) && !members.has(candidate.parentPid) || (members.set(candidate.pid, candidate), this.#sessionIds.add(candidate.sessionId));
    }
    return this.#sessionIds = new Set([...members.values()].map(({ sessionId }) => sessionId)), [...new Set([...members.values()].map(({ groupId }) => groupId))];
  }
};
function trySignal(id, signal) {
  try {
    return process.kill(id, signal);
  } catch (error) {
    return error.code === "EPERM";
  }
}
function listLiveProcesses() {
  return readdirSync("/proc").flatMap((entry) => {
    if (!/^\d+$/.test(entry)) return [];
    try {
      let stat = readFileSync2(`/proc/${entry}/stat`, "latin1"), [state, ...ids] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 4), [parentPid = 0, groupId = 0, sessionId = 0] = ids.map(Number);
      return state === "Z" || state === "X" ? [] : [{ pid: Number(entry), parentPid, groupId, sessionId }];
    } catch {
      return [];
    }
  });
}
function isProcfsUsable() {
  try {
    return readlinkSync("/proc/self") === String(process.pid);
  } catch {
    return !1;
  }
}

// js/cli/signals.ts
import { closeSync, openSync } from "node:fs";
import { isatty } from "node:tty";

// js/cli/supervisor-protocol.ts
var FORWARDED_SIGNALS = [
  "SIGHUP",
  "SIGINT",
  "SIGQUIT",
  "SIGTERM",
  "SIGUSR1",
  "SIGUSR2",
  "SIGWINCH"
];

// js/cli/signals.ts
var SignalHandler = class {
  #controller = new AbortController();
  abortSignal = this.#controller.signal;
  forward;
  /** The signal that has ended the run. */
  fatalSignal;
  constructor() {
    let ignoredSignal = isUnderNohup() && "SIGHUP";
    for (let signal of FORWARDED_SIGNALS)
      process.on(signal, () => signal === ignoredSignal || this.#handleSignal(signal));
  }
  #handleSignal(signal) {
    this.forward ? this.forward(signal) : signal !== "SIGWINCH" && (this.fatalSignal ??= signal, this.#controller.abort());
  }
  /** A shell aborts its script after Ctrl-C only if the child was terminated by SIGINT. */
  reraiseInterrupt() {
    this.fatalSignal === "SIGINT" && process.removeAllListeners("SIGINT").kill(process.pid, "SIGINT");
  }
};
function isUnderNohup() {
  try {
    return closeSync(openSync("/dev/tty", "r")), ![0, 1, 2].some(isatty);
  } catch {
    return !1;
  }
}

// js/cli/timestamp.ts
function createDeadline(getDelayMs) {
  let { monotonic, wall } = readClocks(), delayMs = getDelayMs();
  return { monotonic: monotonic + delayMs, wall: wall + delayMs };
}
function readClocks() {
  return { monotonic: Number(process.hrtime.bigint() / 1000000n), wall: Date.now() };
}

// js/cli/run.ts
var MIN_TTL_MS = 1e3, UPDATES_PER_TTL = 30;
async function runCommand({ operand: name, command, flags }, { target, options }, output) {
  if (process.platform === "win32")
    throw createArgumentError("run needs POSIX process groups; use WSL");
  let { ttl, wait, createLockable } = parseRunOptions(flags), renewalError = "leasehold was stopped, or the server was slow", client = connect(target, {
    ...options,
    onEvent(event) {
      event.type === "renewalFailed" && (renewalError = formatError(event.error));
    }
  }), signals = new SignalHandler(), noticeTimer = setTimeout(
    () => isatty2(2) && output.printNote(`waiting for "${name}"`),
    1e3
  );
  try {
    let lease = await createLockable(client, name).acquire({
      ttl,
      wait,
      signal: signals.abortSignal
    });
    clearTimeout(noticeTimer), process.on("SIGTSTP", () => output.printNote("not suspending, as that would lose the lock"));
    let result = await runSupervised(lease, ttl, command, signals), lossError = lease.signal.reason;
    if (result.type === "stopped") {
      let reason = lossError ? formatError(lossError) : `the lease on "${name}" was not renewed in time: ${renewalError}`;
      throw new LeaseholdError("LOST", `stopped the command, as ${reason}`);
    }
    return await lease.release().catch((error) => {
      if (error.code === "LOST") throw error;
      output.printNote(`the lock is left to expire: ${formatError(error)}`);
    }), result.type === "exited" && result.signal === "SIGINT" && (signals.fatalSignal = result.signal), reportExit(result, command, output);
  } catch (error) {
    if (!signals.fatalSignal) throw error;
    return getSignalExitCode(signals.fatalSignal);
  } finally {
    clearTimeout(noticeTimer), await client.close(), signals.reraiseInterrupt();
  }
}
function parseRunOptions({ ttl = "10s", wait = "30s", kind = "lock" }) {
  let createLockable = Object.hasOwn(LOCKABLE_FACTORIES, kind) && LOCKABLE_FACTORIES[kind];
  if (!createLockable)
    throw createArgumentError(
      `--kind must be one of ${Object.keys(LOCKABLE_FACTORIES).join(", ")}`
    );
  let ttlMs = parseDuration("ttl", ttl);
  if (ttlMs < MIN_TTL_MS) throw createArgumentError("--ttl must be 1s or more");
  let isUnlimited = /^(forever|infinity)$/i.test(wait);
  return { createLockable, ttl: ttlMs, wait: isUnlimited ? 1 / 0 : parseDuration("wait", wait) };
}
async function runSupervised(lease, ttl, command, signals) {
  let { LEASEHOLD_USERNAME: _user, LEASEHOLD_PASSWORD: _password, ...inheritedEnv } = process.env, env = { ...inheritedEnv, LEASEHOLD_NAME: lease.name, LEASEHOLD_TOKEN: String(lease.token) }, supervisor = fork(fileURLToPath(new URL("./supervisor.js", import.meta.url)), {
    detached: !0,
    execArgv: [],
    env: { ...inheritedEnv, NODE_OPTIONS: void 0 }
  }), sendCommand = (message) => supervisor.send(message, noop), getLeaseEnd = () => createDeadline(() => lease.remaining), sendLeaseEnd = () => sendCommand({ type: "lease", leaseEnd: getLeaseEnd() }), updateTimer = setInterval(sendLeaseEnd, ttl / UPDATES_PER_TTL);
  lease.signal.addEventListener("abort", sendLeaseEnd);
  let processTree, result;
  if (supervisor.on("message", (event) => {
    event.type === "started" ? processTree = new ProcessTree(event.pid) : event.type !== "ready" ? result = event : signals.fatalSignal ? supervisor.kill("SIGKILL") : (sendCommand({ type: "start", command, env, ttl, leaseEnd: getLeaseEnd() }), signals.forward = (signal) => sendCommand({ type: "signal", signal }));
  }), await once(supervisor, "close").finally(() => clearInterval(updateTimer)), result) return result;
  throw await processTree?.kill(), new Error("the supervisor process exited unexpectedly, so the command was killed");
}
function reportExit(result, [program], output) {
  if (result.type === "exited")
    return result.hadOrphans && output.printNote("stopped the processes that the command left running"), result.signal ? getSignalExitCode(result.signal) : result.code ?? 70 /* Other */;
  if (result.code !== "ENOENT")
    return output.printError(result.code, `cannot run "${program}" (${result.code})`), 126 /* NotExecutable */;
  let problem = /[\s=]/.test(program ?? "") ? "the command was not found; no shell interprets it, so for a shell command line use -- sh -c '...'" : `the command "${program}" was not found`;
  return output.printError(result.code, problem), 127 /* NotFound */;
}

// js/cli/main.ts
var HANDLERS = {
  run: runCommand,
  ls: listLocks,
  inspect: inspectLock,
  release: releaseLock,
  doctor: runDoctor
};
async function main(args) {
  let output = new Output(splitArguments(args)[0].includes("--json"));
  try {
    let invocation = parseArguments(args);
    if (typeof invocation == "string") {
      let { version } = createRequire(import.meta.url)("../package.json");
      return output.print(invocation === "help" ? HELP : `${version}
`), 0 /* Ok */;
    }
    process.title = `leasehold ${invocation.subcommand} ${invocation.operand}`;
    let config = readConnectionConfig(invocation.flags, process.env);
    return await HANDLERS[invocation.subcommand](invocation, config, output);
  } catch (error) {
    return error instanceof LeaseholdError ? (output.printError(error.code, formatError(error)), EXIT_CODE_BY_ERROR[error.code]) : (output.printError("INTERNAL", String(error)), 70 /* Other */);
  }
}
process.exitCode = await main(process.argv.slice(2));
