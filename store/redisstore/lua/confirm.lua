-- Vouches for a mark, so that a WAIT that follows covers the commit that set it.
--
-- KEYS    as in names.lua
-- ARGV    name, value
-- Result  as in barrier.lua; 0 too if the mark does not have that value

return call('HGET', MARKS, ARGV[1]) == ARGV[2] and barrier() or 0
