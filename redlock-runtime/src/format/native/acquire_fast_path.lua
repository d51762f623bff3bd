-- A waiter behind an exclusive holder that will hand over, or at least not expire before the next
-- heartbeat. This comes before the other functions, since even defining them takes time.
if ARGV[4] then
  local holder = try('GET', KEYS[1])
  if type(holder) == 'string' and holder ~= ARGV[1] and string.find(holder, '^rl1:.*%d$') then
    local left = call('PTTL', KEYS[1])
    if left >= 1000 then
      local fields = ARGV[2] .. ' ' .. ARGV[3] .. ' ' .. ARGV[5]
      local time = enqueue(KEYS[2], KEYS[3], ARGV[1], ARGV[4], fields, ARGV[6])
      return {'queued', left, holder, time, call('ZCARD', KEYS[2])}
    end
  end
end

