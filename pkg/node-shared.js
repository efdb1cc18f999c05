// generated:#bindings
var CLOSED_PROBLEM = "the client is closed", CLOSED_REMEDY = "call connect() for a new one", LEASE_ENDED_MESSAGE = "the lease has ended; acquire it again";

// js/types.ts
var LeaseholdError = class extends Error {
  name = "LeaseholdError";
  code;
  constructor(code, message, cause) {
    super(message, cause === void 0 ? void 0 : { cause }), this.code = code;
  }
};

// js/validation.ts
var MAX_INTEGER = 2 ** 31 - 1, MAX_NAME_LENGTH = 4096, MIN_TTL = 10;
function createArgumentError(message) {
  return new LeaseholdError("INVALID_ARGUMENT", message);
}
function describeValue(value) {
  return typeof value == "string" ? value === "" ? "an empty string" : "a string" : Array.isArray(value) ? value.length === 0 ? "an empty array" : "an array" : typeof value == "function" ? "a function" : typeof value == "object" && value !== null ? "an object" : String(value);
}
function createValueError(label, expected, value) {
  return createArgumentError(`${label} must be ${expected}, not ${describeValue(value)}`);
}
function validateObject(label, value, knownKeys, hint = "") {
  if (typeof value != "object" || value === null || Array.isArray(value))
    throw createValueError(label, "an object", value);
  for (let key in value)
    if (!knownKeys.includes(key))
      throw createArgumentError(
        `unknown option ${JSON.stringify(key)}; the options here are ${knownKeys.join(", ")}${hint}`
      );
  return value;
}
function validateList(label, value) {
  if (!Array.isArray(value) || value.length === 0)
    throw createValueError(label, "a list of one or more", value);
  return [...value];
}
function validateName(label, value) {
  if (typeof value != "string" || value === "")
    throw createValueError(label, "a non-empty string", value);
  if (value.length > MAX_NAME_LENGTH)
    throw createArgumentError(
      `${label} has ${value.length} characters, and the limit is ${MAX_NAME_LENGTH}`
    );
  if (!value.isWellFormed())
    throw createArgumentError(`${label} has half of a surrogate pair in it`);
  return value;
}
function validateInteger(label, value, min, max = MAX_INTEGER) {
  if (Number.isInteger(value) && value >= min && value <= max)
    return value;
  throw createValueError(label, `a whole number from ${min} to ${max}`, value);
}
function validateDuration(label, value, min = 1) {
  if (typeof value == "number" && value >= min && value <= MAX_INTEGER) return Math.ceil(value);
  throw createValueError(label, `a number of milliseconds from ${min} to ${MAX_INTEGER}`, value);
}
function validateTtl(value) {
  return validateDuration("ttl", value, MIN_TTL);
}
function validateWait(label, value, min) {
  if (typeof value == "number" && value >= min)
    return Math.min(Math.ceil(value), Number.MAX_SAFE_INTEGER);
  throw createValueError(label, `a number of milliseconds from ${min} to Infinity`, value);
}
function validateBoolean(label, value) {
  if (typeof value != "boolean") throw createValueError(label, "true or false", value);
  return value;
}
function validateString(label, value) {
  if (typeof value != "string") throw createValueError(label, "a string", value);
  return value;
}
function validateFunction(label, value) {
  if (typeof value != "function") throw createValueError(label, "a function", value);
  return value;
}

// js/api/options.ts
var USE_DEFAULT = -1, LATCH_OPTIONS = ["wait", "signal"], PERMITS_OPTIONS = [...LATCH_OPTIONS, "replicaTimeout", "permits"], LOCK_OPTIONS = [
  ...LATCH_OPTIONS,
  "ttl",
  "renew",
  "maxHold",
  "owner",
  "replicaTimeout"
], SEMAPHORE_OPTIONS = [...LOCK_OPTIONS, "permits"], DEFAULT_OPTIONS = parseCallOptions({}, []);
function parseCallOptions(options, knownKeys) {
  if (options === void 0) return DEFAULT_OPTIONS;
  if (options instanceof AbortSignal) throw createArgumentError("pass the signal as { signal }");
  let { wait, ttl, renew, maxHold, replicaTimeout, permits, owner, signal } = validateObject(
    "options",
    options,
    knownKeys
  );
  if (signal !== void 0 && typeof signal?.addEventListener != "function")
    throw createValueError("signal", "an AbortSignal", signal);
  return {
    wait: wait === void 0 ? USE_DEFAULT : validateWait("wait", wait, 0),
    ttl: ttl === void 0 ? USE_DEFAULT : validateTtl(ttl),
    renew: renew === void 0 || validateBoolean("renew", renew),
    maxHold: maxHold === void 0 || maxHold === Number.POSITIVE_INFINITY ? USE_DEFAULT : validateDuration("maxHold", maxHold),
    replicaTimeout: replicaTimeout === void 0 ? USE_DEFAULT : validateDuration("replicaTimeout", replicaTimeout),
    permits: permits === void 0 ? 1 : validateInteger("permits", permits, 1),
    owner: owner === void 0 ? void 0 : validateName("owner", owner),
    signal
  };
}

// js/api/counters.ts
var Counter = class {
  name;
  limit = 0;
  adopt;
  #session;
  constructor(session, name, options = {}) {
    this.name = validateName("the name", name);
    let { adopt = !1 } = validateObject("options", options, ["adopt"]);
    this.adopt = validateBoolean("adopt", adopt), this.#session = session;
  }
  delete() {
    return this.query(6 /* Delete */);
  }
  query(type, amount) {
    return this.#session.query(this, type, amount);
  }
  acquireWith(mode, options) {
    return this.#session.acquire(this, mode, options);
  }
}, OwnerlessPermits = class extends Counter {
  kind = 6 /* Permits */;
  async trySet(permits) {
    return this.query(3 /* Set */, validateInteger("permits", permits, 0));
  }
  async acquire(permits, options) {
    await this.acquireWith(0 /* Require */, parsePermitArguments(permits, options));
  }
  async tryAcquire(permits, options) {
    return await this.acquireWith(1 /* Try */, parsePermitArguments(permits, options)) !== null;
  }
  async release(permits = 1) {
    await this.query(4 /* Add */, validateInteger("permits", permits, 1));
  }
  async add(permits) {
    return this.query(4 /* Add */, validateInteger("permits", permits, -MAX_INTEGER));
  }
  drain() {
    return this.query(5 /* Drain */);
  }
  available() {
    return this.query(7 /* Count */);
  }
};
function parsePermitArguments(first, second) {
  if (typeof first == "object" && second === void 0)
    return parseCallOptions(first, PERMITS_OPTIONS);
  let options = parseCallOptions(second, PERMITS_OPTIONS);
  return first === void 0 ? options : { ...options, permits: validateInteger("permits", first, 1) };
}
var CountDownLatch = class extends Counter {
  kind = 7 /* Latch */;
  async trySet(count) {
    return this.query(3 /* Set */, validateInteger("count", count, 1));
  }
  countDown() {
    return this.query(4 /* Add */, -1);
  }
  async wait(options) {
    await this.acquireWith(0 /* Require */, parseCallOptions(options, LATCH_OPTIONS));
  }
  count() {
    return this.query(7 /* Count */);
  }
};

// js/noop.ts
function noop() {
}

// js/api/lease.ts
var BaseLease = class {
  get held() {
    return this.remaining > 0;
  }
  release() {
    return this.end(!1);
  }
  // An unconfirmed release must not fail work that ended under a valid lease; the key expires.
  [Symbol.asyncDispose]() {
    return this.end(!0);
  }
};
async function runWithLease(acquiring, work) {
  let lease = await acquiring, result;
  try {
    if (!lease.held || lease.loss) throw lease.loss;
    lease.markRunning(), result = await work(lease);
  } catch (error) {
    throw await lease.end(!0).catch(noop), error;
  }
  if (await lease.end(!0), lease.loss) throw lease.loss;
  return result;
}
function createEndedError() {
  return new LeaseholdError("LOST", LEASE_ENDED_MESSAGE);
}
var PendingRelease = class {
  constructor(isLenient) {
    this.isLenient = isLenient;
  }
  isLenient;
  resolve;
  reject;
  promise = new Promise((resolve, reject) => {
    this.resolve = resolve, this.reject = reject;
  });
}, SingleLease = class extends BaseLease {
  #driver;
  #id;
  #owner;
  #state = 0 /* Held */;
  #loss;
  #controller;
  #release;
  constructor(driver, id, name, token, owner) {
    super(), this.name = name, this.token = token, this.#driver = driver, this.#id = id, this.#owner = owner, driver.pendingCalls.add(id, this);
  }
  get owner() {
    return this.#owner ??= this.#driver.tryCall((core) => core.getDefaultOwner(this.#id), 0) ?? crypto.randomUUID(), this.#state <= 1 /* Running */ && this.#driver.registerOwner(this.#owner, this.name, this.#id), this.#owner;
  }
  assignOwner(owner) {
    this.#driver.tryCall((core) => core.assignOwner(this.#id, owner), 0), this.#driver.registerOwner(owner, this.name, this.#id);
  }
  get loss() {
    return this.#loss;
  }
  get remaining() {
    if (this.#state > 1 /* Running */) return 0;
    let remaining = this.#driver.tryCall((core, now2) => core.getRemaining(now2, this.#id)) ?? 0;
    return remaining === 0 && this.#driver.turn(), remaining;
  }
  get signal() {
    return this.#controller === void 0 && (this.#controller = new AbortController(), this.#loss && this.#controller.abort(this.#loss)), this.remaining, this.#controller.signal;
  }
  async extend(ttl) {
    let duration = ttl === void 0 ? USE_DEFAULT : validateTtl(ttl);
    if (this.#state === 3 /* Ended */) throw this.#loss ?? createEndedError();
    try {
      await this.#driver.callAsync((core, now2) => core.extend(now2, this.#id, duration));
    } catch (error) {
      throw (this.held ? void 0 : this.#loss) ?? error;
    }
  }
  detach() {
    this.checkDetachable();
    let ticket = this.#driver.call((core, now2) => core.detach(now2, this.#id));
    return this.#state = 3 /* Ended */, this.#driver.pendingCalls.take(this.#id), ticket;
  }
  checkDetachable() {
    if (!this.held) throw this.#loss ?? createEndedError();
    this.#driver.callWithoutTurn((core) => core.checkDetachable(this.#id));
  }
  end(isLenient) {
    let state = this.#state;
    if (state === 3 /* Ended */) return Promise.resolve(this.#release?.promise).catch(noop);
    let release = new PendingRelease(isLenient);
    this.#state = 3 /* Ended */, this.#release = release, state === 2 /* Lost */ && release.reject(this.#loss);
    try {
      this.#driver.call((core, now2) => core.release(now2, this.#id));
    } catch (error) {
      release.reject(error);
    }
    return release.promise;
  }
  resolve() {
    this.#release?.resolve();
  }
  reject(error) {
    this.#release?.isLenient ? this.#release.resolve() : this.#release?.reject(error);
  }
  markLost(error) {
    this.#state <= 1 /* Running */ && (this.#state = 2 /* Lost */), this.#release?.reject(error), this.#abortSignal(error);
  }
  markRunning() {
    this.#state = 1 /* Running */;
  }
  get isRunning() {
    return this.#state === 1 /* Running */;
  }
  interrupt() {
    this.held && this.#abortSignal(
      new LeaseholdError("CLOSED", "the client was closed while this lease was held")
    );
  }
  abandon() {
    try {
      this.isRunning && this.detach();
    } catch {
    }
    this.held && this.release().catch(noop);
  }
  revoke() {
    this.held && (this.interrupt(), this.#state = 3 /* Ended */, this.#driver.pendingCalls.take(this.#id));
  }
  #abortSignal(error) {
    this.#loss ??= error, this.#controller?.abort(error);
  }
};

// js/api/group-lease.ts
var TICKET_SEPARATOR = "~", ROLLBACK_TIMEOUT = 100;
function joinNames(members) {
  return members.reduce((joined, { name }) => joined ? `${joined}, ${name}` : name, "");
}
async function acquireAllOrNone(attempts) {
  try {
    return await Promise.all(attempts);
  } catch (error) {
    throw await rollBack(await Promise.all(attempts.map((attempt) => attempt.catch(() => null)))), error;
  }
}
async function rollBack(leases) {
  let releases = leases.flatMap((lease) => lease?.release().catch(noop) ?? []);
  releases.length !== 0 && await new Promise((resolve) => {
    let timer = setTimeout(resolve, ROLLBACK_TIMEOUT);
    Promise.all(releases).then(() => resolve(clearTimeout(timer)));
  });
}
var GroupLease = class extends BaseLease {
  name;
  token;
  owner;
  #leases;
  #hasOneClient;
  #tokens;
  #controller;
  constructor(leases, hasOneClient) {
    super();
    let first = leases[0];
    this.name = joinNames(leases), this.token = first.token, this.owner = first.owner;
    for (let lease of leases) lease !== first && lease.assignOwner(this.owner);
    this.#leases = leases, this.#hasOneClient = hasOneClient;
  }
  // Created on demand, as an object with new keys costs more than the locks do.
  get tokens() {
    return this.#tokens ??= Object.fromEntries(this.#leases.map((lease) => [lease.name, lease.token])), this.#tokens;
  }
  get loss() {
    return this.#leases.find((lease) => lease.loss)?.loss;
  }
  get remaining() {
    return this.#leases.reduce(
      (minimum, lease) => Math.min(minimum, lease.remaining),
      Number.POSITIVE_INFINITY
    );
  }
  get signal() {
    let signals = this.#leases.map((lease) => lease.signal);
    if (this.#controller === void 0) {
      let controller = new AbortController();
      this.#controller = controller;
      for (let signal of signals)
        signal.aborted ? controller.abort(signal.reason) : signal.addEventListener("abort", () => controller.abort(signal.reason));
    }
    return this.#controller.signal;
  }
  markRunning() {
    for (let lease of this.#leases) lease.markRunning();
  }
  async extend(ttl) {
    await Promise.all(this.#leases.map((lease) => lease.extend(ttl)));
  }
  detach() {
    if (!this.#hasOneClient)
      throw createArgumentError(
        "a multi-lock over several clients cannot be detached, as no one client could resume it"
      );
    if (!this.held && this.loss) throw this.loss;
    for (let lease of this.#leases) lease.checkDetachable();
    return this.#leases.map((lease) => TICKET_SEPARATOR + lease.detach()).join("");
  }
  async end(isLenient) {
    let releases = this.#leases.map((lease) => lease.end(isLenient));
    try {
      await Promise.all(releases);
    } catch (error) {
      throw await Promise.allSettled(releases), this.loss ?? error;
    }
  }
};

// js/api/lockable.ts
var BaseLockable = class {
  acquire(options) {
    return this.acquireWith(0 /* Require */, options);
  }
  tryAcquire(options) {
    return this.acquireWith(1 /* Try */, options);
  }
  run(work, options) {
    if (typeof work != "function")
      return Promise.reject(createValueError("run's first argument", "a function", work));
    let running = runWithLease(this.acquire(options), work);
    return this.session.runtime.waitUntil?.(running), running;
  }
}, SingleLockable = class extends BaseLockable {
  #session;
  constructor(session, kind, name, limit = 0) {
    super(), this.name = validateName("the name", name), this.kind = kind, this.limit = limit, this.#session = session;
  }
  // Not a field, so that logging a lock shows no password.
  get session() {
    return this.#session;
  }
  acquireWith(mode, options) {
    let knownKeys = this.kind === 5 /* Semaphore */ ? SEMAPHORE_OPTIONS : LOCK_OPTIONS;
    try {
      return this.#session.acquire(this, mode, parseCallOptions(options, knownKeys));
    } catch (error) {
      return Promise.reject(error);
    }
  }
  inspect() {
    return this.#session.query(this, 1 /* Inspect */);
  }
  forceRelease() {
    return this.#session.query(this, 2 /* ForceRelease */);
  }
}, LeasedSemaphore = class extends SingleLockable {
  adopt;
  constructor(session, name, limit, adopt) {
    super(session, 5 /* Semaphore */, name, limit), this.adopt = adopt;
  }
  async setPermits(permits) {
    await this.session.query(this, 3 /* Set */, validateInteger("permits", permits, 1)), this.limit = permits;
  }
  delete() {
    return this.session.query(this, 6 /* Delete */);
  }
};

// js/clock.ts
var wallOffset = Number.POSITIVE_INFINITY, jumpTotal = 0;
function now() {
  let wall = Date.now(), monotonic = performance.now();
  return Math.abs(wall - monotonic - wallOffset) > 20 && updateOffset(), monotonic + jumpTotal;
}
function getJumpTotal() {
  return jumpTotal;
}
function getWaitTime() {
  return now() - jumpTotal;
}
function updateOffset() {
  let before = performance.now(), wall = Date.now(), after = performance.now(), jump = wall - after - wallOffset;
  jump > 20 && (jumpTotal += jump), (jump > 20 || wall - before - wallOffset < -20) && (wallOffset = wall - after);
}

// js/api/multi-lock.ts
var MAX_MEMBERS = 1e5, MIN_STEP_WAIT = 100;
function parseMembers(session, members) {
  if (!Array.isArray(members)) throw createValueError("the members", "an array", members);
  if (members.length > MAX_MEMBERS)
    throw createArgumentError(
      `there are ${members.length} members, and the limit is ${MAX_MEMBERS}`
    );
  return [...members].map((member) => {
    if (member instanceof BaseLockable) return member;
    if (typeof member == "string") return new SingleLockable(session, 0 /* Lock */, member);
    throw createValueError(
      "a member",
      "a name or a lockable (of a read-write lock, its .read or .write)",
      member
    );
  });
}
function compareMembers({ session: a, name: first }, { session: b, name: second }) {
  let compareStrings = (left, right) => left < right ? -1 : left === right ? 0 : 1, getIdentity = (session) => session.settings.identity || `${session.id}`;
  return compareStrings(a.settings.prefix + first, b.settings.prefix + second) || compareStrings(getIdentity(a), getIdentity(b));
}
var MultiLock = class _MultiLock extends BaseLockable {
  name;
  #session;
  /** In the caller's order, without duplicates. */
  #members;
  /** The indexes of `#members`, in acquisition order. */
  #order;
  constructor(session, members) {
    super();
    let listed = [];
    for (let member of parseMembers(session, validateList("the members", members)))
      if (member instanceof _MultiLock) for (let inner of member.#members) listed.push(inner);
      else listed.push(member);
    let order = sortIndexes(listed), duplicates = findDuplicates(listed, order);
    duplicates && (listed = listed.filter((_, index) => !duplicates.has(index)), order = sortIndexes(listed)), this.#session = session, this.#members = listed, this.#order = order, this.name = joinNames(listed);
  }
  get session() {
    return this.#session;
  }
  async acquireWith(mode, options) {
    let callOptions = parseCallOptions(options, LOCK_OPTIONS), { defaultWait } = this.#session, wait = callOptions.wait !== USE_DEFAULT ? callOptions.wait : mode === 1 /* Try */ ? 0 : defaultWait, held = [];
    try {
      if (!await this.#acquireInOrder(held, mode, callOptions, wait))
        return await rollBack(held).then(() => null);
    } catch (error) {
      throw await rollBack(held), error;
    }
    let leases = held.slice();
    for (let [rank, index] of this.#order.entries()) leases[index] = held[rank];
    return new GroupLease(
      leases,
      this.#members.every((member) => member.session === this.#session)
    );
  }
  /**
   * Appends a lease to `held` for each member of `#order`, or returns false if one is refused.
   *
   * Each step tries a batch of members at once, then waits for the first that is busy. The batch
   * halves after a step that waited and doubles otherwise, so the number of attempts is linear in
   * the number of members, in whatever order they become free.
   */
  async #acquireInOrder(held, mode, callOptions, wait) {
    let memberCount = this.#order.length, deadline = getWaitTime() + wait, getStepOptions = () => ({
      ...callOptions,
      wait: wait && Math.ceil(Math.max(deadline - getWaitTime(), Math.min(wait, MIN_STEP_WAIT)))
    }), maxBatchSize = 2 * memberCount, batchSize = maxBatchSize, stepOptions = wait ? { ...callOptions, wait } : callOptions;
    for (; ; ) {
      let batch = this.#order.slice(held.length, held.length + batchSize), attempts = await acquireAllOrNone(
        batch.map((index) => this.#acquireMember(index, wait ? 2 /* Probe */ : mode, stepOptions))
      ), busyIndex = attempts.indexOf(null), outOfOrder = busyIndex < 0 ? void 0 : attempts.splice(busyIndex);
      for (let lease of attempts) held.push(lease);
      if (outOfOrder) {
        if (await rollBack(outOfOrder), !wait) return !1;
        let options = getWaitTime() < deadline ? getStepOptions() : { ...callOptions, wait: 0 }, awaited = await this.#acquireMember(batch[busyIndex], mode, options);
        if (awaited === null) return !1;
        held.push(awaited);
      }
      if (batchSize = outOfOrder ? Math.ceil(batchSize / 2) : Math.min(2 * batchSize, maxBatchSize), held.length === memberCount) {
        let lost = held.find((lease) => !lease.held);
        if (!lost) return !0;
        if (getWaitTime() >= deadline) throw lost.loss;
        await rollBack(held.splice(held.indexOf(lost))), batchSize = maxBatchSize;
      }
      stepOptions = getStepOptions();
    }
  }
  #acquireMember(index, mode, stepOptions) {
    let member = this.#members[index];
    return member.session.acquire(member, mode, stepOptions);
  }
  async inspect() {
    let reports = await Promise.all(this.#members.map((member) => member.inspect()));
    return {
      held: reports.some((report) => report.held),
      holders: reports.flatMap((report) => report.holders),
      remaining: reports.reduce((maximum, report) => Math.max(maximum, report.remaining), 0),
      waiters: reports.reduce((sum, report) => sum + report.waiters, 0)
    };
  }
  async forceRelease() {
    return (await Promise.all(this.#members.map((member) => member.forceRelease()))).includes(!0);
  }
};
function sortIndexes(members) {
  let getMember = (index) => members[index];
  return members.map((_, index) => index).sort((a, b) => compareMembers(getMember(a), getMember(b)));
}
function findDuplicates(members, order) {
  let duplicates, previous;
  for (let index of order) {
    let member = members[index];
    if (previous && compareMembers(previous, member) === 0) {
      if (previous.kind !== member.kind)
        throw createArgumentError(`${JSON.stringify(member.name)} is listed as two kinds of lock`);
      duplicates = (duplicates ?? /* @__PURE__ */ new Set()).add(index);
    }
    previous = member;
  }
  return duplicates;
}

// js/driver/abort-registry.ts
var AbortRegistry = class {
  #signals = /* @__PURE__ */ new Map();
  /** `addEventListener` is slower than an acquire, so listeners are removed only when idle. */
  #unusedSignals = [];
  add(signal, call) {
    let calls = this.#signals.get(signal);
    calls === void 0 ? (this.#signals.set(signal, { first: call, others: void 0 }), signal.addEventListener("abort", this.#onAbort)) : calls.first === void 0 && !calls.others?.size ? calls.first = call : (calls.others ??= /* @__PURE__ */ new Set(), calls.others.add(call));
  }
  remove(signal, call) {
    let calls = this.#signals.get(signal);
    calls.first === call ? calls.first = void 0 : calls.others?.delete(call), this.#unusedSignals.push(signal) > 4096 && this.sweep();
  }
  /** Removes the listeners of the signals that have no call. */
  sweep() {
    if (this.#unusedSignals.length !== 0) {
      for (let signal of this.#unusedSignals) {
        let calls = this.#signals.get(signal);
        calls === void 0 || calls.first !== void 0 || calls.others?.size || (this.#signals.delete(signal), signal.removeEventListener("abort", this.#onAbort));
      }
      this.#unusedSignals = [];
    }
  }
  #onAbort = (event) => {
    let signal = event.target, { first, others = [] } = this.#signals.get(signal) ?? {};
    for (let call of [first, ...others]) call?.abort(signal.reason);
  };
};

// js/driver/drain.ts
var Drain = class {
  /** The leases whose callbacks had not settled at the last update. */
  #leases;
  #pendingCalls;
  #completion = Promise.withResolvers();
  constructor(leases, pendingCalls) {
    this.#pendingCalls = pendingCalls, this.#leases = leases;
  }
  get promise() {
    return this.#completion.promise;
  }
  /** Ends the wait if no callback is left. */
  update() {
    for (; this.#leases.length > 0 && !this.#leases.at(-1)?.isRunning; ) this.#leases.pop();
    this.#leases.length === 0 && this.#completion.resolve();
  }
  /** Ends the wait after `timeout` milliseconds, and leaves the remaining leases to expire. */
  setTimeout(timeout) {
    let timer = setTimeout(() => {
      let others = this.#pendingCalls.toArray().filter((call) => !call.isRunning);
      for (let lease of [...others, ...this.#leases.splice(0)]) lease.abandon?.();
      this.update();
    }, timeout);
    this.promise.then(() => clearTimeout(timer));
  }
};

// js/driver/errors.ts
var engineErrors = /* @__PURE__ */ new WeakMap();
function getEngineError(error) {
  return engineErrors.get(error);
}
var ErrorConverter = class {
  #socketError;
  /** Gives the text that the engine will quote as the cause of the failures that follow. */
  describeSocketError(error) {
    if (error !== void 0)
      return this.#socketError = error instanceof Error ? error : new Error(String(error)), summarize(this.#socketError);
  }
  convert(engineError) {
    let { code, message, cause } = engineError, isFromSocket = this.#socketError && summarize(this.#socketError) === cause, error = new LeaseholdError(
      code,
      message,
      isFromSocket ? this.#socketError : cause && new Error(cause)
    );
    return engineErrors.set(error, engineError), error;
  }
};
function createClosedError() {
  return new LeaseholdError("CLOSED", `${CLOSED_PROBLEM}; ${CLOSED_REMEDY}`);
}
function summarize(error) {
  return error.message || String(error.code ?? error.name);
}

// generated:#engine
function instantiate(module, queueMicrotask) {
  var glue = (() => {
    var __defProp = Object.defineProperty, __getOwnPropDesc = Object.getOwnPropertyDescriptor, __getOwnPropNames = Object.getOwnPropertyNames, __hasOwnProp = Object.prototype.hasOwnProperty, __export = (target, all) => {
      for (var name in all) __defProp(target, name, { get: all[name], enumerable: !0 });
    }, __copyProps = (to, from, except, desc) => {
      if (from && typeof from == "object" || typeof from == "function")
        for (let key of __getOwnPropNames(from)) !__hasOwnProp.call(to, key) && key !== except && __defProp(to, key, { get: () => from[key], enumerable: !(desc = __getOwnPropDesc(from, key)) || desc.enumerable });
      return to;
    }, __toCommonJS = (mod) => __copyProps(__defProp({}, "__esModule", { value: !0 }), mod), stdin_exports = {};
    __export(stdin_exports, { Core: () => Core, initSync: () => initSync });
    var Core = class _Core {
      static __wrap(ptr) {
        let obj = Object.create(_Core.prototype);
        return obj.__wbg_ptr = ptr, CoreFinalization.register(obj, obj.__wbg_ptr, obj), obj;
      }
      __destroy_into_raw() {
        let ptr = this.__wbg_ptr;
        return this.__wbg_ptr = 0, CoreFinalization.unregister(this), ptr;
      }
      free() {
        let ptr = this.__destroy_into_raw();
        wasm.__wbg_core_free(ptr, 0);
      }
      acquire(now2, kind, name, mode, wait, ttl, renew, max_hold, owner, permits, limit, replica_timeout, adopt) {
        let val3 = +now2, val4 = +kind, val5 = +mode, val6 = +wait, val7 = +ttl, val8 = +renew, val9 = +max_hold, val10 = +permits, val11 = +limit, val12 = +replica_timeout, val13 = +adopt, ptr0, len0, ptr1, len1;
        try {
          ptr0 = passStringToWasm0(name, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ptr1 = isLikeNone(owner) ? 0 : passStringToWasm0(owner, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
        } catch (e) {
          throw ptr1 && wasm.__wbindgen_free(ptr1, len1 * 1, 1), ptr0 && wasm.__wbindgen_free(ptr0, len0 * 1, 1), e;
        }
        let ret = wasm.core_acquire(this.__wbg_ptr, val3, val4, ptr0, len0, val5, val6, val7, val8, val9, ptr1, len1, val10, val11, val12, val13);
        if (ret[2])
          throw takeFromExternrefTable0(ret[1]);
        return ret[0];
      }
      assignOwner(lease, owner) {
        let val2 = +lease, ptr0 = passStringToWasm0(owner, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
        wasm.core_assignOwner(this.__wbg_ptr, val2, ptr0, len0);
      }
      cancel(now2, id) {
        return wasm.core_cancel(this.__wbg_ptr, now2, id) !== 0;
      }
      checkDetachable(lease) {
        let ret = wasm.core_checkDetachable(this.__wbg_ptr, lease);
        if (ret[1])
          throw takeFromExternrefTable0(ret[0]);
      }
      checkTicket(ticket) {
        let ptr0 = passStringToWasm0(ticket, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_checkTicket(this.__wbg_ptr, ptr0, len0);
        if (ret[1])
          throw takeFromExternrefTable0(ret[0]);
      }
      classifyKey(key, replies) {
        let ptr0 = passStringToWasm0(key, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
        return wasm.core_classifyKey(this.__wbg_ptr, ptr0, len0, replies);
      }
      closeIdleConnections() {
        wasm.core_closeIdleConnections(this.__wbg_ptr);
      }
      close(now2) {
        return wasm.core_close(this.__wbg_ptr, now2);
      }
      command(now2, slot, args) {
        let val2 = +now2, val3 = +slot, ptr0 = passStringToWasm0(args, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_command(this.__wbg_ptr, val2, val3, ptr0, len0);
        if (ret[2])
          throw takeFromExternrefTable0(ret[1]);
        return takeFromExternrefTable0(ret[0]);
      }
      computeSlot(key) {
        let ptr0 = passStringToWasm0(key, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
        return wasm.core_computeSlot(this.__wbg_ptr, ptr0, len0);
      }
      createScanFilters(prefix, pattern) {
        let ptr0, len0, ptr1, len1;
        try {
          ptr0 = passStringToWasm0(prefix, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ptr1 = passStringToWasm0(pattern, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
        } catch (e) {
          throw ptr1 && wasm.__wbindgen_free(ptr1, len1 * 1, 1), ptr0 && wasm.__wbindgen_free(ptr0, len0 * 1, 1), e;
        }
        return wasm.core_createScanFilters(this.__wbg_ptr, ptr0, len0, ptr1, len1);
      }
      createSibling(seed) {
        let ret = wasm.core_createSibling(this.__wbg_ptr, seed);
        return _Core.__wrap(ret);
      }
      detach(now2, lease) {
        let deferred2_0, deferred2_1;
        try {
          let ret = wasm.core_detach(this.__wbg_ptr, now2, lease);
          var ptr1 = ret[0], len1 = ret[1];
          if (ret[3])
            throw ptr1 = 0, len1 = 0, takeFromExternrefTable0(ret[2]);
          return deferred2_0 = ptr1, deferred2_1 = len1, getStringFromWasm0(ptr1, len1);
        } finally {
          wasm.__wbindgen_free(deferred2_0, deferred2_1, 1);
        }
      }
      extend(now2, lease, ttl) {
        let ret = wasm.core_extend(this.__wbg_ptr, now2, lease, ttl);
        if (ret[2])
          throw takeFromExternrefTable0(ret[1]);
        return takeFromExternrefTable0(ret[0]);
      }
      getDefaultOwner(lease) {
        let deferred1_0, deferred1_1;
        try {
          let ret = wasm.core_getDefaultOwner(this.__wbg_ptr, lease);
          return deferred1_0 = ret[0], deferred1_1 = ret[1], getStringFromWasm0(ret[0], ret[1]);
        } finally {
          wasm.__wbindgen_free(deferred1_0, deferred1_1, 1);
        }
      }
      getDefaultWait() {
        return wasm.core_getDefaultWait(this.__wbg_ptr);
      }
      getReleaseChannel(key) {
        let deferred2_0, deferred2_1;
        try {
          let ptr0 = passStringToWasm0(key, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_getReleaseChannel(this.__wbg_ptr, ptr0, len0);
          return deferred2_0 = ret[0], deferred2_1 = ret[1], getStringFromWasm0(ret[0], ret[1]);
        } finally {
          wasm.__wbindgen_free(deferred2_0, deferred2_1, 1);
        }
      }
      getRemaining(now2, lease) {
        return wasm.core_getRemaining(this.__wbg_ptr, now2, lease);
      }
      getStats() {
        return wasm.core_getStats(this.__wbg_ptr);
      }
      handleClosed(now2, connection, cause) {
        let val2 = +now2, val3 = +connection;
        var ptr0 = isLikeNone(cause) ? 0 : passStringToWasm0(cause, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
        wasm.core_handleClosed(this.__wbg_ptr, val2, val3, ptr0, len0);
      }
      handleData(now2, connection, bytes) {
        let val2 = +now2, val3 = +connection, ptr0 = passArray8ToWasm0(bytes, wasm.__wbindgen_malloc), len0 = WASM_VECTOR_LEN;
        wasm.core_handleData(this.__wbg_ptr, val2, val3, ptr0, len0);
      }
      handleOpen(now2, connection, username, password) {
        let val3 = +now2, val4 = +connection, ptr0, len0, ptr1, len1;
        try {
          ptr0 = isLikeNone(username) ? 0 : passStringToWasm0(username, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ptr1 = isLikeNone(password) ? 0 : passStringToWasm0(password, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
        } catch (e) {
          throw ptr1 && wasm.__wbindgen_free(ptr1, len1 * 1, 1), ptr0 && wasm.__wbindgen_free(ptr0, len0 * 1, 1), e;
        }
        wasm.core_handleOpen(this.__wbg_ptr, val3, val4, ptr0, len0, ptr1, len1);
      }
      isLockField(field) {
        let ptr0 = passStringToWasm0(field, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
        return wasm.core_isLockField(this.__wbg_ptr, ptr0, len0) !== 0;
      }
      listPrimarySlots(reply) {
        return wasm.core_listPrimarySlots(this.__wbg_ptr, reply);
      }
      constructor(config, seed) {
        let ret = wasm.core_new(config, seed);
        return this.__wbg_ptr = ret, CoreFinalization.register(this, this.__wbg_ptr, this), this;
      }
      postponeCalls(duration) {
        wasm.core_postponeCalls(this.__wbg_ptr, duration);
      }
      query(now2, kind, name, query_type, amount, limit, adopt) {
        let val2 = +now2, val3 = +kind, val4 = +query_type, val5 = +amount, val6 = +limit, val7 = +adopt, ptr0 = passStringToWasm0(name, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_query(this.__wbg_ptr, val2, val3, ptr0, len0, val4, val5, val6, val7);
        if (ret[2])
          throw takeFromExternrefTable0(ret[1]);
        return takeFromExternrefTable0(ret[0]);
      }
      release(now2, lease) {
        wasm.core_release(this.__wbg_ptr, now2, lease);
      }
      reseed(seed) {
        wasm.core_reseed(this.__wbg_ptr, seed);
      }
      resume(now2, ticket) {
        let val2 = +now2, ptr0 = passStringToWasm0(ticket, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_resume(this.__wbg_ptr, val2, ptr0, len0);
        if (ret[2])
          throw takeFromExternrefTable0(ret[1]);
        return takeFromExternrefTable0(ret[0]);
      }
      summarizeInfo(info) {
        let ptr0 = passStringToWasm0(info, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
        return wasm.core_summarizeInfo(this.__wbg_ptr, ptr0, len0);
      }
      takeDetails() {
        return wasm.core_takeDetails(this.__wbg_ptr);
      }
      turn(now2) {
        return wasm.core_turn(this.__wbg_ptr, now2) >>> 0;
      }
    };
    Symbol.dispose && (Core.prototype[Symbol.dispose] = Core.prototype.free);
    var Kind2 = Object.freeze({ Lock: 0, 0: "Lock", Fenced: 1, 1: "Fenced", Fair: 2, 2: "Fair", Read: 3, 3: "Read", Write: 4, 4: "Write", Semaphore: 5, 5: "Semaphore", Permits: 6, 6: "Permits", Latch: 7, 7: "Latch" }), LoadFlag2 = Object.freeze({ Busy: 1, 1: "Busy", CleanupPending: 2, 2: "CleanupPending", Backlog: 4, 4: "Backlog", InFlight: 8, 8: "InFlight" }), Mode2 = Object.freeze({ Require: 0, 0: "Require", Try: 1, 1: "Try", Probe: 2, 2: "Probe" }), QueryType2 = Object.freeze({ Ready: 0, 0: "Ready", Inspect: 1, 1: "Inspect", ForceRelease: 2, 2: "ForceRelease", Set: 3, 3: "Set", Add: 4, 4: "Add", Drain: 5, 5: "Drain", Delete: 6, 6: "Delete", Count: 7, 7: "Count" }), RecordType2 = Object.freeze({ Granted: 0, 0: "Granted", Refused: 1, 1: "Refused", Released: 2, 2: "Released", Failed: 3, 3: "Failed", Lost: 4, 4: "Lost", Dial: 5, 5: "Dial", Send: 6, 6: "Send", Close: 7, 7: "Close", Event: 8, 8: "Event" });
    function __wbg_get_imports() {
      return { __proto__: null, "./fast_bg.js": { __proto__: null, __wbg_Error_02b8ce375795f720: function(arg0, arg1) {
        return Error(getStringFromWasm0(arg0, arg1));
      }, __wbg___wbindgen_boolean_get_7667a6a5929bff55: function(arg0) {
        let v = arg0, ret = typeof v == "boolean" ? v : void 0;
        return isLikeNone(ret) ? 16777215 : ret ? 1 : 0;
      }, __wbg___wbindgen_is_function_93e4d34929e77742: function(arg0) {
        return typeof arg0 == "function";
      }, __wbg___wbindgen_is_undefined_0f0b54445780118d: function(arg0) {
        return arg0 === void 0;
      }, __wbg___wbindgen_number_get_07fa39051e7de697: function(arg0, arg1) {
        let obj = arg1, ret = typeof obj == "number" ? obj : void 0;
        getDataViewMemory0().setFloat64((arg0 >>> 0) + 8, isLikeNone(ret) ? 0 : ret, !0), getDataViewMemory0().setInt32((arg0 >>> 0) + 0, !isLikeNone(ret), !0);
      }, __wbg___wbindgen_string_get_034cf9622094c65b: function(arg0, arg1) {
        let obj = arg1, ret = typeof obj == "string" ? obj : void 0;
        var ptr1 = isLikeNone(ret) ? 0 : passStringToWasm0(ret, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
        getDataViewMemory0().setInt32((arg0 >>> 0) + 4, len1, !0), getDataViewMemory0().setInt32((arg0 >>> 0) + 0, ptr1, !0);
      }, __wbg___wbindgen_throw_5fdf39e2e70b75b3: function(arg0, arg1) {
        throw new Error(getStringFromWasm0(arg0, arg1));
      }, __wbg__wbg_cb_unref_ab6f575739c988e0: function(arg0) {
        arg0._wbg_cb_unref();
      }, __wbg_call_7d3ce3f94da3e920: function() {
        return handleError(function(arg0, arg1, arg2) {
          return arg0.call(arg1, arg2);
        }, arguments);
      }, __wbg_get_3cff25fa59904b7a: function(arg0, arg1) {
        return arg0[arg1 >>> 0];
      }, __wbg_get_ce7b8250a72cbec9: function() {
        return handleError(function(arg0, arg1) {
          return Reflect.get(arg0, arg1);
        }, arguments);
      }, __wbg_get_unchecked_c433d9bd21adda30: function(arg0, arg1) {
        return arg0[arg1 >>> 0];
      }, __wbg_isArray_be604e9114d2452d: function(arg0) {
        return Array.isArray(arg0);
      }, __wbg_length_3ab5ad809ab3438d: function(arg0) {
        return arg0.length;
      }, __wbg_new_5c129466051b228f: function() {
        return new Object();
      }, __wbg_new_60348465cee0d6ac: function() {
        return new Array();
      }, __wbg_new_from_slice_1abb9b1d00a936ce: function(arg0, arg1) {
        return new Uint8Array(getArrayU8FromWasm0(arg0, arg1));
      }, __wbg_new_typed_5626f04d075a71c3: function(arg0, arg1) {
        try {
          var state0 = { a: arg0, b: arg1 }, cb0 = (arg02, arg12) => {
            let a = state0.a;
            state0.a = 0;
            try {
              return wasm_bindgen__convert__closures_____invoke__h83de4ef31e4e33f8(a, state0.b, arg02, arg12);
            } finally {
              state0.a = a;
            }
          };
          return new Promise(cb0);
        } finally {
          state0.a = 0;
        }
      }, __wbg_of_a3a75503a6932b13: function(arg0, arg1) {
        return Array.of(arg0, arg1);
      }, __wbg_push_8026389f4b07dd0c: function(arg0, arg1) {
        return arg0.push(arg1);
      }, __wbg_queueMicrotask_9e73c5a742105aee: function(arg0) {
        return arg0.queueMicrotask;
      }, __wbg_queueMicrotask_b2213c44829576f6: function(arg0) {
        queueMicrotask(arg0);
      }, __wbg_resolve_d51a0e2292cabc19: function(arg0) {
        return Promise.resolve(arg0);
      }, __wbg_set_8d34fee8070a4c9f: function(arg0, arg1, arg2) {
        arg0[arg1 >>> 0] = arg2;
      }, __wbg_set_e4b9a833d288759a: function(arg0, arg1, arg2) {
        arg0[arg1] = arg2;
      }, __wbg_static_accessor_GLOBAL_47606f218b307e03: function() {
        let ret = typeof global > "u" ? void 0 : global;
        return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
      }, __wbg_static_accessor_GLOBAL_THIS_22ac21ed1560b23a: function() {
        let ret = typeof globalThis > "u" ? void 0 : globalThis;
        return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
      }, __wbg_static_accessor_SELF_b39968026d1b6fb3: function() {
        let ret = typeof self > "u" ? void 0 : self;
        return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
      }, __wbg_static_accessor_WINDOW_f2f01d66551f7b80: function() {
        let ret = typeof window > "u" ? void 0 : window;
        return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
      }, __wbg_then_b17062cf4c443ea4: function(arg0, arg1) {
        return arg0.then(arg1);
      }, __wbindgen_generic_0000000000000001: function(arg0, arg1) {
        return makeMutClosure(arg0, arg1, wasm_bindgen__convert__closures_____invoke__h3d8d34d151e5790f);
      }, __wbindgen_generic_0000000000000002: function(arg0) {
        return arg0;
      }, __wbindgen_generic_0000000000000003: function(arg0) {
        return arg0;
      }, __wbindgen_generic_0000000000000004: function(arg0, arg1) {
        return getStringFromWasm0(arg0, arg1);
      }, __wbindgen_generic_0000000000000005: function(arg0) {
        return BigInt.asUintN(64, arg0);
      }, __wbindgen_init_externref_table: function() {
        let table = wasm.__wbindgen_externrefs;
        table.set(0, void 0), table.set(1024, void 0), table.set(1025, null), table.set(1026, !0), table.set(1027, !1);
      } } };
    }
    function wasm_bindgen__convert__closures_____invoke__h3d8d34d151e5790f(arg0, arg1, arg2) {
      let ret = wasm.wasm_bindgen__convert__closures_____invoke__h3d8d34d151e5790f(arg0, arg1, arg2);
      if (ret[1])
        throw takeFromExternrefTable0(ret[0]);
    }
    function wasm_bindgen__convert__closures_____invoke__h83de4ef31e4e33f8(arg0, arg1, arg2, arg3) {
      wasm.wasm_bindgen__convert__closures_____invoke__h83de4ef31e4e33f8(arg0, arg1, arg2, arg3);
    }
    var CoreFinalization = { register: () => {
    }, unregister: () => {
    } };
    function addToExternrefTable0(obj) {
      let idx = wasm.__externref_table_alloc();
      return wasm.__wbindgen_externrefs.set(idx, obj), idx;
    }
    var CLOSURE_DTORS = { register: () => {
    }, unregister: () => {
    } };
    function getArrayU8FromWasm0(ptr, len) {
      return ptr = ptr >>> 0, getUint8ArrayMemory0().subarray(ptr / 1, ptr / 1 + len);
    }
    var cachedDataViewMemory0 = null;
    function getDataViewMemory0() {
      return (cachedDataViewMemory0 === null || cachedDataViewMemory0.buffer.detached === !0 || cachedDataViewMemory0.buffer.detached === void 0 && cachedDataViewMemory0.buffer !== wasm.memory.buffer) && (cachedDataViewMemory0 = new DataView(wasm.memory.buffer)), cachedDataViewMemory0;
    }
    function getStringFromWasm0(ptr, len) {
      if (ptr = ptr >>> 0, len <= 12) {
        let mem = getUint8ArrayMemory0(), end = ptr + len, str = "", i = ptr;
        for (; i + 4 <= end; i += 4) {
          let a = mem[i], b = mem[i + 1], c = mem[i + 2], d = mem[i + 3];
          if ((a | b | c | d) > 127) break;
          str += String.fromCharCode(a, b, c, d);
        }
        for (; i < end && !(mem[i] > 127); i++)
          str += String.fromCharCode(mem[i]);
        if (i === end) return str;
      }
      return decodeText(getUint8ArrayMemory0().subarray(ptr, ptr + len));
    }
    var cachedUint8ArrayMemory0 = null;
    function getUint8ArrayMemory0() {
      return (cachedUint8ArrayMemory0 === null || cachedUint8ArrayMemory0.byteLength === 0) && (cachedUint8ArrayMemory0 = new Uint8Array(wasm.memory.buffer)), cachedUint8ArrayMemory0;
    }
    function handleError(f, args) {
      try {
        return f.apply(this, args);
      } catch (e) {
        let idx = addToExternrefTable0(e);
        return wasm.__wbindgen_exn_store(idx), null;
      }
    }
    function isLikeNone(x) {
      return x == null;
    }
    function makeMutClosure(arg0, arg1, f) {
      let state = { a: arg0, b: arg1, cnt: 1 }, real = (...args) => {
        state.cnt++;
        let a = state.a;
        state.a = 0;
        try {
          return f(a, state.b, ...args);
        } finally {
          state.a = a, real._wbg_cb_unref();
        }
      };
      return real._wbg_cb_unref = () => {
        --state.cnt === 0 && (wasm.__wbindgen_destroy_closure(state.a, state.b), state.a = 0, CLOSURE_DTORS.unregister(state));
      }, CLOSURE_DTORS.register(real, state, state), real;
    }
    function passArray8ToWasm0(arg, malloc) {
      let ptr = malloc(arg.length * 1, 1) >>> 0;
      return getUint8ArrayMemory0().set(arg, ptr / 1), WASM_VECTOR_LEN = arg.length, ptr;
    }
    function passStringToWasm0(arg, malloc, realloc) {
      if (realloc === void 0) {
        let buf = cachedTextEncoder.encode(arg), ptr2 = malloc(buf.length, 1) >>> 0;
        return getUint8ArrayMemory0().subarray(ptr2, ptr2 + buf.length).set(buf), WASM_VECTOR_LEN = buf.length, ptr2;
      }
      let len = arg.length, ptr = malloc(len, 1) >>> 0, mem = getUint8ArrayMemory0(), offset = 0;
      for (; offset < len; offset++) {
        let code = arg.charCodeAt(offset);
        if (code > 127) break;
        mem[ptr + offset] = code;
      }
      if (offset !== len) {
        offset !== 0 && (arg = arg.slice(offset)), ptr = realloc(ptr, len, len = offset + arg.length * 3, 1) >>> 0;
        let view = getUint8ArrayMemory0().subarray(ptr + offset, ptr + len), ret = cachedTextEncoder.encodeInto(arg, view);
        offset += ret.written, ptr = realloc(ptr, len, offset, 1) >>> 0;
      }
      return WASM_VECTOR_LEN = offset, ptr;
    }
    function takeFromExternrefTable0(idx) {
      let value = wasm.__wbindgen_externrefs.get(idx);
      return wasm.__externref_table_dealloc(idx), value;
    }
    var cachedTextDecoder = new TextDecoder("utf-8", { ignoreBOM: !0 });
    cachedTextDecoder.decode();
    var MAX_SAFARI_DECODE_BYTES = 2146435072, numBytesDecoded = 0;
    function decodeText(bytes) {
      return numBytesDecoded += bytes.length, numBytesDecoded >= MAX_SAFARI_DECODE_BYTES && (cachedTextDecoder = new TextDecoder("utf-8", { ignoreBOM: !0 }), cachedTextDecoder.decode(), numBytesDecoded = bytes.length), cachedTextDecoder.decode(bytes);
    }
    var cachedTextEncoder = new TextEncoder();
    "encodeInto" in cachedTextEncoder || (cachedTextEncoder.encodeInto = function(arg, view) {
      let buf = cachedTextEncoder.encode(arg);
      return view.set(buf), { read: arg.length, written: buf.length };
    });
    var WASM_VECTOR_LEN = 0, wasmModule, wasmInstance, wasm;
    function __wbg_finalize_init(instance, module2) {
      return wasmInstance = instance, wasm = instance.exports, wasmModule = module2, cachedDataViewMemory0 = null, cachedUint8ArrayMemory0 = null, wasm.__wbindgen_start(), wasm;
    }
    function initSync(module2) {
      if (wasm !== void 0) return wasm;
      module2 !== void 0 && (Object.getPrototypeOf(module2) === Object.prototype ? { module: module2 } = module2 : console.warn("using deprecated parameters for `initSync()`; pass a single object instead"));
      let imports = __wbg_get_imports();
      module2 instanceof WebAssembly.Module || (module2 = new WebAssembly.Module(module2));
      let instance = new WebAssembly.Instance(module2, imports);
      return __wbg_finalize_init(instance, module2);
    }
    return __toCommonJS(stdin_exports);
  })();
  return { Core: glue.Core, memory: glue.initSync({ module }).memory };
}

// js/driver/instance.ts
var MAX_SPARE_INSTANCES = 16, MAX_SPARE_BYTES = 8 << 20, seedBuffer = new BigUint64Array(1), Instance = class {
  #exports;
  #view = new Float64Array(0);
  /** The executor of Rust's futures, when one has been woken. */
  #task;
  /** Stays set after a trap, and after a request is terminated, which runs no `catch` block. */
  #isRunning = !1;
  #failure;
  /** An unused engine with the last settings, which are faster to copy than to parse again. */
  #template;
  #templateConfig;
  constructor(module) {
    this.#exports = instantiate(module, (task) => {
      this.#task = task;
    });
  }
  /** False once a call has not returned, as any part of the memory may then be inconsistent. */
  get isUsable() {
    return !this.#isRunning;
  }
  /** The memory. When that grows, as it may in any call, earlier views become empty. */
  get view() {
    return this.#view.length === 0 && (this.#view = new Float64Array(this.#exports.memory.buffer)), this.#view;
  }
  createCore(config) {
    let { Core } = this.#exports, seed = createSeed(), template = this.#template;
    return config !== this.#templateConfig && (this.#template = this.run(() => new Core(config, seed), void 0, 0), this.#templateConfig = config, this.run(() => template?.free(), void 0, 0)), this.run((core) => core.createSibling(seed), this.#template, 0);
  }
  /** Every call into the instance goes through here. An `Error` from it means a trap. */
  run(action, target, now2) {
    if (this.#isRunning)
      throw this.#failure ?? new Error("another request was terminated during an engine call");
    this.#isRunning = !0;
    try {
      let result = action(target, now2);
      for (let task = this.#task; task; task = this.#task)
        this.#task = void 0, task();
      return this.#isRunning = !1, result;
    } catch (error) {
      throw error instanceof Error ? this.#failure = error : this.#isRunning = !1, error;
    }
  }
}, InstancePool = class {
  #compile;
  #slotCount;
  #usedSlots = /* @__PURE__ */ new WeakMap();
  #spares = /* @__PURE__ */ new Set();
  #module;
  /** A trap fails all the engines of an instance, of which there are at most `slotCount`. */
  constructor(compile, slotCount) {
    this.#compile = compile, this.#slotCount = slotCount;
  }
  takeSlot() {
    for (let spare of this.#spares) {
      if (spare.isUsable && spare.view.byteLength <= MAX_SPARE_BYTES)
        return this.#updateSlotCount(spare, 1);
      this.#spares.delete(spare);
    }
    return this.#module ??= this.#compile(), this.#updateSlotCount(new Instance(this.#module), 1);
  }
  returnSlot(instance) {
    instance.view.byteLength <= MAX_SPARE_BYTES && this.#updateSlotCount(instance, -1);
  }
  #updateSlotCount(instance, change) {
    let usedSlots = (this.#usedSlots.get(instance) ?? 0) + change;
    return this.#usedSlots.set(instance, usedSlots), usedSlots >= this.#slotCount ? this.#spares.delete(instance) : this.#spares.size < MAX_SPARE_INSTANCES && this.#spares.add(instance), instance;
  }
};
function createSeed() {
  return crypto.getRandomValues(seedBuffer)[0];
}

// js/driver/pending-calls.ts
var PendingCalls = class {
  #ringIds = [];
  #ringCalls = [];
  #olderCalls = /* @__PURE__ */ new Map();
  #size = 0;
  get size() {
    return this.#size;
  }
  /** `id` must not be present. */
  add(id, call) {
    let index = id & 16383, evicted = this.#ringCalls[index];
    evicted !== void 0 && this.#olderCalls.set(this.#ringIds[index], evicted), this.#ringIds[index] = id, this.#ringCalls[index] = call, this.#size++;
  }
  has(id) {
    let index = id & 16383;
    return this.#ringIds[index] === id && this.#ringCalls[index] !== void 0 || this.#olderCalls.has(id);
  }
  take(id) {
    let index = id & 16383, call = this.#ringIds[index] === id ? this.#ringCalls[index] : void 0;
    return call !== void 0 ? this.#ringCalls[index] = void 0 : (call = this.#olderCalls.get(id), this.#olderCalls.delete(id)), call !== void 0 && this.#size--, call;
  }
  toArray() {
    return [...this.#olderCalls.values(), ...this.#ringCalls.filter((call) => call !== void 0)];
  }
};

// js/driver/scheduler.ts
var resolved = Promise.resolve();
var Scheduler = class {
  #host;
  #turn;
  #turnState = 0 /* None */;
  #consecutiveTurns = 0;
  #timer;
  #timerDeadline = Number.POSITIVE_INFINITY;
  #hasRef = !0;
  constructor(host, turn) {
    this.#host = host, this.#turn = turn;
  }
  /** Requests a turn. With `canBatch`, it may be deferred so that more calls can share it. */
  requestTurn(canBatch) {
    this.#turnState === 0 /* None */ && (this.#consecutiveTurns >= 64 || canBatch && this.#host.isDeferFast ? this.#defer() : (this.#turnState = 2 /* Queued */, this.#consecutiveTurns++, resolved.then(this.#run)));
  }
  /** Requests a turn from a socket event, which shows that the event loop is not starved. */
  requestAfterIo() {
    this.#consecutiveTurns = 0, this.requestTurn(!1);
  }
  /** Makes the next `requestTurn` and `setDeadline` set their timers again. */
  invalidateTimers() {
    this.#turnState === 1 /* Deferred */ && (this.#turnState = 0 /* None */), this.#timerDeadline = Number.POSITIVE_INFINITY;
  }
  /** Sets the timer, unless it is due sooner already: an early turn is harmless. */
  setDeadline(deadline, now2, isBusy) {
    (deadline < 0 || deadline < this.#timerDeadline) && (clearTimeout(this.#timer), this.#timerDeadline = deadline < 0 ? Number.POSITIVE_INFINITY : deadline, this.#timer = deadline < 0 ? void 0 : setTimeout(this.#onTimer, Math.min(Math.ceil(deadline - now2), 2147483647)), this.#hasRef = !0), this.#timer !== void 0 && isBusy !== this.#hasRef && (this.#hasRef = isBusy, this.#host.setTimerRef?.(this.#timer, isBusy));
  }
  #defer() {
    this.#turnState = 1 /* Deferred */, this.#host.defer(this.#runDeferred);
  }
  #run = () => {
    this.#turnState = 0 /* None */, this.#turn();
  };
  #runDeferred = () => {
    this.#consecutiveTurns = 0, this.#run();
  };
  // After a blocked event loop, replies that are waiting must be read before they count as late.
  #onTimer = () => {
    this.#timer = void 0, this.#timerDeadline = Number.POSITIVE_INFINITY, this.#turnState === 0 /* None */ && this.#defer();
  };
};

// js/transports/socket.ts
function isIpAddress(host) {
  return /^[\d.]+$|:/.test(host);
}

// js/transports/streams.ts
function createStreamDial(transport) {
  return (server, events) => {
    let write, disconnect, isClosed = !1, close = () => {
      isClosed = !0, disconnect?.().catch(noop);
    }, runReadLoop = async (connection) => {
      let reader = connection.readable.getReader(), writer = connection.writable.getWriter();
      if (connection.close ? (write = (bytes) => writer.write(bytes.slice()).catch(noop), disconnect = async () => connection.close?.()) : (write = (bytes) => writer.write(bytes.slice()).catch(events.close), disconnect = () => Promise.all([reader.cancel(), writer.abort()])), isClosed) return close();
      events.open();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        if (!ArrayBuffer.isView(next.value)) throw new TypeError("the transport must give bytes");
        events.data(next.value);
      }
      events.close();
    };
    return Promise.resolve(transport(server)).then(runReadLoop).catch(events.close), { write: (bytes) => write?.(bytes), close };
  };
}

// js/transports/websocket.ts
function dialWebSocket(url, events) {
  let socket = new WebSocket(url);
  return socket.binaryType = "arraybuffer", socket.addEventListener("open", () => events.open()), socket.addEventListener("message", ({ data }) => {
    typeof data == "string" ? events.close(new Error("the bridge sent text, and must send binary frames")) : events.data(new Uint8Array(data));
  }), socket.addEventListener("error", () => events.close(new Error("the WebSocket failed"))), socket.addEventListener("close", () => events.close()), { write: (bytes) => socket.send(bytes.slice()), close: () => socket.close() };
}

// js/driver/sockets.ts
var Sockets = class {
  #sockets = /* @__PURE__ */ new Map();
  #host;
  #settings;
  #events;
  constructor(host, settings, events) {
    this.#host = host, this.#settings = settings, this.#events = events;
  }
  dial(connectionId, address, profileIndex, timeout) {
    this.#sockets.set(connectionId, void 0);
    let profile = this.#settings.profiles[profileIndex];
    this.#connect(connectionId, address, profile, timeout).catch(
      (error) => this.#handleError(connectionId, error)
    );
  }
  async #connect(connectionId, address, profile, timeout) {
    await void 0;
    let isDynamic = typeof profile.password == "function", password = typeof profile.password == "function" ? await profile.password() : profile.password;
    if (isDynamic && typeof password != "string")
      throw new TypeError("the `password` function gave no string");
    if (!this.#sockets.has(connectionId)) return;
    let socket = this.#createSocket(address, profile, timeout, {
      open: () => this.#events.open(connectionId, profile.username, password),
      data: (bytes) => this.#events.data(connectionId, bytes),
      close: (error) => this.#handleError(connectionId, error)
    });
    this.#sockets.set(connectionId, socket);
  }
  #createSocket(address, profile, timeout, events) {
    let { mapAddress, transport } = this.#settings, configured = profile.address, server = address.host === configured?.host && address.port === configured.port ? profile.webSocket ?? address : mapAddress?.(address) ?? address;
    if (typeof server == "string") return dialWebSocket(server, events);
    if (profile.webSocket)
      throw new Error("`mapAddress` must give a WebSocket URL for this server");
    let inheritsServername = configured && isIpAddress(server.host) && !isIpAddress(configured.host), tls = profile.tls && (inheritsServername ? { servername: configured.host, ...profile.tls } : profile.tls);
    return (transport ? createStreamDial(transport) : this.#host.dial)({ host: server.host, port: server.port, tls }, events, timeout);
  }
  write(connectionId, bytes) {
    try {
      this.#sockets.get(connectionId)?.write(bytes);
    } catch (error) {
      this.#handleError(connectionId, error);
    }
  }
  close(connectionId) {
    let socket = this.#sockets.get(connectionId);
    this.#sockets.delete(connectionId), socket?.close();
  }
  readAll() {
    for (let socket of this.#sockets.values()) socket?.read?.();
  }
  closeAll() {
    for (let connectionId of this.#sockets.keys()) this.close(connectionId);
  }
  #handleError(connectionId, error) {
    this.#sockets.has(connectionId) && (this.close(connectionId), this.#events.close(connectionId, error));
  }
};

// js/driver/driver.ts
var RESEED_IDLE_TIME = 1e3, Driver = class {
  abortRegistry = new AbortRegistry();
  pendingCalls = new PendingCalls();
  observer;
  #instance;
  #core;
  #host;
  #onEvent;
  #sockets;
  #scheduler;
  #errors = new ErrorConverter();
  /** Rejects the pending promises of the engine, which cannot settle them after a trap. */
  #promiseRejecters = /* @__PURE__ */ new Set();
  /** The unread details of the current turn, in reverse order. */
  #details;
  #loadFlags = 0;
  #lastTurnTime = now();
  #jumpTotal = getJumpTotal();
  #isInTurn = !1;
  #resolveCleanup;
  #closePromise;
  #drain;
  /** The error that every call throws once the engine has trapped. */
  #failure;
  #isRetired = !1;
  #finalStats;
  constructor(host, settings) {
    this.#instance = host.instances.takeSlot(), this.#core = this.#instance.createCore(settings.engine), this.#host = host, this.#onEvent = settings.onEvent, this.#scheduler = new Scheduler(host, () => this.turn()), this.#sockets = new Sockets(host, settings, {
      open: (connectionId, username, password) => this.#handleSocketEvent(
        (core, now2) => core.handleOpen(now2, connectionId, username, password)
      ),
      data: (connectionId, bytes) => this.#handleSocketEvent((core, now2) => core.handleData(now2, connectionId, bytes)),
      close: (connectionId, error) => {
        let cause = this.#errors.describeSocketError(error);
        this.#handleSocketEvent((core, now2) => core.handleClosed(now2, connectionId, cause));
      }
    });
  }
  get hasFailed() {
    return !this.#isRetired && !this.isUsable;
  }
  get isUsable() {
    return !this.#isRetired && !this.#failure && this.#instance.isUsable;
  }
  /** Whether no call, lease or release is open. */
  get isIdle() {
    return this.pendingCalls.size === 0 && (this.#loadFlags & 1 /* Busy */) === 0;
  }
  /** Calls the engine and requests a turn. Throws the engine's error. */
  call(action) {
    let time = now();
    return time - this.#lastTurnTime > RESEED_IDLE_TIME && this.isIdle && (this.#lastTurnTime = time, this.callWithoutTurn((core) => core.reseed(createSeed()))), this.#host.blocksOlderTimers && this.#scheduler.invalidateTimers(), this.requestTurn(), this.callWithoutTurn(action, time);
  }
  requestTurn() {
    this.#scheduler.requestTurn((this.#loadFlags & 8 /* InFlight */) !== 0);
  }
  /** As `callWithoutTurn`, but returns undefined on failure. A trap fails all pending calls. */
  tryCall(action, time) {
    try {
      return this.callWithoutTurn(action, time);
    } catch {
      return;
    }
  }
  /** Calls the engine. An `action` that ignores the time passes 0, to avoid reading the clock. */
  callWithoutTurn(action, time = now()) {
    if (this.#failure) throw this.#failure;
    if (this.#isRetired) throw createClosedError();
    try {
      return this.#reportClockJumps(), this.#instance.run(action, this.#core, time);
    } catch (error) {
      throw error instanceof Error ? this.#handleTrap(error) : this.#errors.convert(error);
    }
  }
  /** As `call`, for a method of the engine that returns a promise. */
  callAsync(action) {
    try {
      return this.trackPromise(this.call(action));
    } catch (error) {
      return Promise.reject(error);
    }
  }
  /**
   * Wraps a promise that the engine has just returned, so that a trap rejects it. Its continuations
   * run after the turn that settles it, and so after any lease loss that the same turn reports.
   */
  trackPromise(enginePromise) {
    let { promise, resolve, reject } = Promise.withResolvers();
    return this.#loadFlags |= 1 /* Busy */, this.#promiseRejecters.add(reject), enginePromise.then(
      (value) => {
        this.#promiseRejecters.delete(reject), resolve(value);
      },
      (error) => {
        this.#promiseRejecters.delete(reject), reject(this.#errors.convert(error));
      }
    ), promise;
  }
  getStats() {
    return this.#finalStats ? structuredClone(this.#finalStats) : this.callWithoutTurn((core) => core.getStats());
  }
  /** Lets a later call with the same owner and name find this driver. */
  registerOwner(owner, name, id) {
    this.observer?.onOwnerRegistered?.(formatOwnerKey(owner, name), id);
  }
  /** Closes the connections that are not in use. The next call dials again. */
  disconnect() {
    this.tryCall((core) => core.closeIdleConnections(), 0), this.requestTurn();
  }
  /** Frees the engine. It touches no socket or timer, so any request may call it. */
  retireIfIdle() {
    !this.isUsable || !this.isIdle || this.#isInTurn || (this.tryCall((core) => core.free(), 0), this.#isRetired = !0, this.#host.instances.returnSlot(this.#instance));
  }
  close(drainTimeout) {
    return this.#isInTurn ? Promise.resolve().then(() => this.close(drainTimeout)) : (this.#closePromise ??= this.#shutDown(), this.#drain?.setTimeout(drainTimeout), this.#closePromise);
  }
  async #shutDown() {
    let running = this.pendingCalls.toArray().filter((call) => call.isRunning);
    if (running.length > 0) {
      this.#drain = new Drain(running, this.pendingCalls);
      for (let call of this.pendingCalls.toArray()) call.interrupt?.(createClosedError());
      this.requestTurn(), await this.#drain.promise;
    }
    for (let call of this.pendingCalls.toArray()) call.revoke?.();
    await this.callAsync((core, now2) => core.close(now2)).catch(noop), this.#finalStats = this.tryCall((core) => core.getStats(), 0), this.retireIfIdle();
  }
  turn() {
    if (this.#isRetired && this.#stopIo(), !(this.#isInTurn || this.#isRetired || this.#failure)) {
      this.#isInTurn = !0;
      try {
        this.#lastTurnTime = now(), this.#reportClockJumps(), this.#dispatchRecords(this.#instance.run(turnCore, this.#core, this.#lastTurnTime) >>> 3);
      } catch (error) {
        this.#handleTrap(error);
      } finally {
        this.#isInTurn = !1;
      }
    }
  }
  #reportClockJumps() {
    let duration = getJumpTotal() - this.#jumpTotal;
    duration !== 0 && (this.#jumpTotal = getJumpTotal(), this.#instance.run((core) => core.postponeCalls(duration), this.#core, 0));
  }
  /** `src/wasm/records.rs` describes the layout of the numbers from `start` on. */
  #dispatchRecords(start) {
    let view = this.#instance.view, end = start + view[start], deadline = view[start + 1];
    this.#loadFlags = view[start + 2], this.#details = void 0;
    for (let index = start + 3; index < end && this.#instance.isUsable; index += 4) {
      view = this.#instance.view;
      let type = view[index], id = view[index + 1];
      this.#dispatchRecord(type, id, view[index + 2], view[index + 3]);
    }
    this.#instance.isUsable || this.callWithoutTurn(noop, 0), this.#finishTurn(deadline);
  }
  #dispatchRecord(recordType, id, first, second) {
    switch (recordType) {
      case 0 /* Granted */:
      case 2 /* Released */:
        this.pendingCalls.take(id)?.resolve?.(first);
        break;
      case 1 /* Refused */:
        this.pendingCalls.take(id)?.resolve?.(null);
        break;
      case 3 /* Failed */:
      case 4 /* Lost */: {
        let error = this.#takeDetail(), call = this.pendingCalls.take(id);
        recordType === 4 /* Lost */ ? call?.markLost?.(this.#errors.convert(error)) : call?.reject?.(this.#errors.convert(error));
        break;
      }
      case 6 /* Send */:
        this.#sockets.write(id, new Uint8Array(this.#instance.view.buffer, first, second));
        break;
      case 5 /* Dial */:
        this.#sockets.dial(id, this.#takeDetail(), first, second);
        break;
      case 7 /* Close */:
        this.#sockets.close(id);
        break;
      case 8 /* Event */:
        this.#emitEvent(this.#takeDetail());
        break;
      default:
    }
  }
  #takeDetail() {
    return this.#details ??= this.callWithoutTurn((core) => core.takeDetails(), 0).reverse(), this.#details.pop();
  }
  #finishTurn(deadline) {
    let isDue = deadline >= 0 && deadline <= this.#lastTurnTime;
    (isDue || this.#loadFlags & 4 /* Backlog */) && this.#scheduler.requestTurn(!0), isDue || this.#scheduler.setDeadline(
      deadline,
      this.#lastTurnTime,
      (this.#loadFlags & 1 /* Busy */) !== 0
    ), this.#loadFlags & 12 || this.abortRegistry.sweep(), this.#loadFlags !== 0 && this.#sockets.readAll(), this.#setCleanupPending((this.#loadFlags & 2 /* CleanupPending */) !== 0), this.#drain?.update(), this.observer?.onTurn(deadline >= 0);
  }
  /** Keeps a request open until its releases and rollbacks have completed. */
  #setCleanupPending(isCleanupPending) {
    if (!isCleanupPending)
      this.#resolveCleanup?.(), this.#resolveCleanup = void 0;
    else if (this.#host.waitUntil && !this.#resolveCleanup) {
      let { promise, resolve } = Promise.withResolvers();
      this.#resolveCleanup = resolve, this.#host.waitUntil(promise);
    }
  }
  #handleSocketEvent(action) {
    this.tryCall(action), this.#scheduler.requestAfterIo();
  }
  #emitEvent(event) {
    "error" in event && (event.error = this.#errors.convert(event.error));
    try {
      let result = this.#onEvent?.(event);
      result instanceof Promise && result.catch(noop);
    } catch {
    }
  }
  /** Fails every call and lease, as the engine's state is undefined. The provider replaces it. */
  #handleTrap(cause) {
    if (this.#failure) return this.#failure;
    let failure = `the lock engine failed (${cause instanceof Error ? cause.message.replaceAll(`
`, " ") : cause})`;
    this.#failure = new LeaseholdError("UNAVAILABLE", `${failure}; try again`, cause), this.#stopIo();
    let lost = new LeaseholdError("LOST", `the lease was lost: ${failure}`, cause);
    for (let call of this.pendingCalls.toArray())
      call.markLost ? call.markLost(lost) : call.reject?.(this.#failure);
    this.abortRegistry.sweep(), this.#drain?.update();
    for (let reject of this.#promiseRejecters) reject(this.#failure);
    return this.#failure;
  }
  #stopIo() {
    this.#sockets.closeAll(), this.#scheduler.setDeadline(-1, 0, !1), this.#setCleanupPending(!1), this.observer?.onTurn(!1);
  }
};
function formatOwnerKey(owner, name) {
  return `${owner}\0${name}`;
}
function turnCore(core, now2) {
  return core.turn(now2);
}

// js/driver/single-provider.ts
var idleDrivers = /* @__PURE__ */ new Set(), disconnectedDrivers = /* @__PURE__ */ new WeakSet(), SingleProvider = class {
  #createDriver;
  #driver;
  constructor(createDriver) {
    this.#createDriver = createDriver;
  }
  run(action) {
    return action(this.peek());
  }
  peek() {
    if (this.#driver === void 0 || this.#driver.hasFailed) {
      let driver = this.#createDriver();
      driver.observer = { onTurn: (hasTimer) => trackIdle(driver, hasTimer) }, this.#driver = driver;
    }
    return this.#driver;
  }
  async close(drainTimeout) {
    await this.#driver?.close(drainTimeout);
  }
};
function trackIdle(driver, hasTimer) {
  if (idleDrivers.delete(driver), !hasTimer || !driver.isIdle || disconnectedDrivers.has(driver) || (idleDrivers.add(driver), idleDrivers.size <= 128)) return;
  let oldest = idleDrivers.values().next().value;
  idleDrivers.delete(oldest), disconnectedDrivers.add(oldest), oldest.disconnect();
}

// js/api/acquisition.ts
var Acquisition = class {
  promise;
  #driver;
  #id;
  #resource;
  #owner;
  #signal;
  #resolve;
  #reject;
  constructor(driver, id, resource, options) {
    this.#driver = driver, this.#id = id, this.#resource = resource, this.#owner = options.owner, this.#signal = options.signal, this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve, this.#reject = reject;
    }), driver.pendingCalls.add(id, this), options.owner !== void 0 && driver.registerOwner(options.owner, resource.name, id), this.#signal && driver.abortRegistry.add(this.#signal, this);
  }
  resolve(token) {
    this.#signal && this.#driver.abortRegistry.remove(this.#signal, this);
    let { kind, name } = this.#resource;
    token === null ? this.#resolve(null) : kind === 6 /* Permits */ || kind === 7 /* Latch */ ? this.#resolve(!0) : this.#resolve(new SingleLease(this.#driver, this.#id, name, token, this.#owner));
  }
  reject(error) {
    this.#signal && this.#driver.abortRegistry.remove(this.#signal, this), this.#reject(error);
  }
  interrupt(error) {
    this.abort(error);
  }
  abort(reason) {
    this.#driver.tryCall((core, now2) => core.cancel(now2, this.#id)) && (this.#driver.requestTurn(), this.#driver.pendingCalls.take(this.#id), this.reject(reason), this.#driver.abortRegistry.sweep());
  }
};

// js/api/resumption.ts
async function resumeLease(driver, ticket) {
  let [{ id, name, owner }, enginePromise] = driver.call((core, now2) => core.resume(now2, ticket)), loss;
  driver.pendingCalls.add(id, {
    markLost(error) {
      loss = error;
    },
    interrupt() {
      driver.tryCall((core, now2) => core.cancel(now2, id)) && driver.requestTurn();
    }
  }), driver.registerOwner(owner, name, id);
  let token;
  try {
    token = await driver.trackPromise(enginePromise);
  } catch (error) {
    throw driver.pendingCalls.take(id), driver.requestTurn(), error;
  }
  driver.pendingCalls.take(id);
  let lease = new SingleLease(driver, id, name, token, owner);
  return loss && lease.markLost(loss), lease;
}

// js/api/session.ts
var DEFAULT_DRAIN_TIMEOUT = 1e4, sessionCount = 0, Session = class {
  runtime;
  settings;
  /** Distinguishes `memory:` clients, whose `settings.identity` is empty. */
  id = ++sessionCount;
  #provider;
  #isClosed = !1;
  #defaultWait;
  constructor(runtime, settings) {
    this.runtime = runtime, this.settings = settings;
    let createDriver = () => new Driver(runtime, settings);
    this.#provider = runtime.createProvider?.(createDriver, settings.identity === "") ?? new SingleProvider(createDriver);
  }
  /** The client's `wait`, whose default is defined in the engine. */
  get defaultWait() {
    if (this.#isClosed) throw createClosedError();
    return this.#defaultWait ??= this.#provider.peek().callWithoutTurn((core) => core.getDefaultWait(), 0), this.#defaultWait;
  }
  getStats() {
    return this.#provider.peek().getStats();
  }
  /** Resolves to a lease, to true for a kind that has no leases, or to null if refused. */
  acquire(resource, mode, options) {
    let { wait, ttl, renew, maxHold, owner, permits, replicaTimeout, signal } = options, { kind, name, limit, adopt = !1 } = resource, start = (driver) => {
      if (signal?.aborted) throw signal.reason;
      if (this.#isClosed) throw createClosedError();
      let id = driver.call(
        (core, now2) => core.acquire(now2, kind, name, mode, wait, ttl, renew, maxHold, owner, permits, limit, replicaTimeout, adopt)
      );
      return new Acquisition(driver, id, resource, options).promise;
    };
    return this.#withDriver(start, owner && formatOwnerKey(owner, name));
  }
  /** Rejects if `resume` would reject any of `tickets` as invalid. */
  checkTickets(tickets) {
    return this.#withDriver(async (driver) => {
      for (let ticket of tickets) driver.callWithoutTurn((core) => core.checkTicket(ticket));
    });
  }
  resume(ticket) {
    return this.#withDriver((driver) => resumeLease(driver, ticket));
  }
  query(resource, type, amount = 0) {
    let { kind, name, limit, adopt = !1 } = resource;
    return this.#withDriver(
      (driver) => driver.callAsync((core, now2) => core.query(now2, kind, name, type, amount, limit, adopt))
    );
  }
  /** For the command line: calls one of the pure functions in src/wasm/cli.rs. */
  compute(action) {
    return this.#provider.peek().callWithoutTurn(action, 0);
  }
  /** For the command line: sends a command to the primary of `slot`, and decodes the reply. */
  command(args, slot = 0) {
    return this.#withDriver(
      (driver) => driver.callAsync((core, now2) => core.command(now2, slot, args.join("\0")))
    ).then(decodeReply);
  }
  close(drainTimeout = DEFAULT_DRAIN_TIMEOUT) {
    return this.#isClosed = !0, this.#provider.close(drainTimeout);
  }
  /** Starts a call. An exception from `action` becomes a rejection. */
  #withDriver(action, ownerKey) {
    try {
      if (this.#isClosed) throw createClosedError();
      return this.#provider.run(action, ownerKey);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}, decoder = new TextDecoder("utf-8", { ignoreBOM: !0 });
function decodeReply(reply) {
  return Array.isArray(reply) ? reply.map(decodeReply) : ArrayBuffer.isView(reply) ? decoder.decode(reply) : reply;
}

// js/api/target.ts
var SCHEMES = ["redis:", "rediss:", "valkey:", "valkeys:", "unix:", "ws:", "wss:"], ENCODING_HINT = "special characters in a password must be percent-encoded";
function parseTarget(target, overrides) {
  let profiles = [];
  if (isUrl(target) && /^memory:(\/\/)?$/i.test(String(target).trim()))
    return { servers: [], profiles };
  let servers = (typeof target == "object" && target !== null && "quorum" in target ? validateList("quorum", validateObject("the target", target, ["quorum"]).quorum) : [target]).map((member) => parseServers(member, overrides, profiles)), identities = servers.map(formatIdentity), duplicate = identities.find((identity, index) => identities.indexOf(identity) !== index);
  if (duplicate)
    throw createArgumentError(
      `the quorum lists ${duplicate} twice; its servers must be independent`
    );
  return { servers, profiles };
}
function formatIdentity({ endpoints, sentinelName }) {
  let addresses = endpoints.map(({ address }) => `${address.host}:${address.port}`).sort();
  return `${sentinelName ? `${sentinelName} at ` : ""}${addresses.join()}`;
}
function isUrl(value) {
  return typeof value == "string" || value instanceof URL;
}
function parseServers(target, overrides, profiles) {
  let addProfile = (profile) => profiles.push(profile) - 1, { urls, sentinelName, cluster, database } = parseGroup(target), parsed = urls.map((url) => parseUrl(url, sentinelName ? 26379 : 6379)), first = parsed[0], endpoints = parsed.map((server) => ({
    address: server.address,
    profile: addProfile(applyOverrides(server, sentinelName ? { tls: overrides.tls } : overrides))
  }));
  if (cluster && parsed.some((server) => ![0, first.database].includes(server.database)))
    throw createArgumentError(
      "a cluster's URLs name different databases; give it in the first URL"
    );
  let discovered = sentinelName ? { tls: first.tls, webSocket: first.webSocket } : first;
  return {
    endpoints,
    sentinelName,
    cluster,
    profile: addProfile(applyOverrides(discovered, overrides)),
    database: database ?? first.database
  };
}
function applyOverrides(profile, { tls, username, password }) {
  return {
    ...profile,
    tls: tls ?? profile.tls,
    username: username ?? profile.username,
    password: password ?? profile.password
  };
}
function parseGroup(target) {
  if (isUrl(target)) return { urls: [target], cluster: !1 };
  if (typeof target != "object" || target === null || Array.isArray(target))
    throw createValueError(
      "the target",
      "a URL such as redis://localhost:6379, or { sentinels, name }, { cluster } or { quorum }",
      target
    );
  if ("cluster" in target)
    return {
      urls: validateList("cluster", validateObject("the target", target, ["cluster"]).cluster),
      cluster: !0
    };
  if (!("sentinels" in target))
    throw createArgumentError(
      "the target must be a URL such as redis://localhost:6379, or have `sentinels`, `cluster` or (at the top) `quorum`"
    );
  let { sentinels, name, database } = validateObject("the target", target, [
    "sentinels",
    "name",
    "database"
  ]);
  return {
    urls: validateList("sentinels", sentinels),
    sentinelName: validateName("the primary's name", name),
    cluster: !1,
    database: database === void 0 ? void 0 : validateInteger("database", database, 0)
  };
}
function parseUrl(value, defaultPort) {
  let text = isUrl(value) ? String(value).trim() : "";
  if (text === "")
    throw createValueError(
      "a server",
      "a URL such as redis://localhost:6379",
      isUrl(value) ? "" : value
    );
  if (!SCHEMES.some((scheme) => text.toLowerCase().startsWith(`${scheme}/`)))
    throw createArgumentError(`a server's URL must start with one of ${SCHEMES.join("//, ")}//`);
  if (/^unix:\/\/[^/]*@/i.test(text))
    throw createArgumentError("a unix: URL cannot hold a login; pass `username` and `password`");
  if (!URL.canParse(text))
    throw createArgumentError(`the URL is malformed: check its host and port; ${ENCODING_HINT}`);
  let url = new URL(text);
  if (url.hash || url.pathname.includes("@") && url.protocol !== "unix:")
    throw createArgumentError(`the URL is malformed: ${ENCODING_HINT}`);
  let credentials = {
    username: decodeComponent(url.username),
    password: decodeComponent(url.password)
  }, queryDatabase = url.searchParams.get("db");
  if (queryDatabase !== null && url.searchParams.delete("db"), url.protocol.startsWith("ws")) {
    let address = {
      host: parseHost(url) + url.pathname.replace(/^\/$/, ""),
      port: Number(url.port || (url.protocol === "ws:" ? 80 : 443))
    };
    return {
      ...credentials,
      address,
      webSocket: url.origin + url.pathname + url.search,
      database: parseDatabase(queryDatabase)
    };
  }
  if (url.search)
    throw createArgumentError(
      `the only query parameter that a URL may have is db; settings go in the options, and ${ENCODING_HINT}`
    );
  if (url.protocol === "unix:") {
    if (url.host || url.pathname.length < 2)
      throw createArgumentError("a unix: URL needs an absolute path, as in unix:///run/redis.sock");
    return {
      address: { host: decodeComponent(url.pathname), port: 0 },
      database: parseDatabase(queryDatabase)
    };
  }
  if (!url.hostname || url.port === "0")
    throw createArgumentError(
      "the URL needs a host and a port above 0, as in redis://localhost:6379"
    );
  return {
    ...credentials,
    address: { host: parseHost(url), port: Number(url.port || defaultPort) },
    tls: url.protocol === "rediss:" || url.protocol === "valkeys:" ? {} : void 0,
    database: parseDatabase(url.pathname.replaceAll(/^\/|\/$/g, "") || queryDatabase)
  };
}
function parseHost(url) {
  return decodeComponent(url.hostname).toLowerCase().replace(/^\[(.*)\]$/, "$1");
}
function parseDatabase(text) {
  if (text !== null && !/^\d{1,9}$/.test(text))
    throw createArgumentError(
      "the URL's database must be a whole number, as in redis://localhost/2"
    );
  return Number(text);
}
function decodeComponent(part) {
  try {
    return decodeURIComponent(part) || void 0;
  } catch {
    throw createArgumentError("the URL has a % that starts no escape; write it as %25");
  }
}

// js/api/settings.ts
var ENGINE_OPTIONS = {
  prefix: (label, value) => value === "" ? "" : validateName(label, value),
  ttl: (_, value) => validateTtl(value),
  wait: (label, value) => validateWait(label, value, 0),
  timeout: validateDuration,
  connectTimeout: validateDuration,
  poolSize: (label, value) => validateInteger(label, value, 1, 64),
  replicas: parseReplicas,
  replicaTimeout: validateDuration,
  waitForDisk: validateBoolean,
  restartGuard: validateBoolean,
  evictionGuard: validateBoolean
}, CALLBACK_OPTIONS = ["transport", "mapAddress", "onEvent"], CLIENT_OPTIONS = [
  ...Object.keys(ENGINE_OPTIONS),
  "tls",
  "username",
  "password",
  ...CALLBACK_OPTIONS
], SHORT_IDLE_TIMEOUT = 1e3;
function parseSettings(runtime, target, rawOptions = {}) {
  let options = validateObject("options", rawOptions, CLIENT_OPTIONS), { username, password, transport, mapAddress, onEvent } = options;
  for (let key of CALLBACK_OPTIONS)
    options[key] !== void 0 && validateFunction(key, options[key]);
  username !== void 0 && validateString("username", username), password !== void 0 && typeof password != "function" && validateString("password", password);
  let { servers, profiles } = parseTarget(target, {
    tls: parseTls(options.tls),
    username: username || void 0,
    password: password || void 0
  });
  for (let profile of profiles) validateProfile(runtime, profile, transport !== void 0);
  let engine = {
    ...runtime.engineConfig,
    servers,
    events: onEvent !== void 0
  };
  runtime.hasProcess && (transport || profiles.some(({ webSocket }) => webSocket)) && (engine.idleTimeout = SHORT_IDLE_TIMEOUT);
  for (let [key, parse] of Object.entries(ENGINE_OPTIONS)) {
    let value = options[key];
    value !== void 0 && (engine[key] = parse(key, value));
  }
  return {
    engine,
    profiles,
    prefix: options.prefix ?? "",
    identity: servers.map((member) => `${formatIdentity(member)}/${member.database}`).sort().join(" "),
    transport,
    mapAddress,
    onEvent
  };
}
function parseReplicas(label, value) {
  if (value === "all" || value === "any") return value;
  if (value === "none") return 0;
  if (typeof value == "number") return validateInteger(label, value, 0, 1e3);
  throw createArgumentError("replicas must be 'all', 'any', 'none' or a number");
}
function parseTls(tls) {
  if (tls === void 0 || tls === !1) return;
  if (tls === !0) return {};
  let options = validateObject("tls", tls, [
    "ca",
    "cert",
    "key",
    "passphrase",
    "servername",
    "rejectUnauthorized"
  ]);
  return options.rejectUnauthorized !== void 0 && validateBoolean("tls.rejectUnauthorized", options.rejectUnauthorized), Object.fromEntries(Object.entries(options).filter(([, value]) => value !== void 0));
}
function validateProfile(runtime, profile, hasTransport) {
  if (profile.webSocket === void 0) {
    let message = hasTransport ? void 0 : runtime.checkProfile?.(profile);
    if (message) throw createArgumentError(message);
  } else {
    if (profile.tls)
      throw createArgumentError("`tls` cannot be honoured over a WebSocket; use a wss:// URL");
    if (hasTransport)
      throw createArgumentError("`transport` replaces the WebSocket; give it a redis:// URL");
  }
}

// js/api/client.ts
function createConnect(runtime) {
  return (target, options) => new LockClient(new Session(runtime, parseSettings(runtime, target, options)));
}
var LockClient = class {
  #session;
  constructor(session) {
    this.#session = session;
  }
  lock(name, options) {
    let fair = options === void 0 ? !1 : validateObject("options", options, ["fair"], "; the others go to acquire() or run()").fair ?? !1;
    return new SingleLockable(
      this.#session,
      validateBoolean("fair", fair) ? 2 /* Fair */ : 0 /* Lock */,
      name
    );
  }
  fencedLock(name) {
    return new SingleLockable(this.#session, 1 /* Fenced */, name);
  }
  readWriteLock(name) {
    return {
      read: new SingleLockable(this.#session, 3 /* Read */, name),
      write: new SingleLockable(this.#session, 4 /* Write */, name)
    };
  }
  multiLock(members) {
    return new MultiLock(this.#session, members);
  }
  semaphore(name, options) {
    let { permits, adopt = !1 } = validateObject("a semaphore's { permits }", options, [
      "permits",
      "adopt"
    ]);
    return new LeasedSemaphore(
      this.#session,
      name,
      validateInteger("permits", permits, 1),
      validateBoolean("adopt", adopt)
    );
  }
  permits(name, options) {
    return new OwnerlessPermits(this.#session, name, options);
  }
  latch(name, options) {
    return new CountDownLatch(this.#session, name, options);
  }
  async tryAcquireEach(members, options) {
    return parseCallOptions(options, LOCK_OPTIONS), acquireAllOrNone(
      parseMembers(this.#session, members).map((member) => member.tryAcquire(options))
    );
  }
  async ready() {
    await this.#session.query({ kind: 0 /* Lock */, name: "", limit: 0 }, 0 /* Ready */);
  }
  async close(options = {}) {
    let { drainTimeout } = validateObject("options", options, ["drainTimeout"]);
    await this.#session.close(
      drainTimeout === void 0 ? void 0 : Math.min(validateWait("drainTimeout", drainTimeout, 0), MAX_INTEGER)
    );
  }
  stats() {
    return this.#session.getStats();
  }
  owner() {
    return crypto.randomUUID();
  }
  async resume(ticket) {
    let [single = "", ...members] = validateString("the ticket", ticket).trim().split(TICKET_SEPARATOR);
    return single || members.length === 0 ? this.#session.resume(ticket) : (await this.#session.checkTickets(members), new GroupLease(
      await acquireAllOrNone(members.map((member) => this.#session.resume(member))),
      !0
    ));
  }
  [Symbol.asyncDispose]() {
    return this.close();
  }
};

// js/runtimes/node/runtime.ts
import { Buffer as Buffer2 } from "node:buffer";
import { setImmediate } from "node:timers";
import base64 from "./node-wasm.cjs";

// js/transports/node-socket.ts
import { Buffer } from "node:buffer";
import { connect } from "node:net";
var readBuffer = new Uint8Array(65536), dialNodeSocket = ({ host, port, tls }, events) => {
  let address = port === 0 ? { path: host } : { host, port }, socket, isClosed = !1, writeBuffer, attachSocket = (newSocket, openEvent, verify) => {
    socket = newSocket, newSocket.on(openEvent, () => {
      let identityError = verify?.();
      if (identityError) return events.close(identityError);
      port !== 0 && newSocket.setNoDelay(!0), newSocket.unref(), events.open();
    }), newSocket.on("data", events.data).on("error", events.close), newSocket.on("close", () => events.close()).unref();
  };
  if (tls === void 0)
    attachSocket(connect({ ...address, onread: { buffer: readBuffer, callback: (length, buffer) => (events.data(buffer.subarray(0, length)), !0) } }), "connect");
  else {
    let options = {
      ...address,
      servername: port === 0 || isIpAddress(host) ? void 0 : host,
      ...tls
    };
    import("node:tls").then(({ connect: connect3, checkServerIdentity }) => {
      if (isClosed) return;
      let tlsSocket = connect3(options), verify = () => checkServerIdentity(host, tlsSocket.getPeerCertificate()), isUnverified = "Bun" in globalThis && !options.servername && options.rejectUnauthorized !== !1;
      attachSocket(tlsSocket, "secureConnect", isUnverified ? verify : void 0);
    }).catch(events.close);
  }
  return {
    write(bytes) {
      if (socket?.writableLength) return void socket.write(Buffer.from(bytes));
      let buffer = writeBuffer?.deref();
      (buffer === void 0 || buffer.length < bytes.length) && (buffer = Buffer.allocUnsafe(bytes.length), writeBuffer = new WeakRef(buffer)), buffer.set(bytes), socket?.write(buffer.subarray(0, bytes.length));
    },
    close() {
      isClosed = !0, socket?.destroy();
    }
  };
};

// js/runtimes/node/runtime.ts
var nodeRuntime = {
  instances: new InstancePool(() => new WebAssembly.Module(Buffer2.from(base64, "base64")), 1),
  dial: dialNodeSocket,
  hasProcess: !0,
  defer: setImmediate,
  isDeferFast: !0,
  setTimerRef(timer, hasRef) {
    typeof timer == "number" ? (hasRef ? Deno.refTimer : Deno.unrefTimer)(timer) : timer[hasRef ? "ref" : "unref"]();
  }
};

// js/runtimes/node/index.ts
var connect2 = createConnect(nodeRuntime);

export {
  LeaseholdError,
  createArgumentError,
  noop,
  getEngineError,
  Session,
  parseSettings,
  nodeRuntime,
  connect2 as connect
};
