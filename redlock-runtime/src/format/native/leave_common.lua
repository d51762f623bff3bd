-- ARGV: token; to leave a marker, also its suffix and lifetime. Replies 1 if the token held the key.
-- The two common cases come first, since even defining the helpers takes time: an exclusive holder
-- with nobody waiting, or with a live exclusive waiter. Removing something is allowed when Redis
-- is out of memory, and allows the writes after it.
local freed = not ARGV[2] and redis.pcall('GET', KEYS[1]) == ARGV[1]
if freed then
  local call, lock, queue, entries = redis.call, KEYS[1], KEYS[2], KEYS[3]
  local heir = queue and call('ZRANGE', queue, '0', '0')[1]
  if heir then
    local deadline, term, stamp, verb, channel =
      string.match(call('HGET', entries, heir) or '', '^(%d+) %-1 (%d+) (%d+ %d+) (%u+) (.*)$')
    local time = call('TIME')
    local left = (deadline or 0) - time[1] * 1000 - time[2] / 1000
    if left >= 1 then
      call('ZREM', queue, heir)
      call('HDEL', entries, heir)
      call('SET', lock, heir, 'PX', string.format('%d', math.min(left, term)))
      redis.pcall(verb, channel, 'granted ' .. stamp .. ' ' .. lock)
      return 1
    end
  end
  call('DEL', lock)
  if not heir then return 1 end
end
