// Type-checks each ts and js block of the docs as a module, and runs the standalone ones.
//
// A fragment may use the names of PREAMBLE, and those that its page declares in a comment such as
// `<!-- declare function charge(): void; -->`. A block is standalone if it imports leasehold, uses
// none of those, and connects only to LOCAL_TARGET or `memory:`. `<!-- not run -->` above a block
// opts out.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { transform } from 'esbuild';
import { startScript } from '../../support/child.mjs';
import { stopAfter } from '../../support/fixture/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { withTimeout } from '../../support/wait.mjs';
import { PAGES } from './pages.mjs';
import { createProject } from './project.mjs';

const TYPES = readFileSync(new URL('../../../pkg/index.d.ts', import.meta.url), 'utf8');
const typeNames = [...TYPES.matchAll(/^export (?:interface|type|declare class) (\w+)/gm)].map(
  ([, name]) => name,
);
const PREAMBLE = `
  ${typeNames.map((name) => `type ${name} = import('leasehold').${name};`).join('\n')}
  declare const connect: Connect, LeaseholdError: typeof import('leasehold').LeaseholdError;
  declare const locks: Client, lock: Lockable, lease: Lease, url: string, signal: AbortSignal;`;

const LOCAL_TARGET =
  /(?<=connect\(\s*)(['"]redis:\/\/(localhost|127\.0\.0\.1)(:6379)?['"]|process\.env\.REDIS_URL(!| \?\? '[^']*')?)(?=\s*[,)])/g;
const UNDECLARED_ERROR = /error TS(2304|2307|2552|2580|2591|18004):/;
/** Errors that unannotated JavaScript cannot avoid: an implicit `any`, or a caught `unknown`. */
const UNANNOTATED_ERROR = /^\S+\.js\(.*error TS(70\d\d|18046):/;

const project = createProject();
after(() => project.remove());

async function checkExamples(directory, examples, declarations) {
  const getFileName = ({ extension }, index) => `${index}.${extension}`;
  for (const [index, example] of examples.entries()) {
    project.writeFile(`${directory}/${getFileName(example, index)}`, `${example.code}\nexport {};`);
  }
  project.writeFile(`${directory}/declared.d.ts`, declarations);
  const errors = (await project.findTypeErrors(directory)).filter(
    (error) => !UNANNOTATED_ERROR.test(error),
  );
  return errors.map((text) => ({ text, example: examples[Number.parseInt(text, 10)] }));
}

function connectsOnlyLocally(code) {
  const rest = code.replace(LOCAL_TARGET, "'memory:'");
  return !/connect\((?!\s*['"]memory:)|:\/\//.test(rest);
}

const candidates = PAGES.flatMap((page) => page.examples).filter(
  ({ code, mayRun }) => mayRun && /from ['"]leasehold['"]/.test(code) && connectsOnlyLocally(code),
);
const undeclaredErrors = (await checkExamples('standalone', candidates, '')).filter(({ text }) =>
  UNDECLARED_ERROR.test(text),
);
const standalone = candidates.filter(
  (candidate) => !undeclaredErrors.some(({ example }) => example === candidate),
);

describe('the examples type-check', () => {
  for (const { path, examples, declarations } of PAGES.filter((page) => page.examples.length > 0)) {
    test(path, async () => {
      const errors = await checkExamples(path, examples, `${PREAMBLE}\n${declarations}`);
      assert.deepEqual(
        errors.map(({ text, example }) => `${example?.location ?? path}: ${text}`),
        [],
      );
    });
  }

  test('an example with a type error fails', async () => {
    const code = "await locks.lock('a').acquire({ timeout: 5 });";
    const errors = await checkExamples(
      'wrong',
      [
        { code, extension: 'ts' },
        { code, extension: 'js' },
      ],
      PREAMBLE,
    );
    assert.deepEqual(
      errors.map(({ example }) => example.extension),
      ['ts', 'js'],
    );
  });
});

describe('the standalone examples run', { concurrency: 2 }, () => {
  test('there are at least five', () => assert.ok(standalone.length >= 5));

  for (const [index, { location, code, extension }] of standalone.entries()) {
    test(location, async (t) => {
      const server = await stopAfter(t, startRedis());
      const built = await transform(code.replace(LOCAL_TARGET, JSON.stringify(server.url)), {
        loader: extension,
      });
      const child = startScript(project.writeFile(`run/${index}.js`, built.code), [], {
        ipc: false,
      });
      t.after(() => child.stop());
      assert.equal(
        (await withTimeout(60_000, child.exited, 'the example to exit')).code,
        0,
        child.stderr,
      );
    });
  }
});
