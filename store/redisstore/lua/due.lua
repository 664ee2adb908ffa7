-- Takes the longest-due jobs of a shard of a worklist, and postpones them. Stands alone, without prelude.lua.
--
-- KEYS    the shard
-- ARGV    limit, postponement in microseconds
-- Result  {job...}

local now = redis.call('TIME')
now = now[1] * 1000000 + now[2]
local jobs = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ARGV[1])
for _, job in ipairs(jobs) do redis.call('ZADD', KEYS[1], now + ARGV[2], job) end
return jobs
