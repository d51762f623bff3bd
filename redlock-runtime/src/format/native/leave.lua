if freed then
  promote()
  return 1
end

local token, suffix, life = ARGV[1], ARGV[2], tonumber(ARGV[3])
look()
if not owns(token) then
  local was_head = head() == token
  if dequeue(token) and was_head then
    promote()
    -- The next waiter takes over watching the holder.
    wake_head()
  end
  return 0
end

-- A marker is not the token, so a late renewal misses it.
if sole then
  extend(token, 1)
  seat(token .. suffix, -1, life)
else
  redis.call('ZREM', lock, token)
  count = count - 1
  if suffix then
    seat(token .. suffix, limit, life)
  elseif count > 0 then
    expire_with_last_holder()
  else
    redis.call('DEL', lock)
    limit = false
  end
  promote()
end

if suffix == ':done' and queue then
  for _, entry in ipairs(redis.call('HVALS', entries)) do tell(entry, 'recheck ') end
  redis.call('DEL', queue, entries)
elseif suffix then
  wake_head()
end
return 1
