// Runs each bundler with no plugin or loader, for Node or a browser. Returns `{ file, warnings }`.
import { promisify } from 'node:util';
import { ensureTools } from '../../../tools/toolchain/index.mjs';

await ensureTools('packages');

export const BUNDLERS = {
  async esbuild({ entry, outDir, forNode }) {
    const { build } = await import('esbuild');
    const file = forNode ? 'bundle.cjs' : 'bundle.mjs';
    const { warnings } = await build({
      entryPoints: [entry],
      outfile: `${outDir}/${file}`,
      bundle: true,
      minify: true,
      ...(forNode ? { platform: 'node' } : { format: 'esm' }),
    });
    return { file, warnings };
  },

  async Vite({ root, entry, outDir, forNode }) {
    const { build, createLogger } = await import('vite');
    const warnings = [];
    const warn = (text) => warnings.push(text);
    await build({
      root,
      configFile: false,
      logLevel: 'warn',
      customLogger: { ...createLogger('warn'), warn, warnOnce: warn },
      ssr: { noExternal: true },
      build: {
        outDir,
        emptyOutDir: false,
        ssr: forNode,
        chunkSizeWarningLimit: 1_000,
        rolldownOptions: {
          input: entry,
          preserveEntrySignatures: 'strict',
          output: { entryFileNames: 'bundle.mjs' },
        },
      },
    });
    return { file: 'bundle.mjs', warnings };
  },

  async webpack({ root, entry, outDir, forNode }) {
    const { default: webpack } = await import('webpack');
    const file = forNode ? 'bundle.cjs' : 'bundle.mjs';
    const { compilation } = await promisify(webpack)({
      mode: 'production',
      context: root,
      entry,
      target: forNode ? 'node26' : 'web',
      performance: false,
      experiments: { outputModule: !forNode },
      output: { path: outDir, filename: file, ...(forNode ? {} : { library: { type: 'module' } }) },
    });
    return { file, warnings: [...compilation.errors, ...compilation.warnings] };
  },
};
