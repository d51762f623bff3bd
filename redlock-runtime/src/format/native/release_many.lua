for at, token in ipairs(ARGV) do
  local lock, queue = read_lock(locks[at]), open_queue(queues[at], KEYS[at * 3])
  if holds(lock, token) then
    remove_holder(lock, token)
    dequeue(queue, token)
    hand_over(lock, queue)
  else
    replies[at] = false
  end
end
return replies
