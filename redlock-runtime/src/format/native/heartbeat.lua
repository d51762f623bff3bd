-- KEYS: a lock and its queue's two, for each of several waiters. ARGV: for each its token, the entry's
-- life and its "LIMIT TERM WAITER REQUEST VERB CHANNEL". It grants nothing and queues nobody. Replies
-- with the time for each waiter that may rest until its next heartbeat, and 0 for each that must ask.
local millis, micros = now()

-- The holder, or true, if nobody can enter `key` before a release or the next heartbeat.
local function find_blocker(key, order, entries)
  local holder = try('GET', key)
  if type(holder) == 'string' then
    local is_ours = string.sub(holder, 1, 4) == 'rl1:' and string.sub(holder, -5) ~= ':done'
    return is_ours and call('PTTL', key) >= 1000 and holder
  end
  local lock = read_lock(key)
  if not lock.limit then return false end
  local _, first = first_waiter(lock, open_queue(order, entries))
  return first ~= nil and not admits(lock, first.limit)
    and call('ZRANGE', key, '1', '1', 'WITHSCORES')[2] - millis >= 1000
end

local replies, blockers, life = {}, {}, ARGV[2]
local deadline = digits(millis + life) .. ' '
for at = 1, #ARGV, 3 do
  local key, order, entries, token = KEYS[at], KEYS[at + 1], KEYS[at + 2], ARGV[at]
  local blocker, reply = blockers[key], 0
  if blocker == nil then
    blocker = find_blocker(key, order, entries)
    blocker = blocker and call('PEXPIRE', order, life) + call('PEXPIRE', entries, life) == 2 and blocker
    blockers[key] = blocker
  end
  if blocker and blocker ~= token then
    -- An entry that had gone is not put back, since its place in the order has gone too.
    if call('HSET', entries, token, deadline .. ARGV[at + 2]) == 0 then
      reply = micros
    else
      call('HDEL', entries, token)
    end
  end
  replies[#replies + 1] = reply
end
return replies
