-- ARGV: token, term. Replies 1 if the token still holds the key.
look()
if not owns(ARGV[1]) then return 0 end
extend(ARGV[1], tonumber(ARGV[2]))
return 1
