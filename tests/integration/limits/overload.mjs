// Fills a client to its limit of pending calls, and reports the results of further calls.
import { connect } from 'leasehold';

const MAX_PENDING_CALLS = 2_000_000;

const locks = connect(process.argv[2], { ttl: 600_000, wait: Infinity, timeout: 600_000 });
const lock = locks.lock('queue');
await lock.acquire();
const controller = new AbortController();
for (let callCount = 1; callCount < MAX_PENDING_CALLS - 1; callCount++) lock.acquire();
const abortedCall = lock.acquire({ signal: controller.signal }).catch((error) => error);

const { code, message } = await locks
  .lock('free')
  .acquire()
  .catch((error) => error);
controller.abort();
if ((await abortedCall) !== controller.signal.reason) throw await abortedCall;
const { held } = await locks.lock('free').acquire();
process.send({ rejection: { code, message }, accepted: held });
