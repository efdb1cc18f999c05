-- Makes the holders of `name` check their leases. Each subscribes to the revocation channel of its
-- `prefix`, which may be any prefix of `name`. From Redis 7, a channel that the ACL denies is skipped
-- without an ACL log entry.
local function notify_holders(name)
  for length = 0, math.min(#name - 1, MAX_PREFIX_LENGTH) do
    local channel = REVOCATION_CHANNEL_PREFIX .. string.sub(name, 1, length)
    if not redis.acl_check_cmd or select(2, pcall(redis.acl_check_cmd, 'publish', channel, '0')) then
      try('publish', channel, '0')
    end
  end
end
