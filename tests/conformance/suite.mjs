// The behaviour required of every runtime and kind of server. It imports no runtime module.
//
//   for (const { name, run } of getCases(target)) test(name, () => run({ connect, target }));
//
// `run` also takes `options` for its clients. Each case has a random prefix and closes its own
// clients, so cases may share a server and run concurrently. `requirements` lists what a case
// needs: a `server` (not `memory:`), or a `nonQuorum` target.

import { NON_QUORUM, SERVER } from './case.mjs';
import { clientCases } from './clients.mjs';
import { counterCases } from './counters.mjs';
import { leaseCases } from './leases.mjs';
import { lockCases } from './locks.mjs';

export const cases = [...leaseCases, ...lockCases, ...counterCases, ...clientCases];

/** The cases whose requirements `target` meets. */
export function getCases(target) {
  const isMet = { [SERVER]: target !== 'memory:', [NON_QUORUM]: target.quorum === undefined };
  return cases.filter(({ requirements }) =>
    requirements.every((requirement) => isMet[requirement]),
  );
}
