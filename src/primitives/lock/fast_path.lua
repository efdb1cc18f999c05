-- Takes a batch of plain locks that are all free and have no queue, and returns no per-request results. It comes before
-- the functions that it does not need, as a script creates its closures on every call.
-- No name is in a batch twice.
local keys, args, request_count = KEYS, ARGV, ARGV[5] + 0
local key_count, existing_count = (#keys - 1) / request_count, call('exists', unpack(keys, 2))
if existing_count == 0 then
  allocate_token()
  for index = 1, request_count do
    local name, holder, hold_ttl = keys[2 + (index - 1) * key_count], args[index + HEADER_LENGTH], ttl
    -- include lock/write_hold.lua
  end
  -- A bare token means that the requested number of tokens is reserved.
  return reserved_count > 0 and token >= MIN_BARE_TOKEN and token or {token, reserved_count}
end
