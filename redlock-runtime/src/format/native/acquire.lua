-- KEYS: the lock, the queue's two. ARGV: token, limit, term; to queue, also the entry's life,
-- its "WAITER REQUEST VERB CHANNEL" and any stamp. Replies OK; or nil, to be asked again; or a
-- verdict, the holder's time left, the holder and, if the caller is queued, the time and the queue's length.
local token, limit, term, life = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local lock, queue = read_lock(KEYS[1]), open_queue(KEYS[2], KEYS[3])
local is_ours = not lock.sole or string.sub(lock.sole, 1, 4) == 'rl1:'

local function has_free_way()
  return admits(lock, limit) and not first_waiter(lock, queue) and not (queue and queue.unfinished)
end

local function refusal(time)
  local holder, left
  if lock.sole then
    holder, left = redact(lock.sole), call('PTTL', lock.key)
  else
    local first = call('ZRANGE', lock.key, '1', '1', 'WITHSCORES')
    holder, left = first[1], math.floor(first[2] - now())
  end
  if not life then return {'outside', left, holder} end
  -- Being first matters only when no release may come to hand the key over.
  local must_watch = (not is_ours or left < 1000) and first_waiter(lock, queue) == token
  return {must_watch and 'next' or 'queued', left, holder, time, time and call('ZCARD', KEYS[2])}
end

if lock.sole and is_ours and string.sub(lock.sole, -5) == ':done' then
  dismiss_waiters(lock, queue)
  return {'done', 0, lock.sole}
end
local time
if not holds(lock, token) and not has_free_way() then
  if life then
    time = enqueue(KEYS[2], KEYS[3], token, life, ARGV[2] .. ' ' .. ARGV[3] .. ' ' .. ARGV[5], ARGV[6])
  end
  hand_over(lock, queue, token)
end
-- A resent request, a grant that was not heard, or one that was made just now.
if holds(lock, token) then
  extend(lock, token, term)
  dequeue(queue, token)
elseif has_free_way() then
  add_holder(lock, token, limit, term)
elseif is_free(lock) or (admits(lock, limit) and queue.unfinished) then
  return false
else
  return refusal(time)
end
return {ok = 'OK'}
