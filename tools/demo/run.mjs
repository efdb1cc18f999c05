// `npm run demo`: processes share a balance without and with the lock, and then a holder dies.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { startScript } from '../../tests/support/child.mjs';
import { startRedis } from '../../tests/support/redis.mjs';

const PROCESS_COUNT = 4;
const DEPOSIT_COUNT = 50;
const EXPECTED_BALANCE = PROCESS_COUNT * DEPOSIT_COUNT;
const TTL = 1_500;

const printHeading = (text) => console.log(`\n${text}`);
const printLine = (text) => console.log(`   ${text}`);
const formatSeconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

async function runJob(worker, job) {
  worker.send(job);
  return (await worker.nextMessage('done')).result;
}

async function countLostUpdates(redis, workers, name) {
  await redis.call('SET', 'balance', 0);
  await Promise.all(workers.map((worker) => runJob(worker, { name, deposits: DEPOSIT_COUNT })));
  const balance = Number(await redis.call('GET', 'balance'));
  printLine(
    `The balance is ${balance} of ${EXPECTED_BALANCE}: ${EXPECTED_BALANCE - balance} updates lost.`,
  );
  return EXPECTED_BALANCE - balance;
}

async function printTokens(redis) {
  const tokens = (await redis.call('LRANGE', 'tokens', 0, -1)).map(Number);
  const isIncreasing = tokens.every((token, i) => i === 0 || token > tokens[i - 1]);
  assert.ok(isIncreasing, 'a fencing token was out of order');
  printLine(`Each of the ${tokens.length} grants had a higher fencing token than the one before:`);
  printLine(`${tokens[0]}, ${tokens[1]}, ... ${tokens.at(-1)}`);
}

async function killHolder([holder, waiter]) {
  const firstToken = await runJob(holder, { name: 'hold', ttl: TTL });
  printLine(
    `Process ${holder.pid} takes the lock on a lease of ${formatSeconds(TTL)}, with token ${firstToken}.`,
  );
  const takeover = runJob(waiter, { name: 'hold', ttl: TTL });
  assert.ok(!(await Promise.race([takeover, sleep(2 * TTL)])), 'a live holder lost its lock');
  printLine(
    `Process ${waiter.pid} still waits after ${formatSeconds(2 * TTL)}: the lease renews itself.`,
  );

  await holder.stop();
  const killedAt = performance.now();
  printLine(`Process ${holder.pid} is killed with SIGKILL, and releases nothing.`);
  const secondToken = await takeover;
  const delay = formatSeconds(performance.now() - killedAt);
  assert.ok(secondToken > firstToken, 'the new holder has no higher token');
  printLine(
    `Process ${waiter.pid} has the lock ${delay} later, with the higher token ${secondToken}.`,
  );
}

const redis = await startRedis({ flavor: 'redis' });
const script = new URL('worker.mjs', import.meta.url);
const workers = Array.from({ length: PROCESS_COUNT }, () => startScript(script, [redis.url]));
try {
  await Promise.all(workers.map((worker) => worker.nextMessage('ready')));
  console.log(`A private Redis runs at ${redis.url}.`);
  console.log(`${PROCESS_COUNT} processes each add 1 to the same balance, ${DEPOSIT_COUNT} times.`);

  printHeading('1. Without a lock');
  await countLostUpdates(redis, workers, 'unlocked');

  printHeading("2. Inside locks.lock('account').run(...)");
  assert.equal(await countLostUpdates(redis, workers, 'locked'), 0);
  await printTokens(redis);

  printHeading('3. A holder dies');
  await killHolder(workers);

  console.log('\nThe code that uses the lock is in tools/demo/worker.mjs.');
} finally {
  await Promise.all(workers.map((worker) => worker.stop()));
  await redis.stop();
}
