// Real, private Redis servers.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureTools, findExecutable } from '../../tools/toolchain/index.mjs';
import { createCertificates } from './certificates.mjs';
import { createTemporaryDirectory, spawnWithCleanup } from './cleanup.mjs';
import { startMonitor } from './monitor.mjs';
import { LOOPBACK, listenOnFreePort } from './ports.mjs';
import { openConnection } from './resp.mjs';
import { withTimeout } from './wait.mjs';

/** The flavors that have one fixed version; `redis` is any suitable installed server. */
export const FLAVORS = ['redis-6.2', 'redis-7.2', 'redis-8', 'valkey'];
export const DEFAULT_FLAVOR = process.env.LEASEHOLD_TEST_SERVER || 'redis';

const TIMEOUT_MS = 30_000;
/** Equals `MIN_LOCAL_UPTIME` of the engine's restart guard. */
const MIN_LOCAL_UPTIME_MS = 750;
const PROGRAM_NAMES = { valkey: 'valkey-server', kvrocks: 'kvrocks' };
const programs = new Map();

/**
 * Starts a server without persistence, and resolves once the restart guard lets it grant.
 *
 * @param {object} [options]
 * @param {string} [options.flavor] `redis`, `kvrocks` or one of `FLAVORS`
 * @param {Array<string | number>} [options.args] more arguments, such as `['--maxmemory', '2mb']`
 * @param {string[] | ((port: number) => string[])} [options.config] more lines for its config file
 * @param {string} [options.password] of the default user; `url` includes it
 * @param {boolean | { clientAuth?: boolean, certificates?: object }} [options.tls] TLS only
 * @param {boolean} [options.unixSocket] makes `url` a `unix://` one
 * @param {string} [options.host] a loopback address, such as `::1`
 * @param {number} [options.port] a free one by default
 * @param {boolean} [options.sentinel] runs it as a Sentinel
 * @param {boolean} [options.skipUptimeWait] resolves as soon as it accepts connections
 */
export async function startRedis({ flavor = DEFAULT_FLAVOR, ...options } = {}) {
  if (options.tls && options.unixSocket) throw new Error('Choose either tls or unixSocket');
  if (!programs.has(flavor)) programs.set(flavor, findProgram(flavor));
  const program = await programs.get(flavor);
  const certificates = options.tls && (options.tls.certificates ?? (await createCertificates()));
  const start = (port) => RedisServer.start(program, { ...options, flavor, certificates, port });
  const server = await (options.port ? start(options.port) : listenOnFreePort(start));
  if (!options.sentinel && !options.skipUptimeWait) await server.waitForMinUptime();
  return server;
}

async function findProgram(flavor) {
  return findExecutable(PROGRAM_NAMES[flavor] ?? 'redis-server', await ensureTools(flavor));
}

class RedisServer {
  /** @type {'running' | 'paused' | 'down'} */
  state = 'down';
  /** Its stdout and stderr, over all restarts. */
  log = '';
  #program;
  #options;
  #directory = createTemporaryDirectory();
  #process;
  #readyTime;

  static async start(program, options) {
    const server = new RedisServer(program, options);
    try {
      await server.#launch();
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  constructor(program, options) {
    this.#program = program;
    this.#options = options;
    const { flavor, host = LOOPBACK, port, password, certificates, unixSocket, tls } = options;
    Object.assign(this, { flavor, host, port, password, certificates });
    this.socketPath = this.#getPath('redis.sock');
    const user = password ? `:${encodeURIComponent(password)}@` : '';
    const address = `${host.includes(':') ? `[${host}]` : host}:${port}`;
    this.url = unixSocket
      ? `unix://${user}${this.socketPath}`
      : `${tls ? 'rediss' : 'redis'}://${user}${address}`;
    writeFileSync(this.#getPath('redis.conf'), `${this.#getConfigLines().join('\n')}\n`);
  }

  get pid() {
    return this.#process.pid;
  }

  /** Resolves when a new client's grants are no longer delayed. INFO counts whole seconds. */
  async waitForMinUptime() {
    const latestStartTime = Math.ceil((this.#readyTime + 1) / 1_000) * 1_000;
    await sleep(Math.max(latestStartTime + MIN_LOCAL_UPTIME_MS + 5 - Date.now(), 0));
  }

  /** Runs one command on a connection of its own. Rejects on an error reply. */
  async call(...args) {
    const connection = await this.connect();
    try {
      return await withTimeout(TIMEOUT_MS, connection.call(...args), `a reply to ${args[0]}`);
    } finally {
      connection.close();
    }
  }

  /** A persistent connection, `{ call, close }`, for WAIT, SELECT or SUBSCRIBE. */
  connect(onMessage) {
    // Using the listener that `url` does not name keeps these commands out of `startMonitor()`.
    const { host, port, password, socketPath } = this;
    const address = this.#options.unixSocket ? { host, port } : { path: socketPath };
    return openConnection({ ...address, password }, onMessage);
  }

  /** The fields of INFO, as strings. */
  async getInfo(...section) {
    const text = await this.call('INFO', ...section);
    return Object.fromEntries(
      [...text.matchAll(/^([^#:\s]+):(.*)$/gm)].map((match) => match.slice(1)),
    );
  }

  /**
   * `{ takeCommands(), stop() }`: what clients of `url` run from now on, without the commands inside
   * scripts. The server omits refused and administrative commands; a proxy sees those too.
   */
  startMonitor() {
    const isUnix = Boolean(this.#options.unixSocket);
    return startMonitor(this, (source) => source.startsWith('unix:') === isUnix);
  }

  /** Sends SIGSTOP. Its connections stay open and new ones are accepted. */
  pause() {
    if (this.#process.kill('SIGSTOP')) this.state = 'paused';
  }

  resume() {
    if (this.#process.kill('SIGCONT')) this.state = 'running';
  }

  /** Sends SIGKILL. `restart()` starts it again. */
  async kill() {
    this.#process.kill('SIGKILL');
    await this.#process.exited;
  }

  /** Kills it and starts it on the same port, without its last snapshot unless `keepData`. */
  async restart({ keepData = false } = {}) {
    await this.kill();
    // Replication leaves a snapshot even with persistence off.
    if (!keepData) rmSync(this.#getPath('dump.rdb'), { force: true });
    await this.#launch();
  }

  async stop() {
    await this.kill();
    this.#directory.remove();
  }

  #getPath(name) {
    return join(this.#directory.path, name);
  }

  #getConfigLines() {
    const { password, sentinel, tls, config = [] } = this.#options;
    if (this.flavor === 'kvrocks') {
      // Kvrocks reads quotes as part of a path.
      const paths = [`unixsocket ${this.socketPath}`, `dir ${this.#directory.path}`];
      const address = [`bind ${this.host}`, `port ${this.port}`];
      return [...address, ...paths, 'log-dir stdout', 'workers 2', ...config];
    }
    const lines = [
      `bind ${this.host}`,
      `port ${tls ? 0 : this.port}`,
      `unixsocket "${this.socketPath}"`,
      `dir "${this.#directory.path}"`,
    ];
    if (!sentinel) lines.push('save ""', 'repl-diskless-sync-delay 0');
    if (password) lines.push(`requirepass ${JSON.stringify(password)}`);
    if (password && !sentinel) lines.push(`masterauth ${JSON.stringify(password)}`);
    if (tls) {
      const { ca, server } = this.certificates;
      lines.push(
        `tls-port ${this.port}`,
        `tls-cert-file "${server.certFile}"`,
        `tls-key-file "${server.keyFile}"`,
        `tls-ca-cert-file "${ca.certFile}"`,
        `tls-auth-clients ${tls.clientAuth ? 'yes' : 'no'}`,
      );
    }
    return lines.concat(typeof config === 'function' ? config(this.port) : config);
  }

  async #launch() {
    const { args = [], sentinel } = this.#options;
    const child = spawnWithCleanup(
      this.#program,
      [
        ...(this.flavor === 'kvrocks' ? ['-c'] : []),
        this.#getPath('redis.conf'),
        ...(sentinel ? ['--sentinel'] : []),
        ...args.map(String),
      ],
      // Recent servers refuse to start under a locale that is not installed.
      { stdio: ['ignore', 'pipe', 'pipe'], env: { ...process.env, LC_ALL: 'C' } },
    );
    this.#process = child;
    child.on('exit', () => {
      this.state = 'down';
    });
    const logStart = this.log.length;
    // Readiness comes from the log: after a port conflict, another server would reply to PING.
    const ready = new Promise((resolve, reject) => {
      const onOutput = (text) => {
        this.log += text;
        if (/ready to accept|Sentinel ID is/i.test(this.log.slice(logStart))) resolve();
      };
      child.stdout.setEncoding('utf8').on('data', onOutput);
      child.stderr.setEncoding('utf8').on('data', onOutput);
      const fail = () => reject(new Error(`${this.flavor} did not start:\n${this.log}`));
      child.exited.then(fail, reject);
    });
    await withTimeout(TIMEOUT_MS, ready, `${this.flavor} to start`);
    this.#readyTime = Date.now();
    this.state = 'running';
  }
}
