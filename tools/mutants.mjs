// Mutation testing: fails unless a test detects each mutant.
// Arguments are passed to cargo-mutants: `npm run mutants -- --re Ticket`.
import { ensureTools, runCommand } from './toolchain/index.mjs';

try {
  const env = await ensureTools('rust', 'mutants');
  // With --in-place, each mutant is an incremental build. Do not edit the sources during a run.
  await runCommand('cargo', ['mutants', '--in-place', ...process.argv.slice(2)], { env });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
