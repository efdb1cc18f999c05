// HTTP load over keep-alive connections, which takes far less CPU than `fetch` does.
import { Agent, get } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * Keeps `concurrency` GET requests in flight until `nextPath()` gives undefined, and passes each
 * body and its latency in milliseconds to `onResponse`. Rejects on any status but 200.
 */
export async function sendRequests(origin, { concurrency, nextPath, onResponse }) {
  const agent = new Agent({ keepAlive: true, maxFreeSockets: concurrency });
  async function sendInSequence() {
    for (let path = nextPath(); path !== undefined; path = nextPath()) {
      const start = performance.now();
      const response = await new Promise((resolve, reject) =>
        get(new URL(path, origin), { agent }, resolve).on('error', reject),
      );
      const body = await text(response);
      if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${body}`);
      onResponse(body, performance.now() - start);
    }
  }
  try {
    await Promise.all(Array.from({ length: concurrency }, sendInSequence));
  } finally {
    agent.destroy();
  }
}
