-- Asks the holder of a lease to stop.
--
-- KEYS    as in names.lua
-- ARGV    epoch
-- Result  1

if holder and tonumber(ARGV[1]) == epoch then
  call('HDEL', META, 'stopped') -- a first write that maxmemory allows, which admits the rest
  call('HSET', META, 'stopped', ARGV[1])
  wake('mailbox', holder)
end
return 1
