-- On a quorum, and while its slot migrates, a request names no queue. Nil acts as an empty one.
-- `steps` is how many more waiters this script may drop or let in, so that it stays short.
local function open_queue(order, entries, steps)
  return entries and {order = order, entries = entries, steps = steps or 32}
end

local function dequeue(queue, token)
  if queue and call('ZREM', queue.order, token) == 1 then call('HDEL', queue.entries, token) end
end

-- The first live waiter's token and entry. Dead ones before it are dropped, and so is one that
-- entered during a migration: a grant would cut its term short. If the steps run out first, the
-- queue is marked `unfinished`.
local function first_waiter(lock, queue)
  while queue and not queue.unfinished do
    local token = call('ZRANGE', queue.order, '0', '0')[1]
    if not token then break end
    local entry = parse_entry(call('HGET', queue.entries, token))
    if entry and not holds(lock, token) then return token, entry end
    dequeue(queue, token)
    queue.steps = queue.steps - 0.25
    queue.unfinished = queue.steps < 0
  end
  return nil
end

-- Has the first waiter look at the holder's expiry.
local function wake_first(lock, queue)
  local _, entry = first_waiter(lock, queue)
  if entry then tell(entry, 'recheck', lock.key) end
end

-- Lets waiters in, in order, while they fit. `caller` hears from the reply, and needs no message.
-- When the steps run out, the next that fits is told to ask, and so carries on.
local function hand_over(lock, queue, caller)
  while not lock.sole do
    local token, entry = first_waiter(lock, queue)
    if not token or not admits(lock, entry.limit) then return end
    queue.unfinished = queue.steps < 1
    if queue.unfinished then return tell(entry, 'recheck', lock.key) end
    queue.steps = queue.steps - 1
    dequeue(queue, token)
    add_holder(lock, token, entry.limit, entry.grant)
    if token ~= caller then tell(entry, 'granted', lock.key) end
  end
end

-- Ends the wait of the front of the queue, behind a `once` marker. One on each channel is told. It
-- tells the rest of its client, and its own request dismisses the next of the queue.
local function dismiss_waiters(lock, queue)
  local front, told = queue and call('ZRANGE', queue.order, '0', '127') or {}, {}
  if #front == 0 then return end
  for _, token in ipairs(front) do
    local entry = parse_entry(call('HGET', queue.entries, token))
    if entry and not told[entry.channel] then
      told[entry.channel] = true
      tell(entry, 'recheck', lock.key)
    end
  end
  local spread = table.unpack or unpack
  call('ZREM', queue.order, spread(front))
  call('HDEL', queue.entries, spread(front))
end

