// Builds RedissonService.java against one version of Redisson, and drives it.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensureTools, findExecutable, runCommand } from '../../../tools/toolchain/index.mjs';
import { installOnce } from '../../../tools/toolchain/once.mjs';
import { TOOLS_DIRECTORY } from '../../../tools/toolchain/system.mjs';
import { startScript } from '../../support/child.mjs';
import { waitUntil } from '../../support/wait.mjs';

const SOURCE_DIRECTORY = fileURLToPath(new URL('java', import.meta.url));
const LOW_RESOURCE_JVM_FLAGS = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xmx256m'];
const GOALS = [
  'org.apache.maven.plugins:maven-compiler-plugin:3.16.0:compile',
  'org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies',
];

/** The ttl of a Java lock without an explicit lease. Redisson renews it every third of this. */
export const WATCHDOG_TIMEOUT_MS = 4_000;
/** As a wait: no timeout. As a lease: renewed by the watchdog. */
export const UNLIMITED = -1;

async function buildService(version, env) {
  const hash = createHash('sha256');
  for (const file of readdirSync(SOURCE_DIRECTORY).sort())
    hash.update(readFileSync(join(SOURCE_DIRECTORY, file)));
  const output = join(TOOLS_DIRECTORY, `redisson-${version}-${hash.digest('hex').slice(0, 12)}`);
  const stamp = join(output, 'built');
  await installOnce({
    lock: `${output}.lock`,
    isDone: () => existsSync(stamp),
    async install() {
      const settings = [`-Dredisson.version=${version}`, `-Doutput=${output}`];
      await runCommand('mvn', ['-q', '-B', ...settings, ...GOALS], {
        cwd: SOURCE_DIRECTORY,
        env: { ...env, MAVEN_OPTS: `${env.MAVEN_OPTS ?? ''} ${LOW_RESOURCE_JVM_FLAGS.join(' ')}` },
      });
      writeFileSync(stamp, '');
    },
  });
  return [join(output, 'classes'), join(output, 'dependency', '*')].join(delimiter);
}

export async function startJvm(version) {
  const env = await ensureTools('java');
  const child = startScript('RedissonService', [], {
    execPath: findExecutable('java', env),
    execArgv: [...LOW_RESOURCE_JVM_FLAGS, '-cp', await buildService(version, env)],
    ipc: false,
    env,
  });
  let lastId = 0;

  async function sendRequest(threadId, ...args) {
    const id = ++lastId;
    child.writeLine([id, threadId, ...args].join('\t'));
    const isReply = (line) => line.startsWith(`{"id":${id},`);
    const { value, error } = JSON.parse(await child.nextLine(isReply, { timeout: 120_000 }));
    if (error) throw new Error(`Java failed to ${args.join(' ')}: ${error}`);
    return value;
  }

  /** Creates a thread for one synchronizer. `call` takes the commands of LockThread.java. */
  async function createThread(clients, kind, ...names) {
    const threadId = ++lastId;
    const call = (...args) => sendRequest(threadId, ...args);
    await call('selectSynchronizer', clients, kind, ...names);
    return {
      call,
      acquire: (wait, lease) => call('acquire', wait, lease),
      release: () => call('release'),
      waitUntilWaiting: () => waitUntil(() => call('isWaiting'), { interval: 100 }),
    };
  }

  return {
    /** Connects Redisson to a leasehold `target`. Resolves with a thread factory. */
    async connect(target) {
      const clients = [];
      for (const member of target.quorum ?? [target]) {
        const client = ++lastId;
        await sendRequest(
          'main',
          'connect',
          client,
          WATCHDOG_TIMEOUT_MS,
          ...(member.cluster ?? [member]),
        );
        clients.push(client);
      }
      return (kind, ...names) => createThread(clients, kind, ...names);
    },
    stop: () => child.stop(),
  };
}
