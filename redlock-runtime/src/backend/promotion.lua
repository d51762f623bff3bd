-- KEYS: a primary's record. ARGV: the name of its promotion, the record's life.
-- Replies with the record's time left, which tells how long ago the first client saw that promotion.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return redis.call('PTTL', KEYS[1])
