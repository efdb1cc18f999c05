// The package as an earlier commit shipped it, from the repository's history.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT } from '../../../tools/toolchain/index.mjs';
import { createTemporaryDirectory } from '../../support/cleanup.mjs';

/** The last commit that stored counts without markers. A shallow clone lacks it. */
export const FORMAT_1_COMMIT = '36142cb';

export function importRelease(commit) {
  const directory = createTemporaryDirectory().path;
  const archive = join(directory, 'release.tar');
  execFileSync('git', ['archive', '--output', archive, commit, 'package.json', 'pkg'], {
    cwd: ROOT,
  });
  execFileSync('tar', ['-xf', archive], { cwd: directory });
  // A package can import itself by name, which goes through its own `exports`.
  const entry = join(directory, 'entry.mjs');
  writeFileSync(entry, "export * from 'leasehold';\n");
  return import(pathToFileURL(entry));
}
