-- The plain lock's first attempt. A request has the argument `holder`, and the key `name`, which is
-- followed by `queue` unless the request bypasses it.
-- include shared/header.lua
-- include lock/fast_path.lua
-- include shared/expiry.lua
-- include lock/take_lock.lua

-- The lock and its queue both exist, and the request to join will find out the rest.
if request_count == 1 and existing_count == 2 and args[4] % (2 * WILL_JOIN_FLAG) >= WILL_JOIN_FLAG then
  return {0, 0, {BUSY, -1, RETRY_IN_QUEUE}}
end

-- Some of the keys exist, so each request gets its own result.
local reply = {0, 0}
for index = 1, request_count do
  local key_index, holder = 2 + (index - 1) * key_count, args[index + HEADER_LENGTH]
  local name = keys[key_index]
  local busy = check_in_use(name)
  local is_free = not busy
  local has_queue = key_count > 1 and (request_count == 1 and existing_count - (is_free and 0 or 1) or call('exists', keys[key_index + 1])) > 0
  busy = busy or has_queue and {BUSY, -1}
  if not busy or busy[4] == holder then
    allocate_token()
    take_lock(name, holder, is_free)
    reply[index + 2] = 0
  else
    if has_queue and busy[1] == BUSY then busy[3] = RETRY_IN_QUEUE end
    reply[index + 2] = busy
  end
end
reply[1], reply[2] = token, reserved_count
return reply
