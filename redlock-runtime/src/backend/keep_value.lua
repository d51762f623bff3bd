-- KEYS: a value's. ARGV: the value, its life, and any token whose value is known to be stale.
-- Starts that life afresh. If another run's value is there, it replies with that run's token instead.
local found = redis.call('GET', KEYS[1])
if found and found ~= ARGV[1] then
  local token = string.sub(found, 1, (string.find(found, '\0', 1, true) or 1) - 1)
  if token ~= ARGV[3] then return token end
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
