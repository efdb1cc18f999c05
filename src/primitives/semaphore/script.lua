-- `name` is the free count. With the permits in the sets of permit_sets.lua, it adds up to the total.
-- `limit` is the total that the caller expects. The marker's fields:
--   total   the total, from which a lost key is rebuilt
--   ttl     the ttl of the lease that ended the last idle period, or 0 while idle
--   bulk    present once a lease has been stored in `bulk`
--   shared  present if Java or 0.1.0 may use it. They count the members of `taken`, so `bulk` is not used.
-- include shared/prelude.lua
-- include shared/marker.lua
-- include shared/notify.lua
-- include shared/permit_queue.lua
-- include semaphore/permit_sets.lua

local function return_permits(name, queue, count)
  if count > 0 and get_integer(name) then wake_waiters(name, queue, call('incrby', name, format_integer(count))) end
end

-- A count without a marker was created by another client, unless `bulk` exists.
local function mark_existing(name, marker, bulk, total, lease_ttl)
  create_marker(name, marker, 'total', total, 'ttl', lease_ttl, call('exists', bulk) == 1 and 'bulk' or 'shared', '1')
end

local function update_marker(name, marker, bulk, total, lease_ttl)
  total = format_integer(total)
  if call('hset', marker, 'total', total, 'ttl', lease_ttl) > 0 then mark_existing(name, marker, bulk, total, lease_ttl) end
end

-- Whether every lease needs a member per permit. It agrees with `mark_existing`, and writes nothing.
local function is_shared(marker, bulk)
  if should_adopt or call('hget', marker, 'shared') then return true end
  return not call('hget', marker, 'total') and call('exists', bulk) == 0
end

local function create_count(name, marker, total, leased_count)
  call('set', name, format_integer(total - leased_count))
  create_marker(name, marker, 'total', format_integer(total), 'ttl', '0')
  if should_adopt then call('hset', marker, 'shared', '1') end
end

-- Checks that the integer is this semaphore's, and compensates for a lost set. Returns the total
-- (nil for a foreign integer) and the permits in `bulk`.
local function reconcile_total(free_count, taken_count, limit, min_ttl, marker, bulk)
  local bulk_count = get_bulk_sum(bulk)
  local total, marked_total = free_count + taken_count + bulk_count, tonumber(call('hget', marker, 'total'))
  local lease_ttl = marked_total == limit and total < limit and tonumber(call('hget', marker, 'ttl')) or 0
  if lease_ttl > 0 and (taken_count == 0 or (bulk_count == 0 and call('hget', marker, 'bulk'))) then
    -- The holders of the missing permits may still use them, so a placeholder keeps those for one ttl.
    local expiry = get_time() + math.max(lease_ttl, min_ttl)
    store_lease(nil, bulk, string.format('%014.0f', get_time()), marked_total - total, expiry)
    return marked_total, get_bulk_sum(bulk)
  end
  local is_ours = should_adopt or (total == limit and limit > 0)
    or (marked_total and (total == marked_total or taken_count + bulk_count > 0))
  return is_ours and total or nil, bulk_count
end

-- Creates the missing key `name`. Returns the total and the permits in `bulk`.
local function restore_count(taken_count, limit, name, marker, bulk)
  local bulk_count = get_bulk_sum(bulk)
  local leased_count = taken_count + bulk_count
  local marked_total = leased_count > 0 and tonumber(call('hget', marker, 'total'))
  if marked_total then
    call('set', name, format_integer(marked_total - leased_count))
  else
    create_count(name, marker, limit, leased_count)
    if leased_count > 0 then update_marker(name, marker, bulk, limit, ttl) end
  end
  return marked_total or limit, bulk_count
end

-- The last `taken` in which this call found nothing expired. The time is constant within a call.
local unexpired_set

-- Removes a bounded number of expired members, and returns the permits that this frees. The second
-- result counts the expired permits left in `taken`: they can be granted, with a negative free count.
local function reclaim_expired(count, name, taken, bulk, queue)
  local max_count, freed_count, unreclaimed_count = math.min(count + 16, PAGE_SIZE), 0, 0
  local expired = taken and taken ~= unexpired_set and list_expired(taken, max_count)
  if expired and #expired == 0 then
    unexpired_set = taken
  elseif expired then
    freed_count = call('zrem', taken, unpack(expired))
    if freed_count == max_count then unreclaimed_count = call('zcount', taken, '0', get_time()) end
  end
  -- Twice as many large leases are always enough for `count`.
  expired = bulk and list_expired(bulk, 2 * max_count)
  if expired and #expired > 0 then
    local sum = sum_bulk_members(expired)
    call('zrem', bulk, unpack(expired))
    add_to_bulk_sum(bulk, -sum)
    freed_count = freed_count + sum
  end
  return_permits(name, queue, freed_count)
  return freed_count, unreclaimed_count
end

local function get_min_expiry(key)
  return tonumber(call('zrangebyscore', key, get_time() + 1, '+inf', 'withscores', 'limit', '0', '1')[2]) or math.huge
end

-- A grant's result is 1 if the lease is stored in `bulk`.
local function acquire_or_wait(free_count, holder, count, limit, accept_changed_limit, waited, waiter, queue_mode, rank,
  name, taken, reservation, marker, bulk, queue)
  if free_count == false then return get_busy_result(name) end
  local taken_count, bulk_count, total = call('zcard', taken), 0, limit
  local is_large = count > MAX_SMALL_LEASE and limit > MAX_SMALL_TOTAL
  if not free_count then
    total, bulk_count = restore_count(taken_count, limit, name, marker, bulk)
    free_count = total - taken_count - bulk_count
  elseif is_large or free_count + taken_count ~= limit then
    total, bulk_count = reconcile_total(free_count, taken_count, limit, ttl_ms, marker, bulk)
    if not total then return {UNMARKED} end
  end
  if total ~= limit and (not accept_changed_limit or total < count) then return {TOTAL_MISMATCH, total} end

  local unreclaimed_count = 0
  if taken_count + bulk_count > 0 then
    local expiry, stored_in = find_lease(taken, bulk_count > 0 and bulk, holder, count)
    if expiry then
      allocate_token()
      store_lease(taken, stored_in, holder, count, get_next_expiry(expiry))
      return stored_in and 1 or 0
    end
    local freed_count
    freed_count, unreclaimed_count = reclaim_expired(count, name, taken_count > 0 and taken, bulk_count > 0 and bulk, queue)
    free_count = free_count + freed_count
  end
  local is_bulk = is_large and not is_shared(marker, bulk)
  if count > MAX_SHARED_LEASE and not is_bulk then return {LEASE_TOO_LARGE} end

  local capacity = free_count + unreclaimed_count
  local is_allowed, walk = check_turn(holder, count, waited, waiter, queue_mode, rank, capacity, name, reservation, queue)
  if not is_allowed then
    -- Only the head of the queue waits for permits to expire. It then wakes the others that fit.
    local remaining = -1
    if not walk.blocker then
      if waited ~= '' and not call('hget', marker, 'total') then update_marker(name, marker, bulk, total, ttl) end
      local min_expiry = math.min(get_min_expiry(taken), bulk_count > 0 and get_min_expiry(bulk) or math.huge)
      remaining = math.min(min_expiry - get_time(), ttl_ms)
    end
    return continue_wait(waited, waiter, queue_mode, rank, walk, remaining, queue)
  end
  allocate_token()
  if taken_count == 0 or is_large or should_adopt then update_marker(name, marker, bulk, total, ttl) end
  if is_bulk then call('hset', marker, 'bulk', '1') end
  local added_count = store_lease(taken, is_bulk and bulk, holder, count, get_time() + ttl_ms)
  call('set', name, format_integer(free_count - added_count), 'keepttl')
  finish_wait(waiter, walk, capacity - added_count, name, reservation, queue)
  return is_bulk and 1 or 0
end

local expiry_text

-- The fast path is for one permit of an idle semaphore. It gives commands text, which is faster.
function rules.acquire(holder, count, limit, accept_changed_limit, waited, waiter, queue_mode, rank, name, taken, reservation, marker, bulk, queue)
  local free_text = try('get', name)
  if count ~= '1' or free_text ~= limit or accept_changed_limit == '1' or call('exists', taken, reservation, queue) > 0 or limit == '0' then
    return acquire_or_wait(parse_integer(free_text), holder, count + 0, limit + 0, accept_changed_limit == '1', waited,
      waiter, queue_mode, rank, name, taken, reservation, marker, bulk, queue)
  end
  allocate_token()
  if call('hset', marker, 'total', limit, 'ttl', ttl) > 0 then mark_existing(name, marker, bulk, limit, ttl) end
  expiry_text = expiry_text or string.format('%.0f', get_time() + ttl_ms)
  call('zadd', taken, expiry_text, holder .. '\0\1')
  call('decrby', name, '1')
  return 0
end

-- Extends the lease of `holder`, or moves that of `previous_holder` to it if there is one.
-- `bulk` is given only for a lease that may be stored there.
local function extend_lease(holder, count, previous_holder, taken, bulk)
  local expiry, stored_in
  if previous_holder then expiry, stored_in = find_lease(taken, bulk, previous_holder, count) end
  local is_moved = expiry
  if not expiry then expiry, stored_in = find_lease(taken, bulk, holder, count) end
  if not expiry then return {NOT_HELD} end
  expiry = get_next_expiry(expiry)
  -- A first write that a server at `maxmemory` allows.
  call('zrem', stored_in or taken, '-')
  store_lease(taken, stored_in, holder, count, expiry)
  if is_moved then remove_lease(taken, stored_in, previous_holder, count) end
  return expiry - get_time()
end

function rules.resume(holder, count, previous_holder, taken, bulk)
  return extend_lease(holder, count + 0, previous_holder, taken, bulk)
end

-- If `is_bulk`, then `first_key` is `bulk` and there is no second key. Otherwise it is `taken`.
function rules.renew(holder, count, is_bulk, first_key, bulk)
  return extend_lease(holder, count + 0, nil, first_key, is_bulk == '1' and first_key or bulk)
end

-- Adds a released lease's `count` permits to the free count, and returns the reply to that, if any.
local function release_permits(holder, count, limit, has_waited, name, queue)
  local has_count, has_queue = true, has_waited
  -- With a single permit, even a lost count is recreated correctly. And if its holder has not waited,
  -- the head of any queue listens on the channel.
  if count > 1 or limit ~= '1' or is_placeholder(holder) then
    -- `name` counts twice, so that one command tells which of the keys exist.
    local key_count = call('exists', name, name, queue)
    has_count, has_queue = key_count >= 2, key_count % 2 == 1
  end
  local free_count = has_count and try('incrby', name, format_integer(count))
  if type(free_count) == 'number' then
    wake_waiters(name, queue, free_count, not has_queue)
  elseif has_count then
    -- Raises the error, unless `name` has become a foreign key.
    return_permits(name, queue, count)
  elseif is_placeholder(holder) then
    -- The semaphore has been deleted, and its next waiter creates it again.
    wake_waiters(name, queue, 1, not has_queue)
  end
  return free_count
end

-- Also cancels a waiter. `bulk` is given only for a lease that may be stored there.
function rules.release(holder, count, limit, has_waited, waiter, name, taken, reservation, marker, bulk, queue)
  if not queue then bulk, queue = nil, bulk end
  count = count + 0
  local removed_count = remove_lease(taken, bulk, holder, count)
  if removed_count > 0 and release_permits(holder, removed_count, limit, has_waited == '1', name, queue) == limit + 0 then
    call('hset', marker, 'ttl', '0')
  end
  -- A grant has already ended its holder's wait.
  if removed_count == count then return 0 end
  cancel_wait(holder, waiter, name, reservation, queue)
  return {NOT_HELD}
end

function rules.inspect(limit, name, taken, _, marker, bulk, queue)
  local free_count = get_integer(name)
  if free_count == false then return {CONFLICT} end
  local taken_count, bulk_count = call('zcard', taken), get_bulk_sum(bulk)
  local expired_count = call('zcount', taken, '-inf', get_time())
  local total = free_count and free_count + taken_count + bulk_count
    or taken_count + bulk_count > 0 and tonumber(call('hget', marker, 'total')) or limit + 0
  local holders, last_expiry = list_leases(taken, bulk, expired_count, taken_count)
  local leased_count, remaining = taken_count - expired_count, -2
  if #holders > 0 then
    leased_count = leased_count + bulk_count - sum_bulk_members(list_expired(bulk, 2 * PAGE_SIZE))
    remaining = last_expiry - get_time()
  end
  return {REPORT, remaining, load_queue().count_waiters(queue, get_channel(name)), holders, total, total - leased_count}
end

-- Returns an error result for a foreign key. Otherwise returns nil, the total (nil if `name` does not
-- exist) and the leased permits.
local function read_total(limit, name, taken, marker, bulk)
  local free_count = get_integer(name)
  if free_count == false then return {CONFLICT} end
  local taken_count = call('zcard', taken)
  if not free_count then return nil, nil, taken_count + get_bulk_sum(bulk) end
  local total, bulk_count = reconcile_total(free_count, taken_count, limit + 0, 0, marker, bulk)
  if not total then return {UNMARKED} end
  return nil, total, taken_count + bulk_count
end

function receipt_rules.force_release(placeholder_ttl, limit, name, taken, _, marker, bulk, queue)
  local failure, _, leased_count = read_total(limit, name, taken, marker, bulk)
  if failure or leased_count == 0 then return failure or 0 end
  notify_holders(name)
  return_permits(name, queue, revoke_leases(taken, bulk, leased_count, placeholder_ttl + 0))
  publish_free_count(name, 1)
  return 1
end

-- Returns 1 if no placeholder is left.
function rules.check_placeholders(name, taken, _, _, bulk, queue)
  reclaim_expired(PAGE_SIZE, name, taken, bulk, queue)
  return (has_placeholder(taken) or has_placeholder(bulk)) and 0 or 1
end

-- Holders keep their permits, so the free count may become negative.
function receipt_rules.set(new_total, limit, name, taken, _, marker, bulk, queue)
  local failure, old_total, leased_count = read_total(limit, name, taken, marker, bulk)
  if failure then return failure end
  new_total = new_total + 0
  if old_total then
    call('set', name, format_integer(new_total - leased_count), 'keepttl')
  else
    create_count(name, marker, new_total, leased_count)
  end
  update_marker(name, marker, bulk, new_total, leased_count > 0 and call('hget', marker, 'ttl') or '0')
  wake_waiters(name, queue, new_total - leased_count)
  return 1
end

-- The placeholders remain, and count against the total if the semaphore is created again.
function receipt_rules.delete(placeholder_ttl, limit, name, taken, reservation, marker, bulk, queue)
  local failure, total, leased_count = read_total(limit, name, taken, marker, bulk)
  if failure then return failure end
  if leased_count > 0 then
    notify_holders(name)
    revoke_leases(taken, bulk, leased_count, placeholder_ttl + 0)
  end
  call('del', name, reservation, marker)
  -- The head of the queue creates it again, and then wakes the others that fit.
  publish_free_count(name, 1)
  return total and 1 or 0
end

-- include shared/batch.lua
