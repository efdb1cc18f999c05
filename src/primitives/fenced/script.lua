-- An exclusive lock whose token also exceeds Redisson's counter for its name.
-- include shared/prelude.lua
-- include lock/rules.lua
-- include lock/queue.lua

-- Redisson's counter raises the shared one only if it leads by less than this many microseconds.
-- Otherwise one name would move the tokens of all names ahead of the clock.
local MAX_COUNTER_LEAD = 1000000

-- A grant's result is its token.
function rules.acquire(holder, waiter, queue_mode, rank, name, counter, queue)
  return acquire_in_turn(holder, waiter, queue_mode, rank, name, queue, function()
    local last_token = get_integer(counter)
    if last_token == false or (last_token or 0) >= MAX_TOKEN_COUNTER then return {CONFLICT} end
    allocate_token()
    local own_token = math.max(token, (last_token or 0) + 1)
    if own_token > token and own_token - token < MAX_COUNTER_LEAD then raise_token_counter(own_token) end
    call('set', counter, format_integer(own_token), 'keepttl')
    return own_token
  end)
end

-- include shared/batch.lua
