-- The wait queue of semaphores and permits. Its capacity is the free permits, and a waiter's cost is its permits.

local queue_functions

-- Defining the queue's functions takes several microseconds, which an uncontended call need not spend.
local function load_queue()
  if queue_functions then return queue_functions end
  -- include shared/queue.lua
  -- include shared/reservation.lua
  queue_functions = {
    advance_queue = advance_queue, cancel_waiter = cancel_waiter, count_waiters = count_waiters,
    has_turn = has_turn, join_queue = join_queue, remove_waiter = remove_waiter, start_yield = start_yield,
    read_reservation = read_reservation, write_reservation = write_reservation,
  }
  return queue_functions
end

-- The last queue in which this call found a waiter ahead and no free permit, and that walk.
local blocked_queue, blocked_walk

-- The queues that this call has changed. Each is advanced once, however many requests share it.
local changes, changes_by_queue

local function get_channel(name)
  return PERMITS_CHANNEL_PREFIX .. add_hash_tag(name)
end

-- Returns the number of receivers.
local function publish_free_count(name, free_count)
  return free_count > 0 and publish(get_channel(name), format_integer(free_count)) or 0
end

local function advance_changed_queues()
  for _, change in ipairs(changes) do
    local walk = load_queue().advance_queue(change.queue, change.channel, change.capacity, change.has_new_head)
    if change.has_listeners then load_queue().start_yield(change.queue, change.channel, walk) end
  end
end

local function record_change(name, queue, capacity)
  if not changes then changes, changes_by_queue, finish_batch = {}, {}, advance_changed_queues end
  local change = changes_by_queue[queue]
  if not change then
    change = {queue = queue, channel = get_channel(name)}
    changes[#changes + 1], changes_by_queue[queue] = change, change
  end
  change.capacity = capacity
  return change
end

-- Wakes the waiters that fit in `free_count`. With `skips_queue`, the queue is read only if the channel has a listener.
local function wake_waiters(name, queue, free_count, skips_queue)
  if publish_free_count(name, free_count) > 0 then
    record_change(name, queue, free_count).has_listeners = true
  elseif free_count > 0 and not skips_queue then
    record_change(name, queue, free_count)
  end
end

-- Whether the caller may take `count` of `free_count` permits now. The second result is for `finish_wait`
-- if so, and for `continue_wait` if not. `waited` is '' for a caller that will not wait.
local function check_turn(holder, count, waited, waiter, queue_mode, rank, free_count, name, reservation, queue)
  local is_new, uses_queue, will_wait = queue_mode == QUEUE_RESOLVE, queue_mode ~= QUEUE_BYPASS, waited ~= ''
  if is_new and count <= free_count and call('exists', reservation, queue) == 0 then return true, {is_empty = true} end
  local is_last = uses_queue and rank == '0' and free_count <= 0
  if is_last and queue == blocked_queue and blocked_walk.blocker ~= waiter then return false, blocked_walk end
  waited = tonumber(waited) or 0
  local reserved_count, has_reservation = load_queue().read_reservation(reservation, holder, waited, uses_queue)
  local capacity = free_count - (reserved_count or 0)
  -- A first attempt yields to other libraries too, or a client that never has to wait could starve them.
  local turn_mode = is_new and will_wait and QUEUE_JOIN_OR_YIELD or queue_mode
  local is_allowed, walk = load_queue().has_turn(queue, get_channel(name), capacity, count, waiter, turn_mode, rank)
  walk.has_reservation = has_reservation
  if is_last and walk.blocker then blocked_queue, blocked_walk = queue, walk end
  if is_allowed or walk.blocker then return is_allowed, walk end
  if reserved_count then
    walk.remaining = math.min(walk.remaining or math.huge, call('pttl', reservation))
  elseif will_wait and not is_new and count > (walk.capacity or capacity) then
    load_queue().write_reservation(reservation, holder, count, waited, uses_queue)
  end
  return false, walk
end

-- Completes a grant that has left `free_count` permits.
local function finish_wait(waiter, walk, free_count, name, reservation, queue)
  if not walk.is_empty then
    local change = record_change(name, queue, free_count)
    change.has_new_head = load_queue().remove_waiter(queue, waiter) or change.has_new_head
  end
  if walk.has_reservation then
    call('del', reservation)
    publish_free_count(name, free_count)
  end
end

-- The result of a refused acquire. `remaining` is the time until permits expire, or -1.
local function continue_wait(waited, waiter, queue_mode, rank, walk, remaining, queue)
  local busy = {BUSY, remaining, RETRY_ON_MESSAGE}
  return waited == '' and busy or load_queue().join_queue(queue, waiter, queue_mode, rank, walk, busy)
end

local function cancel_wait(holder, waiter, name, reservation, queue)
  local free_count = get_integer(name) or 0
  load_queue().cancel_waiter(queue, get_channel(name), free_count, waiter)
  if select(2, load_queue().read_reservation(reservation, holder, 0)) then
    call('del', reservation)
    publish_free_count(name, free_count)
  end
end
