-- KEYS: a value's. ARGV: the value, its life. Starts that life afresh, unless another run's value is there.
local found = redis.call('GET', KEYS[1])
if not found or found == ARGV[1] then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
