-- Tells whether any of a session is there. Has no prelude.lua, and writes nothing.
--
-- KEYS    as in names.lua
-- ARGV    none
-- Result  1 if there is a session, else 0

if hasExpired(salvage('HGET', META, 'entry')) then return 0 end
for i = 1, 3 do -- meta, log and marks
  if redis.call('PTTL', KEYS[i]) ~= -2 then return 1 end
end
return 0
