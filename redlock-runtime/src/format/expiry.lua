-- Never shortens, even an expiry that someone has removed. It writes even if nothing changes,
-- which lets the script go on when Redis is out of memory.
local function extend_key(key, term)
  local left = call('PTTL', key)
  if left >= 0 then call('PEXPIRE', key, digits(math.max(term, left))) end
end

-- The suffix of the marker that keeps a key for a holder which has been stopped, or is told to stop.
local DELAY = '-delay:held'

local function shorten_key(key, life)
  local left = call('PTTL', key)
  call('PEXPIRE', key, digits(left < 0 and life or math.max(1, math.min(life, left))))
end

