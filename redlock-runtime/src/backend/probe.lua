-- Tries, without writing, what locking needs. KEYS: an unused key, or none.
-- ARGV: 1 on a cluster; a channel, if the format has any. Replies whether PUBLISH and SPUBLISH work,
-- and whether a script can tell that it is on a primary. Only a cluster needs the second, and only
-- others need the third. A refused try would show in the server's ACL log.
local refusal = redis.pcall('TIME').err
if refusal and KEYS[1] and string.find(refusal, 'not allowed from script') then
  redis.call('PEXPIRETIME', KEYS[1])
elseif refusal then
  redis.call('TIME')
end
if KEYS[1] then redis.call('PTTL', KEYS[1]) end
local function works(verb)
  return (not ARGV[2] or type(redis.pcall(verb, ARGV[2], 0)) == 'number') and 1 or 0
end
if ARGV[1] == '1' then return {works('PUBLISH'), works('SPUBLISH'), 0} end
local info = redis.pcall('INFO', 'replication')
return {works('PUBLISH'), 0, type(info) == 'string' and string.find(info, 'role:master', 1, true) and 1 or 0}
