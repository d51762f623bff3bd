-- KEYS: the lock, the counter. ARGV: token, floor. Replies nil unless the token holds the key.
look()
if not owns(ARGV[1]) then return false end
extend(ARGV[1], 1)
now()
-- The clock keeps fences rising after Redis has lost the counter.
local last = tonumber(redis.call('GET', KEYS[2])) or 0
local fence = string.format('%.0f', math.max(last + 1, micros, tonumber(ARGV[2])))
redis.call('SET', KEYS[2], fence)
return fence
