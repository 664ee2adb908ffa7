-- Shared: a shard's index, a sorted set in the order of its members' bytes. A session has four:
--
--   x EXPIRY TIME SESSION AGENT OWNER   its entry, which meta repeats, and the others derive from
--   * TIME SESSION
--   a AGENT TIME SESSION
--   o OWNER TIME SESSION
--
-- EXPIRY is in milliseconds (13 digits) and TIME in microseconds (16). The rest are digests: SESSION
-- has 32 digits, AGENT and OWNER 12. No failure here may stop a script that has begun to write.

local function members(entry)
  local place = string.sub(entry, 15, 62)
  return entry, '*' .. place, 'a' .. string.sub(entry, 63, 74) .. place, 'o' .. string.sub(entry, 75) .. place
end

local function unlist(entry) redis.pcall('ZREM', INDEX, members(entry)) end

-- Drops a few sessions that have expired, and lets the index last as long as its last session.
local function tidy()
  for _, old in ipairs(redis.pcall('ZRANGEBYLEX', INDEX, '[x', string.format('(x%013d', now / 1000), 'LIMIT', 0, 16)) do
    unlist(old)
  end
  local last = redis.pcall('ZRANGE', INDEX, -1, -1)[1]
  local expiry = last and string.sub(last, 2, 14)
  if expiry == NEVER then call('PERSIST', INDEX) elseif tonumber(expiry or '') then call('PEXPIREAT', INDEX, expiry) end
end

