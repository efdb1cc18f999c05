-- The rules that plain, fenced and fair locks share. The lock is a hash with one field, its holder.
-- include shared/lock_hash.lua
-- include lock/take_lock.lua

local function get_channel(name)
  return LOCK_CHANNEL_PREFIX .. add_hash_tag(name)
end

function rules.renew(holder, name)
  return has_hold(name, holder) and extend_ttl(name) or {NOT_HELD}
end

function rules.raise_token(holder, min_token, name)
  if not has_hold(name, holder) then return {NOT_HELD} end
  raise_token_counter(min_token + 0)
  return extend_ttl(name)
end

function rules.resume(holder, previous_holder, name)
  if not has_hold(name, previous_holder) then return rules.renew(holder, name) end
  local remaining = extend_ttl(name)
  call('hset', name, holder, '1')
  call('hdel', name, previous_holder)
  return remaining
end

-- The message makes waiters read the new expiry.
function receipt_rules.force_release(placeholder_ttl, name)
  local result = revoke_hash(name, placeholder_ttl)
  if result == 1 then publish(get_channel(name), RELEASE_MESSAGE) end
  return result
end
