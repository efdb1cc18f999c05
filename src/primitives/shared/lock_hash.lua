-- A lock stored as a hash with a field per holder: exclusive and read-write locks.
-- include shared/notify.lua

-- Our holder ids start with 16 hex digits, and Redisson's with a UUID.
local HOLDER_PATTERN = '^' .. string.rep('[%x%-]', 16) .. '.*:'

-- The maximum number of fields that one request reads.
local MAX_FIELD_COUNT = 250

local function is_writer_field(field)
  return string.sub(field, -#WRITER_SUFFIX) == WRITER_SUFFIX
end

-- Returns whether `field` existed. Ignores WRONGTYPE, and raises any other error.
local function remove_field(name, field)
  local removed = try('hdel', name, field)
  if type(removed) == 'table' and not string.find(removed.err, 'WRONGTYPE') then call('hdel', name, field) end
  return removed == 1
end

-- A flat list of holders and their hold counts, or nil if `name` is not a lock. The second result is
-- false if the list is only a sample.
local function list_holders(name)
  local fields = try('hrandfield', name, MAX_FIELD_COUNT, 'withvalues')
  if fields.err or call('pttl', name) == -1 then return nil end
  local is_complete = #fields < 2 * MAX_FIELD_COUNT
  if is_complete then fields = call('hgetall', name) end
  local holders = {}
  for index = 1, #fields, 2 do
    local field, hold_count = fields[index], fields[index + 1]
    if field ~= MODE_FIELD then
      if not (string.find(field, HOLDER_PATTERN) and string.find(hold_count, '^%d+$')) then return nil end
      holders[#holders + 1], holders[#holders + 2] = field, tonumber(hold_count)
    end
  end
  return holders, is_complete
end

local function inspect_hash(name, waiter_count)
  local holders, remaining = list_holders(name), call('pttl', name)
  if remaining == -1 then return {CONFLICT} end
  return {REPORT, remaining, waiter_count, holders or {'', 1}}
end

-- Raises the token counter to `min_token`, which comes from a quorum or from Redisson's counter.
local function raise_token_counter(min_token)
  if tonumber(call('get', KEYS[1]) or 0) < min_token then call('set', KEYS[1], format_integer(min_token)) end
end

-- A forced release renames each hold to a placeholder, which blocks the name until the holder
-- releases it or it expires.
local function is_placeholder(field)
  return (tonumber(string.match(field, ':(%d+)')) or 0) >= PLACEHOLDER_BASE
end

-- As `Holder::to_placeholder`. Another library's holder never releases its placeholder, so `index`
-- replaces its serial.
local function get_placeholder(field, index)
  local client, serial = string.match(field, '^(%x+):(%d+)')
  local suffix = is_writer_field(field) and WRITER_SUFFIX or ''
  return string.format('%s:%.0f', client or string.rep('0', 16), PLACEHOLDER_BASE + (serial or index) % 2 ^ 32) .. suffix
end

-- Renames the holds to placeholders, which expire within `placeholder_ttl`. The optional
-- `prepare_rename(field, placeholder, hash_ttl)` returns false for a hold that has expired.
local function revoke_hash(name, placeholder_ttl, prepare_rename)
  local holders, is_complete = list_holders(name)
  if not holders then return {CONFLICT} end
  local remaining = call('pttl', name)
  if remaining < 0 then return 0 end
  local hash_ttl = math.max(math.min(remaining, placeholder_ttl + 0), 1)
  notify_holders(name)
  -- A first write that a server at `maxmemory` allows.
  call('hdel', name, '-')
  if not is_complete then
    -- Too many readers to rename: one writer's placeholder replaces them all.
    if type(try('unlink', name)) == 'table' then call('del', name) end
    call('hset', name, MODE_FIELD, 'write', get_placeholder(WRITER_SUFFIX, 0), '1')
    holders = {}
  end
  for index = 1, #holders, 2 do
    local field = holders[index]
    if not is_placeholder(field) then
      local placeholder = get_placeholder(field, index)
      if not prepare_rename or prepare_rename(field, placeholder, hash_ttl) then call('hset', name, placeholder, '1') end
      call('hdel', name, field)
    end
  end
  call('pexpire', name, format_integer(hash_ttl))
  return 1
end

-- Returns 1 if the hash has no placeholder.
function rules.check_placeholders(name)
  local holders = list_holders(name) or {}
  for index = 1, #holders, 2 do
    if is_placeholder(holders[index]) then return 0 end
  end
  return 1
end
