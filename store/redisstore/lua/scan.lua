-- LRANGE, in a form that no client caches or sends to a replica. Stands alone, without prelude.lua.
--
-- KEYS    log
-- ARGV    first position, last position
-- Result  {record...}

return redis.call('LRANGE', KEYS[1], ARGV[1], ARGV[2])
