-- Each key may let one waiter in, and all of them share the steps of one script beyond that.
local spare = 31
for at, token in ipairs(ARGV) do
  local lock, queue = read_lock(locks[at]), open_queue(queues[at], KEYS[at * 3], 1 + spare)
  if holds(lock, token) then
    remove_holder(lock, token)
    dequeue(queue, token)
    hand_over(lock, queue)
    spare = math.max(0, math.min(spare, queue.steps))
  else
    replies[at] = false
  end
end
return replies
