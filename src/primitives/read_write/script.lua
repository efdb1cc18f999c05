--!df flags=allow-undeclared-keys
-- Without the line above, Dragonfly refuses other readers' timeout keys, which are not in KEYS.
-- include shared/prelude.lua
-- include read_write/holds.lua
-- include read_write/queue.lua

-- `own_writer` is the caller's write hold, when it downgrades. `is_first_attempt` is for `QueueMode::Check`.
function rules.acquire(holder, skip_writer_check, own_writer, is_first_attempt, waiter, queue_mode, rank, name, ...)
  local timeout_key, queue = split_keys(waiter, ...)
  local remaining = call('pttl', name)
  if remaining == -1 then return {CONFLICT} end
  local mode = remaining >= 0 and get_mode(name)
  -- Kvrocks gives the old ttl of a plain lock that has been released.
  if remaining >= 0 and not mode and call('exists', name) == 1 then
    -- Another kind of lock, whose release is not published on our channel.
    local busy = get_busy_result(name, remaining)
    busy[3] = RETRY_BY_POLLING
    return busy
  end
  local refusal = mode == 'write' and refresh_waiter(queue, waiter, queue_mode, rank, remaining)
  if refusal then return refusal end
  local writer = mode == 'write' and not timeout_key and find_holder(name) or nil
  local is_downgrade = timeout_key and own_writer ~= ''
  local walk = {is_empty = queue_mode == QUEUE_BYPASS or queue_mode == QUEUE_RESOLVE}
  -- A resent acquire and a downgrade do not queue.
  local is_resent = writer == holder or (mode and timeout_key and has_hold(name, holder, timeout_key))
  if not (is_resent or (mode and is_downgrade and has_hold(name, own_writer))) then
    if is_first_attempt == '1' then
      -- Without a ttl, a caller that does not wait asks again, in case all the waiters have died.
      if call('exists', queue) == 1 then return {BUSY, mode == 'write' and remaining or -1, RETRY_IN_QUEUE, writer} end
      queue_mode = QUEUE_BYPASS
    end
    if timeout_key then
      refusal, walk = check_reader(name, mode, remaining, queue, waiter, queue_mode, rank, skip_writer_check)
    else
      refusal, walk = check_writer(name, mode, remaining, queue, waiter, queue_mode, rank, writer)
    end
    if refusal then return refusal end
  end
  allocate_token()
  if mode then
    add_hold(name, holder, timeout_key)
    extend_hold(name, timeout_key)
  else
    create_hold(name, holder, timeout_key)
  end
  local leave = timeout_key and leave_queue_as_reader or leave_queue
  leave(queue, get_channel(name), get_capacity(mode == 'write' and mode or timeout_key and 'read' or 'write'), waiter, walk)
  return 0
end

function rules.renew(holder, name, timeout_key)
  return has_hold(name, holder, timeout_key) and extend_hold(name, timeout_key) or {NOT_HELD}
end

function rules.raise_token(holder, min_token, name, timeout_key)
  if not has_hold(name, holder, timeout_key) then return {NOT_HELD} end
  if timeout_key then
    -- Concurrent readers on a quorum can choose the same token. Only the first to claim it gets this vote.
    local claim = RECEIPT_KEY_PREFIX .. ':' .. add_hash_tag(name) .. ':' .. min_token
    if (call('get', claim) or holder) ~= holder then return {NOT_HELD} end
    call('set', claim, holder, 'px', format_integer(math.max(math.min(call('pttl', name), RECEIPT_TTL), 1)))
  end
  raise_token_counter(min_token + 0)
  return extend_hold(name, timeout_key)
end

function rules.resume(holder, previous_holder, name, timeout_key)
  local previous_key = timeout_key and get_timeout_key(name, previous_holder, 1)
  if has_hold(name, previous_holder, previous_key) then
    call('hdel', name, timeout_key and previous_holder or previous_holder .. WRITER_SUFFIX)
    if timeout_key then call('rename', previous_key, timeout_key) end
    add_hold(name, holder, timeout_key)
  end
  return rules.renew(holder, name, timeout_key)
end

-- Returns the number of subscribers notified, or 0 if it has dealt with the queue. It also cancels a
-- waiter, and follows up a release without the queue's key that has found listeners.
function rules.release(holder, is_quiet, waiter, name, ...)
  local timeout_key, queue = split_keys(waiter, ...)
  local was_held = timeout_key and has_hold(name, holder, timeout_key)
  if timeout_key then call('del', timeout_key) end
  local was_writer = remove_field(name, timeout_key and holder or holder .. WRITER_SUFFIX) and not timeout_key
  local mode, channel, receiver_count = was_writer and 'read' or get_mode(name), get_channel(name), 0
  was_held = was_held or was_writer
  if mode == 'read' then
    mode = trim_to_readers(name) and mode
    if mode and was_writer then call('hset', name, MODE_FIELD, mode) end
    if is_quiet == '0' and not (mode and timeout_key) then receiver_count = publish(channel, timeout_key and '0' or '1') end
  end
  if queue and (was_writer or not (was_held and mode)) then
    release_to_queue(queue, channel, mode, waiter, was_held, receiver_count)
  end
  return was_held and (queue and 0 or receiver_count) or {NOT_HELD}
end

-- The last key is the queue's.
function rules.inspect(name, first_key, second_key)
  local report, live_holders = inspect_hash(name, count_waiters(second_key or first_key, get_channel(name))), {}
  local holders = report[4]
  if not (holders and get_mode(name)) then return report end
  for index = 1, #holders, 2 do
    local field, hold_count = holders[index], holders[index + 1]
    if get_reader_ttl(name, field, hold_count) ~= 0 then
      live_holders[#live_holders + 1], live_holders[#live_holders + 2] = field, hold_count
    end
  end
  report[4] = live_holders
  return report
end

-- Revokes the lock only if it is held in the caller's mode. The old timeout keys are left to expire.
function receipt_rules.force_release(placeholder_ttl, name, timeout_key)
  local mode = get_mode(name)
  if not mode then return call('exists', name) == 0 and 0 or {CONFLICT} end
  if mode ~= (timeout_key and 'read' or 'write') then return 0 end
  local result = revoke_hash(name, placeholder_ttl, function(field, placeholder, hash_ttl)
    local reader_ttl = get_reader_ttl(name, field, call('hget', name, field))
    if reader_ttl == 0 then return false end
    if reader_ttl then
      call('set', get_timeout_key(name, placeholder, 1), '1', 'px', format_integer(math.min(reader_ttl, hash_ttl)))
    end
    return true
  end)
  if result == 1 then publish(get_channel(name), '1') end
  return result
end

-- include shared/batch.lua
