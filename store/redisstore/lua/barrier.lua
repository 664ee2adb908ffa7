-- Shared: WAIT covers only what its own connection wrote, and all before that. A script that
-- vouches for an earlier write therefore makes one of its own. Returns 1, or 0 if it was refused.

local function barrier()
  redis.pcall('HDEL', META, '') -- a first write that maxmemory allows, which admits the rest
  return type(redis.pcall('HINCRBY', META, 'barriers', 1)) == 'number' and 1 or 0
end

