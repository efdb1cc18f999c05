-- Orders the head of the queue and the waiters that do not use the queue: those of 0.1.0, and of a client
-- without pub/sub. The key `reservation` has the start of the longest wait, its permit count and its holder.

-- Precedes a holder that is in the queue. Its reservation does not apply to the queue's other waiters,
-- and the other waiters ignore the queue, so the two orders cannot form a cycle.
local QUEUED_PREFIX = 'leasehold:queue:'

-- Holders of one client are ordered by serial, as in its local queue, of which only the head is woken.
local function has_priority(holder, since, other_holder, other_since)
  if string.sub(holder, 1, 8) ~= string.sub(other_holder, 1, 8) then return since < other_since end
  for index = 9, 14 do
    local byte, other_byte = string.byte(holder, index), string.byte(other_holder, index)
    if byte ~= other_byte then return byte < other_byte end
  end
  return true
end

-- Returns the permits that are reserved for a waiter ahead of `holder` (nil if there is no such waiter),
-- and whether the reservation is its own. It has waited for `waited` ms.
local function read_reservation(reservation, holder, waited, uses_queue)
  local since, count, reserver = string.match(call('get', reservation) or '', '^(%d+) (%d+) (.*)$')
  if not reserver then return nil end
  if reserver == holder or reserver == QUEUED_PREFIX .. holder then return nil, true end
  if uses_queue and string.sub(reserver, 1, #QUEUED_PREFIX) == QUEUED_PREFIX then return nil end
  if not has_priority(holder, get_time() - waited, reserver, since + 0) then return count + 0 end
end

-- A server at `maxmemory` refuses this, and the caller then waits without a reservation.
local function write_reservation(reservation, holder, count, waited, uses_queue)
  local value = string.format('%.0f %.0f ', get_time() - waited, count) .. (uses_queue and QUEUED_PREFIX or '') .. holder
  try('set', reservation, value, 'px', WAITER_TTL)
end
