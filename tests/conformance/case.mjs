export const SERVER = 'server';
export const NON_QUORUM = 'nonQuorum';

// Long enough that a loaded machine is not mistaken for a dead server.
const DEFAULT_OPTIONS = {
  ttl: 60_000,
  timeout: 20_000,
  connectTimeout: 20_000,
  replicaTimeout: 15_000,
};

/**
 * Defines a case. `body` gets `locks` and `otherClient`, two clients of the same locks (the same
 * client on `memory:`), and `openClient(options)` for more.
 */
export function defineCase(name, requirements, body) {
  async function run({ connect, target, options }) {
    const prefix = `${crypto.randomUUID()}:`;
    const clients = [];
    function openClient(overrides) {
      clients.push(connect(target, { ...DEFAULT_OPTIONS, prefix, ...options, ...overrides }));
      return clients.at(-1);
    }
    const locks = openClient();
    try {
      await body({
        locks,
        otherClient: target === 'memory:' ? locks : openClient(),
        openClient,
        prefix,
      });
    } finally {
      await Promise.all(clients.map((client) => client.close()));
    }
  }
  return { name, requirements, run };
}
