// The docs' links and code references resolve, and the reference covers the whole API.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { ROOT } from '../../../tools/toolchain/index.mjs';
import { PAGES, readPage } from './pages.mjs';

for (const page of PAGES) {
  test(`the links of ${page.path} resolve`, () => {
    const isBroken = (link) => {
      const [file, anchor] = decodeURI(link).split('#');
      const path = file ? join(dirname(page.path), file) : page.path;
      if (!existsSync(join(ROOT, path))) return true;
      return Boolean(anchor) && path.endsWith('.md') && !readPage(path).anchors.includes(anchor);
    };
    assert.deepEqual(page.links.filter((link) => !/^\w+:/.test(link)).filter(isBroken), []);
  });
}

test('the functions in the architecture walkthrough exist in the named files', () => {
  const steps = [
    ...readPage('docs/architecture.md').text.matchAll(/((?:js|src)\/[\w/.]+) +(\w+)\(\)/g),
  ];
  assert.ok(steps.length > 10);
  for (const [, file, name] of steps) {
    assert.match(
      readFileSync(join(ROOT, file), 'utf8'),
      new RegExp(`\\b${name}[(<]`),
      `${name} in ${file}`,
    );
  }
});

test('the reference mentions every member, event and error code of the API', () => {
  const types = readFileSync(join(ROOT, 'pkg/index.d.ts'), 'utf8').replace(/\/\*\*.*?\*\//gs, '');
  const names = [...types.matchAll(/^ {4}(?:readonly )?(\w+)[?:(<]|'(\w+)'/gm)].map(
    (match) => match[1] ?? match[2],
  );
  const reference = ['api', 'errors', 'monitoring']
    .map((name) => readPage(`docs/${name}.md`).text)
    .join();
  const words = new Set(reference.match(/\w+/g));
  assert.ok(names.length > 100);
  assert.deepEqual(
    names.filter((name) => name !== 'constructor' && !words.has(name)),
    [],
  );
});
