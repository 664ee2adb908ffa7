-- Removes a session, even a damaged one, and wakes all who hold, await or follow it. Has no prelude.lua.
--
-- KEYS    as in names.lua
-- ARGV    none
-- Result  1 if there was a session, else 0
-- Errors  NEWER

local meta, fields = {}, redis.pcall('HGETALL', META)
for i = 1, #fields, 2 do meta[fields[i]] = fields[i + 1] end
if (tonumber(meta.format or 1) or 1) > 1 then return redis.error_reply('NEWER its Redis layout is version ' .. meta.format) end

for field, mailbox in pairs(meta) do
  local token = field == 'mailbox' and meta.token or string.match(field, '^ticket:(.*)$')
  if token then redis.pcall('PUBLISH', mailbox, token) end
end
for _, follower in ipairs(redis.pcall('ZRANGE', FOLLOWERS, 0, -1)) do
  local tag, mailbox = string.match(follower, '^([^ ]*) (.*)$')
  if tag then redis.pcall('PUBLISH', mailbox, tag) end
end

local existed = call('UNLINK', META, LOG, MARKS) > 0
call('UNLINK', EXPIRIES, QUEUE, TICKETS, FOLLOWERS, EVENTS)
if meta.entry then
  unlist(meta.entry)
  tidy()
end
return existed and 1 or 0
