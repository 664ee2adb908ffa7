-- Starts every script but those that stand alone.
--
-- KEYS    meta, log, marks, expiries, queue, tickets, followers, events, and the shard's index (see keys.go)
--
-- Times are microseconds on Redis's clock. They have 16 digits and Lua's `..` keeps
-- 14, so they become text only as arguments of a command or through string.format.

local call, NEVER = redis.call, '9999999999999'
local META, LOG, MARKS, EXPIRIES, QUEUE, TICKETS, FOLLOWERS, EVENTS, INDEX = unpack(KEYS)

local now = call('TIME')
now = now[1] * 1000000 + now[2]

-- A session's entry (see index.lua) says when it expires. Its keys go a little later, and not at one instant.
local function hasExpired(entry) return entry and (tonumber(string.sub(entry, 2, 14)) or now) * 1000 <= now end

