-- KEYS: a lock and its queue's two, for each of several waiters. ARGV: for each its token, its entry's
-- " LIMIT TERM WAITER REQUEST VERB CHANNEL", and that one's life, negated unless the queue is to be extended.
-- It grants nothing and queues nobody. Replies with the time for each waiter that may rest until its
-- next heartbeat, and 0 for each that must ask.
local millis, micros = now()

-- Whether nobody can enter `key` before a release or the next heartbeat.
local function is_blocked(key, holder, order, entries)
  if holder then
    return string.find(holder, '^rl1:') and string.sub(holder, -5) ~= ':done' and call('PTTL', key) >= 1000
  end
  local lock = read_lock(key)
  if lock.sole then return is_blocked(key, lock.sole) end
  local _, first = first_waiter(lock, open_queue(order, entries, 1))
  return lock.limit and first and not admits(lock, first.limit)
    and call('ZRANGE', key, '1', '1', 'WITHSCORES')[2] - millis >= 1000
end

local locks, replies, blocked, life = {}, {}, {}, digits(math.abs(ARGV[3]))
for at = 1, #ARGV / 3 do locks[at] = KEYS[at * 3 - 2] end
local holders, deadline = try('MGET', (table.unpack or unpack)(locks)), digits(millis + life)
for at, key in ipairs(locks) do
  local order, entries, token = KEYS[at * 3 - 1], KEYS[at * 3], ARGV[at * 3 - 2]
  if blocked[key] == nil then blocked[key] = is_blocked(key, holders[at], order, entries) or false end
  local may_rest = blocked[key] and holders[at] ~= token
  if may_rest and ARGV[at * 3] == life then may_rest = extend_queue(order, entries, life) end
  -- An entry that had gone is not put back, since its place in the order has gone too.
  if may_rest and call('HSET', entries, token, deadline .. ARGV[at * 3 - 1]) == 1 then
    call('HDEL', entries, token)
    may_rest = false
  end
  replies[at] = may_rest and micros or 0
end
return replies
