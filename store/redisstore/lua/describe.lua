-- Describes a session that an index names, even a damaged one. Stands alone, and writes nothing.
--
-- KEYS    meta, marks
-- ARGV    the TIME of its member in the index (see index.lua)
-- Result  name, id, len, busy; or nothing, if the session has changed or is gone

local name, id, len, deadline, entry = unpack(redis.pcall('HMGET', KEYS[1], 'name', 'id', 'len', 'deadline', 'entry'))
if entry and string.sub(entry, 15, 30) ~= ARGV[1] then return {} end
name = name or redis.pcall('HGET', KEYS[2], '#')
if type(name) ~= 'string' then return {} end

local now = redis.call('TIME')
return {name, id or '', tonumber(len or 0) or 0, (tonumber(deadline or 0) or 0) > now[1] * 1000000 + now[2] and 1 or 0}
