import { createClient, createCluster } from 'redis';
import {
  createLock,
  createRedlock,
  LockAcquisitionError,
  NodeRedisAdapter,
} from 'redlock-universal';

function createClients({ topology, urls, ca, usesDefaultOptions }) {
  // node-redis is faster without its per-command timeout.
  const tuning = usesDefaultOptions ? {} : { commandOptions: { timeout: undefined } };
  if (topology === 'cluster')
    return [createCluster({ rootNodes: urls.map((url) => ({ url })), ...tuning })];
  return urls.map((url) =>
    createClient({ url, ...(ca && { socket: { tls: true, ca } }), ...tuning }),
  );
}

export async function open(spec) {
  const { ttl, retryDelay } = spec;
  const performance = spec.usesDefaultOptions ? undefined : 'lean';
  const clients = await Promise.all(createClients(spec).map((client) => client.connect()));
  const adapters = clients.map((client) => new NodeRedisAdapter(client));
  const acquireLock = async (key, retryAttempts) => {
    const lock =
      spec.topology === 'quorum'
        ? createRedlock({ adapters, key, ttl, retryAttempts, retryDelay })
        : createLock({
            adapter: adapters[0],
            key,
            ttl,
            retryAttempts,
            retryDelay,
            performance,
          });
    return { lock, handle: await lock.acquire() };
  };
  const mapBusyToNull = (error) =>
    error instanceof LockAcquisitionError ? null : Promise.reject(error);
  return {
    acquire: (name) => acquireLock(name, 3000),
    tryAcquire: (name) => acquireLock(name, 0).catch(mapBusyToNull),
    release: ({ lock, handle }) => lock.release(handle),
    close: () => Promise.all(clients.map((client) => client.destroy())),
  };
}
