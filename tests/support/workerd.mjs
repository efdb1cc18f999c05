// A workerd process, without Miniflare: for old releases, and for measuring its CPU time.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { createTemporaryDirectory, spawnWithCleanup } from './cleanup.mjs';

function formatConfig(directory, options) {
  const { files, compatibilityDate, variables = {}, objects = {} } = options;
  const modules = files.map((file, index) => {
    const type = index === 0 ? 'esModule' : 'wasm';
    return `(name = "${basename(file)}", ${type} = embed "${relative(directory, file)}")`;
  });
  const bindings = [
    ...Object.entries(variables).map(([name, text]) => `(name = "${name}", text = "${text}")`),
    ...Object.entries(objects).map(
      ([name, className]) => `(name = "${name}", durableObjectNamespace = "${className}")`,
    ),
  ];
  const namespaces = Object.values(objects).map(
    (name) => `(className = "${name}", uniqueKey = "${name}", preventEviction = true)`,
  );
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
  services = [
    (name = "internet", network = (allow = ["local"])),
    (name = "main", worker = (
      modules = [${modules}],
      compatibilityDate = "${compatibilityDate}",
      bindings = [${bindings}],
      durableObjectNamespaces = [${namespaces}],
      durableObjectStorage = (inMemory = void),
    )),
  ],
);`;
}

/**
 * Serves `files`, a script and then its WebAssembly modules. `objects` maps bindings to Durable
 * Object classes. The Worker can reach only loopback.
 */
export async function startWorkerd(binary, options) {
  const directory = createTemporaryDirectory();
  const config = join(directory.path, 'config.capnp');
  writeFileSync(config, formatConfig(directory.path, options));
  const child = spawnWithCleanup(binary, ['serve', config, '--control-fd=3'], {
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  const worker = { pid: child.pid, log: '' };
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (worker.log += text));
  const closed = once(child, 'close');
  const [event] = await Promise.race([once(child.stdio[3], 'data'), closed.then(() => [])]);
  if (!event) throw new Error(`workerd did not start: ${worker.log}`);
  return Object.assign(worker, {
    url: new URL(`http://127.0.0.1:${JSON.parse(event).port}`),
    async stop() {
      child.kill('SIGKILL');
      await closed;
      directory.remove();
    },
  });
}
