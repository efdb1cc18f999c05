// A job that every instance's cron starts, and that only one of them runs.
//
//   REDIS_URL=redis://localhost:6379 node cron.mjs "$(date -u +%F)"
import { connect } from 'leasehold';

const DAY_MS = 24 * 60 * 60 * 1000;
const date = process.argv[2];
const locks = connect(process.env.REDIS_URL);

// The name includes the date, and the lease outlasts the job. Otherwise an instance with a slow
// clock would acquire the lock after the release, and run the job again.
const lease = await locks.lock(`report:${date}`).tryAcquire();
if (lease === null) {
  console.log('skipped');
} else {
  try {
    await sendReport(date, lease.signal);
    await lease.extend(DAY_MS);
    lease.detach();
  } finally {
    // After a failure, this allows a retry. After `detach` it is a no-op.
    await lease.release();
  }
}

async function sendReport(day, signal) {
  signal.throwIfAborted();
  console.log(`sent the report for ${day}`);
}
