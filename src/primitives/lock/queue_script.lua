-- The plain lock's operations that read its queue.
-- include shared/prelude.lua
-- include lock/rules.lua
-- include lock/queue.lua

local function prepare_grant()
  allocate_token()
  return 0
end

function rules.acquire(holder, waiter, queue_mode, rank, name, queue)
  return acquire_in_turn(holder, waiter, queue_mode, rank, name, queue, prepare_grant)
end

-- include shared/batch.lua
