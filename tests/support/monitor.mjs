import { randomUUID } from 'node:crypto';
import { waitUntil } from './wait.mjs';

const ESCAPES = { n: '\n', r: '\r', t: '\t', a: '\x07', b: '\b' };

/** Records through MONITOR what `server` runs for the clients whose address `isClient` accepts. */
export async function startMonitor(server, isClient) {
  const entries = [];
  const connection = await server.connect((line) => entries.push(parseMonitorLine(line)));
  await connection.call('MONITOR');
  return {
    /** The commands since the last call, each an array of strings. */
    async takeCommands() {
      // MONITOR reports in order, so all earlier commands precede this marker.
      const marker = randomUUID();
      const findMarkerIndex = () => entries.findIndex(({ command }) => command[1] === marker);
      await server.call('ECHO', marker);
      await waitUntil(() => findMarkerIndex() >= 0);
      return entries
        .splice(0, findMarkerIndex() + 1)
        .filter(({ source }) => source !== 'lua' && isClient(source))
        .map(({ command }) => command);
    },
    stop: connection.close,
  };
}

function parseMonitorLine(line) {
  const [, source, quoted] = /^\S+ \[\d+ (.*?)\] (".*)$/.exec(line);
  const command = [...quoted.matchAll(/"((?:[^"\\]|\\.)*)"/g)].map(([, text]) => unquote(text));
  return { source, command };
}

function unquote(text) {
  const bytes = text.replace(/\\(?:x(..)|(.))/g, (_, hex, letter) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
  );
  return Buffer.from(bytes, 'latin1').toString();
}
