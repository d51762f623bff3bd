-- Every operation on a foreign lock. ARGV starts with the operation's name and a token.
-- Each is given the key, its present owner and that token.
local operations = {}

-- ARGV from `first` on: the message, then pairs of a verb and a channel. A refusal is ignored.
local function announce(first)
  for at = first + 1, #ARGV, 2 do try(ARGV[at], ARGV[at + 1], ARGV[first]) end
end

-- The complaint about a key that has no owner and exists all the same.
local function wrong_type(key)
  local found = call('TYPE', key).ok
  return found ~= 'none' and {'type', 0, found}
end

function operations.acquire(key, current, token)
  if current == token then
    extend_key(key, tonumber(ARGV[3]))
  elseif current then
    return {'outside', call('PTTL', key), redact(current)}
  else
    local complaint = wrong_type(key)
    if complaint then return complaint end
    replace(key, token, ARGV[3])
  end
  return {ok = 'OK'}
end

function operations.renew(key, current, token)
  if current ~= token then return 0 end
  extend_key(key, tonumber(ARGV[3]))
  return 1
end

function operations.release(key, current, token)
  local suffix, life = ARGV[3], ARGV[4]
  -- A lock that was broken is kept under this marker until its holder says that it has stopped.
  local is_broken = current == token .. DELAY
  if is_broken and suffix == DELAY then
    shorten_key(key, tonumber(life))
  elseif suffix == '' and (is_broken or current == token) then
    call('DEL', key)
  elseif current == token then
    extend_key(key, 1)
    replace(key, token .. suffix, life)
  elseif current == token .. suffix then
    extend_key(key, 1) -- A write, so that WAIT can follow.
    return 1
  else
    return 0
  end
  -- Neighbours are told of a marker too, so that they see its shorter expiry.
  announce(5)
  return is_broken and suffix == '' and 0 or 1
end

function operations.fence(key, current, token)
  if current ~= token then return false end
  extend_key(key, 1)
  call('INCR', KEYS[2])
  return call('GET', KEYS[2])
end

function operations.status(key, current)
  local held = current or (call('EXISTS', key) == 1 and 'a key of another type')
  return {call('PTTL', key), 0, held and {redact(held)} or {}, {}}
end

-- The token is the holder that the caller saw, so a resent request spares its successor.
function operations.force_unlock(key, current, holder)
  if not current then return wrong_type(key) or 0 end
  if redact(current) ~= holder then return 0 end
  call('DEL', key)
  announce(3)
  return 1
end

return operations[ARGV[1]](KEYS[1], owner(KEYS[1]), ARGV[2])
