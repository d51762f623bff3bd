-- The queue: a sorted set of tokens by arrival, and a hash from token to
-- "DEADLINE LIMIT TERM WAITER REQUEST VERB CHANNEL". A request that names neither key has no queue.
local queue, entries = KEYS[2], KEYS[3]

local function dequeue(token)
  if not queue or redis.call('ZREM', queue, token) == 0 then return false end
  redis.call('HDEL', entries, token)
  return true
end

-- The first live waiter and its entry. Dead ones before it are dropped.
local function head()
  while queue do
    local token = redis.call('ZRANGE', queue, 0, 0)[1]
    if not token then return end
    local entry = redis.call('HGET', entries, token)
    if entry and tonumber(string.match(entry, '^%d+')) > now() then return token, entry end
    dequeue(token)
  end
end

-- A denied publish must not abort the script: the waiter finds out at its next heartbeat.
local function tell(entry, what)
  local stamp, verb, channel = string.match(entry, '^%d+ %S+ %d+ (%d+ %d+) (%u+) (.*)$')
  redis.pcall(verb, channel, what .. stamp .. ' ' .. lock)
end

local function wake_head()
  local _, entry = head()
  if entry then tell(entry, 'recheck ') end
end

-- Seats waiters in order while they fit, and says whether `caller` was one. A grant ends with
-- its entry, so any number of dead waiters cost one entry's life.
local function promote(caller)
  local seated = false
  while not sole do
    local token, entry = head()
    if not token then break end
    local deadline, wanted, term = string.match(entry, '^(%d+) (%S+) (%d+)')
    wanted = tonumber(wanted)
    if not admits(wanted) then break end
    dequeue(token)
    seat(token, wanted, math.min(deadline - now(), tonumber(term)))
    if token == caller then seated = true else tell(entry, 'granted ') end
  end
  return seated
end
