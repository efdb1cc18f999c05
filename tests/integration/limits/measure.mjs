import { startScript } from '../../support/child.mjs';

export const MAX_BYTES_PER_LOCK = 1_000;

/** Runs workload-process.mjs in a new process, and resolves with its report. */
export async function measureWorkload(workload, size, { holdMs = 0, timeout = 600_000 } = {}) {
  const child = startScript(
    new URL('workload-process.mjs', import.meta.url),
    [workload, size, holdMs],
    {
      execArgv: ['--max-old-space-size=4096'],
    },
  );
  try {
    return await child.nextMessage(undefined, { timeout });
  } finally {
    await child.stop();
  }
}
