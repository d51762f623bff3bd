-- Gives the exclusive key of the holder ARGV[1] to `first`, if that is a live exclusive waiter, and says
-- whether it has. Removing something is allowed when Redis is out of memory, and allows the writes after it.
local function pass_on(first)
  local key, order, entries = KEYS[1], KEYS[2], KEYS[3]
  local entry = parse_entry(call('HGET', entries, first))
  if not entry or entry.limit >= 0 or first == ARGV[1] then return false end
  call('ZREM', order, first)
  call('HDEL', entries, first)
  call('SET', key, first, 'PX', digits(entry.grant))
  tell(entry, 'granted', key)
  return true
end

