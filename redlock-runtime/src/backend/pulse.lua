-- KEYS: a client's alarm. ARGV: its life. Replies with its value, or nil.
-- The write is what a replica refuses. It also keeps an alarm from expiring while it is being read.
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return redis.call('GET', KEYS[1])
