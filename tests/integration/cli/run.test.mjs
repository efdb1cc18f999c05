import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { connect } from 'leasehold';
import { spawnWithCleanup } from '../../support/cleanup.mjs';
import { startRedis } from '../../support/redis.mjs';
import { waitUntil } from '../../support/wait.mjs';
import { BIN, isAlive, readProcessField, runCli, startCli, waitForExit } from './cli.mjs';

describe('leasehold run', { concurrency: 3 }, () => {
  const password = 'open-sesame';
  let server;
  let locks;
  before(async () => {
    server = await startRedis({ password });
    locks = connect(server.url);
  });
  after(() => locks.close().finally(() => server.stop()));

  const createRunArgs = (name, command, ...flags) => [
    'run',
    name,
    '--url',
    server.url,
    ...flags,
    '--',
    ...command,
  ];
  const createShellCommand = (script) => ['sh', '-c', script];
  const isFree = async (name) => (await server.call('EXISTS', name)) === 0;
  const hasWaiters = async (name) => (await locks.lock(name).inspect()).waiters > 0;

  test('holds the lock while the command runs, and forwards its streams and exit code', async () => {
    const child = startCli(
      createRunArgs(
        'basic',
        createShellCommand('echo up; read line; echo "$line"; echo oops >&2; exit 7'),
      ),
    );
    await child.nextLine('up');
    assert.equal(await locks.lock('basic').tryAcquire(), null);
    child.writeLine('typed');
    assert.deepEqual(await waitForExit(child), {
      code: 7,
      signal: null,
      stdout: 'up\ntyped',
      stderr: 'oops\n',
    });
    assert.ok(await isFree('basic'));
  });

  test('passes the arguments unchanged, without a shell or option parsing', async () => {
    const args = ['$HOME', '*', 'a b', '; exit 3', '', '--json', '--', '--help'];
    const { stdout, code } = await runCli(createRunArgs('words', ['printf', '[%s]\\n', ...args]));
    assert.deepEqual([stdout.split('\n'), code], [args.map((arg) => `[${arg}]`), 0]);
  });

  test('gives the command an increasing token, and no password', async () => {
    const getToken = () => locks.lock('app:env').run((lease) => lease.token);
    const earlierToken = await getToken();
    const args = createRunArgs('env', ['env'], '--prefix', 'app:');
    const { stdout } = await runCli(args, {
      env: { LEASEHOLD_PASSWORD: password, MINE: 'kept' },
    });
    const env = Object.fromEntries(stdout.split('\n').map((line) => line.split('=')));
    assert.deepEqual(Object.keys(env).sort(), [
      'LEASEHOLD_NAME',
      'LEASEHOLD_TOKEN',
      'MINE',
      'PATH',
    ]);
    assert.equal(env.LEASEHOLD_NAME, 'env');
    assert.ok(
      earlierToken < Number(env.LEASEHOLD_TOKEN) &&
        Number(env.LEASEHOLD_TOKEN) < (await getToken()),
    );
  });

  test('keeps the password out of the process list', async () => {
    const child = startCli(createRunArgs('listed', createShellCommand('echo up; read line')));
    await child.nextLine('up');
    assert.equal(readProcessField(child.pid, 'args'), 'leasehold run listed');
    child.writeLine('');
    await child.exited;
  });

  test('exits 75 without running the command if the lock is taken', async () => {
    const lease = await locks.lock('app:busy').acquire();
    const result = await runCli(
      createRunArgs('busy', ['echo', 'ran'], '--wait', '0', '--prefix', 'app:'),
    );
    assert.deepEqual([result.code, result.stdout], [75, '']);
    assert.match(result.stderr, new RegExp(`held by ${lease.owner} .*; raise --wait\n$`));
  });

  test('waits for the lock', async () => {
    const lease = await locks.lock('queue').acquire();
    const child = startCli(createRunArgs('queue', ['echo', 'ran'], '--wait', 'forever'));
    await waitUntil(() => hasWaiters('queue'));
    assert.deepEqual(child.lines, []);
    await lease.release();
    assert.deepEqual(await waitForExit(child), {
      code: 0,
      signal: null,
      stdout: 'ran',
      stderr: '',
    });
  });

  test('a signal during the wait cancels the run', async () => {
    await locks.lock('cancel').acquire();
    const child = startCli(createRunArgs('cancel', ['echo', 'ran'], '--wait', '5m'));
    await waitUntil(() => hasWaiters('cancel'));
    child.sendSignal('SIGTERM');
    assert.deepEqual(await waitForExit(child), { code: 143, signal: null, stdout: '', stderr: '' });
  });

  test('--kind read shares with readers, and --kind write does not', async () => {
    await locks.readWriteLock('shared').read.acquire();
    const runWithKind = (kind) =>
      runCli(createRunArgs('shared', ['true'], '--kind', kind, '--wait', '0'));
    assert.deepEqual(
      [(await runWithKind('read')).code, (await runWithKind('write')).code],
      [0, 75],
    );
  });

  test('forwards signals, and holds the lock until the command has handled them', async () => {
    const signals = ['HUP', 'INT', 'QUIT', 'TERM', 'USR1', 'USR2', 'WINCH'];
    const script = `for (const name of ${JSON.stringify(signals)}) process.on('SIG' + name, () => console.log(name));
      process.stdin.on('data', () => process.exit(0)); console.log('up')`;
    const child = startCli(createRunArgs('signals', [process.execPath, '-e', script]), {
      detached: true,
    });
    await child.nextLine('up');
    for (const name of signals) {
      child.sendSignal(`SIG${name}`);
      await child.nextLine(name);
    }
    child.sendSignal('SIGTSTP');
    await waitUntil(() => child.stderr.includes('not suspending'));
    assert.equal(await isFree('signals'), false);
    child.writeLine('');
    const { code, stdout } = await waitForExit(child);
    assert.deepEqual([code, stdout.split('\n')], [0, ['up', ...signals]]);
  });

  test('after SIGTERM, waits for a child that outlives its shell', async () => {
    const inner = 'trap "sleep 2; echo cleaned; exit" TERM; echo up; sleep 60 & wait';
    const child = startCli(createRunArgs('graceful', ['sh', '-c', 'sh -c "$0"; true', inner]));
    await child.nextLine('up');
    child.sendSignal('SIGTERM');
    assert.deepEqual(await waitForExit(child), {
      code: 143,
      signal: null,
      stdout: 'up\ncleaned',
      stderr: '',
    });
  });

  test('reports an exit by signal as a shell would', async () => {
    assert.equal(
      (await runCli(createRunArgs('died', createShellCommand('kill -KILL $$')))).code,
      137,
    );
    assert.equal(
      (await runCli(createRunArgs('died', createShellCommand('kill -INT $$')))).signal,
      'SIGINT',
    );
    assert.ok(await isFree('died'));
  });

  test('exits 127 or 126 for a command that cannot start, and releases', async () => {
    const missing = await runCli(createRunArgs('missing', ['echo hello && true']));
    assert.equal(missing.code, 127);
    assert.match(missing.stderr, /use -- sh -c/);
    assert.equal((await runCli(createRunArgs('missing', ['/dev/null']))).code, 126);
    assert.equal((await runCli(createRunArgs('missing', ['/dev/null/tool']))).code, 126);
    assert.ok(await isFree('missing'));
  });

  test("stops the command's remaining processes before it releases", async () => {
    const child = startCli(
      createRunArgs('orphans', createShellCommand('trap "" TERM; sleep 60 & echo $!')),
    );
    const pid = await child.nextLine();
    await locks.lock('orphans').run(() => assert.equal(isAlive(pid), false));
    const { code, stderr } = await waitForExit(child);
    assert.equal(code, 0);
    assert.match(stderr, /stopped the processes that the command left running/);
  });

  /** Runs a line of shell on a pseudo-terminal, with `job` as the script for `$NODE -e "$JOB"`. */
  function runInTerminal(line, job) {
    const env = {
      PATH: process.env.PATH,
      NODE: process.execPath,
      BIN,
      JOB: job,
      REDIS_URL: server.url,
    };
    const args =
      process.platform === 'linux'
        ? ['-qec', line, '/dev/null']
        : ['-q', '/dev/null', ...createShellCommand(line)];
    const terminal = spawnWithCleanup('script', args, { env });
    let output = '';
    terminal.stdout.on('data', (text) => {
      output += text;
    });
    return Object.assign(terminal, {
      waitForOutput: (pattern) => waitUntil(() => pattern.exec(output)),
    });
  }

  test('at a terminal, the command reads the keyboard and Ctrl-C reaches it once', async () => {
    const terminal = runInTerminal(
      'exec "$NODE" "$BIN" run terminal -- "$NODE" -e "$JOB"',
      `let count = 0;
      process.on('SIGINT', () => console.log('interrupt ' + ++count));
      process.stdin.on('data', () => { console.log('total ' + count); process.exit(5) });
      console.log('tty ' + [process.stdin.isTTY, process.stdout.isTTY])`,
    );
    await terminal.waitForOutput(/tty true,true/);
    terminal.stdin.write('\x03');
    await terminal.waitForOutput(/interrupt 1/);
    terminal.stdin.write('\n');
    assert.equal((await terminal.exited).code, 5);
    await terminal.waitForOutput(/total 1/);
  });

  test('under nohup, SIGHUP does not reach the command', async () => {
    const terminal = runInTerminal(
      `sh -c 'echo "pid $$."; exec nohup "$NODE" "$BIN" run nohup -- "$NODE" -e "$JOB"' 2>&1 | cat`,
      `process.on('SIGUSR2', () => { console.log('survived'); process.exit() });
      setTimeout(() => {}, 60000); console.log('ready')`,
    );
    const [, pid] = await terminal.waitForOutput(/pid (\d+)\..*ready/s);
    process.kill(Number(pid), 'SIGHUP');
    process.kill(Number(pid), 'SIGUSR2');
    await terminal.waitForOutput(/survived/);
    await terminal.exited;
  });
});
