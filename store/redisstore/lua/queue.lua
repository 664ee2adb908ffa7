-- Shared: the line of tickets. Needed only while `arrivals` is set.

local function dropTicket(token)
  call('ZREM', QUEUE, token)
  call('ZREM', TICKETS, token)
  call('HDEL', META, 'ticket:' .. token)
end

-- Drops lapsed tickets. Returns the first live one and its place, or nothing.
local function firstInLine()
  for _, token in ipairs(call('ZRANGEBYSCORE', TICKETS, '-inf', now)) do dropTicket(token) end
  while true do
    local first = call('ZRANGE', QUEUE, 0, 0, 'WITHSCORES')
    if not first[1] then break end
    if call('ZSCORE', TICKETS, first[1]) then return first[1], tonumber(first[2]) end
    dropTicket(first[1]) -- its deadline was evicted
  end
  call('DEL', TICKETS)
  call('HDEL', META, 'arrivals')
  arrivals = false
end

-- Publishes a token to the mailbox in a field of meta. A wake-up is a hint, so it may fail.
local function wake(field, token)
  local mailbox = token and call('HGET', META, field)
  if mailbox then redis.pcall('PUBLISH', mailbox, token) end
end
