import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expandUseTree, findCycles, readRustGraph, readTypeScriptGraph } from './import-graph.mjs';

test('findCycles reports direct and indirect cycles, and no module outside them', () => {
  const edges = { a: 'b', b: 'cd', c: 'a', d: 'e', e: 'df', g: 'a' };
  const graph = new Map(
    Object.entries(edges).map(([module, targets]) => [module, new Set(targets)]),
  );
  assert.deepEqual(findCycles(graph), ['a, b, c', 'd, e']);
});

test('js/ has no import cycle between files or directories', () => {
  const graph = readTypeScriptGraph();
  assert.ok(graph.get('js/api').has('js/driver'));
  assert.deepEqual(findCycles(graph), []);
});

test('expandUseTree expands nested groups, `self` and aliases', () => {
  assert.deepEqual(expandUseTree('crate::{a::{self, B}, c::D as E,}'), [
    { path: ['crate', 'a'], name: 'a' },
    { path: ['crate', 'a', 'B'], name: 'B' },
    { path: ['crate', 'c', 'D'], name: 'E' },
  ]);
});

test('src/ has no import cycle between sibling modules', () => {
  const graph = readRustGraph();
  assert.ok(graph.get('src/engine').has('src/protocol'));
  // Imported only through the crate root's re-exports.
  assert.ok(graph.get('src/wasm').has('src/engine'));
  assert.deepEqual(findCycles(graph), []);
});
