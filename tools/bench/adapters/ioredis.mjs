import ioredis from 'ioredis';

export function parseAddress(url) {
  const { hostname, port } = new URL(url);
  return { host: hostname, port: Number(port) };
}

/** One ioredis client per independent server. */
export function connect({ topology, urls, ca, pipelined = false }) {
  const options = { enableAutoPipelining: pipelined };
  if (topology === 'cluster') return [new ioredis.Cluster(urls.map(parseAddress), options)];
  if (ca) options.tls = { ca };
  return urls.map((url) => new ioredis.Redis({ ...parseAddress(url), ...options }));
}

export function disconnect(clients) {
  for (const client of clients) client.disconnect();
}
