// One of the demo's processes. It runs the jobs that run.mjs sends.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'leasehold';
import { openConnection } from '../../tests/support/resp.mjs';

const [url] = process.argv.slice(2);
const locks = connect(url);
const account = locks.lock('account');

// The balance could live in any store. Here it is a key on the same server.
const { hostname, port } = new URL(url);
const store = await openConnection({ host: hostname, port });

// Read-modify-write: two concurrent calls lose an update.
async function deposit() {
  const balance = Number(await store.call('GET', 'balance'));
  await sleep(1);
  await store.call('SET', 'balance', balance + 1);
}

const jobs = {
  async unlocked({ deposits }) {
    for (let i = 0; i < deposits; i++) await deposit();
  },

  async locked({ deposits }) {
    for (let i = 0; i < deposits; i++) {
      await account.run(async (lease) => {
        await deposit();
        await store.call('RPUSH', 'tokens', lease.token);
      });
    }
  },

  async hold({ ttl }) {
    const lease = await account.acquire({ ttl });
    return lease.token;
  },
};

await locks.ready();
process.send({ type: 'ready' });
for (;;) {
  const [job] = await once(process, 'message');
  process.send({ type: 'done', result: await jobs[job.name](job) });
}
