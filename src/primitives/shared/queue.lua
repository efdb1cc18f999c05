-- The waiters for one name, in order of arrival. A name has a capacity, and each waiter has a cost.
-- The sorted set `queue` has these members, by increasing score:
--   YIELD_MEMBER                         when the name was last left to other libraries' clients
--   "<holder> <cost> <handover ttl>"     a waiter that has been woken: its rank - SCORE_OFFSET
--   "<holder> <cost> <handover ttl>"     any other waiter: its rank, which is its arrival in microseconds
--   "@" .. waiter                        the time of the waiter's last request + SCORE_OFFSET
-- If the server refuses the queue's commands, it is treated as empty and callers wait on the channel.
local SCORE_OFFSET, YIELD_MEMBER = 2 ^ 52, 'yield'

-- While another library's client listens, a free name is left to it for YIELD_TIME in each YIELD_INTERVAL.
local YIELD_TIME, YIELD_INTERVAL = 200, 1000

-- Bounds on the work of one call: members read by the first ZRANGE, and by all of them.
local FIRST_PAGE_SIZE, MAX_READ_COUNT = 4, 256

-- Orders the waiters that one call adds.
local added_count = 0

-- nil for an error reply, which is a table.
local function to_number(reply)
  return type(reply) ~= 'table' and tonumber(reply) or nil
end

local function format_score(score)
  return string.format('%.0f', score)
end

-- As `try`, but raises the error of a demoted primary, so that the client looks for the new one.
local function try_write(...)
  local reply = try(...)
  return type(reply) == 'table' and string.find(reply.err, 'READONLY') and call(...) or reply
end

local function remove_waiter(queue, waiter)
  return to_count(try_write('zrem', queue, waiter, '@' .. waiter)) > 0
end

local function get_notice_channel(channel, waiter)
  return channel .. OWN_CHANNEL_SUFFIX .. ':' .. string.match(waiter, '^%x+')
end

-- Returns the number of receivers on this server, or nil if the message could not be sent.
local function notify_waiter(channel, waiter, notice)
  return to_number(try('publish', get_notice_channel(channel, waiter), string.match(waiter, ':(%d+)') .. ' ' .. notice))
end

local function get_last_request_time(queue, waiter)
  return (to_number(try('zscore', queue, '@' .. waiter)) or 0) - SCORE_OFFSET
end

-- The time until `waiter` expires. Removes an expired one, which rejoins if it is only slow, and returns
-- nil and whether the server allowed that.
local function check_waiter(queue, channel, waiter)
  local remaining = get_last_request_time(queue, waiter) + WAITER_TTL - get_time()
  if remaining > 0 then return remaining end
  local is_removed = remove_waiter(queue, waiter)
  notify_waiter(channel, waiter, NOTICE_WAKE)
  return nil, is_removed
end

-- The subscribers to `channel` that do not use the queue.
local function count_other_listeners(channel)
  local function count(subcommand)
    local reply = try('pubsub', subcommand, channel, channel .. OWN_CHANNEL_SUFFIX)
    return to_count(reply[2]) - to_count(reply[4])
  end
  return math.max(count('numsub'), is_sharded and count('shardnumsub') or 0, 0)
end

local function count_waiters(queue, channel)
  return to_count(try('zcount', queue, format_score(-SCORE_OFFSET), format_score(SCORE_OFFSET))) + count_other_listeners(channel)
end

-- Walks the queue from its head, and wakes each waiter that fits in what is left of `capacity`. It stops
-- at the first that does not fit, or at `caller`, which has `caller_rank` or else comes last. Returns:
--   capacity     what is left after the waiters that have been woken, by this call or an earlier one
--   woken        those waiters
--   blocker      the waiter that does not fit; true if the walk was cut short
--   remaining    the time until the first of the waiters that it has checked expires
--   yield_start  from YIELD_MEMBER
--   is_empty     whether the queue has no member
local function walk_queue(queue, channel, capacity, caller, caller_rank)
  local walk, updates = {woken = {}}, {}
  local offset, page_size, read_count, is_done = 0, FIRST_PAGE_SIZE, 0, false
  while not is_done do
    local rows = try('zrange', queue, offset, offset + page_size - 1, 'withscores')
    walk.is_empty = read_count == 0 and #rows == 0
    for index = 1, #rows, 2 do
      local waiter, score = rows[index], rows[index + 1] + 0
      local cost, is_kept = tonumber(string.match(waiter, '^%x+:%d+ (%d+)')), true
      if waiter == YIELD_MEMBER then
        walk.yield_start = -score - SCORE_OFFSET
      elseif not cost or waiter == caller or (caller_rank and score > caller_rank) then
        is_done = true
      elseif score < 0 then
        capacity, walk.woken[#walk.woken + 1] = capacity - cost, waiter
      else
        -- With no capacity left, only a caller that has waited a while looks for a dead head to replace.
        local remaining = (capacity <= 0 and not caller_rank) or check_waiter(queue, channel, waiter)
        if not remaining then
          is_kept = false
        elseif cost > capacity then
          walk.blocker, is_done = waiter, true
        elseif caller and capacity > 1 and walk.yield_start and get_time() < walk.yield_start + YIELD_TIME then
          -- It has a timer for the end of the yield. Otherwise each refusal would wake all the waiters ahead.
          capacity = capacity - cost
        elseif notify_waiter(channel, waiter, NOTICE_WAKE) == 0 then
          is_kept = false
          remove_waiter(queue, waiter)
        else
          capacity, updates[#updates + 1], updates[#updates + 2] = capacity - cost, format_score(score - SCORE_OFFSET), waiter
        end
        if is_kept and remaining ~= true then walk.remaining = math.min(walk.remaining or remaining, remaining) end
      end
      if is_done then break end
      if is_kept then offset = offset + 1 end
    end
    read_count = read_count + page_size
    is_done = is_done or #rows < 2 * page_size
    if not is_done and read_count >= MAX_READ_COUNT then walk.blocker, walk.remaining, is_done = true, 1, true end
    page_size = read_count
  end
  if #updates > 0 then try('zadd', queue, unpack(updates)) end
  walk.capacity = capacity
  return walk
end

-- Wakes the waiters that fit in `capacity`. With `has_new_head`, also tells the first that does not.
local function advance_queue(queue, channel, capacity, has_new_head)
  local walk = walk_queue(queue, channel, capacity)
  if has_new_head and type(walk.blocker) == 'string' then notify_waiter(channel, walk.blocker, NOTICE_NEXT) end
  return walk
end

-- Removes a waiter that has been cancelled, and lets those behind it move up.
local function cancel_waiter(queue, channel, capacity, waiter)
  local was_head = not walk_queue(queue, channel, 0, waiter).blocker
  local was_queued = remove_waiter(queue, waiter)
  local walk = walk_queue(queue, channel, capacity)
  -- The new head must listen on the name's channel, as the holder may not know of the queue.
  if was_queued and was_head and type(walk.blocker) == 'string' then notify_waiter(channel, walk.blocker, NOTICE_WAKE) end
  return walk
end

-- Starts to leave a free name to other libraries' clients, if one listens and its last turn is old enough.
local function start_yield(queue, channel, walk)
  if get_time() < (walk.yield_start or 0) + YIELD_INTERVAL or count_other_listeners(channel) == 0 then return end
  if type(try('zadd', queue, format_score(-SCORE_OFFSET - get_time()), YIELD_MEMBER)) ~= 'number' then return end
  if call('pttl', queue) < YIELD_INTERVAL then call('pexpire', queue, YIELD_INTERVAL) end
end

-- Writes a waiter's two members. Returns its rank and how many are new, or nil if the server refuses.
local function upsert_waiter(queue, waiter, rank)
  local time = get_time()
  if rank == '0' then
    rank, added_count = format_score(clock[1] * 1000000 + clock[2] + added_count), added_count + 1
  end
  local new_count = to_number(try_write('zadd', queue, rank, waiter, format_score(SCORE_OFFSET + time), '@' .. waiter))
  if not new_count then return nil end
  return rank + 0, new_count
end

-- It covers the refreshes that follow a join within WAITER_TTL.
local function set_queue_expiry(queue)
  call('pexpire', queue, 2 * WAITER_TTL)
end

-- The short path for a waiter that cannot be granted now. Returns nil unless it was still in the queue.
local function refresh_waiter(queue, waiter, queue_mode, rank, remaining)
  if queue_mode ~= QUEUE_REFRESH then return nil end
  local stored_rank, new_count = upsert_waiter(queue, waiter, rank)
  if new_count == 0 then return {QUEUED, remaining, RETRY_ON_MESSAGE, '', stored_rank, get_time(), -1} end
  if new_count then set_queue_expiry(queue) end
end

-- Whether the caller may take `cost` of `capacity` now. The second result is for `leave_queue` if so,
-- and for `join_queue` if not.
local function has_turn(queue, channel, capacity, cost, waiter, queue_mode, rank)
  if queue_mode == QUEUE_BYPASS then return cost <= capacity, {is_empty = true} end
  local walk
  -- Bounded, as an expired waiter stays in the queue if the server refuses writes.
  for _ = 1, 3 do
    walk = walk_queue(queue, channel, capacity, waiter, rank ~= '0' and rank + 0)
    local has_removed = false
    -- Only if they are what stands in the way is it worth checking that the woken waiters are alive.
    for _, other in ipairs(cost <= capacity and (walk.blocker or cost > walk.capacity) and walk.woken or {}) do
      local remaining, is_removed = check_waiter(queue, channel, other)
      has_removed = has_removed or is_removed
      walk.remaining = remaining and math.min(walk.remaining or remaining, remaining) or walk.remaining
    end
    if not has_removed then break end
  end
  if walk.blocker or cost > walk.capacity then return false, walk end
  local yield_remaining = walk.yield_start and walk.yield_start + YIELD_TIME - get_time() or 0
  local may_yield = queue_mode == QUEUE_JOIN_OR_YIELD or queue_mode == QUEUE_REFRESH
  if may_yield and yield_remaining > 0 and count_other_listeners(channel) > 0 then
    walk.remaining = math.min(yield_remaining, YIELD_TIME)
    return false, walk
  end
  return true, walk
end

-- Completes a grant that has left `capacity`.
local function leave_queue(queue, channel, capacity, waiter, walk)
  if not walk.is_empty then advance_queue(queue, channel, capacity, remove_waiter(queue, waiter)) end
end

-- The result for a caller that must wait. `busy` is the result if there were no queue, or nil for a grant.
local function join_queue(queue, waiter, queue_mode, rank, walk, busy)
  busy = busy or {BUSY, -1, RETRY_ON_MESSAGE}
  if walk.remaining and (busy[2] < 0 or walk.remaining < busy[2]) then busy[2] = walk.remaining end
  local stored_rank = queue_mode ~= QUEUE_BYPASS and queue_mode ~= QUEUE_RESOLVE and upsert_waiter(queue, waiter, rank)
  if stored_rank then
    set_queue_expiry(queue)
    return {QUEUED, busy[2], busy[3], busy[4] or '', stored_rank, get_time(), walk.blocker and 0 or 1}
  end
  if queue_mode == QUEUE_RESOLVE and walk.blocker then busy[3] = RETRY_IN_QUEUE end
  return busy
end
