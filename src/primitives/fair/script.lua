-- An exclusive lock with Redisson's `queue` (a list) and `deadlines` (a sorted set). Java shifts those
-- deadlines, so the true deadlines of our waiters are in a third key, `alive`.
-- include shared/prelude.lua
-- include lock/rules.lua

-- How long `queue` and `deadlines` outlive `alive`.
local QUEUE_GRACE_PERIOD = 120000

-- A Java waiter that leaves subtracts its wait allowance, five minutes by default, from the deadlines
-- behind it. So a waiter of ours that is not the head has this margin in `deadlines`.
local JAVA_ALLOWANCE = 300000

-- A waiter whose entry is at most this old is not written again. Its second request follows at once, when
-- its subscription is confirmed.
local MIN_REFRESH_INTERVAL = 200

local function is_java_waiter(waiter)
  return string.find(waiter, '-', 1, true) ~= nil
end

-- A queue of only our waiters expires, as no later call may come to clear it. Java does not renew
-- that expiry, so it is removed if the last waiter is Java's or has a margin.
local function set_queue_ttl(queue, deadlines, alive)
  local tail = call('lindex', queue, -1)
  if not tail then return end
  local queue_ttl, deadline = math.max(call('pttl', alive), 0) + QUEUE_GRACE_PERIOD, call('zscore', alive, tail)
  local has_java_waiter = is_java_waiter(tail) or (deadline and deadline ~= call('zscore', deadlines, tail))
  for _, key in ipairs({queue, deadlines}) do
    if not has_java_waiter or type(try('persist', key)) == 'table' then call('pexpire', key, format_integer(queue_ttl)) end
  end
end

-- Removes the head. The tail stays the same, so the expiry changes only if Java has joined since it was set.
local function pop_head(head, queue, deadlines, alive)
  call('lpop', queue)
  call('zrem', deadlines, head)
  call('zrem', alive, head)
  if is_java_waiter(call('lindex', queue, -1) or '') then set_queue_ttl(queue, deadlines, alive) end
end

local function remove_waiter(waiter, queue, deadlines, alive)
  call('zrem', alive, waiter)
  if call('zrem', deadlines, waiter) == 0 then return end
  call('lrem', queue, 1, waiter)
  set_queue_ttl(queue, deadlines, alive)
end

-- Removes expired waiters from the front, except the optional `caller`, which is evidently alive.
-- Returns the head, its deadline unless it is `caller`, and whether it has changed.
local function prune_queue(queue, deadlines, alive, caller)
  local has_changed = false
  while true do
    local head = call('lindex', queue, 0)
    if not head or head == caller then return head end
    local deadline = tonumber(call('zscore', alive, head) or call('zscore', deadlines, head) or 0)
    if deadline > get_time() then return head, deadline, has_changed end
    pop_head(head, queue, deadlines, alive)
    has_changed = true
  end
end

local function notify_waiter(name, waiter)
  publish(get_channel(name) .. ':' .. waiter, RELEASE_MESSAGE)
end

local function notify_head(name, queue, deadlines, alive)
  local head = prune_queue(queue, deadlines, alive)
  if head then notify_waiter(name, head) end
end

-- By how much the score of `holder` in `deadlines` must exceed its true deadline, which was `old_deadline`.
local function get_margin(holder, old_deadline, queue, deadlines, alive)
  local java_deadline = old_deadline and tonumber(call('zscore', deadlines, holder))
  if java_deadline then
    return java_deadline > old_deadline and call('lindex', queue, 0) ~= holder and java_deadline - old_deadline or 0
  end
  local tail = call('lindex', queue, -1)
  if not tail then return 0 end
  return math.max((call('zscore', deadlines, tail) or 0) - (call('zscore', alive, tail) or get_time() - JAVA_ALLOWANCE), 0)
end

local function upsert_waiter(holder, queue, deadlines, alive)
  local deadline, old_deadline = get_time() + WAITER_TTL, tonumber(call('zscore', alive, holder))
  if old_deadline and math.abs(deadline - old_deadline) <= MIN_REFRESH_INTERVAL then return end
  local margin = get_margin(holder, old_deadline, queue, deadlines, alive)
  local length = call('zadd', deadlines, deadline + margin, holder) == 1 and call('rpush', queue, holder)
  call('zadd', alive, deadline, holder)
  -- `alive` overrides the scores in `deadlines`, so it must outlive them. The surplus saves most calls the update.
  local is_expiring = call('pttl', alive) <= WAITER_TTL + margin
  if is_expiring then
    call('pexpire', alive, format_integer(2 * WAITER_TTL + margin))
    -- Otherwise dead waiters would accumulate for as long as the lock is held.
    prune_queue(queue, deadlines, alive, holder)
  end
  if is_expiring or length == 1 or (length and margin > 0) then set_queue_ttl(queue, deadlines, alive) end
end

function rules.acquire(holder, will_wait, name, queue, deadlines, alive)
  local busy = check_in_use(name)
  if not busy then
    local head, deadline, is_new_head = prune_queue(queue, deadlines, alive, holder)
    if not head or head == holder then
      allocate_token()
      if head then pop_head(head, queue, deadlines, alive) end
      take_lock(name, holder, true)
      return 0
    end
    if is_new_head then notify_waiter(name, head) end
    busy = {BUSY, deadline - get_time(), RETRY_ON_MESSAGE, head}
  elseif busy[4] == holder then
    allocate_token()
    remove_waiter(holder, queue, deadlines, alive)
    take_lock(name, holder, false)
    return 0
  end
  if busy[1] ~= BUSY or will_wait == '0' then return busy end
  upsert_waiter(holder, queue, deadlines, alive)
  -- The list is the order, so the rank is unused. Java may wake any waiter next, so each acts as the head.
  return {QUEUED, busy[2], busy[3], busy[4] or '', 1, get_time(), 1}
end

function rules.release(holder, name, queue, deadlines, alive)
  local was_held = remove_field(name, holder)
  local was_head = not was_held and call('lindex', queue, 0) == holder
  if not was_held then remove_waiter(holder, queue, deadlines, alive) end
  if was_held or (was_head and call('exists', name) == 0) then notify_head(name, queue, deadlines, alive) end
  return was_held and 0 or {NOT_HELD}
end

function rules.inspect(name, queue)
  return inspect_hash(name, call('llen', queue))
end

function receipt_rules.force_release(placeholder_ttl, name, queue, deadlines, alive)
  local result = revoke_hash(name, placeholder_ttl)
  if result == 1 then notify_head(name, queue, deadlines, alive) end
  return result
end

-- include shared/batch.lua
