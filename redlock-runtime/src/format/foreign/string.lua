-- A lock that is a string holding its owner.
local lock = KEYS[1]

local function owner()
  local value = redis.pcall('GET', lock)
  return type(value) == 'string' and value
end

local function replace(value, term)
  redis.call('SET', lock, value, 'PX', term)
end
