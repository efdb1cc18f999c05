// Parses the documentation pages into examples, links and anchors.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../../tools/toolchain/index.mjs';

const FENCE =
  /^(?<skip> *<!-- not run -->\s*\n)?(?<indent> *)```(?<language>\w*).*\n(?<code>[\s\S]*?)^\k<indent>```$/gm;
const EXTENSIONS = { ts: 'ts', typescript: 'ts', js: 'js', javascript: 'js', mjs: 'js' };

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
].map(readPage);

export function readPage(path) {
  const text = readFileSync(join(ROOT, path), 'utf8');
  const prose = text.replace(FENCE, '');
  const examples = [...text.matchAll(FENCE)]
    .filter(({ groups }) => Object.hasOwn(EXTENSIONS, groups.language))
    .map(({ groups, index }) => ({
      location: `${path}:${text.slice(0, index).split('\n').length}`,
      extension: EXTENSIONS[groups.language],
      code: groups.code,
      mayRun: !groups.skip,
    }));
  return {
    path,
    text,
    examples,
    declarations: [...prose.matchAll(/<!--\s*(declare [\s\S]*?)-->/g)]
      .map(([, code]) => code)
      .join('\n'),
    links: [
      ...prose.replace(/`[^`\n]*`/g, '').matchAll(/\]\(([^)\s]+)\)|(?:src|srcset)="([^"]+)"/g),
    ].map((match) => match[1] ?? match[2]),
    anchors: [...prose.matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    ),
  };
}
