-- Shared: a read of a session that may be damaged. It gives nothing for a key of the wrong type, and fails
-- as usual for any other reason, such as an ACL.

local function salvage(...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if not string.find(reply.err, 'WRONGTYPE') then return redis.call(...) end
end

