// Converts wasm-bindgen's glue, which holds one instance in module variables, to a factory.

/** Returns the source of a module whose `instantiate` evaluates the glue once for each call. */
export async function buildGlueFactory(gluePath) {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    // Leaves out the asynchronous loader.
    stdin: {
      contents: `export { Core, initSync } from ${JSON.stringify(gluePath)};`,
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    format: 'iife',
    globalName: 'glue',
    // An instance is collected as a whole, and after a trap a finalizer would throw.
    define: { FinalizationRegistry: 'undefined' },
    minifyWhitespace: true,
    write: false,
  });
  // The second parameter shadows the global through which Rust schedules its futures.
  return `export function instantiate(module, queueMicrotask) {
    ${outputFiles[0].text}
    return { Core: glue.Core, memory: glue.initSync({ module }).memory };
  }`;
}
