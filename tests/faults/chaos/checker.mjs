// Checks the holds that the clients report, on their shared clock. It never queries Redis.

/** Hash tags that start on three different primaries of a cluster. */
export const TAGS = ['a', 'b', 'c'];
export const PERMITS = 2;

/**
 * A hold is `{ name, capacity, token, requestedAt, heldFrom, heldUntil }`; `capacity` is the
 * maximum number of holders, or 'any' for a reader. Returns the groups of holds that violate
 * exclusion, and the pairs whose tokens are out of order.
 */
export function checkHolds(holds) {
  const byName = new Map();
  for (const hold of holds.toSorted((a, b) => a.heldFrom - b.heldFrom)) {
    if (!byName.has(hold.name)) byName.set(hold.name, []);
    byName.get(hold.name).push(hold);
  }
  const histories = [...byName.values()];
  return {
    overlaps: histories.flatMap(findOverlaps),
    tokenInversions: histories.flatMap(findTokenInversions),
  };
}

function findOverlaps(history) {
  const violations = [];
  let activeHolds = [];
  for (const hold of history) {
    activeHolds = [...activeHolds.filter(({ heldUntil }) => heldUntil >= hold.heldFrom), hold];
    if (activeHolds.some(({ capacity }) => capacity !== 'any' && activeHolds.length > capacity))
      violations.push(activeHolds);
  }
  return violations;
}

// Shared holders may receive their grants in either order, so one precedes another only if it was
// granted before the other was requested.
function findTokenInversions(history) {
  const violations = [];
  const precedes = (earlier, later) =>
    earlier.capacity === 1 || later.capacity === 1 || earlier.heldFrom < later.requestedAt;
  let maxToken = -Infinity;
  history.forEach((hold, index) => {
    if (hold.token <= maxToken) {
      const isInversion = (earlier) => earlier.token >= hold.token && precedes(earlier, hold);
      const earlier = history.slice(0, index).findLast(isInversion);
      if (earlier) violations.push([earlier, hold]);
    }
    maxToken = Math.max(maxToken, hold.token);
  });
  return violations;
}
