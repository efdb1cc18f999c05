// Installs conda-forge packages into prefixes under .tools/.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installOnce } from './once.mjs';
import { findExecutable, runInstaller, TOOLS_DIRECTORY } from './system.mjs';

const MICROMAMBA_RELEASE =
  'https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0';
const PLATFORMS = {
  'linux-x64': 'linux-64',
  'linux-arm64': 'linux-aarch64',
  'darwin-x64': 'osx-64',
  'darwin-arm64': 'osx-arm64',
};

/** Installs the conda packages `specs` if they are missing, and returns their bin directory. */
export async function ensureCondaPrefix(specs, env) {
  const prefix = join(TOOLS_DIRECTORY, 'conda', specs[0].replace(/=+/g, '-'));
  // Written after a complete install. It contains the prefix path, because a conda prefix is not
  // relocatable.
  const stampFile = join(prefix, 'installed.txt');
  const stamp = [prefix, ...specs].join('\n');
  await installOnce({
    // One lock for all prefixes: they share the installer's download cache.
    lock: join(TOOLS_DIRECTORY, 'conda.lock'),
    isDone: () => existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp,
    async install() {
      const installer = await findInstaller(env);
      rmSync(prefix, { recursive: true, force: true });
      const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
      await runInstaller(installer, ['create', ...options, '--prefix', prefix, ...specs], { env });
      writeFileSync(stampFile, stamp);
    },
  });
  return join(prefix, 'bin');
}

async function findInstaller(env) {
  const found =
    findExecutable('micromamba', env) ??
    findExecutable('mamba', env) ??
    findExecutable('conda', env);
  if (found) return found;
  const path = join(TOOLS_DIRECTORY, 'micromamba');
  if (!existsSync(path)) await fetchMicromamba(MICROMAMBA_RELEASE, path);
  return path;
}

/** Downloads this platform's micromamba from `release` to `path`, and verifies its SHA-256. */
export async function fetchMicromamba(release, path) {
  const host = `${process.platform}-${process.arch}`;
  if (!PLATFORMS[host])
    throw new Error(`no conda packages for platform ${host}; on Windows use WSL`);
  const url = `${release}/micromamba-${PLATFORMS[host]}`;
  console.error(`Downloading ${url}`);
  try {
    const [program, checksum] = await Promise.all([download(url), download(`${url}.sha256`)]);
    const digest = createHash('sha256').update(program).digest('hex');
    if (!checksum.toString().startsWith(digest)) throw new Error('wrong checksum');
    writeFileSync(`${path}.part`, program, { mode: 0o755 });
    renameSync(`${path}.part`, path);
  } catch (cause) {
    const reason = cause.cause?.message ?? cause.message;
    throw new Error(`micromamba is not on PATH and its download failed (${reason})`, { cause });
  }
}

async function download(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(300_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}
