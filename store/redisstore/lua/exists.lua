-- Tells whether any of a session is there. Stands alone, and writes nothing.
--
-- KEYS    as in names.lua
-- ARGV    none
-- Result  1 if there is a session, else 0

for i = 1, 3 do -- meta, log and marks
  if redis.call('PTTL', KEYS[i]) ~= -2 then return 1 end
end
return 0
