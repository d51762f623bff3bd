-- The lock key. An exclusive lock is a string that holds its token. Shared locks and semaphores
-- are a sorted set of tokens scored by deadline, with the limit, negated, as one more member.
-- A limit is -1 for exclusive, 0 for shared, or the number of permits.
local LIMIT = 'rl1:limit'

-- Either `sole` is the one value that keeps everyone out, or `count` hold under `limit`, or neither.
local function read_lock(key)
  local lock = {key = key, sole = try('GET', key), limit = false, count = 0}
  if type(lock.sole) ~= 'table' then return lock end
  local score = tonumber(try('ZSCORE', key, LIMIT) or '')
  if not score then
    lock.sole = call('TYPE', key).ok == 'hash' and 'a hash' or 'a key of another type'
    return lock
  end
  -- A holder lasts through its last millisecond, as a key does.
  call('ZREMRANGEBYSCORE', key, '1', digits(now() - 1))
  lock.sole, lock.count = false, call('ZCARD', key) - 1
  if lock.count > 0 then lock.limit = 0 - score else call('DEL', key) end
  return lock
end

local function holds(lock, token)
  return lock.sole == token or (lock.limit and call('ZSCORE', lock.key, token) ~= false)
end

local function is_free(lock)
  return not lock.sole and not lock.limit
end

-- Each caller is held to its own number of permits, so that a deploy can change it.
local function admits(lock, limit)
  if not lock.limit then return not lock.sole end
  if lock.limit == 0 then return limit == 0 end
  return lock.count < limit
end

local function expire_with_last_holder(lock)
  local deadline = call('ZRANGE', lock.key, '-1', '-1', 'WITHSCORES')[2]
  call('PEXPIREAT', lock.key, digits(tonumber(deadline)))
end

local function add_holder(lock, token, limit, term)
  if limit < 0 then
    call('SET', lock.key, token, 'PX', digits(term))
    lock.sole = token
    return
  end
  lock.limit, lock.count = limit, lock.count + 1
  call('ZADD', lock.key, digits(0 - limit), LIMIT, digits(now() + term), token)
  expire_with_last_holder(lock)
end

-- `token` must hold the lock.
local function remove_holder(lock, token)
  if lock.count > 1 then
    call('ZREM', lock.key, token)
    lock.count = lock.count - 1
    expire_with_last_holder(lock)
  else
    call('DEL', lock.key)
    lock.sole, lock.limit, lock.count = false, false, 0
  end
end

local function extend(lock, token, term)
  extend_key(lock.key, term)
  -- Redis 6.0 has no ZADD GT.
  if lock.limit and tonumber(call('ZSCORE', lock.key, token)) < now() + term then
    call('ZADD', lock.key, digits(now() + term), token)
    expire_with_last_holder(lock)
  end
end

