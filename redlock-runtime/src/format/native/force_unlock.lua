-- ARGV: the holders that the caller saw. Only they are removed, so a resent request cannot
-- remove their successor. Replies 1 if any was there.
look()
local removed = 0
for _, holder in ipairs(ARGV) do
  if limit then
    removed = removed + redis.call('ZREM', lock, holder)
  elseif sole and disguise(sole) == holder then
    removed = redis.call('DEL', lock)
  end
end
sole, limit, count = false, false, 0
look()
if limit then expire_with_last_holder() end
promote()
return math.min(removed, 1)
