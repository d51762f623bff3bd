-- Our own tokens name their holder. Any other value may be private, so only a digest leaves Redis.
local function disguise(value)
  if value == 'a hash' or string.find(value, 'rl1:', 1, true) then return value end
  return string.sub(redis.sha1hex(string.sub(value, 1, 256)), 1, 16)
end
