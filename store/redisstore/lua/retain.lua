-- Shared: ends every write to a session that has no records. Its keys last only as
-- long as its lease, tickets and marks, so that a crashed first turn leaves nothing.

local function retain()
  local keys = {META, MARKS, EXPIRIES, QUEUE, TICKETS}
  if len > 0 or call('HLEN', MARKS) > call('ZCARD', EXPIRIES) then
    for _, key in ipairs(keys) do call('PERSIST', key) end
    return
  end
  local last = holder and deadline or 0
  for _, key in ipairs({EXPIRIES, TICKETS}) do
    last = math.max(last, tonumber(call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0))
  end
  if last <= now then
    call('DEL', unpack(keys))
    return
  end
  -- The spare second leaves it to the deadlines, and never to expiry, to end a lease.
  local ttl = math.ceil((last - now) / 1000) + 1000
  for _, key in ipairs(keys) do call('PEXPIRE', key, ttl) end
end
