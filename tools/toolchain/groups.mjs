// The external programs: the accepted versions of each, and how to install it if none is on PATH.
// A group is a list of providers. A provider takes an env and may return a directory for its PATH.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { ensureCondaPrefix } from './conda.mjs';
import { ensureNpmPackages } from './npm.mjs';
import { installOnce } from './once.mjs';
import { captureOutput, findExecutable, ROOT, runInstaller, TOOLS_DIRECTORY } from './system.mjs';

// For rustfmt, clippy, the native tests and the simulation.
const RUST = '1.100';

// These three are exact, because the rebuilt pkg/ must equal the committed one byte for byte.
// WASM_RUST is the newest compiler for which conda-forge has the wasm32 standard library.
const WASM_RUST = '1.96.0';
const BINARYEN = '121';
const WASM_BINDGEN = '0.2.132';

// Pinned, because .cargo/mutants.toml matches the mutant names of this version.
const CARGO_MUTANTS = '27.1.0';

const WASM_TARGET = 'wasm32-unknown-unknown';
const REDIS_8 = 'redis-server=8.8.0';

const linker = createProvider(
  'a C compiler (cc), for linking',
  requireCommands('cc'),
  installWithApt('gcc', 'libc6-dev'),
);

export const GROUPS = {
  rust: [
    linker,
    createProvider(
      `Rust ${RUST} with clippy and rustfmt`,
      requireAll(requireVersion('rustc', RUST), requireVersion('cargo', RUST), hasLinters),
      installWithRustup(RUST),
    ),
  ],
  wasm: [
    linker,
    createProvider(
      `Rust ${WASM_RUST} with the ${WASM_TARGET} target`,
      requireAll(
        requireVersion('rustc', WASM_RUST),
        requireVersion('cargo', WASM_RUST),
        hasWasmTarget,
      ),
      installWithConda(`rust-std-${WASM_TARGET}=${WASM_RUST}`, `rust=${WASM_RUST}`),
    ),
    createProvider(
      `binaryen ${BINARYEN}`,
      requireVersion('wasm-opt', BINARYEN),
      installWithConda(`binaryen=${BINARYEN}`),
    ),
    createProvider(
      `wasm-bindgen-cli ${WASM_BINDGEN}`,
      requireAll(
        requireVersion('wasm-bindgen', WASM_BINDGEN),
        requireCommands('wasm-bindgen-test-runner'),
      ),
      installWithCargo('wasm-bindgen-cli', WASM_BINDGEN, [
        'wasm-bindgen',
        'wasm-bindgen-test-runner',
      ]),
    ),
  ],
  // Requires the `rust` group before it.
  mutants: [
    createProvider(
      `cargo-mutants ${CARGO_MUTANTS}`,
      requireVersion('cargo-mutants', CARGO_MUTANTS, 'mutants'),
      installWithCargo('cargo-mutants', CARGO_MUTANTS, ['cargo-mutants']),
    ),
  ],
  redis: [
    createProvider(
      'redis-server 6.2 or later',
      requireMinVersion('redis-server', '6.2'),
      installWithConda(REDIS_8),
    ),
  ],
  'redis-6.2': [createRedisProvider('6.2', 'redis-server=6.2.6')],
  'redis-7.2': [createRedisProvider('7.2', 'redis-server=7.2.11')],
  // The last release that passes a round Lua number to a command with an exponent.
  'redis-7.2.4': [createRedisProvider('7.2.4', 'redis-server=7.2.4')],
  'redis-8': [createRedisProvider('8', REDIS_8)],
  kvrocks: [
    createProvider(
      'Kvrocks 2.14 or later',
      requireMinVersion('kvrocks', '2.14'),
      installWithConda('kvrocks=2.14.0'),
    ),
  ],
  valkey: [
    createProvider(
      'valkey-server 8 or later',
      requireMinVersion('valkey-server', '8'),
      installWithConda('valkey-server=9.1.0'),
    ),
  ],
  java: [
    createProvider(
      'JDK 25 or later',
      requireAll(requireMinVersion('java', '25'), requireCommands('javac')),
      installWithConda('openjdk=25'),
    ),
    createProvider(
      'Maven 3.9 or later',
      requireMinVersion('mvn', '3.9'),
      installWithConda('maven=3.9.16'),
    ),
  ],
  websockify: [
    createProvider(
      'websockify',
      requireCommands('websockify'),
      installWithConda('websockify=0.13.0'),
    ),
  ],
  openssl: [createProvider('OpenSSL 3 or later', hasOpenSsl, installWithConda('openssl=4.0'))],
  chromium: [
    createProvider(
      'chromium and chromedriver',
      requireCommands('chromium', 'chromedriver'),
      installWithApt('chromium', 'chromium-driver'),
    ),
  ],
  // All of devDependencies, including Deno, Bun and workerd, whose makers publish them on npm.
  packages: [(env) => ensureNpmPackages(ROOT, env)],
};

function createProvider(description, isOnPath, install) {
  return async (env) => {
    if (await isOnPath(env)) return undefined;
    try {
      return await install(env);
    } catch (cause) {
      throw new Error(`${description}: not on PATH, and not installed: ${cause.message}`, {
        cause,
      });
    }
  };
}

function createRedisProvider(series, spec) {
  // Valkey installs a `redis-server` too.
  const isRedis = async (env) =>
    /^Redis/.test(await captureOutput(env, 'redis-server', '--version'));
  return createProvider(
    `Redis ${series}`,
    requireAll(requireVersion('redis-server', series), isRedis),
    installWithConda(spec),
  );
}

function requireCommands(...commands) {
  return (env) => commands.every((command) => findExecutable(command, env));
}

function requireAll(...checks) {
  return async (env) => (await Promise.all(checks.map((check) => check(env)))).every(Boolean);
}

async function readVersion(command, env, ...args) {
  const text = await captureOutput(env, command, ...args, '--version');
  return /\d+(\.\d+)*(-(beta|nightly))?/.exec(text)?.[0] ?? '';
}

function requireVersion(command, series, ...args) {
  return async (env) => `${await readVersion(command, env, ...args)}.`.startsWith(`${series}.`);
}

function requireMinVersion(command, minVersion) {
  // Zero-padding makes string comparison numeric. Intl.Collator would too, but is slow to load.
  const padNumbers = (text) => text.replace(/\d+/g, (digits) => digits.padStart(6, '0'));
  return async (env) => padNumbers(await readVersion(command, env)) >= padNumbers(minVersion);
}

async function hasLinters(env) {
  const versions = ['cargo-clippy', 'rustfmt'].map((command) =>
    captureOutput(env, command, '--version'),
  );
  return (await Promise.all(versions)).every(Boolean);
}

async function hasWasmTarget(env) {
  const library = await captureOutput(
    env,
    'rustc',
    '--print',
    'target-libdir',
    '--target',
    WASM_TARGET,
  );
  return existsSync(library.trim());
}

// The `openssl` of macOS is LibreSSL, which lacks options that the tests use.
async function hasOpenSsl(env) {
  return /^OpenSSL [3-9]/.test(await captureOutput(env, 'openssl', 'version'));
}

function installWithConda(...specs) {
  return (env) => ensureCondaPrefix(specs, env);
}

function installWithRustup(release) {
  return async (env) => {
    if (!findExecutable('rustup', env)) throw new Error('install rustup, from https://rustup.rs');
    const args = ['toolchain', 'install', release, '--profile=default', '--no-self-update'];
    const findRustc = () => captureOutput(env, 'rustup', 'which', '--toolchain', release, 'rustc');
    if (!(await findRustc())) await runInstaller('rustup', args, { env });
    return dirname((await findRustc()).trim());
  };
}

function installWithApt(...packages) {
  return async (env) => {
    if (process.getuid?.() !== 0 || !findExecutable('apt-get', env)) {
      const example = `sudo apt-get install ${packages.join(' ')}`;
      throw new Error(`use your system's package manager (on Debian: ${example})`);
    }
    const options = { env: { ...env, DEBIAN_FRONTEND: 'noninteractive' } };
    const aptGet = (...args) =>
      runInstaller('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=600', ...args], options);
    await installOnce({
      lock: join(TOOLS_DIRECTORY, 'apt.lock'),
      // apt-get is idempotent; the lock only prevents concurrent runs.
      isDone: () => false,
      install: () => aptGet('update').then(() => aptGet('install', '--yes', ...packages)),
    });
  };
}

// `cargo install` takes minutes, so the result is cached per user instead of per checkout.
function installWithCargo(name, release, commands) {
  return async (env) => {
    const cache = env.XDG_CACHE_HOME || join(homedir(), '.cache');
    const root = join(cache, 'leasehold', `${commands[0]}-${release}`);
    const args = [
      ...['install', `${name}@${release}`, '--root', root, '--force', '--locked'],
      // A debug build compiles several times faster, and runs fast enough.
      ...['--debug', '--no-default-features', '--config', 'profile.dev.debug=false'],
      ...commands.flatMap((command) => ['--bin', command]),
    ];
    const bin = join(root, 'bin');
    await installOnce({
      lock: `${root}.lock`,
      isDone: () => requireCommands(...commands)({ PATH: bin }),
      // With `bin` on PATH, cargo does not advise the user to add it.
      install: () =>
        runInstaller('cargo', args, { env: { ...env, PATH: env.PATH + delimiter + bin } }),
    });
    return bin;
  };
}
