-- The lock key. An exclusive lock is a string that holds its token. Shared locks and semaphores
-- are a sorted set of tokens scored by deadline, with the limit, negated, as one more member.
-- A limit is -1 for exclusive, 0 for shared, or the number of permits.
local lock = KEYS[1]
local LIMIT = 'rl1:limit'

local micros, millis
local function now()
  if not millis then
    local time = redis.call('TIME')
    micros = time[1] * 1000000 + time[2]
    millis = math.floor(micros / 1000)
  end
  return millis
end

-- Either `sole` is the one value that keeps everyone out, or `count` hold under `limit`, or neither.
local sole, limit, count = false, false, 0

local function look()
  sole = redis.pcall('GET', lock)
  if type(sole) ~= 'table' then return end
  local stored = redis.pcall('ZSCORE', lock, LIMIT)
  if type(stored) ~= 'string' then
    sole = redis.call('TYPE', lock).ok == 'hash' and 'a hash' or 'a key of another type'
    return
  end
  sole, limit = false, 0 - stored
  redis.call('ZREMRANGEBYSCORE', lock, 1, now())
  count = redis.call('ZCARD', lock) - 1
  if count == 0 then
    redis.call('DEL', lock)
    limit = false
  end
end

local function owns(token)
  return sole == token or (limit and redis.call('ZSCORE', lock, token) ~= false)
end

local function admits(wanted)
  if sole then return false end
  return not limit or (wanted == limit and (limit == 0 or count < limit))
end

local function expire_with_last_holder()
  redis.call('PEXPIREAT', lock, redis.call('ZRANGE', lock, -1, -1, 'WITHSCORES')[2])
end

local function seat(token, wanted, term)
  if wanted < 0 then
    redis.call('SET', lock, token, 'PX', term)
    sole = token
    return
  end
  redis.call('ZADD', lock, 0 - wanted, LIMIT, now() + term, token)
  expire_with_last_holder()
  limit, count = wanted, count + 1
end

-- Never shortens, even an expiry that someone has removed. It writes even if nothing changes,
-- which lets the script go on when Redis is out of memory.
local function extend(token, term)
  local left = redis.call('PTTL', lock)
  if left >= 0 then redis.call('PEXPIRE', lock, math.max(term, left)) end
  if limit then
    redis.call('ZADD', lock, 'GT', now() + term, token)
    expire_with_last_holder()
  end
end
