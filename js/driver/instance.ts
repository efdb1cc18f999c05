// WebAssembly instances, which cost far more to create than the engines that they contain.
import type { Core } from '#bindings';
import { instantiate } from '#engine';

/** The maximum number of instances that are kept for their free slots. */
const MAX_SPARE_INSTANCES = 16;
/** WebAssembly memory never shrinks, so an instance larger than this takes no new engine. */
const MAX_SPARE_BYTES = 8 << 20;
const seedBuffer = new BigUint64Array(1);

export class Instance {
  readonly #exports: ReturnType<typeof instantiate>;
  #view = new Float64Array(0);
  /** The executor of Rust's futures, when one has been woken. */
  #task: (() => void) | undefined;
  /** Stays set after a trap, and after a request is terminated, which runs no `catch` block. */
  #isRunning = false;
  #failure: Error | undefined;
  /** An unused engine with the last settings, which are faster to copy than to parse again. */
  #template: Core | undefined;
  #templateConfig: unknown;

  constructor(module: WebAssembly.Module) {
    this.#exports = instantiate(module, (task) => {
      this.#task = task;
    });
  }

  /** False once a call has not returned, as any part of the memory may then be inconsistent. */
  get isUsable(): boolean {
    return !this.#isRunning;
  }

  /** The memory. When that grows, as it may in any call, earlier views become empty. */
  get view(): Float64Array<ArrayBuffer> {
    if (this.#view.length === 0) this.#view = new Float64Array(this.#exports.memory.buffer);
    return this.#view;
  }

  createCore(config: unknown): Core {
    const { Core } = this.#exports;
    const seed = createSeed();
    const template = this.#template;
    if (config !== this.#templateConfig) {
      this.#template = this.run(() => new Core(config, seed), undefined, 0);
      this.#templateConfig = config;
      this.run(() => template?.free(), undefined, 0);
    }
    return this.run((core) => core.createSibling(seed), this.#template as Core, 0);
  }

  /** Every call into the instance goes through here. An `Error` from it means a trap. */
  run<Target, T>(action: (target: Target, now: number) => T, target: Target, now: number): T {
    if (this.#isRunning) {
      throw this.#failure ?? new Error('another request was terminated during an engine call');
    }
    this.#isRunning = true;
    try {
      const result = action(target, now);
      // Not left to a microtask, which a terminated request would drop for all later ones.
      for (let task = this.#task; task; task = this.#task) {
        this.#task = undefined;
        task();
      }
      this.#isRunning = false;
      return result;
    } catch (error) {
      if (error instanceof Error) this.#failure = error;
      else this.#isRunning = false;
      throw error;
    }
  }
}

/**
 * Allocates engine slots in instances. It keeps no reference to a full instance, so the engines
 * of abandoned clients and requests are collected with their instance, and need no finalizer.
 */
export class InstancePool {
  readonly #compile: () => WebAssembly.Module;
  readonly #slotCount: number;
  readonly #usedSlots = new WeakMap<Instance, number>();
  readonly #spares = new Set<Instance>();
  #module: WebAssembly.Module | undefined;

  /** A trap fails all the engines of an instance, of which there are at most `slotCount`. */
  constructor(compile: () => WebAssembly.Module, slotCount: number) {
    this.#compile = compile;
    this.#slotCount = slotCount;
  }

  takeSlot(): Instance {
    for (const spare of this.#spares) {
      if (spare.isUsable && spare.view.byteLength <= MAX_SPARE_BYTES)
        return this.#updateSlotCount(spare, 1);
      this.#spares.delete(spare);
    }
    this.#module ??= this.#compile();
    return this.#updateSlotCount(new Instance(this.#module), 1);
  }

  returnSlot(instance: Instance): void {
    if (instance.view.byteLength <= MAX_SPARE_BYTES) this.#updateSlotCount(instance, -1);
  }

  #updateSlotCount(instance: Instance, change: number): Instance {
    const usedSlots = (this.#usedSlots.get(instance) ?? 0) + change;
    this.#usedSlots.set(instance, usedSlots);
    if (usedSlots >= this.#slotCount) this.#spares.delete(instance);
    else if (this.#spares.size < MAX_SPARE_INSTANCES) this.#spares.add(instance);
    return instance;
  }
}

export function createSeed(): bigint {
  return crypto.getRandomValues(seedBuffer)[0] as bigint;
}
