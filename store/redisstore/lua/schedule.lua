-- Adds a job to a shard of a worklist, or moves it. Stands alone, without prelude.lua.
--
-- KEYS    the shard
-- ARGV    job, delay in microseconds
-- Result  1

local now = redis.call('TIME')
redis.call('ZADD', KEYS[1], now[1] * 1000000 + now[2] + ARGV[2], ARGV[1])
return 1
