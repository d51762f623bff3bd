-- A lock that is a hash from its owner to a hold count.
local lock = KEYS[1]

local function owner()
  return redis.pcall('HKEYS', lock)[1]
end

local function replace(value, term)
  local former = owner()
  redis.call('HSET', lock, value, 1)
  if former then redis.call('HDEL', lock, former) end
  redis.call('PEXPIRE', lock, term)
end
