-- A connection sends no HELLO ahead of this script, so it makes sure itself that this is a primary.
if not string.find(redis.call('INFO', 'replication'), 'role:master', 1, true) then return false end

