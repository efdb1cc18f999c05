// Bugs that the simulation must catch: [name, file under src/, the code, its replacement].
export const BUGS = [
  [
    'no owner check on release',
    'locks/fair.lua',
    'local held = remove_field(name, holder)',
    "local held = call('del', name) == 1",
  ],
  [
    'no owner check on renewal',
    'locks/exclusive.lua',
    'return holds(name, holder) and prolong(name) or {GONE}',
    "return call('exists', name) == 1 and prolong(name) or {GONE}",
  ],
  [
    'a resent acquire that does not write, so WAIT on its new connection covers nothing',
    'locks/lock.lua',
    "if call('exists', name) == 0 or try('hexists', name, holder) == 1 then",
    `if try('hexists', name, holder) == 1 then
      token, reply[i + 1] = tonumber(call('get', keys[1])), 0
    elseif call('exists', name) == 0 then`,
  ],
  [
    'a writer that ignores readers',
    'locks/read_write.lua',
    'if longest > 0 then return {BUSY,',
    'if longest < 0 then return {BUSY,',
  ],
  ['expired permits not returned', 'locks/semaphore.lua', 'give_back(name, freed)', 'freed = 0'],
  [
    'a renewal that changes no score, so WAIT covers nothing',
    'locks/permit_sets.lua',
    'math.max(expiry + 1, now() + term)',
    'math.max(expiry, now() + term)',
  ],
  [
    'one token for all the readers of a batch',
    'locks/reply.rs',
    'token.saturating_add(index as i64)',
    '*token',
  ],
  [
    'no idempotency key, so a resent change counts twice',
    'locks/helpers.lua',
    'if earlier then',
    'if false then',
  ],
  [
    'tokens not floored by the clock',
    'locks/common.lua',
    'last < time and time or last + 1',
    'math.max(last + 1, time - time % 1e9)',
  ],
  [
    'a forced release that leaves no placeholder',
    'locks/revoke.lua',
    'math.max(math.min(left, timeout), 1)',
    '1',
  ],
  [
    'a forced release that notifies no holder',
    'locks/notify.lua',
    "'redisson_lock__channel:leasehold:'",
    "'redisson_lock__channel:nobody:'",
  ],
  [
    'a lost latch treated as open',
    'engine/latch.rs',
    'status.time >= self.round_start.max(1)',
    'status.time >= self.round_start.min(0)',
  ],
  ['a lease counted from the reply', 'engine/attempt.rs', 'Term::new(done.sent,', 'Term::new(now,'],
  [
    'no margin for clock drift',
    'lease/mod.rs',
    'let margin = 2 + life / 100 + (life / 10).min(50);',
    'let margin = 0;',
  ],
  [
    'a local permit lost on cancel',
    'engine/records.rs',
    'self.set_phase(id, Phase::Lapsed);\n        self.open_gate(id);',
    'if !matches!(self.holds[id].phase, Phase::Abandoned) { self.set_phase(id, Phase::Lapsed); self.open_gate(id); }\n        self.set_phase(id, Phase::Lapsed);',
  ],
  [
    'a cancelled acquire that succeeds is kept',
    'engine/withdraw.rs',
    'Outcome::Granted { .. } | Outcome::Done(_) => true,',
    'Outcome::Granted { .. } | Outcome::Done(_) => false,',
  ],
  [
    'a handover that keeps the token',
    'engine/release.rs',
    'token: tenure.token + 1',
    'token: tenure.token',
  ],
  [
    'a resent release reported as a loss',
    'engine/release.rs',
    '!done.unsure && !ended_naturally',
    '!ended_naturally',
  ],
  [
    'a short WAIT treated as success',
    'link/confirm.rs',
    'on_disk && acknowledged >= required &&',
    'on_disk &&',
  ],
  [
    'no restart guard after a restart',
    'link/restart.rs',
    '(pause > 0).then(',
    '(pause > 1 << 40).then(',
  ],
  [
    'no restart guard in a new client',
    'link/restart.rs',
    'startup_delay.max(loss_delay)',
    'startup_delay.min(0) + loss_delay',
  ],
  [
    "a quorum's token not written back",
    'topology/ballot.rs',
    'if own + u64::from(spare) >= token',
    'if own + u64::from(spare) > 0',
  ],
  [
    'half of a quorum treated as a majority',
    'topology/quorum.rs',
    'self.members.len() / 2 + 1',
    'self.members.len().div_ceil(2)',
  ],
  [
    'a timer that is not cleared once due',
    'link/pool.rs',
    'if retry_at > 0 => earliest',
    'if retry_at < u64::MAX => earliest',
  ],
];
