// Not a usable lock: the minimal acquire and release in Redisson's layout, with no waiting, renewal
// or recovery. It measures the throughput limit of the server and the network.
import { Buffer } from 'node:buffer';
import net from 'node:net';
import tls from 'node:tls';
import computeSlot from 'cluster-key-slot';

const BATCH_SIZE = 64;
const SLOT_COUNT = 16_384;
// Acquires every key and returns the batch's token, or acquires none and returns 0.
const SCRIPT = `
if redis.call('exists', unpack(KEYS, 2)) > 0 then return 0 end
for i = 2, #KEYS do
  redis.call('hset', KEYS[i], ARGV[1], '1')
  redis.call('pexpire', KEYS[i], ARGV[2])
end
return redis.call('incr', KEYS[1])`;

const encodeBulkString = (text) => `$${Buffer.byteLength(text)}\r\n${text}\r\n`;
const encodeCommand = (...args) => `*${args.length}\r\n${args.map(encodeBulkString).join('')}`;
const ignore = () => {};

export async function open(spec) {
  if (spec.topology !== 'cluster') return openServer(spec, spec.urls[0], () => 'bare:tokens');
  const counterKeys = [];
  for (let tag = 0, coveredSlotCount = 0; coveredSlotCount < SLOT_COUNT; tag++) {
    const slot = computeSlot(`${tag}`);
    if (!counterKeys[slot]) coveredSlotCount++;
    counterKeys[slot] ??= `bare:tokens:{${tag}}`;
  }
  const { Redis } = await import('ioredis');
  const discoveryNode = new Redis(spec.urls[0]);
  const serverBySlot = new Array(SLOT_COUNT);
  for (const [first, last, [host, port]] of await discoveryNode.cluster('SLOTS')) {
    const server = await openServer(
      spec,
      `redis://${host}:${port}`,
      (name) => counterKeys[computeSlot(name)],
    );
    serverBySlot.fill(server, first, last + 1);
  }
  discoveryNode.disconnect();
  const acquire = (name) => serverBySlot[computeSlot(name)].acquire(name);
  return {
    acquire,
    tryAcquire: acquire,
    release: (name) => serverBySlot[computeSlot(name)].release(name),
    close: () => [...new Set(serverBySlot)].map((server) => server.close()),
  };
}

async function openServer({ topology, ca, ttl }, url, getCounterKey) {
  const { hostname: host, port } = new URL(url);
  // A script's keys must share a slot, and Redisson may be listening on either kind of channel.
  const isCluster = topology === 'cluster';
  const socket = (ca ? tls : net).connect({ host, port: Number(port), ca }).setNoDelay(true);
  let lineHandlers = [];
  let handledCount = 0;
  let partialLine = '';
  socket.setEncoding('latin1').on('data', (text) => {
    const lines = (partialLine + text).split('\r\n');
    partialLine = lines.pop();
    for (const line of lines) {
      if (line[0] === '-') throw new Error(line);
      lineHandlers[handledCount++](line);
    }
    lineHandlers = lineHandlers.slice(handledCount);
    handledCount = 0;
  });
  socket.write(encodeCommand('SCRIPT', 'LOAD', SCRIPT));
  const sha = await new Promise((resolve) => lineHandlers.push(ignore, resolve));
  const owner = encodeBulkString(`${crypto.randomUUID()}:1`);

  let output = '';
  let batch = [];
  let scheduled = false;
  let unreplicated = [];
  const writeOutput = () => {
    if (output) socket.write(output);
    output = '';
  };
  const sendBatch = () => {
    const requests = batch;
    batch = [];
    output += `*${requests.length + 6}\r\n$7\r\nEVALSHA\r\n${encodeBulkString(sha)}${encodeBulkString(`${requests.length + 1}`)}`;
    output += encodeBulkString(getCounterKey(requests[0].name));
    for (const { name } of requests) output += encodeBulkString(name);
    output += owner + encodeBulkString(`${ttl}`);
    let granted;
    const resolveRequests = () => {
      for (const { name, resolve } of requests) resolve(granted ? name : null);
    };
    lineHandlers.push((line) => {
      granted = line !== ':0';
      if (topology !== 'replica') resolveRequests();
    });
    if (topology === 'replica') unreplicated.push(resolveRequests);
    else if (!isCluster) writeOutput();
  };
  const flush = () => {
    scheduled = false;
    if (batch.length > 0) sendBatch();
    if (unreplicated.length > 0) {
      const batches = unreplicated;
      unreplicated = [];
      output += encodeCommand('WAIT', '1', '1000');
      lineHandlers.push(() => {
        for (const resolveRequests of batches) resolveRequests();
      });
    }
    writeOutput();
  };
  const scheduleFlush = () => {
    if (!scheduled) process.nextTick(flush);
    scheduled = true;
  };
  const tryAcquire = (name) =>
    new Promise((resolve) => {
      if (batch.push({ name, resolve }) === BATCH_SIZE || isCluster) sendBatch();
      scheduleFlush();
    });
  const release = (name) =>
    new Promise((resolve) => {
      output += `*3\r\n$4\r\nHDEL\r\n${encodeBulkString(name)}${owner}`;
      const message = `${encodeBulkString(`redisson_lock__channel:{${name}}`)}$1\r\n0\r\n`;
      output += `*3\r\n$7\r\nPUBLISH\r\n${message}`;
      if (isCluster) {
        output += `*3\r\n$8\r\nSPUBLISH\r\n${message}`;
        lineHandlers.push(ignore);
      }
      if (lineHandlers.push(ignore, resolve) % (2 * BATCH_SIZE) < 2) writeOutput();
      scheduleFlush();
    });
  return { acquire: tryAcquire, tryAcquire, release, close: () => socket.destroy() };
}
