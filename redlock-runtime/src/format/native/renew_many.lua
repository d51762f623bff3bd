-- KEYS: exclusive locks. ARGV: a token and a term for each. Replies 1 for each that it has extended.
local held = {}
for at, key in ipairs(KEYS) do
  held[at] = 0
  if try('GET', key) == ARGV[at * 2 - 1] then
    local term, left = ARGV[at * 2], call('PTTL', key)
    -- It writes even if nothing changes, so that WAIT can follow.
    if left >= 0 then call('PEXPIRE', key, left < tonumber(term) and term or digits(left)) end
    held[at] = 1
  end
end
return held
