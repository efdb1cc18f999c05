// Finds or installs the programs that the build, the tests and the demo need.
// From a shell: export PATH="$(node tools/toolchain/index.mjs rust redis)"
import { delimiter } from 'node:path';
import { GROUPS } from './groups.mjs';

export { findExecutable, ROOT, runCommand } from './system.mjs';

/**
 * Installs any missing programs of `groups` (keys of GROUPS), and returns a copy of `process.env`
 * with them on PATH. Request conflicting versions of a program (`rust`, `wasm`) in separate calls.
 */
export async function ensureTools(...groups) {
  const providers = groups.flatMap(getProviders);
  const env = { ...process.env };
  const failures = [];
  for (const provide of providers) {
    try {
      const directory = await provide(env);
      if (directory) env.PATH = env.PATH ? directory + delimiter + env.PATH : directory;
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) {
    const list = failures.map((failure) => `\n- ${failure.message}`).join('');
    throw new Error(`Tools are missing:${list}`);
  }
  return env;
}

function getProviders(group) {
  if (Object.hasOwn(GROUPS, group)) return GROUPS[group];
  throw new Error(`Unknown tool group "${group}". Choose from: ${Object.keys(GROUPS).join(', ')}.`);
}

if (import.meta.main) {
  try {
    console.log((await ensureTools(...process.argv.slice(2))).PATH);
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
