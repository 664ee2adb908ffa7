-- Describes a session that an index names, even a damaged one. Has only salvage.lua, and writes nothing.
--
-- KEYS    meta, marks
-- ARGV    the TIME of its member in the index (see index.lua), or empty for any
-- Result  name, id, len, busy; or nothing, if the session has changed or is gone

local name, id, len, deadline, entry = unpack(salvage('HMGET', KEYS[1], 'name', 'id', 'len', 'deadline', 'entry') or {})
if entry and ARGV[1] ~= '' and string.sub(entry, 15, 30) ~= ARGV[1] then return {} end
name = name or salvage('HGET', KEYS[2], '#')
if not name then return {} end

local now = redis.call('TIME')
return {name, id or '', tonumber(len or 0) or 0, (tonumber(deadline or 0) or 0) > now[1] * 1000000 + now[2] and 1 or 0}
