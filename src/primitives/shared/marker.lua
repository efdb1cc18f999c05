-- A marker is a hash beside an integer key. It records which kind of synchronizer created the integer.

-- Replaces the marker with the given fields and values. It expires with `name`, on which Java may set a TTL.
local function create_marker(name, marker, ...)
  call('del', marker)
  call('hset', marker, ...)
  local remaining = call('pttl', name)
  if remaining > 0 then call('pexpire', marker, format_integer(remaining)) end
end
