-- Shared: answers a query.
--
-- ARGV, from index q   newest, since, and optionally: follow, follower, epoch, after, mark...
-- Result               granted, epoch, label, remaining, stopped, id, head, len,
--                      and optionally: {record...}, {mark...}, {seq, data, ...}, more

local function view(q, granted, withRecords, label, stopped)
  local BUDGET, BATCH = 1048576, 32 -- bytes in a reply and items in a step: a script blocks the server
  if holder and not label then
    label, stopped = unpack(call('HMGET', META, 'label', 'stopped'))
    stopped = stopped and tonumber(stopped) == epoch
  end
  local reply = {granted and 1 or 0, holder and epoch or 0, label or '', holder and deadline - now or 0,
    stopped and 1 or 0, id or '', head or '', len}

  local from = withRecords and math.max(len - ARGV[q], ARGV[q + 1] + 0) or len
  if from >= len and not ARGV[q + 2] then return reply end

  local records, marks, events, more = {}, {}, {}, 0
  local batches, to, size = {}, len, 0
  while to > from and size < BUDGET do
    local batch = call('LRANGE', LOG, math.max(from, to - BATCH), to - 1)
    for i = 1, #batch do size = size + #batch[i] end
    batches[#batches + 1], to = batch, to - BATCH
  end
  for b = #batches, 1, -1 do
    for _, record in ipairs(batches[b]) do records[#records + 1] = record end
  end

  for i = q + 6, #ARGV do
    local expiry = purge and purge <= now and call('ZSCORE', EXPIRIES, ARGV[i])
    marks[#marks + 1] = not (expiry and tonumber(expiry) <= now) and call('HGET', MARKS, ARGV[i]) or ''
  end

  local of = ARGV[q + 4]
  if of and of ~= '0' then
    local after = tonumber(ARGV[q + 5])
    size = 0
    repeat
      local full = size >= BUDGET or #events >= 2048
      local batch = call('XRANGE', EVENTS, of .. '-' .. string.format('%d', after + 1),
        of .. '-9007199254740992', 'COUNT', full and 1 or BATCH)
      if full then
        more = #batch
        break
      end
      for _, entry in ipairs(batch) do
        after = tonumber(string.match(entry[1], '%d+$'))
        events[#events + 1] = after
        events[#events + 1] = entry[2][2]
        size = size + #entry[2][2]
      end
    until #batch < BATCH
  end

  -- A server that refuses writes still answers the query; the follower then only polls.
  local follow, follower = tonumber(ARGV[q + 2] or 0), ARGV[q + 3]
  if follow > 0 and tonumber(call('ZSCORE', FOLLOWERS, follower) or 0) < now + follow
    and type(redis.pcall('ZADD', FOLLOWERS, now + follow, follower)) == 'number' then
    local ttl = math.ceil(follow / 1000) + 1000
    if call('PTTL', FOLLOWERS) < ttl then call('PEXPIRE', FOLLOWERS, ttl) end
    if len > 0 and not followed then call('HSET', META, 'followed', '1') end
  end

  reply[9], reply[10], reply[11], reply[12] = records, marks, events, more
  return reply
end
