-- Returns a page of a session's live marks.
--
-- KEYS    as in names.lua
-- ARGV    cursor and order, as the previous page returned them; 0 and '' for the first page
-- Result  the next cursor, which is 0 at the end; order; and {field, value, ...}
--
-- Each Redis process orders a hash in its own way, so an old cursor would skip marks after a failover, a restart or a
-- slot's move. To notice that, order is a digest of the first few fields. If it changes, the scan starts again.

if not format then return {'0', '', {}} end

local cursor, order, found = '0', '', nil
local start = redis.pcall('HSCAN', MARKS, 0, 'COUNT', 16)
if start.err then -- The first release's ACL lacks HSCAN.
  found = call('HGETALL', MARKS)
else
  for i = 1, #start[2], 2 do order = redis.sha1hex(order .. start[2][i]) end
  cursor, found = unpack(call('HSCAN', MARKS, order == ARGV[2] and ARGV[1] or 0, 'COUNT', 250))
end

local live = {}
for i = 1, #found, 2 do
  local expiry = purge and purge <= now and call('ZSCORE', EXPIRIES, found[i])
  if string.sub(found[i], 1, 1) == ':' and not (expiry and tonumber(expiry) <= now) then
    live[#live + 1] = found[i]
    live[#live + 1] = found[i + 1]
  end
end
return {cursor, order, live}
