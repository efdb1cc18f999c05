-- For keys that already exist.
local try = redis.pcall
-- `ttl` as a number. Commands are given the text, which is faster.
local ttl_ms = ttl + 0

-- Returns the key's new ttl. It never shortens it, so a stale request cannot undo a later one.
-- It always writes, so that the WAIT which follows on this connection covers the key.
local function extend_ttl(key)
  local remaining = call('pttl', key)
  if remaining > ttl_ms then
    call('pexpire', key, format_integer(remaining))
    return remaining
  end
  call('pexpire', key, ttl_ms > 0 and ttl or '1')
  return ttl_ms
end

-- The result of an acquire that finds `key` in use. `remaining` is its ttl and `holder` the reply to
-- HRANDFIELD, if they have been read.
local function get_busy_result(key, remaining, holder)
  remaining = remaining or call('pttl', key)
  if remaining == -1 then return {CONFLICT} end
  holder = holder or try('hrandfield', key)
  if type(holder) ~= 'string' then return {BUSY, remaining, RETRY_BY_POLLING} end
  return {BUSY, remaining, holder == MODE_FIELD and RETRY_BY_POLLING or RETRY_ON_MESSAGE, holder}
end
