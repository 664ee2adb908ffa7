-- Describes a session that an index names, even a damaged one. Has no prelude.lua, and writes nothing.
--
-- KEYS    the first three of names.lua
-- ARGV    the TIME of its member in the index (see index.lua), or empty for any
-- Result  name, id, len, busy; or nothing, if the session has changed or is gone

local name, id, len, deadline, entry = unpack(salvage('HMGET', META, 'name', 'id', 'len', 'deadline', 'entry') or {})
if hasExpired(entry) or entry and ARGV[1] ~= '' and string.sub(entry, 15, 30) ~= ARGV[1] then return {} end
name = name or salvage('HGET', MARKS, '#')
if not name then return {} end

return {name, id or '', tonumber(len or 0) or 0, (tonumber(deadline or 0) or 0) > now and 1 or 0}
