-- A hash of the mode, the readers and the writer, and an expiring timeout key per read hold.
-- A reader's request has its `timeout_key`; for a writer that parameter is nil.
-- include shared/lock_hash.lua

local SAMPLE_SIZE, LARGE_SAMPLE_SIZE = 8, 130

local function get_timeout_key(name, reader, hold_index)
  return add_hash_tag(name) .. ':' .. reader .. READER_TIMEOUT_INFIX .. hold_index
end

local function get_mode(name)
  local mode = try('hget', name, MODE_FIELD)
  return (mode == 'read' or mode == 'write') and mode
end

-- During a slot migration, `timeout_key` may be missing only because it is on the other node.
-- Naming it together with the hash makes the server refuse the script in that case.
local function has_timeout_key(name, timeout_key)
  return call('exists', name, timeout_key) == 2
end

local function has_hold(name, holder, timeout_key)
  if not timeout_key then return try('hexists', name, holder .. WRITER_SUFFIX) == 1 end
  return try('hexists', name, holder) == 1 and has_timeout_key(name, timeout_key)
end

-- The longest ttl among the read holds of `field`, or nil if `field` is not a reader.
local function get_reader_ttl(name, field, hold_count)
  if field == MODE_FIELD or is_writer_field(field) then return nil end
  local max_ttl = 0
  for hold_index = 1, tonumber(hold_count) or 0 do
    local timeout_key = get_timeout_key(name, field, hold_index)
    if has_timeout_key(name, timeout_key) then max_ttl = math.max(max_ttl, call('pttl', timeout_key), 1) end
  end
  -- Redisson 3.52 renews the hash, but can fail to renew a live reader's timeout keys.
  if max_ttl == 0 and not string.find(field, '^%x+:%d+$') then return math.max(call('pttl', name), 1) end
  return max_ttl
end

-- Removes expired readers until a sample has a live one, so the cost does not grow with live readers.
-- Returns the longest ttl seen, its reader, and whether every reader was seen.
local function prune_readers(name, sample_size)
  local max_ttl, reader = 0, nil
  while true do
    local fields, has_removed = call('hrandfield', name, sample_size, 'withvalues'), false
    local is_complete = #fields < 2 * sample_size
    for index = 1, #fields, 2 do
      local reader_ttl = get_reader_ttl(name, fields[index], fields[index + 1])
      if reader_ttl == 0 then has_removed = call('hdel', name, fields[index]) end
      if reader_ttl and reader_ttl > max_ttl then max_ttl, reader = reader_ttl, fields[index] end
      if max_ttl > 0 and not is_complete then break end
    end
    if is_complete or max_ttl > 0 or not has_removed then return max_ttl, reader, is_complete end
  end
end

local function add_hold(name, holder, timeout_key)
  if not timeout_key then
    call('hset', name, MODE_FIELD, 'write', holder .. WRITER_SUFFIX, '1')
    return
  end
  call('set', timeout_key, '1', 'px', format_integer(math.max(call('pttl', timeout_key), ttl_ms, 1)))
  call('hsetnx', name, MODE_FIELD, 'read')
  call('hset', name, holder, '1')
end

local function extend_hold(name, timeout_key)
  local remaining = extend_ttl(name)
  return timeout_key and math.min(remaining, extend_ttl(timeout_key)) or remaining
end

-- Takes a lock that has no key.
local function create_hold(name, holder, timeout_key)
  if timeout_key then call('set', timeout_key, '1', 'px', ttl) end
  call('hset', name, MODE_FIELD, timeout_key and 'read' or 'write', timeout_key and holder or holder .. WRITER_SUFFIX, '1')
  call('pexpire', name, ttl)
end

-- The writer, or else any reader, which may have expired.
local function find_holder(name)
  local reader
  for _, field in ipairs(call('hrandfield', name, 3)) do
    if is_writer_field(field) then return string.sub(field, 1, -#WRITER_SUFFIX - 1) end
    if field ~= MODE_FIELD then reader = field end
  end
  return reader
end

-- Fits the hash of a lock that has no writer to its readers. Returns false if none is left.
local function trim_to_readers(name)
  local max_ttl, _, is_complete = prune_readers(name, SAMPLE_SIZE)
  -- The hash's ttl may come from a hold that has ended, and Java's writers would wait for all of it.
  if not is_complete and call('pttl', name) > 2 * max_ttl then
    max_ttl, _, is_complete = prune_readers(name, LARGE_SAMPLE_SIZE)
  end
  if max_ttl == 0 then
    call('del', name)
  elseif is_complete then
    call('pexpire', name, format_integer(max_ttl))
  end
  return max_ttl > 0
end
