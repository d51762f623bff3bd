local lock, queue = read_lock(KEYS[1]), open_queue(KEYS[2], KEYS[3])
dequeue(queue, ARGV[1])
remove_holder(lock, ARGV[1])
hand_over(lock, queue)
return time
