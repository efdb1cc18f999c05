// A Worker that refreshes an OAuth token once, however many requests find it stale.
// A refresh token often works only once, so two refreshes at a time would lose the session.
//
// Bindings: REDIS_URL, TOKEN_URL, API_URL and DB, a D1 database with one row in
// `tokens (access, refresh, expires)`. Workers KV is unsuitable: its reads may be stale.
import { env } from 'cloudflare:workers';
import { connect } from 'leasehold';

const locks = connect(env.REDIS_URL);

const readTokens = () => env.DB.prepare('SELECT * FROM tokens').first();
const isFresh = (tokens) => tokens.expires > Date.now() + 60_000;

async function getAccessToken() {
  const cached = await readTokens();
  if (isFresh(cached)) return cached.access;
  return locks.lock('oauth:refresh').run(async ({ signal }) => {
    // The previous holder may have refreshed the tokens already.
    const tokens = await readTokens();
    if (isFresh(tokens)) return tokens.access;
    const body = new URLSearchParams({
      grant_type: 'refresh_token',
      refresh_token: tokens.refresh,
    });
    const response = await fetch(env.TOKEN_URL, { method: 'POST', body, signal });
    if (!response.ok) throw new Error(`The refresh failed with status ${response.status}`);
    const next = await response.json();
    await env.DB.prepare('UPDATE tokens SET access = ?, refresh = ?, expires = ?')
      .bind(
        next.access_token,
        next.refresh_token ?? tokens.refresh,
        Date.now() + next.expires_in * 1000,
      )
      .run();
    return next.access_token;
  });
}

export default {
  async fetch() {
    return fetch(env.API_URL, { headers: { authorization: `Bearer ${await getAccessToken()}` } });
  },
};
