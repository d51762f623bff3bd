-- A waiter's entry: "DEADLINE LIMIT TERM WAITER REQUEST VERB CHANNEL".
-- The queue is a sorted set of tokens by arrival, and a hash from token to entry.

-- Nil if `text` is missing, or its waiter is dead.
local function parse_entry(text)
  local deadline, limit, term, echo, verb, channel =
    string.match(text or '', '^(%d+) (%S+) (%d+) (%d+ %d+) (%u+) (.*)$')
  local left = (deadline or 0) - now()
  if left <= 0 then return nil end
  -- A grant ends with its entry, so any number of dead waiters cost one entry's life.
  local grant = math.min(left, tonumber(term))
  return {limit = tonumber(limit), grant = grant, echo = echo, verb = verb, channel = channel}
end

-- A denied publish must not abort the script: the waiter finds out at its next heartbeat.
local function tell(entry, what, key)
  try(entry.verb, entry.channel, what .. ' ' .. entry.echo .. ' ' .. key)
end

-- The queue outlasts an entry's `life` by a heartbeat, so that only every other one need extend it.
-- This says whether it is still there.
local function extend_queue(order, entries, life)
  local term = digits(life + 1000)
  return call('PEXPIRE', order, term) + call('PEXPIRE', entries, term) == 2
end

-- `fields` are the entry's, after its deadline. A waiter that is there already keeps its place,
-- and one that arrived earlier gives that time as its `stamp`. A request that was made some ms
-- before it was sent gives its `age`.
local function enqueue(order, entries, token, life, fields, stamp, age)
  local millis, micros = now()
  call('ZADD', order, 'NX', digits(math.min(micros, tonumber(stamp or micros))), token)
  call('HSET', entries, token, digits(millis + life - (age or 0)) .. ' ' .. fields)
  extend_queue(order, entries, life)
  return digits(micros)
end

