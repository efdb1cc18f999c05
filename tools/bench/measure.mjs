// Runs one case: opens and warms up every library, then interleaves their timed rounds.
import { LIBRARIES } from './libraries.mjs';
import { LibraryRunner } from './library-runner.mjs';
import { formatResult } from './report.mjs';
import { startServers } from './servers.mjs';
import { checkTargets, computeMedians, computeStatistics } from './statistics.mjs';

const DEFAULT_ROUND_COUNT = 5;
const DEFAULT_ROUND_SECONDS = 0.35;

export async function measureCase(benchCase, names, options) {
  const rounds = options.rounds ?? benchCase.rounds ?? DEFAULT_ROUND_COUNT;
  const ms =
    1000 *
    (benchCase.fixedSeconds ?? options.seconds ?? benchCase.seconds ?? DEFAULT_ROUND_SECONDS);
  const servers = await startServers(benchCase);
  const entries = [];
  const tryStep = async (entry, action) => {
    if (entry.error) return;
    try {
      await action(entry.runner);
    } catch (error) {
      entry.error = error.message.split('\n')[0].slice(0, 200);
      const log = await entry.runner.terminate();
      if (options.verbose || LIBRARIES[entry.name].category === 'leasehold')
        console.error(log || error);
    }
  };
  try {
    for (const name of names) {
      const entry = {
        name,
        runner: new LibraryRunner(name, benchCase, await servers.createRoute(), options),
        rounds: [],
      };
      entries.push(entry);
      await tryStep(entry, (runner) => runner.open());
    }
    // Java first: a JavaScript heap that is idle during the long JVM warm-up shrinks, which undoes
    // its own warm-up.
    for (const entry of entries.toSorted((a, b) => b.runner.isJava - a.runner.isJava)) {
      await tryStep(entry, (runner) => runner.warmUp());
    }
    for (let round = 0; round < rounds; round++) {
      // Rotate the order each round, so that no library always runs first.
      for (const offset of entries.keys()) {
        const entry = entries[(offset + round) % entries.length];
        await tryStep(entry, async (runner) => {
          const statistics = computeStatistics(await runner.runRound(Math.round(ms)), benchCase);
          if (statistics.stuckTasks && entry.name === 'leasehold')
            throw new Error(`${statistics.stuckTasks} tasks left waiting`);
          entry.rounds.push(statistics);
          if (options.verbose)
            console.log(
              formatResult({ name: entry.name, statistics: computeMedians([statistics]) }),
            );
        });
      }
    }
    for (const entry of entries) await tryStep(entry, (runner) => runner.close());
  } finally {
    await servers.stop();
  }
  const results = entries.map(({ name, error, rounds }) =>
    error ? { name, error } : { name, statistics: computeMedians(rounds) },
  );
  return { benchCase, results, checks: checkTargets(benchCase, results) };
}
