// A user's project, with the built package and the root's other packages installed.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../../../tools/toolchain/index.mjs';
import { createTemporaryDirectory } from '../../support/cleanup.mjs';

export function createProject() {
  const { path, remove } = createTemporaryDirectory();
  const writeFile = (name, text) => {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), text);
    return join(path, name);
  };
  writeFile('package.json', '{ "type": "module" }');
  mkdirSync(join(path, 'node_modules'));
  symlinkSync(ROOT, join(path, 'node_modules/leasehold'));
  for (const name of readdirSync(join(ROOT, 'node_modules'))) {
    symlinkSync(join(ROOT, 'node_modules', name), join(path, 'node_modules', name));
  }

  /** Resolves with the compiler's errors for the files in `directory`. */
  function findTypeErrors(directory) {
    const compilerOptions = {
      strict: true,
      noEmit: true,
      allowJs: true,
      checkJs: true,
      skipLibCheck: false,
      skipDefaultLibCheck: true,
      target: 'esnext',
      module: 'nodenext',
      types: ['node'],
    };
    const config = writeFile(`${directory}/tsconfig.json`, JSON.stringify({ compilerOptions }));
    return new Promise((resolve, reject) => {
      const args = ['-p', config, '--pretty', 'false'];
      execFile(
        join(ROOT, 'node_modules/.bin/tsc'),
        args,
        { cwd: dirname(config) },
        (error, stdout) => {
          if (error && !stdout) reject(error);
          else resolve(stdout.split(/\n(?=\S)/).filter(Boolean));
        },
      );
    });
  }
  return { writeFile, findTypeErrors, remove };
}
