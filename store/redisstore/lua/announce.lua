-- Shared: tells those who wait for a session that it changed. Follows queue.lua.

local function announce(toFollowers, wasEmpty)
  if arrivals then
    local first = firstInLine()
    if first and not holder then wake('ticket:' .. first, first) end
  end
  -- A session without records may have had no meta in which to note a follower.
  if toFollowers and (followed or wasEmpty) then
    call('ZREMRANGEBYSCORE', FOLLOWERS, '-inf', now)
    local followers = call('ZRANGE', FOLLOWERS, 0, -1)
    for _, follower in ipairs(followers) do
      local tag, mailbox = string.match(follower, '^([^ ]*) (.*)$')
      redis.pcall('PUBLISH', mailbox, tag)
    end
    if not followers[1] then
      call('HDEL', META, 'followed')
    elseif wasEmpty and len > 0 then
      call('HSET', META, 'followed', '1')
    end
  end
end
