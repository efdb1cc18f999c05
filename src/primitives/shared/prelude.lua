-- The start of every script that batch.lua ends.
-- include shared/header.lua
-- include shared/expiry.lua

-- A rule's parameters are its request's arguments, all as text, and then its keys. A boolean is '1'
-- or '0', and an absent value is ''. A rule in `receipt_rules` is called through `run_once`.
local rules, receipt_rules = {}, {}
-- A rule may set this to a function, which is called after the batch's last request.
local finish_batch
local is_sharded = ARGV[4] % (2 * SHARDED_FLAG) >= SHARDED_FLAG
local should_adopt = ARGV[4] % (2 * ADOPT_FLAG) >= ADOPT_FLAG

-- The server's time in milliseconds.
local function get_time()
  clock = clock or call('time')
  return clock[1] * 1000 + math.floor(clock[2] / 1000)
end

-- As `add_hash_tag` in keys.rs.
local function add_hash_tag(name)
  return string.find(name, '{', 1, true) and name or '{' .. name .. '}'
end

local function to_count(reply)
  return type(reply) == 'number' and reply or 0
end

-- Returns the number of receivers. Errors are ignored, so that a user who may not publish can release.
local function publish(channel, message)
  local receiver_count = to_count(try('publish', channel, message))
  if is_sharded then receiver_count = receiver_count + to_count(try('spublish', channel, message)) end
  return receiver_count
end

local function count_subscribers(channel, subcommand)
  return to_count(try('pubsub', subcommand or 'numsub', channel)[2])
end

-- The integer in a reply to GET: nil if there is no key, false if it has another value.
local function parse_integer(text)
  if not text then return nil end
  return type(text) == 'string' and string.find(text, '^%-?%d+$') ~= nil and tonumber(text)
end

local function get_integer(key)
  return parse_integer(try('get', key))
end

-- A server at `maxmemory` must still take permits back, and it checks only a script's first write.
local needs_allowed_write = ARGV[1] == 'add'

-- Makes an update that has no holder idempotent: stores the integer result of `rule(...)` in the
-- key `receipt`, and returns that to a resent request.
local function run_once(receipt, rule, ...)
  local stored_result = call('get', receipt)
  if stored_result then
    extend_ttl(receipt)
    return tonumber(stored_result) or {BUSY, 0, RETRY_BY_POLLING}
  end
  if needs_allowed_write then
    call('del', receipt)
    needs_allowed_write = false
  end
  local result = rule(...)
  if type(result) == 'number' then call('set', receipt, format_integer(result), 'px', ttl) end
  return result
end
