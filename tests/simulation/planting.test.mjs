import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { BUGS } from './planted-bugs.mjs';
import { plantBugs } from './planting.mjs';

test('the code of each planted bug occurs exactly once in its file', () => {
  const readSource = (file) => readFileSync(new URL(`../../src/${file}`, import.meta.url), 'utf8');
  const sources = plantBugs(BUGS, readSource);
  for (const [index, [name, file]] of BUGS.entries()) {
    assert.match(sources.get(file), new RegExp(`is_planted\\(${index}\\)|\`${index}\``), name);
  }
});

test('plantBugs rejects code that is missing, repeated or in another bug', () => {
  const plant = (...codes) =>
    plantBugs(
      codes.map((code) => [code, 'a.lua', code, '0']),
      () => 'a + b + c',
    ).get('a.lua');
  assert.equal(plant('c', 'a'), '`1`a`0` + b + `0`c`0`');
  assert.throws(() => plant('d'), /matches 0 times/);
  assert.throws(() => plant('+'), /matches 2 times/);
  assert.throws(() => plant('a + b', 'b + c'), /overlaps/);
});
