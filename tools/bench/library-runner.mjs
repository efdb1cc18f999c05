// Runs one library in one case, sending each step to all of its processes at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { createSpec, LIBRARIES } from './libraries.mjs';
import { startJava, startJavaScript } from './processes.mjs';

const STEP_TIMEOUT_MS = 30_000;
const FIRST_JVM_WARM_UP_MS = 15_000;
const JVM_WARM_UP_MS = 2000;
const WARM_UP_MS = 700;

// One JVM serves the whole run, so that its JIT-compiled code is reused across cases.
let jvm;
let jvmIsWarm = false;
let nextRoundId = 0;

export async function stopJava() {
  const previousJvm = jvm;
  jvm = undefined;
  jvmIsWarm = false;
  await previousJvm?.stop();
}

export class LibraryRunner {
  #processes = [];

  /** `route` has the server addresses and statistics: `{ urls, ca, readCounters() }`. */
  constructor(name, benchCase, route, { profile }) {
    const { category } = LIBRARIES[name];
    this.name = name;
    this.route = route;
    this.spec = { ...createSpec(name, benchCase), urls: route.urls, ca: route.ca };
    this.isJava = category === 'Java';
    this.profile = profile && category === 'leasehold';
  }

  async open() {
    if (this.isJava) {
      jvm ??= await startJava();
      this.#processes.push(jvm);
    } else {
      while (this.#processes.length < this.spec.processes) {
        this.#processes.push(await startJavaScript(this.spec, this));
      }
    }
    await this.#runStep('open', this.spec);
  }

  async warmUp() {
    // Fixed-length cases measure counts, or are too long to repeat.
    if (this.spec.fixedSeconds) return;
    if (!this.isJava) return void (await this.runRound(this.spec.warmUp ?? WARM_UP_MS));
    await this.runRound(
      Math.max(jvmIsWarm ? JVM_WARM_UP_MS : FIRST_JVM_WARM_UP_MS, this.spec.warmUp ?? 0),
    );
    jvmIsWarm ||= this.spec.workload !== 'sequence';
  }

  /** Returns the round's measurements. With `baselineTasks`, `baseline` has those at that load. */
  async runRound(ms) {
    const { tasks, baselineTasks } = this.spec;
    const baseline = baselineTasks && (await this.#measureLoad(ms, baselineTasks));
    return { ...(await this.#measureLoad(ms, tasks)), baseline };
  }

  /** Returns each process's report, and the server counters before and after the timed step. */
  async #measureLoad(ms, tasks) {
    await this.#runStep('before', { prefix: `r${nextRoundId++}`, ms, tasks });
    if (this.spec.pauseBeforeRound) await sleep(this.spec.pauseBeforeRound);
    const before = await this.route.readCounters();
    const reports = await this.#runStep('measure', {}, ms);
    const after = await this.route.readCounters();
    const [{ timers }] = await this.#runStep('after', {});
    if (this.spec.newProcess) {
      await this.close();
      await this.open();
    }
    return { reports, timers, before, after };
  }

  async close() {
    await this.#runStep('close', {});
    if (!this.isJava) await this.terminate();
    this.#processes = [];
  }

  /** Stops the processes in any state, and returns the first non-empty log. */
  async terminate() {
    const processes = this.#processes.splice(0);
    if (processes.includes(jvm)) await stopJava();
    else await Promise.all(processes.map((child) => child.stop()));
    return processes.map((child) => child.log()).find(Boolean) ?? '';
  }

  async #runStep(step, argument, ms = 0) {
    if (this.isJava && !this.#processes.includes(jvm)) {
      throw new Error('not measured, because the shared JVM failed for the other API');
    }
    let timer;
    const timeout = new Promise((_, reject) => {
      const error = new Error(`step "${step}" timed out after ${STEP_TIMEOUT_MS / 1000} s`);
      timer = setTimeout(reject, ms + STEP_TIMEOUT_MS, error);
    });
    const calls = this.#processes.map(async (child) => {
      const reply = await child.call({ session: this.name, step, argument });
      if (reply.error) throw new Error(reply.error);
      return reply;
    });
    return Promise.race([Promise.all(calls), timeout]).finally(() => clearTimeout(timer));
  }
}
