-- An integer key without leases. The including script first defines MARKER_FIELD,
-- `mark_count(name, marker, count)` and `is_own_count(count, marked_count)`.

-- Returns the integer at `name` (nil if there is no key, false if it has another value), and an
-- error result unless this kind may change it.
local function read_count(name, marker)
  local count = get_integer(name)
  if count == false then return false, {CONFLICT} end
  local marked_count = call('hget', marker, MARKER_FIELD)
  if count and marked_count and is_own_count(count, marked_count) then return count end
  if count and should_adopt then
    mark_count(name, marker, count)
    return count
  end
  -- A client that writes no markers has deleted or replaced the integer.
  if marked_count then call('del', marker) end
  return count, count and {UNMARKED}
end

-- Any integer may be read, marked or not.
function rules.count(name, marker)
  local count, failure = read_count(name, marker)
  return count == false and failure or count or 0
end
