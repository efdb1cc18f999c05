// The import graphs of js/ and src/. A graph maps each module to the set of those that it imports.
import { globSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { ROOT } from '../../../tools/toolchain/index.mjs';

const readSource = (path) => readFileSync(join(ROOT, path), 'utf8');
const listFiles = (pattern) => globSync(pattern, { cwd: ROOT }).sort();

/**
 * Records an import between two module paths as an edge between the siblings that contain them,
 * so `a/b` importing `c/d` is an edge from `a` to `c`. Ancestors and descendants add no edge.
 */
function addImport(graph, from, to) {
  const depth = from.findIndex((segment, index) => segment !== to[index]);
  if (depth < 0 || depth >= to.length) return;
  const [source, target] = [from, to].map((path) => path.slice(0, depth + 1).join('/'));
  graph.getOrInsert(source, new Set()).add(target);
}

/** Returns each group of modules that import one another, directly or indirectly. */
export function findCycles(graph) {
  const findReachable = (start) => {
    const reachable = new Set(graph.get(start));
    for (const module of reachable) for (const next of graph.get(module) ?? []) reachable.add(next);
    return reachable;
  };
  const reachable = new Map(graph.keys().map((module) => [module, findReachable(module)]));
  const cycles = reachable
    .entries()
    .map(([module, others]) => [...others].filter((other) => reachable.get(other)?.has(module)))
    .filter((members) => members.length > 0)
    .map((members) => members.sort().join(', '));
  return [...new Set(cycles)];
}

/** Includes type-only imports, re-exports and dynamic imports. */
export function readTypeScriptGraph() {
  const graph = new Map();
  for (const file of listFiles('js/**/*.ts')) {
    for (const [, specifier] of readSource(file).matchAll(
      /\b(?:from|import)[ (]'(\.[^']*)\.js'/g,
    )) {
      const target = posix.join(posix.dirname(file), `${specifier}.ts`);
      addImport(graph, file.split('/'), target.split('/'));
    }
  }
  return graph;
}

/** Expands a `use` tree such as `a::{b, c as d}` to `{ path, name }` for each item. */
export function expandUseTree(tree) {
  const items = [];
  const prefixes = [[]];
  let path = [];
  let alias;
  for (const [token, renamed] of `${tree},`.matchAll(/\bas\s+(\w+)|\w+|[{},*]/g)) {
    if (renamed) {
      alias = renamed;
    } else if (token === '{') {
      prefixes.push([...prefixes.at(-1), ...path.splice(0)]);
    } else if (token === ',' || token === '}') {
      const fullPath = [...prefixes.at(-1), ...path].filter((segment) => segment !== 'self');
      if (path.length > 0) items.push({ path: fullPath, name: alias ?? fullPath.at(-1) });
      [path, alias] = [[], undefined];
      if (token === '}') prefixes.pop();
    } else {
      path.push(token);
    }
  }
  return items;
}

/** Maps each module's path to its `use` items and inline `crate::` paths, without its tests. */
function readRustModules() {
  const modules = new Map();
  for (const file of listFiles('src/**/*.rs').filter((path) => !/\/tests(\/|\.rs$)/.test(path))) {
    const source = readSource(file)
      .replace(/^\s*\/\/.*$/gm, '')
      .replace(/^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}$/gms, '');
    const uses = [...source.matchAll(/^\s*(?:pub(?:\(.*?\))? )?use ([^;]+);/gm)];
    const inlinePaths = [...source.matchAll(/\b(?:crate|super)(?:::\w+)+\b(?!::)/g)];
    modules.set(file.replace(/(\/(mod|lib))?\.rs$/, ''), [
      ...uses.flatMap(([, tree]) => expandUseTree(tree)),
      ...inlinePaths.map(([path]) => ({ path: path.split('::') })),
    ]);
  }
  return modules;
}

/** Returns the module that defines `path` as seen from `module`, following re-exports. */
function resolveRustPath(modules, module, [segment, ...rest]) {
  if (segment === undefined) return module;
  if (segment === 'crate') return resolveRustPath(modules, 'src', rest);
  if (segment === 'super') return resolveRustPath(modules, posix.dirname(module), rest);
  const child = `${module}/${segment}`;
  if (modules.has(child)) return resolveRustPath(modules, child, rest);
  const item = modules
    .get(module)
    .find(({ name, path }) => name === segment && path[0] !== segment);
  return item ? resolveRustPath(modules, module, [...item.path, ...rest]) : module;
}

export function readRustGraph() {
  const graph = new Map();
  const modules = readRustModules();
  for (const [module, items] of modules) {
    for (const { path } of items)
      addImport(graph, module.split('/'), resolveRustPath(modules, module, path).split('/'));
  }
  return graph;
}
