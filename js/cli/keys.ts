// Sends the commands with which the engine finds and classifies keys (src/primitives/classify.rs).
import type { KeyClass } from '#bindings';
import type { Deployment, Primary } from './deployment.js';

export async function classifyKey(deployment: Deployment, key: string): Promise<KeyClass> {
  const replies: unknown[] = [];
  for (;;) {
    const step = deployment.compute((core) => core.classifyKey(key, replies));
    if (typeof step === 'string') return step;
    replies.push(...(await Promise.all(step.map((command) => deployment.callWithKey(...command)))));
  }
}

/** Yields pages of keys that may be held synchronizers, and are `prefix` and a match for `pattern`. */
export async function* scanCandidates(deployment: Deployment, prefix: string, pattern: string) {
  const filters = deployment.compute((core) => core.createScanFilters(prefix, pattern));
  for (const primary of await deployment.listPrimaries()) {
    for (const { keyType, glob, keyPrefix, keySuffix } of filters) {
      for await (const page of scanKeys(primary, keyType, glob)) {
        const keys = keyType === 'hash' ? await filterLockHashes(deployment, primary, page) : page;
        yield keys.map((key) => key.slice(keyPrefix.length, key.length - keySuffix.length));
      }
    }
  }
}

/** Excludes most other data with one command per key. A key is kept if that command fails. */
async function filterLockHashes(deployment: Deployment, primary: Primary, keys: string[]) {
  const fields = await Promise.all(
    keys.map((key) => primary.call<string | null>('HRANDFIELD', key).catch(() => null)),
  );
  const mayBeLock = fields.map(
    (field) => field === null || deployment.compute((core) => core.isLockField(field)),
  );
  return keys.filter((_, index) => mayBeLock[index]);
}

async function* scanKeys(primary: Primary, keyType: string, glob: string) {
  const options = ['MATCH', glob, 'COUNT', '1000', 'TYPE', keyType];
  let cursor = '0';
  do {
    const [nextCursor, keys] = await primary.call<[string, string[]]>('SCAN', cursor, ...options);
    cursor = nextCursor;
    // An argument of a raw command cannot contain a NUL.
    yield keys.filter((key) => !key.includes('\0'));
  } while (cursor !== '0');
}
