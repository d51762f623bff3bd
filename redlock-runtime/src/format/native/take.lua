local wanted, term = tonumber(ARGV[2]), tonumber(ARGV[3])
local TAKEN = {ok = 'OK'}

look()
-- A resent request, or a grant that was not heard.
if owns(token) then
  extend(token, term)
  return TAKEN
end
local ours = not sole or string.sub(sole, 1, 4) == 'rl1:'
if sole and ours and string.sub(sole, -5) == ':done' then return {'done', 0, ''} end
if limit and limit > 0 and wanted > 0 and wanted ~= limit then return {'limit', limit, ''} end

local function has_free_way()
  return admits(wanted) and not head()
end

if not has_free_way() then
  if life then enqueue() end
  if promote(token) then
    extend(token, term)
    return TAKEN
  end
  if not has_free_way() then
    local holder, left
    if sole then
      holder, left = disguise(sole), redis.call('PTTL', lock)
    else
      local first = redis.call('ZRANGE', lock, 1, 1, 'WITHSCORES')
      holder, left = first[1], first[2] - now()
    end
    if not life then return {'outside', left, holder} end
    -- Being first matters only when no release may come to hand the key over.
    local watch = (not ours or left < 1000) and head() == token
    return {watch and 'next' or 'queued', left, holder}
  end
end
seat(token, wanted, term)
return TAKEN
