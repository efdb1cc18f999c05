// The workloads in which each HTTP request acquires and releases once. workers.mjs sends the load.
//
// An adapter's `createRequestHandler(spec)` returns `(name, criticalSection, kind) => promise`.
// A workload wraps it as `(url) => promise of the response body`.

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Each request has its own name. */
function prepareRequests({ kind }, runCycle) {
  const noop = () => {};
  return async (url) => {
    await runCycle(url, noop, kind);
    return 'ok';
  };
}

/** All requests contend for one name. Each returns its hold, which the runner checks for overlap. */
function prepareQueue({ kind, holdMs, readInterval }, runCycle) {
  // A Worker's clock has a resolution of 1 ms. One isolate serves all requests, so a counter orders
  // their events exactly.
  let logicalTime = 0;
  let requestCount = 0;
  return async (url) => {
    const isShared = ++requestCount % readInterval === 0;
    let hold;
    const criticalSection = async () => {
      const acquiredAt = logicalTime++;
      await sleep(holdMs);
      hold = [acquiredAt, logicalTime++, isShared];
    };
    await runCycle(new URL(url).pathname, criticalSection, isShared ? 'read' : kind);
    return JSON.stringify(hold);
  };
}

export const REQUEST_WORKLOADS = { requests: prepareRequests, queue: prepareQueue };
