// A store that rejects the write of a holder that was paused for longer than its lease.
//
//   REDIS_URL=redis://localhost:6379 node fencing.mjs
import { connect } from 'leasehold';

// In SQL: UPDATE documents SET text = $1, token = $2 WHERE id = $3 AND token <= $2
const store = {
  token: 0,
  text: '',
  write(text, token) {
    if (token < this.token) return 'rejected';
    Object.assign(this, { text, token });
    return 'accepted';
  },
};

const [alice, bob] = [connect(process.env.REDIS_URL), connect(process.env.REDIS_URL)];

// Alice stops renewing, as she would in a long garbage collection or a frozen container.
const paused = await alice.lock('document').acquire({ ttl: 2_000, renew: false });

await bob.lock('document').run(({ token }) => console.log('Bob:', store.write('new', token)));

// Alice resumes after her last check of `paused.held`, so only the store can reject the write.
console.log('Alice:', store.write('stale', paused.token));
console.log('Stored:', store.text);
