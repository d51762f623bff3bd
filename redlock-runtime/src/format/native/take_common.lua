-- ARGV: token, limit, term; to queue, also the entry's life and its "WAITER REQUEST VERB CHANNEL".
local token, life = ARGV[1], ARGV[4]

-- Times are written in two halves, since %d has only 32 bits on some builds and %f is slow.
local function enqueue()
  local call = redis.call
  local time = call('TIME')
  local ends = time[2] / 1000 + life
  call('ZADD', KEYS[2], 'NX', string.format('%s%06d', time[1], time[2]), token)
  call('HSET', KEYS[3], token, string.format('%d%03d %s %s %s',
    time[1] + ends / 1000, ends % 1000, ARGV[2], ARGV[3], ARGV[5]))
  call('PEXPIRE', KEYS[2], life)
  call('PEXPIRE', KEYS[3], life)
end

-- The common case comes first, since even defining the helpers takes time: queueing behind an
-- exclusive holder that will hand over, or at least not expire before the next heartbeat.
if life then
  local holder = redis.pcall('GET', KEYS[1])
  if type(holder) == 'string' and holder ~= token and string.find(holder, '^rl1:.*%d$') then
    local left = redis.call('PTTL', KEYS[1])
    if left >= 1000 then
      enqueue()
      return {'queued', left, holder}
    end
  end
end
