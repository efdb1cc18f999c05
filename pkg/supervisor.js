// js/cli/supervisor.ts
import { spawn } from "node:child_process";
import { setTimeout as sleep2 } from "node:timers/promises";

// js/cli/process-tree.ts
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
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
      let stat = readFileSync(`/proc/${entry}/stat`, "latin1"), [state, ...ids] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 4), [parentPid = 0, groupId = 0, sessionId = 0] = ids.map(Number);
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

// js/cli/timestamp.ts
function createDeadline(getDelayMs) {
  let { monotonic, wall } = readClocks(), delayMs = getDelayMs();
  return { monotonic: monotonic + delayMs, wall: wall + delayMs };
}
function getRemainingMs(deadline) {
  let { monotonic, wall } = readClocks();
  return Math.min(deadline.monotonic - monotonic, deadline.wall - wall);
}
function readClocks() {
  return { monotonic: Number(process.hrtime.bigint() / 1000000n), wall: Date.now() };
}

// js/cli/supervisor.ts
var SIGTERM_TTL_FRACTION = 1 / 3, SIGKILL_TTL_FRACTION = 1 / 10, ORPHAN_TIMEOUT_MS = 250, POLL_INTERVAL_MS = 25, leaseEnd, forwardSignal;
async function superviseCommand({
  command,
  env,
  ttl
}) {
  let isLeaseSafe = () => process.connected && getRemainingMs(leaseEnd) > ttl * SIGTERM_TTL_FRACTION, waitWhile = async (condition) => {
    for (; isLeaseSafe() && condition(); ) await sleep2(POLL_INTERVAL_MS);
  };
  if (!isLeaseSafe()) return { type: "stopped" };
  let [program = "", ...args] = command, child = spawn(program, args, { env, stdio: "inherit", detached: !0 }), { pid } = child;
  if (pid === void 0) throw await new Promise((resolve) => child.on("error", resolve));
  let processTree = new ProcessTree(pid), isRunning = () => child.exitCode === null && child.signalCode === null, wasTerminated = !1;
  forwardSignal = (signal) => {
    wasTerminated ||= signal === "SIGTERM", signal.startsWith("SIGUSR") ? isRunning() && trySignal(pid, signal) : processTree.sendSignal(signal);
  }, sendEvent({ type: "started", pid }), await waitWhile(isRunning);
  let hasExited = !isRunning(), orphanDeadline = createDeadline(() => ORPHAN_TIMEOUT_MS);
  await waitWhile(
    () => (wasTerminated || getRemainingMs(orphanDeadline) > 0) && processTree.isAlive
  );
  let hadOrphans = processTree.isAlive;
  return hadOrphans && await terminateTree(processTree, ttl), hasExited ? { type: "exited", code: child.exitCode, signal: child.signalCode, hadOrphans } : { type: "stopped" };
}
async function terminateTree(processTree, ttl) {
  let graceDeadline = createDeadline(() => ttl * (SIGTERM_TTL_FRACTION - SIGKILL_TTL_FRACTION)), getGraceMs = () => Math.min(getRemainingMs(graceDeadline), getRemainingMs(leaseEnd) - ttl * SIGKILL_TTL_FRACTION);
  for (getGraceMs() > 0 && (processTree.sendSignal("SIGTERM"), processTree.sendSignal("SIGCONT")); getGraceMs() > 0 && processTree.isAlive; )
    await sleep2(Math.min(POLL_INTERVAL_MS, getGraceMs()));
  await processTree.kill();
}
function sendEvent(event, onSent = () => {
}) {
  process.send?.(event, onSent);
}
process.title = "leasehold supervisor";
for (let signal of FORWARDED_SIGNALS) process.on(signal, () => {
});
process.on("message", async (message) => {
  if (message.type === "signal") return forwardSignal?.(message.signal);
  if (leaseEnd = message.leaseEnd, message.type !== "start") return;
  let result = await superviseCommand(message).catch((error) => {
    if (!error.syscall?.startsWith("spawn")) throw error;
    return { type: "spawnFailed", code: error.code };
  });
  sendEvent(result, () => process.exit());
});
sendEvent({ type: "ready" });
