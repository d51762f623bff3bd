-- KEYS: the lock, its crowds. ARGV: one's name, its size, how long that holds, and 1 to sweep away
-- those of dead clients. Few requests do that, since it reads every client's.
local key, name, count, life = KEYS[2], ARGV[1], ARGV[2], ARGV[3]
if count == '0' then
  call('HDEL', key, name)
else
  call('HSET', key, name, digits(now() + life) .. ' ' .. count .. ' ' .. name)
  call('PEXPIRE', key, life)
end
if ARGV[4] == '1' then
  each_crowd(key, function(other, size)
    if size == 0 then call('HDEL', key, other) end
  end)
end
return 1
