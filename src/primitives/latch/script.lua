-- A count-down latch: `name` is the count. The marker has the last count that we wrote, and `since`,
-- the time at which the count was set.
-- A latch at zero has no key, and neither has a lost one. The key `status` distinguishes them: it has
-- the time at which we opened the latch, or minus the `since` that a waiter saw. Times are microseconds.
-- include shared/prelude.lua
-- include shared/marker.lua

local MARKER_FIELD = 'latch'

local function get_channel(name)
  return LATCH_CHANNEL_PREFIX .. '{' .. name .. '}'
end

local function get_microseconds()
  local clock = call('time')
  return string.format('%.0f', clock[1] * 1000000 + clock[2])
end

local function mark_count(name, marker, count)
  create_marker(name, marker, MARKER_FIELD, format_integer(count))
  call('hset', marker, 'since', get_microseconds())
end

-- A latch only counts down, so an integer outside this range has replaced ours.
local function is_own_count(count, marked_count)
  return count > 0 and count <= marked_count + 0
end

-- include shared/counter.lua

local function open_latch(name, marker, status)
  call('del', name, marker)
  call('set', status, get_microseconds(), 'px', ttl)
  publish(get_channel(name), '0')
end

function receipt_rules.set(initial_count, name, marker, status)
  local count, failure = read_count(name, marker)
  if failure or count then return failure or 0 end
  call('set', name, initial_count)
  mark_count(name, marker, initial_count + 0)
  call('del', status)
  publish(get_channel(name), '1')
  return 1
end

-- Adds -1, and returns the new count.
function receipt_rules.add(name, marker, status)
  local count, failure = read_count(name, marker)
  if failure or not count then return failure or 0 end
  if count > 1 then
    call('hset', marker, MARKER_FIELD, format_integer(count - 1))
    return call('decrby', name, 1)
  end
  open_latch(name, marker, status)
  return 0
end

function receipt_rules.delete(name, marker, status)
  local count, failure = read_count(name, marker)
  if failure or not count then return failure or 0 end
  open_latch(name, marker, status)
  return 1
end

local function has_evicted_keys()
  local stats = try('info', 'stats')
  return type(stats) == 'string' and string.find(stats, 'evicted_keys:[1-9]')
end

-- An integer result is an `AbsenceStatus`: twice its time, plus 1 unless it is completed.
-- A busy result has `since` as its last element.
function rules.wait(name, marker, status)
  local count, failure = read_count(name, marker)
  if count == false then return failure end
  if not count then
    local time = get_integer(status) or 0
    if time >= 0 then return 2 * time end
    return has_evicted_keys() and 0 or 1 - 2 * time
  end
  if count <= 0 then return 2 * get_microseconds() end
  local since = call('hget', marker, 'since') or get_microseconds()
  -- A server at `maxmemory` refuses this write, and callers must still be able to wait.
  try('set', status, '-' .. since, 'px', ttl)
  return {BUSY, -1, RETRY_ON_MESSAGE, since}
end

-- include shared/batch.lua
