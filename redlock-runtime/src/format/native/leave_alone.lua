-- ARGV: token; to leave a marker, also its suffix and lifetime. Replies 1 if the token held the key.
-- The common case comes first, before the helpers are even defined. Deleting is allowed when
-- Redis is out of memory, and allows the writes after it.
local freed = not ARGV[2] and redis.pcall('GET', KEYS[1]) == ARGV[1]
if freed then
  redis.call('DEL', KEYS[1])
  if not KEYS[2] or redis.call('EXISTS', KEYS[2]) == 0 then return 1 end
end
