// js/api.ts
var LeaseholdError = class extends Error {
  name = "LeaseholdError";
  code;
  constructor(code, message, cause) {
    super(message, cause === void 0 ? void 0 : { cause }), this.code = code;
  }
};

// js/check.ts
var MAX_INTEGER = 2 ** 31 - 1, MAX_NAME_LENGTH = 4096, MIN_TTL = 10;
function invalid(message) {
  return new LeaseholdError("INVALID_ARGUMENT", message);
}
function describe(value) {
  return typeof value == "string" ? value === "" ? "an empty string" : "a string" : Array.isArray(value) ? value.length === 0 ? "an empty array" : "an array" : typeof value == "function" ? "a function" : typeof value == "object" && value !== null ? "an object" : String(value);
}
function mustBe(what, expected, value) {
  return invalid(`${what} must be ${expected}, not ${describe(value)}`);
}
function object(what, value, known, hint = "") {
  if (typeof value != "object" || value === null || Array.isArray(value))
    throw mustBe(what, "an object", value);
  for (let key in value)
    if (!known.includes(key))
      throw invalid(
        `unknown option ${JSON.stringify(key)}; the options here are ${known.join(", ")}${hint}`
      );
  return value;
}
function list(what, value) {
  if (!Array.isArray(value) || value.length === 0)
    throw mustBe(what, "a list of one or more", value);
  return [...value];
}
function name(what, value) {
  if (typeof value != "string" || value === "") throw mustBe(what, "a non-empty string", value);
  if (value.length > MAX_NAME_LENGTH)
    throw invalid(`${what} has ${value.length} characters, and the limit is ${MAX_NAME_LENGTH}`);
  if (!value.isWellFormed()) throw invalid(`${what} has half of a surrogate pair in it`);
  return value;
}
function integer(what, value, least, most = MAX_INTEGER) {
  if (Number.isInteger(value) && value >= least && value <= most)
    return value;
  throw mustBe(what, `a whole number from ${least} to ${most}`, value);
}
function duration(what, value, least = 1) {
  if (typeof value == "number" && value >= least && value <= MAX_INTEGER) return Math.ceil(value);
  throw mustBe(what, `a number of milliseconds from ${least} to ${MAX_INTEGER}`, value);
}
function ttl(value) {
  return duration("ttl", value, MIN_TTL);
}
function span(what, value, least) {
  if (typeof value == "number" && value >= least)
    return Math.min(Math.ceil(value), Number.MAX_SAFE_INTEGER);
  throw mustBe(what, `a number of milliseconds from ${least} to Infinity`, value);
}
function flag(what, value) {
  if (typeof value != "boolean") throw mustBe(what, "true or false", value);
  return value;
}
function text(what, value) {
  if (typeof value != "string") throw mustBe(what, "a string", value);
  return value;
}
function callback(what, value) {
  if (typeof value != "function") throw mustBe(what, "a function", value);
  return value;
}

// js/aborts.ts
var Aborts = class {
  #signals = /* @__PURE__ */ new Map();
  /** Signals whose calls have ended. Listening costs more than a lock, so it stops only in a lull. */
  #unused = [];
  add(signal, call) {
    let calls = this.#signals.get(signal);
    calls === void 0 ? (this.#signals.set(signal, { one: call, more: void 0 }), signal.addEventListener("abort", this.#onAbort)) : calls.one === void 0 && !calls.more?.size ? calls.one = call : (calls.more ??= /* @__PURE__ */ new Set(), calls.more.add(call));
  }
  remove(signal, call) {
    let calls = this.#signals.get(signal);
    calls.one === call ? calls.one = void 0 : calls.more?.delete(call), this.#unused.push(signal) > 4096 && this.sweep();
  }
  /** Stops listening to the signals that have no call. */
  sweep() {
    if (this.#unused.length !== 0) {
      for (let signal of this.#unused) {
        let calls = this.#signals.get(signal);
        calls === void 0 || calls.one !== void 0 || calls.more?.size || (this.#signals.delete(signal), signal.removeEventListener("abort", this.#onAbort));
      }
      this.#unused = [];
    }
  }
  #onAbort = (event) => {
    let signal = event.target, { one, more = [] } = this.#signals.get(signal) ?? {};
    for (let call of [one, ...more]) call?.abort(signal.reason);
  };
};

// js/clock.ts
var lead = Number.POSITIVE_INFINITY, jumps = 0;
function now() {
  let wall = Date.now(), monotonic = performance.now();
  return Math.abs(wall - monotonic - lead) > 20 && rebase(), monotonic + jumps;
}
function getJumpTotal() {
  return jumps;
}
function getWaitTime() {
  return now() - jumps;
}
function rebase() {
  let before = performance.now(), wall = Date.now(), after = performance.now(), gain = wall - after - lead;
  gain > 20 && (jumps += gain), (gain > 20 || wall - before - lead < -20) && (lead = wall - after);
}

// js/drain.ts
var Drain = class {
  /** The leases whose callbacks had not settled at the last check. */
  #leases;
  #listeners;
  #completion = Promise.withResolvers();
  constructor(leases, listeners) {
    this.#listeners = listeners, this.#leases = leases;
  }
  get done() {
    return this.#completion.promise;
  }
  /** Ends the wait if no callback is left. */
  check() {
    for (; this.#leases.length > 0 && !this.#leases.at(-1)?.isRunning; ) this.#leases.pop();
    this.#leases.length === 0 && this.#completion.resolve();
  }
  /** Ends the wait after `timeout` milliseconds, and leaves the remaining leases to expire. */
  setTimeout(timeout) {
    let timer = setTimeout(() => {
      let others = this.#listeners.all().filter((listener) => !listener.isRunning);
      for (let lease of [...others, ...this.#leases.splice(0)]) lease.abandon?.();
      this.check();
    }, timeout);
    this.done.then(() => clearTimeout(timer));
  }
};

// js/errors.ts
var ErrorConverter = class {
  #socketError;
  /** Gives the text that the engine will quote as the cause of the failures that follow. */
  describeSocketError(error) {
    if (error !== void 0)
      return this.#socketError = error instanceof Error ? error : new Error(String(error)), summarize(this.#socketError);
  }
  convert({ code, message, cause }) {
    let isFromSocket = this.#socketError && summarize(this.#socketError) === cause;
    return new LeaseholdError(
      code,
      message,
      isFromSocket ? this.#socketError : cause && new Error(cause)
    );
  }
};
function createClosedError() {
  return new LeaseholdError("CLOSED", "the client is closed; call connect() for a new one");
}
function summarize(error) {
  return error.message || String(error.code ?? error.name);
}

// generated:#engine
function instantiate(module, queueMicrotask) {
  class Core {
    static __wrap(ptr) {
      let obj = Object.create(Core.prototype);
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
    /**
     * @param {number} now
     * @param {number} kind
     * @param {string} name
     * @param {number} mode
     * @param {number} wait
     * @param {number} ttl
     * @param {boolean} renew
     * @param {number} max_hold
     * @param {string | null | undefined} owner
     * @param {number} permits
     * @param {number} limit
     * @param {number} replica_timeout
     * @param {boolean} adopt
     * @returns {number}
     */
    acquire(now2, kind, name2, mode, wait, ttl2, renew, max_hold, owner, permits, limit, replica_timeout, adopt) {
      let val3 = +now2, val4 = +kind, val5 = +mode, val6 = +wait, val7 = +ttl2, val8 = +renew, val9 = +max_hold, val10 = +permits, val11 = +limit, val12 = +replica_timeout, val13 = +adopt, ptr0, len0, ptr1, len1;
      try {
        ptr0 = passStringToWasm0(name2, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ptr1 = isLikeNone(owner) ? 0 : passStringToWasm0(owner, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
      } catch (e) {
        throw ptr1 && wasm.__wbindgen_free(ptr1, len1 * 1, 1), ptr0 && wasm.__wbindgen_free(ptr0, len0 * 1, 1), e;
      }
      let ret = wasm.core_acquire(this.__wbg_ptr, val3, val4, ptr0, len0, val5, val6, val7, val8, val9, ptr1, len1, val10, val11, val12, val13);
      if (ret[2])
        throw takeFromExternrefTable0(ret[1]);
      return ret[0];
    }
    /**
     * @param {number} lease
     * @param {string} owner
     */
    assignOwner(lease, owner) {
      let val2 = +lease, ptr0 = passStringToWasm0(owner, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
      wasm.core_assignOwner(this.__wbg_ptr, val2, ptr0, len0);
    }
    /**
     * @param {number} now
     * @param {number} id
     * @returns {boolean}
     */
    cancel(now2, id) {
      return wasm.core_cancel(this.__wbg_ptr, now2, id) !== 0;
    }
    /**
     * @param {number} lease
     */
    checkDetachable(lease) {
      let ret = wasm.core_checkDetachable(this.__wbg_ptr, lease);
      if (ret[1])
        throw takeFromExternrefTable0(ret[0]);
    }
    /**
     * @param {string} ticket
     */
    checkTicket(ticket) {
      let ptr0 = passStringToWasm0(ticket, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_checkTicket(this.__wbg_ptr, ptr0, len0);
      if (ret[1])
        throw takeFromExternrefTable0(ret[0]);
    }
    closeIdleConnections() {
      wasm.core_closeIdleConnections(this.__wbg_ptr);
    }
    /**
     * Resolves once the engine has closed.
     * @param {number} now
     * @returns {Promise<any>}
     */
    close(now2) {
      return wasm.core_close(this.__wbg_ptr, now2);
    }
    /**
     * Resolves to the reply. The words are separated by NULs.
     * @param {number} now
     * @param {number} slot
     * @param {string} words
     * @returns {Promise<any>}
     */
    command(now2, slot, words) {
      let val2 = +now2, val3 = +slot, ptr0 = passStringToWasm0(words, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_command(this.__wbg_ptr, val2, val3, ptr0, len0);
      if (ret[2])
        throw takeFromExternrefTable0(ret[1]);
      return takeFromExternrefTable0(ret[0]);
    }
    /**
     * A new engine with the same settings.
     * @param {bigint} seed
     * @returns {Core}
     */
    createSibling(seed) {
      let ret = wasm.core_createSibling(this.__wbg_ptr, seed);
      return Core.__wrap(ret);
    }
    /**
     * @param {number} lease
     * @returns {string}
     */
    defaultOwner(lease) {
      let deferred1_0, deferred1_1;
      try {
        let ret = wasm.core_defaultOwner(this.__wbg_ptr, lease);
        return deferred1_0 = ret[0], deferred1_1 = ret[1], getStringFromWasm0(ret[0], ret[1]);
      } finally {
        wasm.__wbindgen_free(deferred1_0, deferred1_1, 1);
      }
    }
    /**
     * @returns {number}
     */
    defaultWait() {
      return wasm.core_defaultWait(this.__wbg_ptr);
    }
    /**
     * @param {number} now
     * @param {number} lease
     * @returns {string}
     */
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
    /**
     * The details of the last turn's records, in their order.
     * @returns {Array<any>}
     */
    details() {
      return wasm.core_details(this.__wbg_ptr);
    }
    /**
     * @param {number} now
     * @param {number} lease
     * @param {number} ttl
     * @returns {number}
     */
    extend(now2, lease, ttl2) {
      let ret = wasm.core_extend(this.__wbg_ptr, now2, lease, ttl2);
      if (ret[2])
        throw takeFromExternrefTable0(ret[1]);
      return ret[0];
    }
    /**
     * @param {number} now
     * @param {number} link
     * @param {string | null} [cause]
     */
    handleClosed(now2, link, cause) {
      let val2 = +now2, val3 = +link;
      var ptr0 = isLikeNone(cause) ? 0 : passStringToWasm0(cause, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN;
      wasm.core_handleClosed(this.__wbg_ptr, val2, val3, ptr0, len0);
    }
    /**
     * @param {number} now
     * @param {number} link
     * @param {Uint8Array | number[]} bytes
     */
    handleData(now2, link, bytes) {
      let val2 = +now2, val3 = +link, ptr0 = passArray8ToWasm0(bytes, wasm.__wbindgen_malloc), len0 = WASM_VECTOR_LEN;
      wasm.core_handleData(this.__wbg_ptr, val2, val3, ptr0, len0);
    }
    /**
     * @param {number} now
     * @param {number} link
     * @param {string | null} [username]
     * @param {string | null} [password]
     */
    handleOpen(now2, link, username, password) {
      let val3 = +now2, val4 = +link, ptr0, len0, ptr1, len1;
      try {
        ptr0 = isLikeNone(username) ? 0 : passStringToWasm0(username, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ptr1 = isLikeNone(password) ? 0 : passStringToWasm0(password, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
      } catch (e) {
        throw ptr1 && wasm.__wbindgen_free(ptr1, len1 * 1, 1), ptr0 && wasm.__wbindgen_free(ptr0, len0 * 1, 1), e;
      }
      wasm.core_handleOpen(this.__wbg_ptr, val3, val4, ptr0, len0, ptr1, len1);
    }
    /**
     * Resolves to the report.
     * @param {number} now
     * @param {number} kind
     * @param {string} name
     * @param {number} limit
     * @returns {Promise<any>}
     */
    inspect(now2, kind, name2, limit) {
      let val2 = +now2, val3 = +kind, val4 = +limit, ptr0 = passStringToWasm0(name2, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_inspect(this.__wbg_ptr, val2, val3, ptr0, len0, val4);
      if (ret[2])
        throw takeFromExternrefTable0(ret[1]);
      return takeFromExternrefTable0(ret[0]);
    }
    /**
     * @param {any} config
     * @param {bigint} seed
     */
    constructor(config, seed) {
      let ret = wasm.core_new(config, seed);
      return this.__wbg_ptr = ret, CoreFinalization.register(this, this.__wbg_ptr, this), this;
    }
    /**
     * @param {number} duration
     */
    postponeCalls(duration2) {
      wasm.core_postponeCalls(this.__wbg_ptr, duration2);
    }
    /**
     * @param {number} now
     * @param {number} kind
     * @param {string} name
     * @param {number} query
     * @param {number} amount
     * @param {number} limit
     * @param {boolean} adopt
     * @returns {number}
     */
    query(now2, kind, name2, query, amount, limit, adopt) {
      let val2 = +now2, val3 = +kind, val4 = +query, val5 = +amount, val6 = +limit, val7 = +adopt, ptr0 = passStringToWasm0(name2, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_query(this.__wbg_ptr, val2, val3, ptr0, len0, val4, val5, val6, val7);
      if (ret[2])
        throw takeFromExternrefTable0(ret[1]);
      return ret[0];
    }
    /**
     * @param {number} now
     * @param {number} lease
     */
    release(now2, lease) {
      wasm.core_release(this.__wbg_ptr, now2, lease);
    }
    /**
     * @param {number} now
     * @param {number} lease
     * @returns {number}
     */
    remaining(now2, lease) {
      return wasm.core_remaining(this.__wbg_ptr, now2, lease);
    }
    /**
     * @param {bigint} seed
     */
    reseed(seed) {
      wasm.core_reseed(this.__wbg_ptr, seed);
    }
    /**
     * @param {number} now
     * @param {string} ticket
     * @returns {any}
     */
    resume(now2, ticket) {
      let val2 = +now2, ptr0 = passStringToWasm0(ticket, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len0 = WASM_VECTOR_LEN, ret = wasm.core_resume(this.__wbg_ptr, val2, ptr0, len0);
      if (ret[2])
        throw takeFromExternrefTable0(ret[1]);
      return takeFromExternrefTable0(ret[0]);
    }
    /**
     * @returns {any}
     */
    stats() {
      return wasm.core_stats(this.__wbg_ptr);
    }
    /**
     * Returns the address of the results, which stay in place until the next turn: their
     * length, the next deadline or -1, the flags of the load, and then the records.
     * @param {number} now
     * @returns {number}
     */
    turn(now2) {
      return wasm.core_turn(this.__wbg_ptr, now2) >>> 0;
    }
  }
  Symbol.dispose && (Core.prototype[Symbol.dispose] = Core.prototype.free);
  function __wbg_get_imports() {
    return {
      __proto__: null,
      "./release_bg.js": {
        __proto__: null,
        __wbg_Error_02b8ce375795f720: function(arg0, arg1) {
          return Error(getStringFromWasm0(arg0, arg1));
        },
        __wbg___wbindgen_boolean_get_7667a6a5929bff55: function(arg0) {
          let v = arg0, ret = typeof v == "boolean" ? v : void 0;
          return isLikeNone(ret) ? 16777215 : ret ? 1 : 0;
        },
        __wbg___wbindgen_is_function_93e4d34929e77742: function(arg0) {
          return typeof arg0 == "function";
        },
        __wbg___wbindgen_is_undefined_0f0b54445780118d: function(arg0) {
          return arg0 === void 0;
        },
        __wbg___wbindgen_number_get_07fa39051e7de697: function(arg0, arg1) {
          let obj = arg1, ret = typeof obj == "number" ? obj : void 0;
          getDataViewMemory0().setFloat64((arg0 >>> 0) + 8, isLikeNone(ret) ? 0 : ret, !0), getDataViewMemory0().setInt32((arg0 >>> 0) + 0, !isLikeNone(ret), !0);
        },
        __wbg___wbindgen_string_get_034cf9622094c65b: function(arg0, arg1) {
          let obj = arg1, ret = typeof obj == "string" ? obj : void 0;
          var ptr1 = isLikeNone(ret) ? 0 : passStringToWasm0(ret, wasm.__wbindgen_malloc, wasm.__wbindgen_realloc), len1 = WASM_VECTOR_LEN;
          getDataViewMemory0().setInt32((arg0 >>> 0) + 4, len1, !0), getDataViewMemory0().setInt32((arg0 >>> 0) + 0, ptr1, !0);
        },
        __wbg___wbindgen_throw_5fdf39e2e70b75b3: function(arg0, arg1) {
          throw new Error(getStringFromWasm0(arg0, arg1));
        },
        __wbg__wbg_cb_unref_ab6f575739c988e0: function(arg0) {
          arg0._wbg_cb_unref();
        },
        __wbg_call_7d3ce3f94da3e920: function() {
          return handleError(function(arg0, arg1, arg2) {
            return arg0.call(arg1, arg2);
          }, arguments);
        },
        __wbg_get_3cff25fa59904b7a: function(arg0, arg1) {
          return arg0[arg1 >>> 0];
        },
        __wbg_get_ce7b8250a72cbec9: function() {
          return handleError(function(arg0, arg1) {
            return Reflect.get(arg0, arg1);
          }, arguments);
        },
        __wbg_length_3ab5ad809ab3438d: function(arg0) {
          return arg0.length;
        },
        __wbg_new_5c129466051b228f: function() {
          return new Object();
        },
        __wbg_new_60348465cee0d6ac: function() {
          return new Array();
        },
        __wbg_new_typed_5626f04d075a71c3: function(arg0, arg1) {
          try {
            var state0 = { a: arg0, b: arg1 }, cb0 = (arg02, arg12) => {
              let a = state0.a;
              state0.a = 0;
              try {
                return wasm_bindgen__convert__closures_____invoke__h2af87c71180ad6c1(a, state0.b, arg02, arg12);
              } finally {
                state0.a = a;
              }
            };
            return new Promise(cb0);
          } finally {
            state0.a = 0;
          }
        },
        __wbg_push_8026389f4b07dd0c: function(arg0, arg1) {
          return arg0.push(arg1);
        },
        __wbg_queueMicrotask_9e73c5a742105aee: function(arg0) {
          return arg0.queueMicrotask;
        },
        __wbg_queueMicrotask_b2213c44829576f6: function(arg0) {
          queueMicrotask(arg0);
        },
        __wbg_resolve_d51a0e2292cabc19: function(arg0) {
          return Promise.resolve(arg0);
        },
        __wbg_set_8d34fee8070a4c9f: function(arg0, arg1, arg2) {
          arg0[arg1 >>> 0] = arg2;
        },
        __wbg_set_e4b9a833d288759a: function(arg0, arg1, arg2) {
          arg0[arg1] = arg2;
        },
        __wbg_static_accessor_GLOBAL_47606f218b307e03: function() {
          let ret = typeof global > "u" ? void 0 : global;
          return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
        },
        __wbg_static_accessor_GLOBAL_THIS_22ac21ed1560b23a: function() {
          let ret = typeof globalThis > "u" ? void 0 : globalThis;
          return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
        },
        __wbg_static_accessor_SELF_b39968026d1b6fb3: function() {
          let ret = typeof self > "u" ? void 0 : self;
          return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
        },
        __wbg_static_accessor_WINDOW_f2f01d66551f7b80: function() {
          let ret = typeof window > "u" ? void 0 : window;
          return isLikeNone(ret) ? 0 : addToExternrefTable0(ret);
        },
        __wbg_then_b17062cf4c443ea4: function(arg0, arg1) {
          return arg0.then(arg1);
        },
        __wbindgen_generic_0000000000000001: function(arg0, arg1) {
          return makeMutClosure(arg0, arg1, wasm_bindgen__convert__closures_____invoke__h169202a9a23ec291);
        },
        __wbindgen_generic_0000000000000002: function(arg0) {
          return arg0;
        },
        __wbindgen_generic_0000000000000003: function(arg0) {
          return arg0;
        },
        __wbindgen_generic_0000000000000004: function(arg0, arg1) {
          return getStringFromWasm0(arg0, arg1);
        },
        __wbindgen_generic_0000000000000005: function(arg0) {
          return BigInt.asUintN(64, arg0);
        },
        __wbindgen_init_externref_table: function() {
          let table = wasm.__wbindgen_externrefs;
          table.set(0, void 0), table.set(1024, void 0), table.set(1025, null), table.set(1026, !0), table.set(1027, !1);
        }
      }
    };
  }
  function wasm_bindgen__convert__closures_____invoke__h169202a9a23ec291(arg0, arg1, arg2) {
    let ret = wasm.wasm_bindgen__convert__closures_____invoke__h169202a9a23ec291(arg0, arg1, arg2);
    if (ret[1])
      throw takeFromExternrefTable0(ret[0]);
  }
  function wasm_bindgen__convert__closures_____invoke__h2af87c71180ad6c1(arg0, arg1, arg2, arg3) {
    wasm.wasm_bindgen__convert__closures_____invoke__h2af87c71180ad6c1(arg0, arg1, arg2, arg3);
  }
  let CoreFinalization = { register: () => {
  }, unregister: () => {
  } };
  function addToExternrefTable0(obj) {
    let idx = wasm.__externref_table_alloc();
    return wasm.__wbindgen_externrefs.set(idx, obj), idx;
  }
  let CLOSURE_DTORS = { register: () => {
  }, unregister: () => {
  } }, cachedDataViewMemory0 = null;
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
  let cachedUint8ArrayMemory0 = null;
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
  let cachedTextDecoder = new TextDecoder("utf-8", { ignoreBOM: !0 });
  cachedTextDecoder.decode();
  let MAX_SAFARI_DECODE_BYTES = 2146435072, numBytesDecoded = 0;
  function decodeText(bytes) {
    return numBytesDecoded += bytes.length, numBytesDecoded >= MAX_SAFARI_DECODE_BYTES && (cachedTextDecoder = new TextDecoder("utf-8", { ignoreBOM: !0 }), cachedTextDecoder.decode(), numBytesDecoded = bytes.length), cachedTextDecoder.decode(bytes);
  }
  let cachedTextEncoder = new TextEncoder();
  "encodeInto" in cachedTextEncoder || (cachedTextEncoder.encodeInto = function(arg, view) {
    let buf = cachedTextEncoder.encode(arg);
    return view.set(buf), {
      read: arg.length,
      written: buf.length
    };
  });
  let WASM_VECTOR_LEN = 0, wasmModule, wasmInstance, wasm;
  function __wbg_finalize_init(instance, module2) {
    return wasmInstance = instance, wasm = instance.exports, wasmModule = module2, cachedDataViewMemory0 = null, cachedUint8ArrayMemory0 = null, wasm.__wbindgen_start(), wasm;
  }
  async function __wbg_load(module2, imports) {
    if (typeof Response == "function" && module2 instanceof Response) {
      if (!module2.ok)
        throw new Error(`failed to fetch Wasm: ${module2.status} ${module2.statusText} fetching '${module2.url}'`);
      if (typeof WebAssembly.instantiateStreaming == "function")
        try {
          return await WebAssembly.instantiateStreaming(module2, imports);
        } catch (e) {
          if (expectedResponseType(module2.type) && module2.headers.get("Content-Type") !== "application/wasm")
            console.warn("`WebAssembly.instantiateStreaming` failed because your server does not serve Wasm with `application/wasm` MIME type. Falling back to `WebAssembly.instantiate` which is slower. Original error:\n", e);
          else
            throw e;
        }
      let bytes = await module2.arrayBuffer();
      return await WebAssembly.instantiate(bytes, imports);
    } else {
      let instance = await WebAssembly.instantiate(module2, imports);
      return instance instanceof WebAssembly.Instance ? { instance, module: module2 } : instance;
    }
    function expectedResponseType(type) {
      switch (type) {
        case "basic":
        case "cors":
        case "default":
          return !0;
      }
      return !1;
    }
  }
  function initSync(module2) {
    if (wasm !== void 0) return wasm;
    module2 !== void 0 && (Object.getPrototypeOf(module2) === Object.prototype ? { module: module2 } = module2 : console.warn("using deprecated parameters for `initSync()`; pass a single object instead"));
    let imports = __wbg_get_imports();
    module2 instanceof WebAssembly.Module || (module2 = new WebAssembly.Module(module2));
    let instance = new WebAssembly.Instance(module2, imports);
    return __wbg_finalize_init(instance, module2);
  }
  let __wbg_init_promise;
  async function __wbg_init(module_or_path) {
    return wasm !== void 0 ? wasm : (__wbg_init_promise === void 0 && (__wbg_init_promise = __wbg_init_once(module_or_path), __wbg_init_promise.catch(() => {
      __wbg_init_promise = void 0;
    })), __wbg_init_promise);
  }
  async function __wbg_init_once(module_or_path) {
    module_or_path !== void 0 && (Object.getPrototypeOf(module_or_path) === Object.prototype ? { module_or_path } = module_or_path : console.warn("using deprecated parameters for the initialization function; pass a single object instead"));
    let imports = __wbg_get_imports();
    (typeof module_or_path == "string" || typeof Request == "function" && module_or_path instanceof Request || typeof URL == "function" && module_or_path instanceof URL) && (module_or_path = fetch(module_or_path));
    let { instance, module: module2 } = await __wbg_load(await module_or_path, imports);
    return __wbg_finalize_init(instance, module2);
  }
  return { Core, memory: initSync({ module }).memory };
}

// js/instance.ts
var MAX_SPARE_INSTANCES = 16, MAX_SPARE_BYTES = 8 << 20, seedBuffer = new BigUint64Array(1), Instance = class {
  #exports;
  #view = new Float64Array(0);
  /** The executor of Rust's futures, when one has been woken. */
  #task;
  /** Stays set after a trap, and after a request is terminated, which runs no `catch` block. */
  #isRunning = !1;
  #failure;
  /** An unused engine with the last settings, which are quicker to copy than to read again. */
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
  run(action, subject, now2) {
    if (this.#isRunning)
      throw this.#failure ?? new Error("another request was terminated during an engine call");
    this.#isRunning = !0;
    try {
      let result = action(subject, now2);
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
      if (spare.isUsable && spare.view.byteLength <= MAX_SPARE_BYTES) return this.#count(spare, 1);
      this.#spares.delete(spare);
    }
    return this.#module ??= this.#compile(), this.#count(new Instance(this.#module), 1);
  }
  returnSlot(instance) {
    instance.view.byteLength <= MAX_SPARE_BYTES && this.#count(instance, -1);
  }
  #count(instance, change) {
    let usedSlots = (this.#usedSlots.get(instance) ?? 0) + change;
    return this.#usedSlots.set(instance, usedSlots), usedSlots >= this.#slotCount ? this.#spares.delete(instance) : this.#spares.size < MAX_SPARE_INSTANCES && this.#spares.add(instance), instance;
  }
};
function createSeed() {
  return crypto.getRandomValues(seedBuffer)[0];
}

// js/listeners.ts
var Listeners = class {
  #ids = [];
  #recent = [];
  #older = /* @__PURE__ */ new Map();
  size = 0;
  /** The id must not be listed already. */
  add(id, listener) {
    let place = id & 16383, displaced = this.#recent[place];
    displaced !== void 0 && this.#older.set(this.#ids[place], displaced), this.#ids[place] = id, this.#recent[place] = listener, this.size++;
  }
  has(id) {
    let index = id & 16383;
    return this.#ids[index] === id && this.#recent[index] !== void 0 || this.#older.has(id);
  }
  take(id) {
    let place = id & 16383, listener = this.#ids[place] === id ? this.#recent[place] : void 0;
    return listener !== void 0 ? this.#recent[place] = void 0 : (listener = this.#older.get(id), this.#older.delete(id)), listener !== void 0 && this.size--, listener;
  }
  all() {
    return [...this.#older.values(), ...this.#recent.filter((listener) => listener !== void 0)];
  }
};

// js/scheduler.ts
var resolved = Promise.resolve();
var Scheduler = class {
  #host;
  #turn;
  #due = 0 /* No */;
  #burst = 0;
  #timer;
  #timerAt = Number.POSITIVE_INFINITY;
  #alive = !0;
  constructor(host, turn) {
    this.#host = host, this.#turn = turn;
  }
  /** Asks for a turn. One that `canWait` lets the rest of the event loop's calls join it. */
  request(canWait) {
    this.#due === 0 /* No */ && (this.#burst >= 64 || canWait && this.#host.defersCheaply ? this.#defer() : (this.#due = 2 /* AtOnce */, this.#burst++, resolved.then(canWait ? this.#hop : this.#run)));
  }
  /** Asks for a turn from a socket's event, which shows that the event loop is moving. */
  wake() {
    this.#burst = 0, this.request(!1);
  }
  /** Has the next `request` and `setDeadline` set their timers again. */
  invalidateTimers() {
    this.#due === 1 /* Deferred */ && (this.#due = 0 /* No */), this.#timerAt = Number.POSITIVE_INFINITY;
  }
  /** Sets the timer, unless it is due sooner already: an early turn does no harm. */
  setDeadline(deadline, now2, busy) {
    (deadline < 0 || deadline < this.#timerAt) && (clearTimeout(this.#timer), this.#timerAt = deadline < 0 ? Number.POSITIVE_INFINITY : deadline, this.#timer = deadline < 0 ? void 0 : setTimeout(this.#onTimer, Math.min(Math.ceil(deadline - now2), 2147483647)), this.#alive = !0), this.#timer !== void 0 && busy !== this.#alive && (this.#alive = busy, this.#host.keepAlive?.(this.#timer, busy));
  }
  #defer() {
    this.#due = 1 /* Deferred */, this.#host.defer(this.#resume);
  }
  // Gives the callers that the last turn woke a few steps in which to make their next calls.
  #hop = () => {
    resolved.then().then().then().then(this.#run);
  };
  #run = () => {
    this.#due = 0 /* No */, this.#turn();
  };
  #resume = () => {
    this.#burst = 0, this.#run();
  };
  // After a blocked event loop, replies that are waiting must be read before they count as late.
  #onTimer = () => {
    this.#timer = void 0, this.#timerAt = Number.POSITIVE_INFINITY, this.#due === 0 /* No */ && this.#defer();
  };
};

// js/host/streams.ts
function streamDialler(transport) {
  return (server, events) => {
    let write, hangUp, closed = !1, close = () => {
      closed = !0, hangUp?.().catch(ignore);
    }, pump = async (connection) => {
      let reader = connection.readable.getReader(), writer = connection.writable.getWriter();
      if (connection.close ? (write = (bytes) => writer.write(bytes.slice()).catch(ignore), hangUp = async () => connection.close?.()) : (write = (bytes) => writer.write(bytes.slice()).catch(events.close), hangUp = () => Promise.all([reader.cancel(), writer.abort()])), closed) return close();
      events.open();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        if (!ArrayBuffer.isView(next.value)) throw new TypeError("the transport must give bytes");
        events.data(next.value);
      }
      events.close();
    };
    return Promise.resolve(transport(server)).then(pump).catch(events.close), { write: (bytes) => write?.(bytes), close };
  };
}

// js/host/websocket.ts
function dialWebSocket(url, events) {
  let socket = new WebSocket(url);
  return socket.binaryType = "arraybuffer", socket.addEventListener("open", () => events.open()), socket.addEventListener("message", ({ data }) => {
    typeof data == "string" ? events.close(new Error("the bridge sent text, and must send binary frames")) : events.data(new Uint8Array(data));
  }), socket.addEventListener("error", () => events.close(new Error("the WebSocket failed"))), socket.addEventListener("close", () => events.close()), { write: (bytes) => socket.send(bytes.slice()), close: () => socket.close() };
}

// js/sockets.ts
var MIN_DIAL_TIMEOUT = 5e3, Sockets = class {
  #open = /* @__PURE__ */ new Map();
  #host;
  #settings;
  #events;
  constructor(host, settings, events) {
    this.#host = host, this.#settings = settings, this.#events = events;
  }
  dial(link, address, profileNumber) {
    this.#open.set(link, void 0);
    let profile = this.#settings.profiles[profileNumber];
    this.#connect(link, address, profile).catch((error) => this.#fail(link, error));
  }
  async #connect(link, address, profile) {
    await void 0;
    let rotates = typeof profile.password == "function", password = typeof profile.password == "function" ? await profile.password() : profile.password;
    if (rotates && typeof password != "string")
      throw new TypeError("the `password` function gave no string");
    if (!this.#open.has(link)) return;
    let socket = this.#dial(address, profile, {
      open: () => this.#events.open(link, profile.username, password),
      data: (bytes) => this.#events.data(link, bytes),
      close: (error) => this.#fail(link, error)
    });
    this.#open.set(link, socket);
  }
  #dial(address, profile, events) {
    let { mapAddress, transport } = this.#settings, configured = profile.address, server = address.host === configured?.host && address.port === configured.port ? profile.webSocket ?? address : mapAddress?.(address) ?? address;
    if (typeof server == "string") return dialWebSocket(server, events);
    if (profile.webSocket)
      throw new Error("`mapAddress` must give a WebSocket URL for this server");
    let inherits = configured && isIp(server.host) && !isIp(configured.host), tls = profile.tls && (inherits ? { servername: configured.host, ...profile.tls } : profile.tls), dial = transport ? streamDialler(transport) : this.#host.dial, timeout = Math.max(Number(this.#settings.engine.connectTimeout ?? 0), MIN_DIAL_TIMEOUT);
    return dial({ host: server.host, port: server.port, tls }, events, timeout);
  }
  write(link, bytes) {
    try {
      this.#open.get(link)?.write(bytes);
    } catch (error) {
      this.#fail(link, error);
    }
  }
  close(link) {
    let socket = this.#open.get(link);
    this.#open.delete(link), socket?.close();
  }
  readAll() {
    for (let socket of this.#open.values()) socket?.read?.();
  }
  closeAll() {
    for (let link of this.#open.keys()) this.close(link);
  }
  #fail(link, error) {
    this.#open.has(link) && (this.close(link), this.#events.close(link, error));
  }
};
function isIp(host) {
  return /^[\d.]+$|:/.test(host);
}

// js/driver.ts
var RESEED_AFTER = 1e3, Driver = class {
  aborts = new Aborts();
  listeners = new Listeners();
  observer;
  #instance;
  #core;
  #host;
  #onEvent;
  #sockets;
  #scheduler;
  #errors = new ErrorConverter();
  /** Promises that the engine makes itself, and so cannot settle after a trap. */
  #promised = /* @__PURE__ */ new Set();
  /** What is left of the last turn's details, last first. */
  #details;
  #load = 0;
  #lastTurn = now();
  #jumpTotal = getJumpTotal();
  #turning = !1;
  #tidied;
  #closing;
  #drain;
  /** What every call throws, once the engine has trapped. */
  #failure;
  #isRetired = !1;
  #finalStats;
  constructor(host, settings) {
    this.#instance = host.instances.takeSlot(), this.#core = this.#instance.createCore(settings.engine), this.#host = host, this.#onEvent = settings.onEvent, this.#scheduler = new Scheduler(host, () => this.turn()), this.#sockets = new Sockets(host, settings, {
      open: (link, username, password) => this.#report((core, now2) => core.handleOpen(now2, link, username, password)),
      data: (link, bytes) => this.#report((core, now2) => core.handleData(now2, link, bytes)),
      close: (link, error) => {
        let cause = this.#errors.describeSocketError(error);
        this.#report((core, now2) => core.handleClosed(now2, link, cause));
      }
    });
  }
  get isBroken() {
    return !this.#isRetired && !this.isUsable;
  }
  get isUsable() {
    return !this.#isRetired && !this.#failure && this.#instance.isUsable;
  }
  /** Whether no call, lease or release is open. */
  get isIdle() {
    return this.listeners.size + this.#promised.size === 0 && (this.#load & 1 /* Busy */) === 0;
  }
  /** Makes a call that gives the engine work. Throws what the engine refuses. */
  call(action) {
    let time = now();
    return time - this.#lastTurn > RESEED_AFTER && this.isIdle && (this.#lastTurn = time, this.read((core) => core.reseed(createSeed()))), this.#host.blocksOlderTimers && this.#scheduler.invalidateTimers(), this.request(), this.read(action, time);
  }
  /** Asks for a turn. */
  request() {
    this.#scheduler.request((this.#load & 8 /* InFlight */) !== 0);
  }
  /** As `read`, for callers that must not throw. A trap has already failed all that it touches. */
  unlessBroken(action, time) {
    try {
      return this.read(action, time);
    } catch {
      return;
    }
  }
  /** Makes a call that needs no turn after it. One that needs no time passes 0, to spare the clock. */
  read(action, time = now()) {
    if (this.#failure) throw this.#failure;
    if (this.#isRetired) throw createClosedError();
    try {
      return this.#reportClockJumps(), this.#instance.run(action, this.#core, time);
    } catch (error) {
      throw error instanceof Error ? this.#break(error) : this.#errors.convert(error);
    }
  }
  /** Makes a call whose result is a number. */
  ask(action) {
    return new Promise((settle, fail) => this.listeners.add(this.call(action), { settle, fail }));
  }
  /** Makes a call for which the engine gives a promise. */
  promise(action) {
    return new Promise((resolve, reject) => {
      let promise = this.call(action);
      this.#promised.add(reject), promise.finally(() => this.#promised.delete(reject)).then(resolve, (error) => reject(this.#errors.convert(error)));
    });
  }
  getStats() {
    return this.#finalStats ? structuredClone(this.#finalStats) : this.read((core) => core.stats());
  }
  /** Lets a later call with the same owner and name find this driver. */
  addClaim(owner, name2, id) {
    this.observer?.onClaim?.(formatClaim(owner, name2), id);
  }
  /** Closes the connections that are not in use. The next call dials again. */
  disconnect() {
    this.unlessBroken((core) => core.closeIdleConnections(), 0), this.request();
  }
  /** Frees the engine. It touches no socket or timer, so any request may call it. */
  retireIfIdle() {
    !this.isUsable || !this.isIdle || this.#turning || (this.unlessBroken((core) => core.free(), 0), this.#isRetired = !0, this.#host.instances.returnSlot(this.#instance));
  }
  close(drainTimeout) {
    return this.#turning ? Promise.resolve().then(() => this.close(drainTimeout)) : (this.#closing ??= this.#shutDown(), this.#drain?.setTimeout(drainTimeout), this.#closing);
  }
  async #shutDown() {
    let running = this.listeners.all().filter((listener) => listener.isRunning);
    if (running.length > 0) {
      this.#drain = new Drain(running, this.listeners);
      for (let listener of this.listeners.all()) listener.interrupt?.(createClosedError());
      this.request(), await this.#drain.done;
    }
    for (let listener of this.listeners.all()) listener.revoke?.();
    await this.promise((core, now2) => core.close(now2)).catch(ignore), this.#finalStats = this.unlessBroken((core) => core.stats(), 0), this.retireIfIdle();
  }
  turn() {
    if (this.#isRetired && this.#stopIo(), !(this.#turning || this.#isRetired || this.#failure)) {
      this.#turning = !0;
      try {
        this.#lastTurn = now(), this.#reportClockJumps(), this.#dispatch(this.#instance.run(turnCore, this.#core, this.#lastTurn) >>> 3);
      } catch (error) {
        this.#break(error);
      } finally {
        this.#turning = !1;
      }
    }
  }
  #reportClockJumps() {
    let duration2 = getJumpTotal() - this.#jumpTotal;
    duration2 !== 0 && (this.#jumpTotal = getJumpTotal(), this.#instance.run((core) => core.postponeCalls(duration2), this.#core, 0));
  }
  #dispatch(at) {
    let results = this.#instance.view, end = at + results[at], deadline = results[at + 1];
    this.#load = results[at + 2], this.#details = void 0;
    for (let index = at + 3; index < end && this.#instance.isUsable; index += 3) {
      results = this.#instance.view;
      let record = results[index], id = results[index + 1], value = results[index + 2];
      record <= 4 /* Lost */ ? this.#complete(record, id, value, record >= 3 /* Failed */ ? this.#detail() : void 0) : record === 6 /* Send */ ? (index += 3, this.#sockets.write(id, new Uint8Array(results.buffer, value, results[index + 2]))) : record === 5 /* Dial */ ? this.#sockets.dial(id, this.#detail(), value) : record === 7 /* Close */ ? this.#sockets.close(id) : this.#emit(this.#detail());
    }
    this.#instance.isUsable ? this.#plan(deadline) : this.read(ignore, 0);
  }
  #detail() {
    return this.#details ??= this.read((core) => core.details(), 0).reverse(), this.#details.pop();
  }
  #complete(record, id, value, error) {
    let listener = this.listeners.take(id);
    listener !== void 0 && (error === void 0 ? listener.settle(record === 1 /* Refused */ ? null : value) : record === 4 /* Lost */ ? listener.lose?.(this.#errors.convert(error)) : listener.fail(this.#errors.convert(error)));
  }
  #plan(deadline) {
    let isDue = deadline >= 0 && deadline <= this.#lastTurn;
    (isDue || this.#load & 4 /* Backlog */) && this.#scheduler.request(!0), isDue || this.#scheduler.setDeadline(deadline, this.#lastTurn, (this.#load & 1 /* Busy */) !== 0), this.#load & 12 || this.aborts.sweep(), this.#load !== 0 && this.#sockets.readAll(), this.#protectTidying((this.#load & 2 /* Tidying */) !== 0), this.#drain?.check(), this.observer?.onTurn(deadline >= 0);
  }
  /** Keeps a request open until its releases and undos have been answered. */
  #protectTidying(tidying) {
    if (!tidying)
      this.#tidied?.(), this.#tidied = void 0;
    else if (this.#host.protect && !this.#tidied) {
      let { promise, resolve } = Promise.withResolvers();
      this.#tidied = resolve, this.#host.protect(promise);
    }
  }
  #report(action) {
    this.unlessBroken(action), this.#scheduler.wake();
  }
  #emit(event) {
    "error" in event && (event.error = this.#errors.convert(event.error));
    try {
      let result = this.#onEvent?.(event);
      result instanceof Promise && result.catch(ignore);
    } catch {
    }
  }
  /** The engine has trapped, and nothing in it can be trusted. The client will make another. */
  #break(cause) {
    if (this.#failure) return this.#failure;
    let failure = `the lock engine failed (${cause instanceof Error ? cause.message.replaceAll(`
`, " ") : cause})`;
    this.#failure = new LeaseholdError("UNAVAILABLE", `${failure}; try again`, cause), this.#stopIo();
    let lost = new LeaseholdError("LOST", `the lease was lost: ${failure}`, cause);
    for (let listener of this.listeners.all())
      listener.lose ? listener.lose(lost) : listener.fail(this.#failure);
    this.aborts.sweep(), this.#drain?.check();
    for (let reject of this.#promised) reject(this.#failure);
    return this.#failure;
  }
  #stopIo() {
    this.#sockets.closeAll(), this.#scheduler.setDeadline(-1, 0, !1), this.#protectTidying(!1), this.observer?.onTurn(!1);
  }
};
function ignore() {
}
function formatClaim(owner, name2) {
  return `${owner}\0${name2}`;
}
function turnCore(core, now2) {
  return core.turn(now2);
}

// js/terms.ts
var DEFAULT = -1, LATCH_OPTIONS = ["wait", "signal"], PERMITS_OPTIONS = [...LATCH_OPTIONS, "replicaTimeout", "permits"], LOCK_OPTIONS = [
  ...LATCH_OPTIONS,
  "ttl",
  "renew",
  "maxHold",
  "owner",
  "replicaTimeout"
], SEMAPHORE_OPTIONS = [...LOCK_OPTIONS, "permits"], DEFAULTS = readTerms({}, []);
function readTerms(options, known) {
  if (options === void 0) return DEFAULTS;
  if (options instanceof AbortSignal) throw invalid("pass the signal as { signal }");
  let { wait, ttl: ttl2, renew, maxHold, replicaTimeout, permits, owner, signal } = object(
    "options",
    options,
    known
  );
  if (signal !== void 0 && typeof signal?.addEventListener != "function")
    throw mustBe("signal", "an AbortSignal", signal);
  return {
    wait: wait === void 0 ? DEFAULT : span("wait", wait, 0),
    ttl: ttl2 === void 0 ? DEFAULT : ttl(ttl2),
    renew: renew === void 0 || flag("renew", renew),
    maxHold: maxHold === void 0 || maxHold === Number.POSITIVE_INFINITY ? DEFAULT : duration("maxHold", maxHold),
    replicaTimeout: replicaTimeout === void 0 ? DEFAULT : duration("replicaTimeout", replicaTimeout),
    permits: permits === void 0 ? 1 : integer("permits", permits, 1),
    owner: owner === void 0 ? void 0 : name("owner", owner),
    signal
  };
}

// js/lease.ts
var BaseLease = class {
  get held() {
    return this.remaining > 0;
  }
  release() {
    return this.end(!1);
  }
  // Work that was finished under a good lease must not look failed: the key will expire anyway.
  [Symbol.asyncDispose]() {
    return this.end(!0);
  }
};
async function runUnder(acquiring, work) {
  let lease = await acquiring, result;
  try {
    if (!lease.held || lease.loss) throw lease.loss;
    lease.markRunning(), result = await work(lease);
  } catch (error) {
    throw await lease.end(!0).catch(ignore), error;
  }
  if (await lease.end(!0), lease.loss) throw lease.loss;
  return result;
}
function createEndedError() {
  return new LeaseholdError("LOST", "the lease has ended; acquire it again");
}
var Release = class {
  constructor(lenient) {
    this.lenient = lenient;
  }
  lenient;
  resolve;
  reject;
  done = new Promise((resolve, reject) => {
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
  constructor(driver, id, name2, token, owner) {
    super(), this.name = name2, this.token = token, this.#driver = driver, this.#id = id, this.#owner = owner, driver.listeners.add(id, this);
  }
  get owner() {
    return this.#owner ??= this.#driver.unlessBroken((core) => core.defaultOwner(this.#id), 0) ?? crypto.randomUUID(), this.#state <= 1 /* Running */ && this.#driver.addClaim(this.#owner, this.name, this.#id), this.#owner;
  }
  assignOwner(owner) {
    this.#driver.unlessBroken((core) => core.assignOwner(this.#id, owner), 0), this.#driver.addClaim(owner, this.name, this.#id);
  }
  get loss() {
    return this.#loss;
  }
  get remaining() {
    if (this.#state > 1 /* Running */) return 0;
    let left = this.#driver.unlessBroken((core, now2) => core.remaining(now2, this.#id)) ?? 0;
    return left === 0 && this.#driver.turn(), left;
  }
  get signal() {
    return this.#controller === void 0 && (this.#controller = new AbortController(), this.#loss && this.#controller.abort(this.#loss)), this.remaining, this.#controller.signal;
  }
  async extend(ttl2) {
    let length = ttl2 === void 0 ? DEFAULT : ttl(ttl2);
    if (this.#state === 3 /* Ended */) throw this.#loss ?? createEndedError();
    try {
      await this.#driver.ask((core, now2) => core.extend(now2, this.#id, length));
    } catch (error) {
      throw (this.held ? void 0 : this.#loss) ?? error;
    }
  }
  detach() {
    this.checkDetachable();
    let ticket = this.#driver.call((core, now2) => core.detach(now2, this.#id));
    return this.#state = 3 /* Ended */, this.#driver.listeners.take(this.#id), ticket;
  }
  checkDetachable() {
    if (!this.held) throw this.#loss ?? createEndedError();
    this.#driver.read((core) => core.checkDetachable(this.#id));
  }
  end(lenient) {
    let state = this.#state;
    if (state === 3 /* Ended */) return Promise.resolve(this.#release?.done).catch(ignore);
    let release = new Release(lenient);
    this.#state = 3 /* Ended */, this.#release = release, state === 2 /* Lapsed */ && release.reject(this.#loss);
    try {
      this.#driver.call((core, now2) => core.release(now2, this.#id));
    } catch (error) {
      release.reject(error);
    }
    return release.done;
  }
  settle() {
    this.#release?.resolve();
  }
  fail(error) {
    this.#release?.lenient ? this.#release.resolve() : this.#release?.reject(error);
  }
  lose(error) {
    this.#state <= 1 /* Running */ && (this.#state = 2 /* Lapsed */), this.#release?.reject(error), this.#abortSignal(error);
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
    this.held && this.release().catch(ignore);
  }
  revoke() {
    this.held && (this.interrupt(), this.#state = 3 /* Ended */, this.#driver.listeners.take(this.#id));
  }
  #abortSignal(error) {
    this.#loss ??= error, this.#controller?.abort(error);
  }
};

// js/acquisition.ts
var Acquisition = class {
  done;
  #driver;
  #id;
  #subject;
  #owner;
  #signal;
  #resolve;
  #reject;
  constructor(driver, id, subject, terms) {
    this.#driver = driver, this.#id = id, this.#subject = subject, this.#owner = terms.owner, this.#signal = terms.signal, this.done = new Promise((resolve, reject) => {
      this.#resolve = resolve, this.#reject = reject;
    }), driver.listeners.add(id, this), terms.owner !== void 0 && driver.addClaim(terms.owner, subject.name, id), this.#signal && driver.aborts.add(this.#signal, this);
  }
  settle(token) {
    this.#signal && this.#driver.aborts.remove(this.#signal, this);
    let { kind, name: name2 } = this.#subject;
    token === null ? this.#resolve(null) : kind >= 6 /* Permits */ ? this.#resolve(!0) : this.#resolve(new SingleLease(this.#driver, this.#id, name2, token, this.#owner));
  }
  fail(error) {
    this.#signal && this.#driver.aborts.remove(this.#signal, this), this.#reject(error);
  }
  interrupt(error) {
    this.abort(error);
  }
  abort(reason) {
    this.#driver.unlessBroken((core, now2) => core.cancel(now2, this.#id)) && (this.#driver.request(), this.#driver.listeners.take(this.#id), this.fail(reason), this.#driver.aborts.sweep());
  }
};

// js/single-driver.ts
var idleDrivers = /* @__PURE__ */ new Set(), disconnectedDrivers = /* @__PURE__ */ new WeakSet(), SingleDriver = class {
  #create;
  #driver;
  constructor(create) {
    this.#create = create;
  }
  run(action) {
    return action(this.peek());
  }
  peek() {
    if (this.#driver === void 0 || this.#driver.isBroken) {
      let driver = this.#create();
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

// js/session.ts
var DEFAULT_DRAIN_TIMEOUT = 1e4, sessions = 0, Session = class {
  host;
  settings;
  drivers;
  /** Tells apart `memory:` clients, which have no servers to be told apart by. */
  number = ++sessions;
  #isClosed = !1;
  #defaultWait;
  constructor(host, settings) {
    this.host = host, this.settings = settings;
    let create = () => new Driver(host, settings);
    this.drivers = host.createDrivers?.(create, settings.identity === "") ?? new SingleDriver(create);
  }
  /** The client's `wait`, whose default only the engine knows. */
  get defaultWait() {
    if (this.#isClosed) throw createClosedError();
    return this.#defaultWait ??= this.drivers.peek().read((core) => core.defaultWait(), 0), this.#defaultWait;
  }
  /** Starts a call. What `action` throws becomes a rejection. */
  run(action, claim) {
    try {
      if (this.#isClosed) throw createClosedError();
      return this.drivers.run(action, claim);
    } catch (error) {
      return Promise.reject(error);
    }
  }
  /** Gives a lease, or true where a grant is no lease, or null. */
  acquire(subject, mode, terms) {
    let { wait, ttl: ttl2, renew, maxHold, owner, permits, replicaTimeout, signal } = terms, { kind, name: name2, limit, adopt = !1 } = subject, start = (driver) => {
      if (signal?.aborted) throw signal.reason;
      if (this.#isClosed) throw createClosedError();
      let id = driver.call(
        (core, now2) => core.acquire(now2, kind, name2, mode, wait, ttl2, renew, maxHold, owner, permits, limit, replicaTimeout, adopt)
      );
      return new Acquisition(driver, id, subject, terms).done;
    };
    return this.run(start, owner && formatClaim(owner, name2));
  }
  resume(ticket) {
    return this.run((driver) => {
      let { id, name: name2, owner } = driver.call((core, now2) => core.resume(now2, ticket)), subject = { kind: 0 /* Lock */, name: name2, limit: 0 };
      return new Acquisition(driver, id, subject, { owner, signal: void 0 }).done;
    });
  }
  async query(subject, query, amount = 0) {
    let { kind, name: name2, limit, adopt = !1 } = subject, ask = (driver) => driver.ask((core, now2) => core.query(now2, kind, name2, query, amount, limit, adopt));
    return await this.run(ask) ?? 0;
  }
  /** Sends one raw command to the primary that serves `slot`. For the command line. */
  command(words, slot = 0) {
    return this.run(
      (driver) => driver.promise((core, now2) => core.command(now2, slot, words.join("\0")))
    );
  }
  close(drainTimeout = DEFAULT_DRAIN_TIMEOUT) {
    return this.#isClosed = !0, this.drivers.close(drainTimeout);
  }
};

// js/counters.ts
var Counter = class {
  name;
  limit = 0;
  adopt;
  #session;
  constructor(session, name2, options = {}) {
    this.name = name("the name", name2);
    let { adopt = !1 } = object("options", options, ["adopt"]);
    this.adopt = flag("adopt", adopt), this.#session = session;
  }
  async delete() {
    return await this.query(5 /* Delete */) > 0;
  }
  query(query, amount) {
    return this.#session.query(this, query, amount);
  }
  take(mode, terms) {
    return this.#session.acquire(this, mode, terms);
  }
}, OwnerlessPermits = class extends Counter {
  kind = 6 /* Permits */;
  async trySet(permits) {
    return await this.query(2 /* Set */, integer("permits", permits, 0)) > 0;
  }
  async acquire(permits, options) {
    await this.take(0 /* Require */, permitTerms(permits, options));
  }
  async tryAcquire(permits, options) {
    return await this.take(1 /* Try */, permitTerms(permits, options)) !== null;
  }
  async release(permits = 1) {
    await this.query(3 /* Add */, integer("permits", permits, 1));
  }
  async add(permits) {
    return this.query(3 /* Add */, integer("permits", permits, -MAX_INTEGER));
  }
  drain() {
    return this.query(4 /* Drain */);
  }
  available() {
    return this.query(6 /* Count */);
  }
};
function permitTerms(first, second) {
  if (typeof first == "object" && second === void 0) return readTerms(first, PERMITS_OPTIONS);
  let terms = readTerms(second, PERMITS_OPTIONS);
  return first === void 0 ? terms : { ...terms, permits: integer("permits", first, 1) };
}
var CountDownLatch = class extends Counter {
  kind = 7 /* Latch */;
  async trySet(count) {
    return await this.query(2 /* Set */, integer("count", count, 1)) > 0;
  }
  countDown() {
    return this.query(3 /* Add */, -1);
  }
  async wait(options) {
    await this.take(0 /* Require */, readTerms(options, LATCH_OPTIONS));
  }
  count() {
    return this.query(6 /* Count */);
  }
};

// js/group.ts
var TICKET_SEPARATOR = "~";
function jointName(members) {
  return members.reduce((joint, { name: name2 }) => joint ? `${joint}, ${name2}` : name2, "");
}
async function allOrNone(attempts) {
  try {
    return await Promise.all(attempts);
  } catch (error) {
    throw await giveBack(await Promise.all(attempts.map((attempt) => attempt.catch(() => null)))), error;
  }
}
async function giveBack(leases) {
  let releases = leases.flatMap((lease) => lease?.release().catch(ignore) ?? []);
  releases.length !== 0 && await new Promise((resolve) => {
    let timer = setTimeout(resolve, 100);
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
    this.name = jointName(leases), this.token = first.token, this.owner = first.owner;
    for (let lease of leases) lease !== first && lease.assignOwner(this.owner);
    this.#leases = leases, this.#hasOneClient = hasOneClient;
  }
  // Made on demand, as an object with new keys costs more than the locks do.
  get tokens() {
    return this.#tokens ??= Object.fromEntries(this.#leases.map((lease) => [lease.name, lease.token])), this.#tokens;
  }
  get loss() {
    return this.#leases.find((lease) => lease.loss)?.loss;
  }
  get remaining() {
    return this.#leases.reduce(
      (least, lease) => Math.min(least, lease.remaining),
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
  async extend(ttl2) {
    await Promise.all(this.#leases.map((lease) => lease.extend(ttl2)));
  }
  detach() {
    if (!this.#hasOneClient)
      throw invalid(
        "a multi-lock over several clients cannot be detached, as no one client could resume it"
      );
    if (!this.held && this.loss) throw this.loss;
    for (let lease of this.#leases) lease.checkDetachable();
    return this.#leases.map((lease) => TICKET_SEPARATOR + lease.detach()).join("");
  }
  async end(lenient) {
    let releases = this.#leases.map((lease) => lease.end(lenient));
    try {
      await Promise.all(releases);
    } catch (error) {
      throw await Promise.allSettled(releases), this.loss ?? error;
    }
  }
};

// js/lockable.ts
var BaseLockable = class {
  acquire(options) {
    return this.take(0 /* Require */, options);
  }
  tryAcquire(options) {
    return this.take(1 /* Try */, options);
  }
  run(work, options) {
    if (typeof work != "function")
      return Promise.reject(mustBe("run's first argument", "a function", work));
    let running = runUnder(this.acquire(options), work);
    return this.session.host.protect?.(running), running;
  }
}, SingleLockable = class extends BaseLockable {
  #session;
  constructor(session, kind, name2, limit = 0) {
    super(), this.name = name("the name", name2), this.kind = kind, this.limit = limit, this.#session = session;
  }
  // Not a field, so that logging a lock shows no password.
  get session() {
    return this.#session;
  }
  take(mode, options) {
    let known = this.kind === 5 /* Semaphore */ ? SEMAPHORE_OPTIONS : LOCK_OPTIONS;
    try {
      return this.#session.acquire(this, mode, readTerms(options, known));
    } catch (error) {
      return Promise.reject(error);
    }
  }
  inspect() {
    return this.#session.run(
      (driver) => driver.promise((core, now2) => core.inspect(now2, this.kind, this.name, this.limit))
    );
  }
  async forceRelease() {
    return await this.#session.query(this, 1 /* ForceRelease */) > 0;
  }
}, LeasedSemaphore = class extends SingleLockable {
  adopt;
  constructor(session, name2, limit, adopt) {
    super(session, 5 /* Semaphore */, name2, limit), this.adopt = adopt;
  }
  async setPermits(permits) {
    await this.session.query(this, 2 /* Set */, integer("permits", permits, 1)), this.limit = permits;
  }
  async delete() {
    return await this.session.query(this, 5 /* Delete */) > 0;
  }
};

// js/multi.ts
var MAX_MEMBERS = 1e5, LAST_CHANCE = 100;
function readMembers(session, members) {
  if (!Array.isArray(members)) throw mustBe("the members", "an array", members);
  if (members.length > MAX_MEMBERS)
    throw invalid(`there are ${members.length} members, and the limit is ${MAX_MEMBERS}`);
  return [...members].map((member) => {
    if (member instanceof BaseLockable) return member;
    if (typeof member == "string") return new SingleLockable(session, 0 /* Lock */, member);
    throw mustBe(
      "a member",
      "a name or a lockable (of a read-write lock, its .read or .write)",
      member
    );
  });
}
function compare({ session: a, name: first }, { session: b, name: second }) {
  let order = (one, other) => one < other ? -1 : one === other ? 0 : 1, servers = (session) => session.settings.identity || `${session.number}`;
  return order(a.settings.prefix + first, b.settings.prefix + second) || order(servers(a), servers(b));
}
var MultiLock = class _MultiLock extends BaseLockable {
  name;
  #session;
  /** As they were listed, without repeats. */
  #members;
  /** Their positions, in the order of waiting. */
  #order;
  constructor(session, members) {
    super();
    let listed = [];
    for (let member of readMembers(session, list("the members", members)))
      if (member instanceof _MultiLock) for (let inner of member.#members) listed.push(inner);
      else listed.push(member);
    let order = orderOf(listed), repeats = repeatsIn(listed, order);
    repeats && (listed = listed.filter((_, position) => !repeats.has(position)), order = orderOf(listed)), this.#session = session, this.#members = listed, this.#order = order, this.name = jointName(listed);
  }
  get session() {
    return this.#session;
  }
  async take(mode, options) {
    let given = readTerms(options, LOCK_OPTIONS), { defaultWait } = this.#session, wait = given.wait !== DEFAULT ? given.wait : mode === 1 /* Try */ ? 0 : defaultWait, deadline = getWaitTime() + wait, termsNow = () => ({
      ...given,
      wait: wait && Math.ceil(Math.max(deadline - getWaitTime(), Math.min(wait, LAST_CHANCE)))
    }), held = [];
    try {
      for (let terms = wait ? { ...given, wait } : given; ; terms = termsNow()) {
        let missing = this.#order.slice(held.length), attempts = await allOrNone(
          missing.map((at) => this.#take(at, wait ? 2 /* Probe */ : mode, terms))
        ), taken = attempts.indexOf(null), early = taken < 0 ? void 0 : attempts.splice(taken);
        for (let lease of attempts) held.push(lease);
        if (early) {
          await giveBack(early);
          let awaited = wait ? await this.#take(missing[taken], mode, termsNow()) : null;
          if (awaited === null) return await giveBack(held).then(() => null);
          held.push(awaited);
        }
        let lapsed = held.find((lease) => !lease.held);
        if (lapsed && getWaitTime() >= deadline) throw lapsed.loss;
        if (lapsed && await giveBack(held.splice(held.indexOf(lapsed))), held.length === this.#order.length) break;
      }
    } catch (error) {
      throw await giveBack(held), error;
    }
    let leases = held.slice();
    for (let [turn, position] of this.#order.entries())
      leases[position] = held[turn];
    return new GroupLease(
      leases,
      this.#members.every((member) => member.session === this.#session)
    );
  }
  #take(position, mode, terms) {
    let member = this.#members[position];
    return member.session.acquire(member, mode, terms);
  }
  async inspect() {
    let reports = await Promise.all(this.#members.map((member) => member.inspect()));
    return {
      held: reports.some((report) => report.held),
      holders: reports.flatMap((report) => report.holders),
      remaining: reports.reduce((longest, report) => Math.max(longest, report.remaining), 0),
      waiters: reports.reduce((sum, report) => sum + report.waiters, 0)
    };
  }
  async forceRelease() {
    return (await Promise.all(this.#members.map((member) => member.forceRelease()))).includes(!0);
  }
};
function orderOf(members) {
  let at = (position) => members[position];
  return members.map((_, position) => position).sort((a, b) => compare(at(a), at(b)));
}
function repeatsIn(members, order) {
  let repeats, previous;
  for (let position of order) {
    let member = members[position];
    if (previous && compare(previous, member) === 0) {
      if (previous.kind !== member.kind)
        throw invalid(`${JSON.stringify(member.name)} is listed as two kinds of lock`);
      repeats = (repeats ?? /* @__PURE__ */ new Set()).add(position);
    }
    previous = member;
  }
  return repeats;
}

// js/target.ts
var SCHEMES = ["redis:", "rediss:", "valkey:", "valkeys:", "unix:", "ws:", "wss:"], ENCODE = "special characters in a password must be percent-encoded";
function plan(target, overrides) {
  let profiles = [];
  if (isUrl(target) && /^memory:(\/\/)?$/i.test(String(target).trim()))
    return { servers: [], profiles };
  let servers = (typeof target == "object" && target !== null && "quorum" in target ? list("quorum", object("the target", target, ["quorum"]).quorum) : [target]).map((member) => planServers(member, overrides, profiles)), identities = servers.map(identify), twice = identities.find((identity, index) => identities.indexOf(identity) !== index);
  if (twice)
    throw invalid(`the quorum lists ${twice} twice; its servers must be independent`);
  return { servers, profiles };
}
function identify({ endpoints, sentinelName }) {
  let addresses = endpoints.map(({ address }) => `${address.host}:${address.port}`).sort();
  return `${sentinelName ? `${sentinelName} at ` : ""}${addresses.join()}`;
}
function isUrl(value) {
  return typeof value == "string" || value instanceof URL;
}
function planServers(target, overrides, profiles) {
  let add = (profile) => profiles.push(profile) - 1, { urls, sentinelName, cluster, database } = readGroup(target), parsed = urls.map((url) => parseUrl(url, sentinelName ? 26379 : 6379)), first = parsed[0], endpoints = parsed.map((server) => ({
    address: server.address,
    profile: add(override(server, sentinelName ? { tls: overrides.tls } : overrides))
  }));
  if (cluster && parsed.some((server) => ![0, first.database].includes(server.database)))
    throw invalid("a cluster's URLs name different databases; give it in the first URL");
  let named = sentinelName ? { tls: first.tls, webSocket: first.webSocket } : first;
  return {
    endpoints,
    sentinelName,
    cluster,
    profile: add(override(named, overrides)),
    database: database ?? first.database
  };
}
function override(profile, { tls, username, password }) {
  return {
    ...profile,
    tls: tls ?? profile.tls,
    username: username ?? profile.username,
    password: password ?? profile.password
  };
}
function readGroup(target) {
  if (isUrl(target)) return { urls: [target], cluster: !1 };
  if (typeof target != "object" || target === null || Array.isArray(target))
    throw mustBe(
      "the target",
      "a URL such as redis://localhost:6379, or { sentinels, name }, { cluster } or { quorum }",
      target
    );
  if ("cluster" in target)
    return {
      urls: list("cluster", object("the target", target, ["cluster"]).cluster),
      cluster: !0
    };
  if (!("sentinels" in target))
    throw invalid(
      "the target must be a URL such as redis://localhost:6379, or have `sentinels`, `cluster` or (at the top) `quorum`"
    );
  let { sentinels, name: name2, database } = object("the target", target, [
    "sentinels",
    "name",
    "database"
  ]);
  return {
    urls: list("sentinels", sentinels),
    sentinelName: name("the primary's name", name2),
    cluster: !1,
    database: database === void 0 ? void 0 : integer("database", database, 0)
  };
}
function parseUrl(value, defaultPort) {
  let text2 = isUrl(value) ? String(value).trim() : "";
  if (text2 === "")
    throw mustBe(
      "a server",
      "a URL such as redis://localhost:6379",
      isUrl(value) ? "" : value
    );
  if (!SCHEMES.some((scheme) => text2.toLowerCase().startsWith(`${scheme}/`)))
    throw invalid(`a server's URL must start with one of ${SCHEMES.join("//, ")}//`);
  if (/^unix:\/\/[^/]*@/i.test(text2))
    throw invalid("a unix: URL cannot hold a login; pass `username` and `password`");
  if (!URL.canParse(text2))
    throw invalid(`the URL is malformed: check its host and port; ${ENCODE}`);
  let url = new URL(text2);
  if (url.hash || url.pathname.includes("@") && url.protocol !== "unix:")
    throw invalid(`the URL is malformed: ${ENCODE}`);
  let login = { username: decode(url.username), password: decode(url.password) }, inQuery = url.searchParams.get("db");
  if (inQuery !== null && url.searchParams.delete("db"), url.protocol.startsWith("ws")) {
    let address = {
      host: hostOf(url) + url.pathname.replace(/^\/$/, ""),
      port: Number(url.port || (url.protocol === "ws:" ? 80 : 443))
    };
    return {
      ...login,
      address,
      webSocket: url.origin + url.pathname + url.search,
      database: readDatabase(inQuery)
    };
  }
  if (url.search)
    throw invalid(
      `the only query parameter that a URL may have is db; settings go in the options, and ${ENCODE}`
    );
  if (url.protocol === "unix:") {
    if (url.host || url.pathname.length < 2)
      throw invalid("a unix: URL needs an absolute path, as in unix:///run/redis.sock");
    return {
      address: { host: decode(url.pathname), port: 0 },
      database: readDatabase(inQuery)
    };
  }
  if (!url.hostname || url.port === "0")
    throw invalid("the URL needs a host and a port above 0, as in redis://localhost:6379");
  return {
    ...login,
    address: { host: hostOf(url), port: Number(url.port || defaultPort) },
    tls: url.protocol === "rediss:" || url.protocol === "valkeys:" ? {} : void 0,
    database: readDatabase(url.pathname.replaceAll(/^\/|\/$/g, "") || inQuery)
  };
}
function hostOf(url) {
  return decode(url.hostname).toLowerCase().replace(/^\[(.*)\]$/, "$1");
}
function readDatabase(text2) {
  if (text2 !== null && !/^\d{1,9}$/.test(text2))
    throw invalid("the URL's database must be a whole number, as in redis://localhost/2");
  return Number(text2);
}
function decode(part) {
  try {
    return decodeURIComponent(part) || void 0;
  } catch {
    throw invalid("the URL has a % that starts no escape; write it as %25");
  }
}

// js/settings.ts
var positive = (what, value) => duration(what, value), ENGINE_OPTIONS = {
  prefix: (what, value) => value === "" ? "" : name(what, value),
  ttl: (_, value) => ttl(value),
  wait: (what, value) => span(what, value, 0),
  timeout: positive,
  connectTimeout: positive,
  poolSize: (what, value) => integer(what, value, 1, 64),
  replicas: readReplicas,
  replicaTimeout: positive,
  waitForDisk: flag,
  restartGuard: flag,
  evictionGuard: flag
}, HOOKS = ["transport", "mapAddress", "onEvent"], KNOWN = [...Object.keys(ENGINE_OPTIONS), "tls", "username", "password", ...HOOKS], BRIEF_IDLE_TIMEOUT = 1e3;
function readSettings(host, target, given = {}) {
  let options = object("options", given, KNOWN), { username, password, transport, mapAddress, onEvent } = options;
  for (let hook of HOOKS) options[hook] !== void 0 && callback(hook, options[hook]);
  username !== void 0 && text("username", username), password !== void 0 && typeof password != "function" && text("password", password);
  let { servers, profiles } = plan(target, {
    tls: readTls(options.tls),
    username: username || void 0,
    password: password || void 0
  });
  for (let profile of profiles) checkProfile(host, profile, transport !== void 0);
  let engine = { ...host.limits, servers, events: onEvent !== void 0 };
  host.keepsProcess && (transport || profiles.some(({ webSocket }) => webSocket)) && (engine.idleTimeout = BRIEF_IDLE_TIMEOUT);
  for (let [key, read] of Object.entries(ENGINE_OPTIONS)) {
    let value = options[key];
    value !== void 0 && (engine[key] = read(key, value));
  }
  return {
    engine,
    profiles,
    prefix: options.prefix ?? "",
    identity: servers.map((each) => `${identify(each)}/${each.database}`).sort().join(" "),
    transport,
    mapAddress,
    onEvent
  };
}
function readReplicas(what, value) {
  if (value === "all" || value === "any") return value;
  if (value === "none") return 0;
  if (typeof value == "number") return integer(what, value, 0, 1e3);
  throw invalid("replicas must be 'all', 'any', 'none' or a number");
}
function readTls(tls) {
  if (tls === void 0 || tls === !1) return;
  if (tls === !0) return {};
  let options = object("tls", tls, [
    "ca",
    "cert",
    "key",
    "passphrase",
    "servername",
    "rejectUnauthorized"
  ]);
  return options.rejectUnauthorized !== void 0 && flag("tls.rejectUnauthorized", options.rejectUnauthorized), Object.fromEntries(Object.entries(options).filter(([, value]) => value !== void 0));
}
function checkProfile(host, profile, hasTransport) {
  if (profile.webSocket === void 0) {
    let objection = hasTransport ? void 0 : host.objection(profile);
    if (objection) throw invalid(objection);
  } else {
    if (profile.tls)
      throw invalid("`tls` cannot be honoured over a WebSocket; use a wss:// URL");
    if (hasTransport)
      throw invalid("`transport` replaces the WebSocket; give it a redis:// URL");
  }
}

// js/client.ts
function connector(host) {
  return (target, options) => new LockClient(new Session(host, readSettings(host, target, options)));
}
var LockClient = class {
  #session;
  constructor(session) {
    this.#session = session;
  }
  lock(name2, options) {
    let fair = options === void 0 ? !1 : object("options", options, ["fair"], "; the others go to acquire() or run()").fair ?? !1;
    return new SingleLockable(
      this.#session,
      flag("fair", fair) ? 2 /* Fair */ : 0 /* Lock */,
      name2
    );
  }
  fencedLock(name2) {
    return new SingleLockable(this.#session, 1 /* Fenced */, name2);
  }
  readWriteLock(name2) {
    return {
      read: new SingleLockable(this.#session, 3 /* Read */, name2),
      write: new SingleLockable(this.#session, 4 /* Write */, name2)
    };
  }
  multiLock(members) {
    return new MultiLock(this.#session, members);
  }
  semaphore(name2, options) {
    let { permits, adopt = !1 } = object("a semaphore's { permits }", options, [
      "permits",
      "adopt"
    ]);
    return new LeasedSemaphore(
      this.#session,
      name2,
      integer("permits", permits, 1),
      flag("adopt", adopt)
    );
  }
  permits(name2, options) {
    return new OwnerlessPermits(this.#session, name2, options);
  }
  latch(name2, options) {
    return new CountDownLatch(this.#session, name2, options);
  }
  async tryAcquireEach(members, options) {
    return readTerms(options, LOCK_OPTIONS), allOrNone(
      readMembers(this.#session, members).map((member) => member.tryAcquire(options))
    );
  }
  async ready() {
    await this.#session.query({ kind: 0 /* Lock */, name: "", limit: 0 }, 0 /* Ready */);
  }
  async close(options = {}) {
    let { drainTimeout } = object("options", options, ["drainTimeout"]);
    await this.#session.close(
      drainTimeout === void 0 ? void 0 : Math.min(span("drainTimeout", drainTimeout, 0), MAX_INTEGER)
    );
  }
  stats() {
    return this.#session.drivers.peek().getStats();
  }
  owner() {
    return crypto.randomUUID();
  }
  async resume(ticket) {
    let [single = "", ...members] = text("the ticket", ticket).trim().split(TICKET_SEPARATOR);
    return single || members.length === 0 ? this.#session.resume(ticket) : (await this.#session.run(async (driver) => {
      for (let member of members) driver.read((core) => core.checkTicket(member));
    }), new GroupLease(
      await allOrNone(members.map((member) => this.#session.resume(member))),
      !0
    ));
  }
  [Symbol.asyncDispose]() {
    return this.close();
  }
};

// js/host/workerd.ts
import { waitUntil } from "cloudflare:workers";
import compiled from "./leasehold.wasm";

// js/host/request-scope.ts
var hasPromiseContexts = Cloudflare.compatibilityFlags.handle_cross_request_promise_resolution, resolved2 = Promise.resolve(), RequestScope = class {
  #socket = new WebSocketPair()[0];
  #sendPing;
  #pongCount = 0;
  #isPinged = !1;
  #pongWaiters = /* @__PURE__ */ new Set();
  constructor() {
    this.#listen();
  }
  /**
   * A hint, as no document says that this getter throws in other requests. It only spares them a
   * ping, for which the runtime logs a warning if this request has ended. A throw takes 20 µs.
   */
  probe() {
    try {
      return this.#socket.readyState >= 0;
    } catch {
      return !1;
    }
  }
  /**
   * Calls back in a microtask, with true only in the scope's own request. A promise's continuation
   * runs in the request that created it, so it precedes that microtask only if the two are the same.
   */
  ping(callback2) {
    if (!hasPromiseContexts) return resolved2.then(() => callback2(this.probe()));
    let pongCount = this.#pongCount;
    return this.#isPinged = !0, this.#sendPing(), resolved2.then(() => callback2(this.#pongCount > pongCount));
  }
  /** As `ping`, but exact: that gives false while another request's ping is being delivered. */
  async isCurrent() {
    let [wasPinged, pongCount] = [this.#isPinged, this.#pongCount];
    if (await this.ping(Boolean)) return !0;
    if (!wasPinged) return !1;
    for (let count = 0; count < 5 && this.#pongCount === pongCount; count++) {
      let { promise, resolve } = Promise.withResolvers();
      this.#pongWaiters.add(resolve);
      let timer = setTimeout(resolve, 10);
      await promise, clearTimeout(timer), this.#pongWaiters.delete(resolve);
    }
    return this.ping(Boolean);
  }
  #listen() {
    new Promise((resolve) => {
      this.#sendPing = resolve;
    }).then(() => {
      this.#pongCount++, this.#isPinged = !1, this.#listen();
      for (let resume of this.#pongWaiters) resume();
    });
  }
};

// js/host/request-registry.ts
var LINGER_DELAY = 10, HEARTBEAT_INTERVAL = 1e3, MAX_MISSED_SWEEPS = 3, entries = /* @__PURE__ */ new Set(), persistent = /* @__PURE__ */ new Set(), justIdle = { entries: /* @__PURE__ */ new Set(), maxSize: 64 }, lingering = { entries: /* @__PURE__ */ new Set(), maxSize: 256 }, lastSweep = 0, RequestEntry = class _RequestEntry {
  static all = entries;
  static persistent = persistent;
  scope = new RequestScope();
  driver;
  client;
  /** For each claim, the ids of its calls, some of which may have ended. */
  #claims = /* @__PURE__ */ new Map();
  #idleList = justIdle;
  #heartbeat;
  #lingerTimer;
  #missedSweeps = 0;
  constructor(driver, client) {
    this.driver = driver, this.client = client, driver.observer = this, this.onTurn(!1), _RequestEntry.#sweep();
  }
  onTurn(hasTimer) {
    let { isIdle, isUsable } = this.driver;
    !isUsable || isIdle && !hasTimer ? (clearTimeout(this.#heartbeat), this.#heartbeat = void 0, persistent.delete(this)) : (this.#heartbeat ??= setTimeout(this.#onHeartbeat, HEARTBEAT_INTERVAL), isIdle && (this.#lingerTimer ??= setTimeout(this.#onLinger, LINGER_DELAY))), this.#refresh(), isUsable && this.client.onActive(this);
  }
  onClaim(claim, id) {
    this.#claims.set(claim, (this.#claims.get(claim) ?? /* @__PURE__ */ new Set()).add(id));
  }
  hasClaim(claim) {
    for (let id of this.#claims.get(claim) ?? []) {
      if (this.driver.listeners.has(id)) return !0;
      this.#claims.get(claim)?.delete(id);
    }
    return !1;
  }
  /** Records a sign of life. */
  #refresh() {
    this.#missedSweeps = 0;
    let list2 = this.#idleList;
    if (list2.entries.delete(this), !this.driver.isUsable) {
      this.#drop();
      return;
    }
    if (entries.add(this), !this.driver.isIdle || persistent.has(this) || (list2.entries.add(this), list2.entries.size <= list2.maxSize)) return;
    let oldest = list2.entries.values().next().value;
    list2.entries.delete(oldest), oldest.driver.isIdle && oldest.#drop();
  }
  #drop() {
    for (let list2 of [entries, persistent, this.#idleList.entries]) list2.delete(this);
    this.driver.retireIfIdle();
  }
  #onLinger = () => {
    justIdle.entries.delete(this), this.#idleList = lingering, this.#refresh();
  };
  #onHeartbeat = () => {
    this.#heartbeat = void 0;
    for (let [claim, ids] of this.#claims) {
      for (let id of ids) this.driver.listeners.has(id) || ids.delete(id);
      ids.size === 0 && this.#claims.delete(claim);
    }
    this.driver.isUsable && persistent.add(this), this.driver.request();
  };
  static #sweep() {
    let time = now();
    if (!(time - lastSweep < HEARTBEAT_INTERVAL)) {
      lastSweep = time;
      for (let entry of entries) ++entry.#missedSweeps > MAX_MISSED_SWEEPS && entry.#drop();
    }
  }
};

// js/host/request-drivers.ts
var FREE_PROBES = 2, MAX_PROBE_BUDGET = 2048, MAX_PROBES = 128, PROBE_INTERVAL = 20, resolved3 = Promise.resolve(), RequestDrivers = class {
  #create;
  /** The entry that was active last. Its callers are the likeliest to call next. */
  #last;
  /** An entry created since the last microtask, which needs no probe. */
  #created;
  #closedDriver;
  #probeBudget = MAX_PROBE_BUDGET;
  #nextProbeTime = 0;
  constructor(create) {
    this.#create = create;
  }
  run(action, claim) {
    return claim === void 0 ? this.#runOnAny(action) : this.#runOnClaimant(action, claim, /* @__PURE__ */ new Set());
  }
  peek() {
    return this.#closedDriver ?? (this.#search(Number.POSITIVE_INFINITY) ?? this.#open()).driver;
  }
  async close(drainTimeout) {
    let candidates = this.#listEntries().filter(
      ({ driver, scope }) => !driver.isIdle || scope.probe()
    ), drivers = (await findCurrent(candidates)).map(({ driver }) => driver);
    this.#closedDriver ??= drivers.at(-1), await Promise.all(drivers.map((driver) => driver.close(drainTimeout)));
  }
  onActive(entry) {
    this.#last = entry;
  }
  #listEntries() {
    return [...RequestEntry.all].filter((entry) => entry.client === this && entry.driver.isUsable);
  }
  /** Re-entry must not depend on the probe, so every driver with `claim` is pinged. */
  #runOnClaimant(action, claim, pinged) {
    let listClaimants = () => this.#listEntries().filter((entry) => !pinged.has(entry) && entry.hasClaim(claim)), retry = () => this.#runOnClaimant(action, claim, pinged), claimants = listClaimants();
    if (claimants.length === 0)
      return this.#runOnAny((driver) => listClaimants().length > 0 ? retry() : action(driver));
    for (let entry of claimants) pinged.add(entry);
    return findCurrent(claimants).then(
      ([entry]) => entry?.driver.isUsable ? action(entry.driver) : retry()
    );
  }
  #runOnAny(action) {
    let entry = this.#created ?? this.#findWithinBudget();
    return entry === void 0 ? action(this.#open().driver) : entry.scope.ping((isCurrent) => isCurrent && entry.driver.isUsable ? action(entry.driver) : this.#created && this.#created !== entry ? this.#runOnAny(action) : action(this.#open().driver));
  }
  #findWithinBudget() {
    if (this.#probeBudget > 0)
      return this.#search(Math.min(this.#probeBudget + FREE_PROBES, MAX_PROBES));
    let hit = this.#probe(RequestEntry.persistent, FREE_PROBES);
    return hit || now() < this.#nextProbeTime ? hit : (this.#nextProbeTime = now() + PROBE_INTERVAL, this.#search(1));
  }
  #search(maxProbes) {
    let last = this.#last, hit = last && this.#probe([last], 1);
    if (hit || maxProbes === 1) return hit;
    let others = /* @__PURE__ */ new Set([...RequestEntry.persistent, ...this.#listEntries().reverse()]);
    return last && others.delete(last), this.#probe(others, maxProbes - 1);
  }
  #probe(candidates, maxProbes) {
    let probeCount = 0;
    for (let entry of candidates)
      if (!(entry.client !== this || !entry.driver.isUsable)) {
        if (probeCount++ === maxProbes) break;
        if (entry.scope.probe())
          return this.#probeBudget = Math.min(this.#probeBudget + 2 * probeCount, MAX_PROBE_BUDGET), this.#last = entry, entry;
        this.#probeBudget = Math.max(this.#probeBudget - 1, 0);
      }
  }
  #open() {
    let entry = new RequestEntry(this.#create(), this);
    return this.#created = entry, resolved3.then(() => {
      this.#created === entry && (this.#created = void 0);
    }), entry;
  }
};
async function findCurrent(entries2) {
  let results = await Promise.all(entries2.map(({ scope }) => scope.isCurrent()));
  return entries2.filter((_, index) => results[index]);
}
var MemoryDriver = class {
  #create;
  #entry;
  constructor(create) {
    this.#create = create;
  }
  run(action) {
    let { driver, scope } = this.#getEntry();
    return scope.isCurrent().then((isCurrent) => {
      if (isCurrent) return action(driver);
      throw invalid(
        "a memory: client cannot exclude one request from another; use it within one request or Durable Object"
      );
    });
  }
  peek() {
    return this.#getEntry().driver;
  }
  async close(drainTimeout) {
    await this.#entry?.scope.isCurrent() && await this.#entry?.driver.close(drainTimeout);
  }
  #getEntry() {
    return (this.#entry === void 0 || this.#entry.driver.isBroken) && (this.#entry = { driver: this.#create(), scope: new RequestScope() }), this.#entry;
  }
};

// js/host/workerd-socket.ts
import { connect } from "cloudflare:sockets";
var READ_BYTES = 12288, pendingDials = /* @__PURE__ */ new Map();
function watchDial(opened, timeout, settle) {
  let time = now();
  for (let [key2, { deadline }] of pendingDials) {
    if (deadline > time) break;
    pendingDials.delete(key2);
  }
  let key = {};
  pendingDials.set(key, { deadline: time + timeout, settle }), forwardResult(opened, key);
}
function forwardResult(opened, key) {
  let forward = (error) => {
    pendingDials.get(key)?.settle(error), pendingDials.delete(key);
  };
  opened.then(() => forward(), forward);
}
var dialWorkerSocket = ({ host, port, tls }, events, timeout) => {
  let hostname = host.includes(":") ? `[${host}]` : host, socket = connect({ hostname, port }, { secureTransport: tls ? "on" : "off" }), reader = socket.readable.getReader({ mode: "byob" }), writer = socket.writable.getWriter(), buffer = new ArrayBuffer(READ_BYTES), isOpen = !1, isReading = !1;
  function read() {
    isReading || !isOpen || (isReading = !0, reader.read(new Uint8Array(buffer)).then(onRead, events.close));
  }
  function onRead({ done, value }) {
    if (done) {
      events.close();
      return;
    }
    isReading = !1, buffer = value.buffer, events.data(value);
  }
  return socket.closed.catch(ignore), watchDial(socket.opened, timeout, (cause) => {
    if (isOpen = cause === void 0, isOpen) return events.open();
    let reason = `the connection was refused${tls ? ", or the certificate is not trusted" : ""}`;
    events.close(new Error(reason, { cause }));
  }), {
    read,
    write: (bytes) => {
      writer.write(bytes.slice()).catch(events.close);
    },
    close: () => {
      socket.close().catch(ignore);
    }
  };
};

// js/host/workerd.ts
var ENGINES_PER_INSTANCE = 64, workerdHost = {
  instances: new InstancePool(() => compiled, ENGINES_PER_INSTANCE),
  dial: dialWorkerSocket,
  objection({ address, tls = {} }) {
    if (address?.port === 0) return "Workers have no Unix sockets";
    let { rejectUnauthorized, ...others } = tls, [option] = Object.keys(rejectUnauthorized ? others : tls);
    return option && `tls.${option} cannot be honoured: Workers trust only public authorities, verify the URL's host, and send no client certificate`;
  },
  // An open socket keeps a Durable Object awake, and billed.
  limits: { idleTimeout: 5e3, frozenClock: !0 },
  defer: (task) => {
    setTimeout(task, 0);
  },
  // Inside a Durable Object's `blockConcurrencyWhile`.
  blocksOlderTimers: !0,
  protect: (work) => waitUntil(work.catch(ignore)),
  createDrivers: (create, isInMemory) => new (isInMemory ? MemoryDriver : RequestDrivers)(create)
};

// js/entry/workerd.ts
var connect2 = connector(workerdHost);
export {
  LeaseholdError,
  connect2 as connect
};
