if is_plain and pass_on(first) then return 1 end

