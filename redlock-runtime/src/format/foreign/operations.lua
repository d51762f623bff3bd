-- Every operation on a foreign lock. ARGV starts with the operation's name and a token.
local operation, token = ARGV[1], ARGV[2]
local current = owner()

-- Never shortens, even an expiry that someone has removed. It writes even if nothing changes,
-- which lets the script go on when Redis is out of memory.
local function extend(term)
  local left = redis.call('PTTL', lock)
  if left >= 0 then redis.call('PEXPIRE', lock, math.max(term, left)) end
end

-- ARGV from `first` on: the message, then pairs of a verb and a channel. A refusal is ignored.
local function announce(first)
  for at = first + 1, #ARGV, 2 do redis.pcall(ARGV[at], ARGV[at + 1], ARGV[first]) end
end

-- The complaint about a key that has no owner and exists all the same.
local function wrong_type()
  local found = redis.call('TYPE', lock).ok
  return found ~= 'none' and {'type', 0, found}
end

if operation == 'take' then
  if current == token then
    extend(tonumber(ARGV[3]))
  elseif current then
    return {'outside', redis.call('PTTL', lock), disguise(current)}
  else
    local complaint = wrong_type()
    if complaint then return complaint end
    replace(token, ARGV[3])
  end
  return {ok = 'OK'}
end

if operation == 'status' then
  local held = current or (redis.call('EXISTS', lock) == 1 and 'a key of another type')
  return {redis.call('PTTL', lock), 0, held and {disguise(held)} or {}}
end

-- Here the token is the holder that the caller saw, so a resent request spares its successor.
if operation == 'force' then
  if not current then return wrong_type() or 0 end
  if disguise(current) ~= token then return 0 end
  redis.call('DEL', lock)
  announce(3)
  return 1
end

if operation == 'fence' then
  if current ~= token then return false end
  extend(1)
  redis.call('INCR', KEYS[2])
  return redis.call('GET', KEYS[2])
end

if current ~= token then return 0 end
if operation == 'renew' then
  extend(tonumber(ARGV[3]))
elseif ARGV[3] == '' then
  redis.call('DEL', lock)
  announce(5)
else
  -- A marker. Neighbours are told too, so that they see its shorter expiry.
  extend(1)
  replace(token .. ARGV[3], ARGV[4])
  announce(5)
end
return 1
