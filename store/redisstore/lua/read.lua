-- Answers a query without a lease.
--
-- KEYS    as in names.lua
-- ARGV    a query, as in view.lua
-- Result  as in view.lua

return view(1, false, true)
