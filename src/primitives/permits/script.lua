-- Ownerless permits: `name` is the free count.
-- include shared/prelude.lua
-- include shared/marker.lua
-- include shared/permit_queue.lua

local MARKER_FIELD = 'permits'

local function mark_count(name, marker, count)
  create_marker(name, marker, MARKER_FIELD, format_integer(count))
end

-- Permits can have any count.
local function is_own_count()
  return true
end

-- include shared/counter.lua

-- `amount` may be negative. Returns the new count.
function receipt_rules.add(amount, name, marker, queue)
  local free_count = call('hget', marker, MARKER_FIELD) and try('incrby', name, amount)
  if type(free_count) ~= 'number' then
    local count, failure = read_count(name, marker)
    if failure then return failure end
    free_count = call('incrby', name, amount)
    if not count then mark_count(name, marker, free_count) end
  end
  if amount + 0 > 0 then wake_waiters(name, queue, free_count) end
  return free_count
end

local function acquire_or_wait(holder, count, waited, waiter, queue_mode, rank, name, marker, reservation, queue)
  local free_count, failure = read_count(name, marker)
  if failure then return failure end
  local is_allowed, walk = check_turn(holder, count, waited, waiter, queue_mode, rank, free_count or 0, name, reservation, queue)
  if not is_allowed then return continue_wait(waited, waiter, queue_mode, rank, walk, -1, queue) end
  finish_wait(waiter, walk, call('decrby', name, format_integer(count)), name, reservation, queue)
  return count
end

-- The receipt stores `count`, for `release`.
function rules.acquire(holder, count_text, waited, waiter, queue_mode, rank, receipt, name, marker, reservation, queue)
  local count = count_text + 0
  -- The fast path: not a resent request, and no waiter.
  if call('exists', receipt, reservation, queue) == 0 and call('hget', marker, MARKER_FIELD)
    and (tonumber(try('get', name)) or 0) >= count and type(try('decrby', name, count_text)) == 'number' then
    call('set', receipt, count_text, 'px', ttl)
    return count
  end
  return run_once(receipt, acquire_or_wait, holder, count, waited, waiter, queue_mode, rank, name, marker, reservation, queue)
end

-- Undoes the holder's acquire if it has run, and voids the receipt so that it cannot run later.
function rules.release(holder, waiter, receipt, name, marker, reservation, queue)
  local acquired_count = tonumber(call('get', receipt))
  -- A first write that a server at `maxmemory` allows.
  call('pexpire', receipt, ttl)
  call('set', receipt, 'void', 'px', ttl)
  if acquired_count then receipt_rules.add(format_integer(acquired_count), name, marker, queue) end
  cancel_wait(holder, waiter, name, reservation, queue)
  return 0
end

function receipt_rules.set(initial_count, name, marker, queue)
  local count, failure = read_count(name, marker)
  if failure or count then return failure or 0 end
  call('set', name, initial_count)
  mark_count(name, marker, initial_count + 0)
  wake_waiters(name, queue, initial_count + 0)
  return 1
end

function receipt_rules.drain(name, marker)
  local free_count, failure = read_count(name, marker)
  if failure or (free_count or 0) <= 0 then return failure or 0 end
  call('decrby', name, format_integer(free_count))
  return free_count
end

function receipt_rules.delete(name, marker)
  local count, failure = read_count(name, marker)
  if failure or not count then return failure or 0 end
  call('del', name, marker)
  return 1
end

-- include shared/batch.lua
