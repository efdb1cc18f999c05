// Assertions and waits, for runtimes that have no `node:assert`.

export function ok(condition, description) {
  if (!condition) throw new Error(`Expected ${description}`);
}

export function equal(actual, expected) {
  const [actualJson, expectedJson] = [actual, expected].map((value) => JSON.stringify(value));
  ok(actualJson === expectedJson, `${expectedJson}, but got ${actualJson}`);
}

/** Resolves with what `promise` rejects with. */
export function getRejection(promise) {
  return promise.then(
    () => ok(false, 'a rejection'),
    (error) => error,
  );
}

export async function rejects(promise, code) {
  const error = await getRejection(promise);
  ok(error.name === 'LeaseholdError' && error.code === code, `${code}, not ${error.code} ${error}`);
}

/** A wait that ends before a loaded server replies is UNAVAILABLE, so longer ones are tried. */
export async function assertTimesOut(waitFor) {
  for (const wait of [500, 3_000]) {
    const { code } = await getRejection(waitFor(wait));
    if (code !== 'UNAVAILABLE') return equal(code, 'TIMEOUT');
  }
  await rejects(waitFor(15_000), 'TIMEOUT');
}

export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export async function waitUntil(condition) {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    ok(Date.now() < deadline, `condition to become true: ${condition}`);
    await sleep(20);
  }
}

/** Asserts that `promise` does not settle within 100 ms. */
export async function assertPending(promise) {
  const pending = Symbol();
  ok(
    (await Promise.race([promise, sleep(100).then(() => pending)])) === pending,
    'the promise to stay pending',
  );
}

export function assertIncreasing(tokens) {
  const isIncreasing = (token, index) =>
    Number.isSafeInteger(token) && token > (tokens[index - 1] ?? 0);
  ok(tokens.every(isIncreasing), `increasing tokens, but got ${tokens}`);
}
