// Bundles the TypeScript sources with the modules that the build generates.
import { ROOT } from '../toolchain/index.mjs';

/** The Worker's WebAssembly module. */
export const WASM_FILE = 'leasehold.wasm';
/** Node's WebAssembly module in base64. It is CommonJS, which both Node entry points can load. */
export const NODE_WASM_FILE = 'node-wasm.cjs';

/** Resolves the `#` imports that js/modules.d.ts and tsconfig.json declare. */
function createEnginePlugin(engine) {
  const externalFiles = { '#wasm-module': WASM_FILE, '#wasm-base64-file': NODE_WASM_FILE };
  const generatedModules = {
    '#engine': { contents: engine.glue },
    // Loaded as TypeScript, the declarations yield their enums and constants, which are inlined.
    '#bindings': { contents: engine.declarations, loader: 'ts' },
    '#wasm-base64': { contents: engine.wasm, loader: 'base64' },
  };
  return {
    name: 'engine',
    setup(bundler) {
      bundler.onResolve({ filter: /^#/ }, ({ path }) =>
        path in externalFiles
          ? { path: `./${externalFiles[path]}`, external: true }
          : { path, namespace: 'generated' },
      );
      bundler.onLoad(
        { filter: /^#/, namespace: 'generated' },
        ({ path }) => generatedModules[path],
      );
    },
  };
}

/** `entryPoints` maps output names to sources. Code that several share goes to node-shared.js. */
export async function bundleEntryPoints(outputDirectory, entryPoints, options = {}) {
  const { engine, format = 'esm', minifyWhitespace = false } = options;
  const { build } = await import('esbuild');
  await build({
    absWorkingDir: ROOT,
    entryPoints,
    outdir: outputDirectory,
    outExtension: { '.js': format === 'cjs' ? '.cjs' : '.js' },
    splitting: Object.keys(entryPoints).length > 1,
    chunkNames: 'node-shared',
    bundle: true,
    format,
    platform: format === 'cjs' ? 'node' : 'neutral',
    target: 'es2022',
    external: ['node:*', 'cloudflare:*'],
    minifySyntax: true,
    minifyWhitespace,
    plugins: engine ? [createEnginePlugin(engine)] : [],
  });
}
