// Compiles the engine to WebAssembly, with its glue.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { ROOT } from '../toolchain/index.mjs';
import { buildGlueFactory } from './glue.mjs';

const TARGET = 'wasm32-unknown-unknown';
/** The compiler that has this target is older than Cargo.toml's `rust-version`. */
export const WASM_CARGO_ARGS = [
  '--locked',
  `--target=${TARGET}`,
  '--features=wasm',
  '--ignore-rust-version',
];
const FEATURES = [
  'bulk-memory',
  'nontrapping-float-to-int',
  'sign-ext',
  'mutable-globals',
  'reference-types',
  'multivalue',
];

/**
 * Builds with one of Cargo.toml's profiles and any of its `features`, in `workDirectory`.
 * `keepNames` is for profiling.
 */
export async function buildWasm({ profile, features = [], workDirectory, env, keepNames }) {
  const runTool = (command, args, extraEnv) =>
    execFileSync(command, args, { cwd: ROOT, env: { ...env, ...extraEnv }, stdio: 'inherit' });
  const sysroot = execFileSync('rustc', ['--print=sysroot'], { env, encoding: 'utf8' }).trim();
  const flags = [
    // Makes the output independent of the paths of the checkout and of the toolchain.
    ...[sysroot, relative(ROOT, sysroot)].map((path) => `--remap-path-prefix=${path}=/rust`),
    `--remap-path-prefix=${env.CARGO_HOME ?? join(homedir(), '.cargo')}=/cargo`,
    // The default stack takes 1 MB of each instance, and the engine never recurses.
    '-Clink-arg=-zstack-size=65536',
  ];
  // Not set in Cargo.toml, as Cargo skips link-time optimization if it also builds an rlib.
  const cargoArgs = ['rustc', '--quiet', '--lib', '--crate-type=cdylib', '--profile', profile];
  const featureArgs = features.map((feature) => `--features=${feature}`);
  runTool('cargo', [...cargoArgs, ...WASM_CARGO_ARGS, ...featureArgs], {
    CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f'),
  });
  const compiledPath = resolve(
    ROOT,
    env.CARGO_TARGET_DIR ?? 'target',
    TARGET,
    profile,
    'leasehold.wasm',
  );
  runTool('wasm-bindgen', [
    '--target',
    'web',
    '--omit-default-module-path',
    '--out-name',
    profile,
    '--out-dir',
    workDirectory,
    compiledPath,
  ]);
  const getOutputPath = (suffix) => join(workDirectory, profile + suffix);
  runTool('wasm-opt', [
    '-O2',
    // Merging large functions only makes the module compress worse and tier up later.
    '--one-caller-inline-max-function-size=20',
    // Adjacent instantiations of a generic function compress better.
    '--reorder-functions-by-name',
    '--strip-producers',
    ...(keepNames ? ['-g'] : []),
    ...FEATURES.map((feature) => `--enable-${feature}`),
    ...[getOutputPath('_bg.wasm'), '-o', getOutputPath('.wasm')],
  ]);
  return {
    wasm: readFileSync(getOutputPath('.wasm')),
    declarations: readFileSync(getOutputPath('.d.ts'), 'utf8'),
    glue: await buildGlueFactory(getOutputPath('.js')),
  };
}
