// The ACL rules, as docs/topologies.md gives them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { mapConcurrently } from '../../support/server-group.mjs';

const DOCS_PAGE = readFileSync(new URL('../../../docs/topologies.md', import.meta.url), 'utf8');
export const PREFIX = 'app:';
export const PASSWORD = 'secret';
export const ALL_PERMISSIONS = ['on', `>${PASSWORD}`, '~*', '&*', '+@all'];

function extractArgs(pattern) {
  const [, text] =
    DOCS_PAGE.match(pattern) ?? assert.fail(`docs/topologies.md has no match for ${pattern}`);
  return text.replaceAll('\\|', '|').trim().split(/\s+/);
}

export const getRule = (user) => extractArgs(new RegExp(`^ACL SETUSER ${user} ([^\`]+)`, 'm'));
export const getAddition = (row) =>
  extractArgs(new RegExp(`^\\| ${row} \\| \`(\\+.+)\` \\|$`, 'm'));

export function getClusterAdditions(flavor) {
  const sharded = flavor === 'redis-6.2' ? [] : getAddition('Cluster, from Redis 7');
  return [...getAddition('Cluster'), ...sharded];
}

/** The commands that a rule allows, without their subcommands. */
export function getAllowedCommands(rule) {
  return rule.filter((arg) => arg.startsWith('+')).map((arg) => arg.slice(1).split('|')[0]);
}

/** Creates the user on every server. Resolves with its options for `connect`. */
export async function createUser(servers, username, rule) {
  await mapConcurrently(servers, (server) => server.call('ACL', 'SETUSER', username, ...rule));
  return { username, password: PASSWORD };
}

/** The group's target, for the sentinels' own restricted user. */
export async function restrictSentinels({ sentinels, target }) {
  await createUser(sentinels, 'sentinel', getRule('sentinel'));
  const formatUrl = ({ host, port }) => `redis://sentinel:${PASSWORD}@${host}:${port}`;
  return { ...target, sentinels: sentinels.map(formatUrl) };
}

/** Reads ACL LOG, which includes denials that a script or a fallback has hidden. */
export async function assertNothingDenied(servers) {
  assert.deepEqual(
    (await mapConcurrently(servers, (server) => server.call('ACL', 'LOG'))).flat(),
    [],
  );
}
