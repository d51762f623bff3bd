-- Replies with the time left, the number of live waiters and the holders.
look()
local holders = sole and {disguise(sole)} or redis.call('ZRANGE', lock, 1, -1)
local waiters = 0
for _, entry in ipairs(queue and redis.call('HVALS', entries) or {}) do
  if tonumber(string.match(entry, '^%d+')) > now() then waiters = waiters + 1 end
end
return {redis.call('PTTL', lock), waiters, holders}
