// Measures one workload on a private server: workload-process.mjs <workload> <size> [holdMs].
// With `holdMs`, the clients use default options; otherwise no timer fires during the run.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'leasehold';
import { startRedis } from '../../support/redis.mjs';
import { measureMemory } from './memory.mjs';
import { WORKLOADS } from './workloads.mjs';

const [workload, size, holdMs] = [process.argv[2], ...process.argv.slice(3).map(Number)];
const options = holdMs ? {} : { ttl: 3_600_000, wait: Infinity, timeout: 600_000 };

const server = await startRedis();
const [locks, otherClient] = [connect(server.url, options), connect(server.url, options)];
await Promise.all([locks.ready(), otherClient.ready()]);

const cpu = { client: 0, server: 0 };
async function getServerCpuMicroseconds() {
  const { used_cpu_sys, used_cpu_user } = await server.getInfo('cpu');
  return (Number(used_cpu_sys) + Number(used_cpu_user)) * 1e6;
}
async function measureCpu(action) {
  const [serverBefore, clientBefore] = [await getServerCpuMicroseconds(), process.cpuUsage()];
  const result = await action();
  const { user, system } = process.cpuUsage(clientBefore);
  cpu.client += user + system;
  cpu.server += (await getServerCpuMicroseconds()) - serverBefore;
  return result;
}

const memoryBefore = await measureMemory();
const release = await measureCpu(() => WORKLOADS[workload]({ locks, otherClient, server }, size));
if (holdMs) await sleep(holdMs);
const memoryAfter = await measureMemory();
const { counters, gauges } = locks.stats();
const keys = await server.call('DBSIZE');
const served = await measureCpu(release).catch((error) => error.message);

await Promise.all([locks.close(), otherClient.close()]);
await server.stop();
const bytes = { js: memoryAfter.js - memoryBefore.js, wasm: memoryAfter.wasm - memoryBefore.wasm };
process.send({ cpu, bytes, served, keys, counters, gauges });
