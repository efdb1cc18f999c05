-- The end of every script that prelude.lua starts: applies the rule ARGV[1] to each request.
local keys, args, unpack = KEYS, ARGV, unpack
local rule, receipt_rule, request_count = rules[args[1]], receipt_rules[args[1]], args[5] + 0
local key_index, argument_index = args[3] == '-1' and 0 or 1, HEADER_LENGTH
local key_count, argument_count = (#keys - key_index) / request_count, (#args - argument_index) / request_count
-- A receipt is its request's first key, and is not passed to the rule.
local receipt_count = receipt_rule and 1 or 0
local parameter_count = argument_count + key_count - receipt_count
-- See `parse_shared_grant` in reply.rs.
extra_token_count = request_count - 1
-- `parameters` is preallocated, as growing a table is slow.
local reply, parameters = {0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
for index = 3, request_count + 2 do
  for offset = 1, argument_count do parameters[offset] = args[argument_index + offset] end
  for offset = 1, key_count - receipt_count do
    parameters[argument_count + offset] = keys[key_index + receipt_count + offset]
  end
  if rule then
    reply[index] = rule(unpack(parameters, 1, parameter_count))
  else
    reply[index] = run_once(keys[key_index + 1], receipt_rule, unpack(parameters, 1, parameter_count))
  end
  key_index, argument_index = key_index + key_count, argument_index + argument_count
end
if finish_batch then finish_batch() end
reply[1], reply[2] = token, reserved_count
return reply
