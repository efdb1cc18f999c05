-- The wait queue of a read-write lock. A reader costs 1, and a writer all of READ_WRITE_CAPACITY.
-- `mode` is 'read' or 'write', or false for a free lock.
-- include shared/queue.lua

local function get_channel(name)
  return READ_WRITE_CHANNEL_PREFIX .. add_hash_tag(name)
end

-- The number of readers is not limited, so all those that hold the lock count as one.
local function get_capacity(mode)
  return mode == 'write' and 0 or READ_WRITE_CAPACITY - (mode and 1 or 0)
end

local function is_reader(waiter)
  return string.find(waiter, ' 1 ', 1, true) ~= nil
end

-- Returns `timeout_key` and `queue`, given the keys that follow a request's name.
local function split_keys(waiter, first_key, second_key)
  if is_reader(waiter) then return first_key, second_key end
  return nil, first_key
end

-- Whether a writer waits outside the queue, where it shows only as a subscriber to the lock's channel.
-- Our readers subscribe to a second channel. Redisson's do not, so they count as writers.
local function has_unqueued_writer(name)
  local channel = get_channel(name)
  local function has_other_subscriber(subcommand)
    local total = count_subscribers(channel, subcommand)
    return total > 0 and total > count_subscribers(READER_CHANNEL_PREFIX .. add_hash_tag(name), subcommand)
  end
  if not (has_other_subscriber('numsub') or (is_sharded and has_other_subscriber('shardnumsub'))) then return false end
  -- The subscriber may be a writer of ours, which the queue orders.
  return count_other_listeners(channel) > 0
end

-- Returns the result if a reader must wait. Otherwise returns nil and the walk of the queue.
local function check_reader(name, mode, remaining, queue, waiter, queue_mode, rank, skip_writer_check)
  -- Readers defer to other libraries' writers below, not by yielding.
  local turn_mode = queue_mode == QUEUE_BYPASS and queue_mode or QUEUE_JOIN
  local is_turn, walk = has_turn(queue, get_channel(name), get_capacity(mode), 1, waiter, turn_mode, rank)
  if not is_turn then
    local busy = mode and {BUSY, remaining, mode == 'write' and RETRY_AFTER_WRITER or RETRY_ON_MESSAGE, find_holder(name)}
    return join_queue(queue, waiter, queue_mode, rank, walk, busy)
  end
  -- A reader that defers stays out of the queue. One that has a rank has already waited for a writer.
  if skip_writer_check == '0' and rank == '0' and has_unqueued_writer(name) then
    return {BUSY, remaining, mode and RETRY_BY_POLLING or RETRY_AFTER_WAITING_WRITER}
  end
  return nil, walk
end

-- As `check_reader`. It deletes a lock whose readers have all expired.
local function check_writer(name, mode, remaining, queue, waiter, queue_mode, rank, writer)
  local is_turn, walk = has_turn(queue, get_channel(name), get_capacity(mode), READ_WRITE_CAPACITY, waiter, queue_mode, rank)
  if is_turn then return nil, walk end
  local busy = mode == 'write' and {BUSY, remaining, RETRY_AFTER_WRITER, writer}
  if mode == 'read' and walk.blocker then
    busy = {BUSY, remaining, RETRY_ON_MESSAGE, find_holder(name)}
  elseif mode == 'read' then
    local max_ttl, reader = prune_readers(name, SAMPLE_SIZE)
    if max_ttl == 0 then
      call('del', name)
      return check_writer(name, false, -2, queue, waiter, queue_mode, rank)
    end
    busy = {BUSY, math.min(max_ttl, remaining), RETRY_ON_MESSAGE, reader}
  end
  return join_queue(queue, waiter, queue_mode, rank, walk, busy)
end

-- As `leave_queue`. Of the readers that were woken together only the last advances the queue, so
-- that they do not each read all the others' entries.
local function leave_queue_as_reader(queue, channel, capacity, waiter, walk)
  if walk.is_empty then return end
  local was_queued = remove_waiter(queue, waiter)
  if to_count(try('zcount', queue, format_score(-SCORE_OFFSET), '0')) == 0 then
    advance_queue(queue, channel, capacity, was_queued)
  end
end

-- Acts on a release that has left the lock in `mode`, or on a cancelled wait if not `was_held`.
local function release_to_queue(queue, channel, mode, waiter, was_held, receiver_count)
  local walk
  if was_held then
    walk = advance_queue(queue, channel, get_capacity(mode))
    -- A downgrade's read hold never waited, so its release reaches only a head that listens.
    if mode and type(walk.blocker) == 'string' then notify_waiter(channel, walk.blocker, NOTICE_WAKE) end
  else
    walk = cancel_waiter(queue, channel, get_capacity(mode), waiter)
  end
  -- Readers do not yield, so a yield that began as they were woken would be wasted.
  local has_woken_readers = walk.capacity % READ_WRITE_CAPACITY > 0
  if not (mode or has_woken_readers) and (receiver_count > 0 or not was_held) then start_yield(queue, channel, walk) end
end
