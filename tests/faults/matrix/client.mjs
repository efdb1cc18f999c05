// A process that runs commands with one library, and reports timestamped events.
import { setTimeout as sleep } from 'node:timers/promises';
import { readClock } from '../clock.mjs';
import { LIBRARIES } from './libraries.mjs';

const [library, url, clientCount] = process.argv.slice(2);
const HOLD_MS = 20;

const sendReport = (type, details) => process.send({ type, timestamp: readClock(), ...details });
const serializeError = (error) => ({ code: error.code, name: error.name, message: error.message });
const onLost = () => sendReport('lossReported');
process.on('uncaughtExceptionMonitor', () => sendReport('crashed'));

const warmUp = async (acquire) => (await acquire('warm-up', { onLost })).release();

const clients = [];
while (clients.length < clientCount) {
  const acquire = await LIBRARIES[library](url);
  // Connects the client and loads its scripts.
  await warmUp(acquire);
  clients.push(acquire);
}

let hold;

const COMMANDS = {
  async acquire({ name = 'lock', wait, abortAfterMs, retry }) {
    const signal = abortAfterMs && AbortSignal.timeout(abortAfterMs);
    for (;;) {
      try {
        hold = await clients[0](name, { wait, signal, onLost });
        return sendReport('granted', { token: hold.token });
      } catch (error) {
        sendReport('acquireFailed', serializeError(error));
        if (!retry) return;
        await sleep(50);
      }
    }
  },

  warmUp: () => warmUp(clients[0]).then(() => sendReport('warmedUp')),

  release() {
    sendReport('releasing');
    return hold.release().then(
      () => sendReport('released'),
      (error) => sendReport('releaseFailed', serializeError(error)),
    );
  },

  /** Blocks the event loop for `ms`, or stops until SIGCONT, then checks or releases its lock. */
  freeze({ ms, thenRelease }) {
    if (ms) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    else process.kill(process.pid, 'SIGSTOP');
    if (thenRelease) return COMMANDS.release();
    sendReport('resumed', { isHeld: hold.isHeld() });
  },

  /** Starts the clients 10 ms apart. Each acquires once, or repeatedly for `duration` ms. */
  async contend({ duration = 0 }) {
    const endTime = readClock() + duration;
    const calls = [];
    async function runClient(acquire, clientIndex) {
      do {
        const requestedAt = readClock();
        const held = await acquire('lock', { onLost }).catch(() => undefined);
        calls.push({ clientIndex, requestedAt, endedAt: readClock(), granted: held !== undefined });
        if (!held) continue;
        await sleep(HOLD_MS);
        await held.release();
      } while (readClock() < endTime);
    }
    const clientRuns = [];
    for (const [clientIndex, acquire] of clients.entries()) {
      clientRuns.push(runClient(acquire, clientIndex));
      await sleep(10);
    }
    sendReport('contentionStarted');
    await Promise.all(clientRuns);
    sendReport('contentionEnded', { calls, endTime });
  },
};

process.on('message', (command) => COMMANDS[command.type](command));
sendReport('ready');
