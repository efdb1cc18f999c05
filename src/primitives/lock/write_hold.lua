-- Takes the exclusive lock `name` for `holder`, with `hold_ttl`. These statements are included where
-- they are needed, so that fast_path.lua pays for no closure and no function call.
call('hset', name, holder, '1')
call('pexpire', name, hold_ttl)
