-- The start of every script. A call serves a batch of requests that have one rule and one ttl.
-- KEYS: the token counter unless ARGV[3] is -1, then each request's keys.
-- ARGV: rule, ttl, tokens to reserve, flags, request count, then each request's arguments.
-- Reply: the batch's token, the number of tokens reserved after it, then a result per request:
-- an integer, or a list that starts with one of the result codes in constants.rs.
local call, ttl, token, reserved_count, extra_token_count = redis.call, ARGV[2], 0, 0, 0

-- The reply to TIME, which is read once per call.
local clock

-- Leaves room for a batch's tokens below 2^53.
local MAX_TOKEN_COUNTER = 2 ^ 53 - 1024

-- Redis 7.2.0 to 7.2.4 pass a multiple of 1e8 to a command as "1e+8". Every computed integer
-- argument goes through this, except a score, which may have an exponent. Text is also faster.
local function format_integer(number)
  if number == 1 then return '1' end
  return number % 1e8 == 0 and string.format('%.0f', number) or number
end

-- Allocates the batch's token, and `extra_token_count` more for requests that share a name. Reserves
-- none while the counter leads the clock, so that the clock is a lower bound if the counter is lost.
-- Call it before a grant's first write, so that a server at `maxmemory` refuses the whole script.
local function allocate_token()
  if token > 0 then return end
  local last = tonumber(call('get', KEYS[1]) or 0)
  clock = clock or call('time')
  if not last or last % 1 ~= 0 or last >= MAX_TOKEN_COUNTER then error('WRONGTYPE ' .. KEYS[1] .. ' is no token counter') end
  local time = clock[1] * 1000000 + clock[2]
  token = last < time and time or last + 1
  if token - time < 1000 then reserved_count = ARGV[3] + 0 end
  call('set', KEYS[1], format_integer(token + reserved_count + extra_token_count))
end
