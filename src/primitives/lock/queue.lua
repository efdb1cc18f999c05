-- The wait queue of plain and fenced locks, whose capacity is 1.
-- include shared/queue.lua

-- One release in this many frees the lock although it could hand it over, so that clients that know
-- nothing of the queue get a chance. It is prime, as a server's microseconds may be coarse.
local HANDOVER_CYCLE = 17

-- Takes the lock if it is the caller's turn. `prepare_grant()` runs before the first write, and returns
-- the result: an integer, or a list that refuses the grant.
local function acquire_in_turn(holder, waiter, queue_mode, rank, name, queue, prepare_grant)
  local remaining = queue_mode == QUEUE_REFRESH and call('pttl', name) or -2
  local refreshed = remaining >= 0 and refresh_waiter(queue, waiter, queue_mode, rank, remaining)
  if refreshed then return refreshed end
  local channel, busy = get_channel(name), check_in_use(name)
  if busy and busy[1] ~= BUSY then return busy end
  -- A handover, or an earlier copy of this request, may have granted it already.
  local is_granted, walk = busy and busy[4] == holder, {is_empty = queue_mode == QUEUE_BYPASS}
  if not is_granted then is_granted, walk = has_turn(queue, channel, busy and 0 or 1, 1, waiter, queue_mode, rank) end
  if not is_granted then return join_queue(queue, waiter, queue_mode, rank, walk, busy) end
  local result = prepare_grant()
  if type(result) == 'number' then
    take_lock(name, holder, not busy)
    leave_queue(queue, channel, 0, waiter, walk)
  end
  return result
end

-- Grants a free lock to the head of its queue, for the head's whole ttl. So the head must have made a
-- request just now: if it dies, that costs no more than if it had died with an acquire in flight.
local function hand_over(name, queue, channel)
  local rows = try('zrange', queue, 0, 2, 'withscores')
  local index = rows[1] == YIELD_MEMBER and 3 or 1
  local head, rank = rows[index], tonumber(rows[index + 1] or 0)
  local holder, hold_ttl = string.match(head or '', '^(%x+:%d+) %d+ ([1-9]%d*)$')
  if not holder or rank % HANDOVER_CYCLE == 0 then return false end
  local timestamp = get_last_request_time(queue, head)
  if math.abs(get_time() - timestamp) > MAX_HANDOVER_DELAY then return false end
  -- A notice that has been sent is binding. PUBLISH's reply cannot decide, as it omits the receivers on
  -- other cluster nodes and on replicas.
  if count_subscribers(get_notice_channel(channel, head)) == 0 then return false end
  allocate_token()
  -- include lock/write_hold.lua
  if not notify_waiter(channel, head, string.format('%s %.0f %d %.0f', NOTICE_GRANTED, token, reserved_count, timestamp)) then
    call('hdel', name, holder)
    return false
  end
  remove_waiter(queue, head)
  -- The next waiter is told only if it must repeat its request for a handover, or if this hold may
  -- expire before its next heartbeat.
  local next_rank = tonumber(rows[index + 3] or SCORE_OFFSET)
  local max_rank = hold_ttl + 0 < WAITER_TTL and SCORE_OFFSET or (get_time() - MAX_HANDOVER_DELAY / 2) * 1000
  if next_rank < max_rank then notify_waiter(channel, rows[index + 2], NOTICE_NEXT) end
  return true
end

-- Also cancels a waiter, and follows up a release by HDEL that has found listeners.
function rules.release(holder, waiter, name, queue)
  local channel, was_held = get_channel(name), remove_field(name, holder)
  if was_held and ARGV[3] ~= '-1' and hand_over(name, queue, channel) then return 0 end
  if was_held then
    local walk = advance_queue(queue, channel, 1)
    if publish(channel, RELEASE_MESSAGE) > 0 then start_yield(queue, channel, walk) end
    return 0
  end
  local capacity = 1 - call('exists', name)
  local walk = cancel_waiter(queue, channel, capacity, waiter)
  if capacity > 0 then start_yield(queue, channel, walk) end
  return {NOT_HELD}
end

function rules.inspect(name, queue)
  return inspect_hash(name, count_waiters(queue, get_channel(name)))
end
