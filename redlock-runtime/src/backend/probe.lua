-- Tries, without writing, what locking needs. KEYS: an unused key, if there is a prefix.
-- ARGV: a channel, if the format has any. Replies whether PUBLISH and SPUBLISH work.
redis.call('TIME')
if KEYS[1] then redis.call('PTTL', KEYS[1]) end
local function works(verb)
  return (not ARGV[1] or type(redis.pcall(verb, ARGV[1], 0)) == 'number') and 1 or 0
end
return {works('PUBLISH'), works('SPUBLISH')}
