-- Releases an exclusive key, and first queues another waiter of the holder's client. KEYS: the lock and
-- the queue's two. ARGV: the holder's token; the waiter's, its entry's life, its "LIMIT TERM WAITER REQUEST
-- VERB CHANNEL", its stamp and its age. Replies with the time, or nil if it has done nothing.
if try('GET', KEYS[1]) ~= ARGV[1] then return false end
local time = tonumber(enqueue(KEYS[2], KEYS[3], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]))
if pass_on(call('ZRANGE', KEYS[2], '0', '0')[1]) then return time end

