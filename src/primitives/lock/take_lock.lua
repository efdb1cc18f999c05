local function has_hold(name, holder)
  return try('hexists', name, holder) == 1
end

-- The result for a caller that finds `name` in use, or nil if it is free. PTTL cannot tell: Kvrocks
-- gives the old ttl of a hash whose last field has been deleted.
local function check_in_use(name)
  local holder = try('hrandfield', name)
  return holder and get_busy_result(name, nil, holder) or nil
end

-- `is_free` is false for a resent acquire, which must not shorten the hold.
local function take_lock(name, holder, is_free)
  local hold_ttl = is_free and ttl or format_integer(math.max(call('pttl', name), ttl_ms, 1))
  -- include lock/write_hold.lua
end
