import { readPage } from '../docs/pages.mjs';

/** Returns the code block of docs/runtimes.md that contains `text`. */
export function readDocsCodeBlock(text) {
  const blocks = readPage('docs/runtimes.md').text.matchAll(/```\w*\n(.*?)```/gs);
  return [...blocks].find(([, code]) => code.includes(text))[1];
}
