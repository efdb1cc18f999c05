// A library's process on Node, Deno or Bun. Each request and each reply is one line of JSON.
import { readdirSync } from 'node:fs';
import process from 'node:process';
import { createInterface } from 'node:readline';
import { createSession, handleCall } from './session.mjs';

const session = createSession({
  load: (adapter) => import(`../adapters/${adapter}.mjs`),
  cpuMicros() {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
  measureResources: () => ({
    peakMemory: (process.resourceUsage().maxRSS * 1024) / 1e6,
    descriptors: readdirSync('/dev/fd').length,
  }),
  // Searches the heap, because process.getActiveResourcesInfo() omits unreferenced timers.
  async countTimers() {
    const { queryObjects } = await import('node:v8');
    const sample = setTimeout(() => {});
    clearTimeout(sample);
    const timers = queryObjects(sample.constructor, { format: 'summary' });
    return timers.filter((timer) => timer.includes('_destroyed: false')).length;
  },
});

for await (const line of createInterface({ input: process.stdin })) {
  // Not console.log, which on Bun can lose the end of a long line.
  process.stdout.write(`${await handleCall(session, JSON.parse(line))}\n`);
}
process.exit(0);
