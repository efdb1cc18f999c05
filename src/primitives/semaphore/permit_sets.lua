-- The two sorted sets of a semaphore's leases, both scored with their expiry.
-- `taken` is Redisson's, with a member per permit. `bulk` has one member per large lease, which
-- is the holder followed by its permit count, and the member '' scored with minus their sum.

-- The maximum number of members that one command gets or returns.
local PAGE_SIZE = 500

-- A permit's id is 16 bytes: the holder's 14, and its index.
local function get_permit_id(holder, index)
  return holder .. (index == 1 and '\0\1' or string.char(math.floor(index / 256), index % 256))
end

-- Calls ZADD with `score`, or ZREM without, for each permit. Returns how many were added or removed.
local function write_permits(taken, holder, count, score)
  if count == 1 then
    return score and call('zadd', taken, score, get_permit_id(holder, 1)) or call('zrem', taken, get_permit_id(holder, 1))
  end
  local changed_count = 0
  score = score and string.format('%.0f', score)
  for first = 1, count, PAGE_SIZE do
    local args, length = {}, 0
    for index = first, math.min(count, first + PAGE_SIZE - 1) do
      if score then args[length + 1], length = score, length + 1 end
      args[length + 1], length = get_permit_id(holder, index), length + 1
    end
    changed_count = changed_count + call(score and 'zadd' or 'zrem', taken, unpack(args))
  end
  return changed_count
end

local function get_bulk_member(holder, count)
  return holder .. string.format('%.0f', count)
end

local function get_bulk_sum(bulk)
  return 0 - (call('zscore', bulk, '') or 0)
end

local function add_to_bulk_sum(bulk, count)
  local sum = get_bulk_sum(bulk) + count
  if sum > 0 then call('zadd', bulk, -sum, '') else call('zrem', bulk, '') end
end

-- Stores a lease in `bulk` if that is given. Returns how many of its permits are new.
local function store_lease(taken, bulk, holder, count, expiry)
  if not bulk then return write_permits(taken, holder, count, expiry) end
  if call('zadd', bulk, expiry, get_bulk_member(holder, count)) == 0 then return 0 end
  add_to_bulk_sum(bulk, count)
  return count
end

-- Returns how many permits were removed.
local function remove_lease(taken, bulk, holder, count)
  if bulk and call('zrem', bulk, get_bulk_member(holder, count)) == 1 then
    add_to_bulk_sum(bulk, -count)
    return count
  end
  -- A lease's last permit is reclaimed last, so without it there is nothing to remove.
  if count > MAX_SMALL_LEASE and not call('zscore', taken, get_permit_id(holder, count)) then return 0 end
  return write_permits(taken, holder, count)
end

-- A live lease's expiry, and `bulk` if it is stored there. Its permits share one score, so every
-- client reclaims the first of them first.
local function find_lease(taken, bulk, holder, count)
  local bulk_expiry = bulk and call('zscore', bulk, get_bulk_member(holder, count))
  local expiry = tonumber(bulk_expiry or call('zscore', taken, get_permit_id(holder, 1)))
  if expiry and expiry > get_time() then return expiry, bulk_expiry and bulk end
end

-- The expiry to store for a lease that has `expiry`. It is always later: a ZADD that changes no
-- score is not replicated, and the WAIT after it would confirm nothing.
local function get_next_expiry(expiry)
  return math.max(expiry + 1, get_time() + ttl_ms)
end

local function list_expired(key, max_count)
  return call('zrangebyscore', key, '0', get_time(), 'limit', '0', max_count)
end

local function sum_bulk_members(members)
  local sum = 0
  for _, member in ipairs(members) do sum = sum + string.sub(member, 15) end
  return sum
end

-- DEL frees a large set in the foreground. An ACL may lack UNLINK.
local function delete_set(key)
  if call('zcard', key) <= PAGE_SIZE or type(try('unlink', key)) == 'table' then call('del', key) end
end

-- Bytes 9 and 10 of a member are the top 16 bits of its serial.
local function is_placeholder(member)
  local high_byte, low_byte = string.byte(member, 9, 10)
  return low_byte and high_byte * 256 + low_byte == PLACEHOLDER_BASE / 2 ^ 32
end

local function get_placeholder(member)
  local top_bytes = string.char(math.floor(PLACEHOLDER_BASE / 2 ^ 40), PLACEHOLDER_BASE / 2 ^ 32 % 256)
  return string.sub(member, 1, 8) .. top_bytes .. string.sub(member, 11)
end

-- Renames every lease to its placeholder, which expires within `placeholder_ttl`. Returns the permits
-- that this frees: a resent acquire can be granted beside the placeholder of its first copy, and they merge.
local function revoke_leases(taken, bulk, leased_count, placeholder_ttl)
  local deadline = get_time() + placeholder_ttl
  -- A first write that a server at `maxmemory` allows.
  call('zrem', taken, '-')
  if call('zcard', taken) + call('zcard', bulk) > PAGE_SIZE then
    -- Too many members to rename: one placeholder replaces them all.
    local function get_last_expiry(key) return tonumber(call('zrange', key, '-1', '-1', 'withscores')[2]) or 0 end
    deadline = math.min(deadline, math.max(get_last_expiry(taken), get_last_expiry(bulk)))
    delete_set(taken)
    delete_set(bulk)
    store_lease(nil, bulk, string.rep('\255', 14), leased_count, deadline)
    return 0
  end
  local freed_count = 0
  for _, key in ipairs({taken, bulk}) do
    local members = call('zrangebyscore', key, get_time() + 1, '+inf', 'withscores')
    for index = 1, #members, 2 do
      local member = members[index]
      call('zrem', key, member)
      if call('zadd', key, math.min(members[index + 1] + 0, deadline), get_placeholder(member)) == 0 then
        local count = key == bulk and sum_bulk_members({member}) or 1
        if key == bulk then add_to_bulk_sum(bulk, -count) end
        freed_count = freed_count + count
      end
    end
  end
  return freed_count
end

local function has_placeholder(key)
  for _, member in ipairs(call('zrangebyscore', key, get_time() + 1, '+inf', 'limit', '0', 2 * PAGE_SIZE)) do
    if is_placeholder(member) then return true end
  end
end

-- Up to PAGE_SIZE live leases from each set, as ids and permit counts, and the last expiry.
local function list_leases(taken, bulk, expired_count, member_count)
  local reversed, holders, last_expiry, rank = {}, {}, 0, member_count - 1
  -- From the end, where a lease's last permit gives its size, so that the others can be skipped.
  while rank >= expired_count and #reversed < 2 * PAGE_SIZE do
    local id, expiry = unpack(call('zrange', taken, format_integer(rank), format_integer(rank), 'withscores'))
    local count = #id == 16 and string.byte(id, 15) * 256 + string.byte(id, 16) or 1
    local first = format_integer(rank - count + 1)
    local is_complete = count > 1 and count <= rank + 1 - expired_count
      and call('zrange', taken, first, first, 'withscores')[1] == get_permit_id(string.sub(id, 1, 14), 1)
    if not is_complete then count = 1 end
    reversed[#reversed + 1], reversed[#reversed + 2] = count, id
    last_expiry, rank = math.max(last_expiry, expiry + 0), rank - count
  end
  for index = #reversed, 1, -1 do holders[#holders + 1] = reversed[index] end
  local bulk_members = call('zrange', bulk, -PAGE_SIZE, -1, 'withscores')
  for index = 1, #bulk_members, 2 do
    local member, expiry = bulk_members[index], bulk_members[index + 1] + 0
    if expiry > get_time() then
      holders[#holders + 1], holders[#holders + 2] = get_permit_id(string.sub(member, 1, 14), 1), string.sub(member, 15) + 0
      last_expiry = math.max(last_expiry, expiry)
    end
  end
  return holders, last_expiry
end
