-- KEYS: a lock and its queue's two, for each of several holders that leave no marker. ARGV: their
-- tokens. Replies 1 for each that held its key, and nil for each that must ask by itself.
-- Usually all hold keys that nobody waits for. That takes three commands, and no function is defined.
local locks, queues, replies = {}, {}, {}
for at = 1, #ARGV do
  locks[at], queues[at], replies[at] = KEYS[at * 3 - 2], KEYS[at * 3 - 1], 1
end
local spread = table.unpack or unpack
local holders, are_all_held = redis.pcall('MGET', spread(locks)), true
for at = 1, #ARGV do
  are_all_held = are_all_held and holders[at] == ARGV[at]
end
if are_all_held and redis.pcall('EXISTS', spread(queues)) == 0 then
  redis.call('DEL', spread(locks))
  return replies
end

