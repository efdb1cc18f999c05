// Measures this process's memory from outside the library. Import it before creating an engine.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** The wasm memory of each engine created so far. A closed client's memory is reused. */
export const engineMemories = [];
/** The exports of the latest engine's instance, which a test may replace. */
export let engineExports;

WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(module, imports) {
    super(module, imports);
    const { core_createSibling: createEngine, memory } = this.exports;
    const exports = {
      ...this.exports,
      core_createSibling(...args) {
        engineMemories.push(memory);
        engineExports = exports;
        return createEngine(...args);
      },
    };
    Object.defineProperty(this, 'exports', { value: exports });
  }
};

/** Bytes: JavaScript's live heap and buffers, and all the wasm memory, which never shrinks. */
export async function measureMemory() {
  collectGarbage();
  // Buffers are freed after the collection that finds them dead.
  await nextTurn();
  collectGarbage();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const wasm = [...new Set(engineMemories)].reduce(
    (sum, memory) => sum + memory.buffer.byteLength,
    0,
  );
  return { js: heapUsed + arrayBuffers, wasm };
}
