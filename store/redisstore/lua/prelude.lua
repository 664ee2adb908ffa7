-- Starts every script: loads the session, and refuses one that is damaged.
--
-- KEYS    meta, log, marks, expiries, queue, tickets, followers, events (see keys.go)
-- Errors  MISSING, CORRUPT, NEWER
--
-- Times are microseconds on Redis's clock. They have 16 digits and Lua's `..` keeps
-- 14, so they become text only as arguments of a command or through string.format.
--
-- The fields of meta:
--   format                the version of this layout
--   agent, owner, tag     the session's key, which its key names only digest
--   id, head, len         the log as of the last commit
--   token, mailbox, label, epoch, deadline
--                         the latest lease; it is live until its deadline
--   stopped               the last epoch that was asked to stop
--   released              the last token that was given up
--   arrivals              counts tickets; absent when none waits
--   ticket:TOKEN          a ticket's mailbox
--   followed              present if there may be followers
--   purge                 no mark expires before this; absent when none expires
--   event, seq            the epoch and number of the last event
--   receipt               names the last change that released without records
--   barriers              counts the writes of barrier.lua

local call = redis.call
local META, LOG, MARKS, EXPIRIES, QUEUE, TICKETS, FOLLOWERS, EVENTS = unpack(KEYS)

local format, len, holder, deadline, epoch, arrivals, followed, purge, released, id, head =
  unpack(call('HMGET', META,
    'format', 'len', 'token', 'deadline', 'epoch', 'arrivals', 'followed', 'purge', 'released', 'id', 'head'))

if format and format ~= '1' then
  return redis.error_reply(tonumber(format) and 'NEWER its Redis layout is version ' .. format
    or 'CORRUPT its format version is not a number')
end
len, deadline, epoch, purge = tonumber(len or 0), tonumber(deadline or 0), tonumber(epoch or 0), purge and tonumber(purge)
if not (len and deadline and epoch) or purge == nil or (len > 0 and not (format and id and head)) then
  return redis.error_reply('CORRUPT its meta key cannot be read')
end

-- From the first record on, marks has the field '#', so each of three keys proves that the others should exist.
local logged, vouched = call('LLEN', LOG), call('HEXISTS', MARKS, '#') == 1
if len == 0 and (logged > 0 or vouched) then
  return redis.error_reply('MISSING its meta key is gone')
elseif logged ~= len then
  return redis.error_reply((logged < len and 'MISSING' or 'CORRUPT') .. ' its log has ' .. logged .. ' records, not ' .. len)
elseif len > 0 and not vouched then
  return redis.error_reply('MISSING its marks key is gone')
end

local now = call('TIME')
now = now[1] * 1000000 + now[2]
if deadline <= now then holder = false end
