-- The atomic commit. Returns 0 if it is written, else the number of the first guard that does not hold.
-- In a command, the key is an index into KEYS. KEYS[1] is the store's `meta`.
local plan = cjson.decode(ARGV[1])

local function call(command, from)
  return redis.call(command[from], KEYS[command[from + 1]], unpack(command, from + 2))
end

local function unwritten(answer)
  -- WAIT covers only what its own connection wrote, so write something for it to wait on.
  if plan.durable then redis.call('HSET', KEYS[1], 'waited', '1') end
  return answer
end

-- A version lists the tokens of the latest commits. Ours is there if we resend after losing the reply.
if plan.token and string.find(redis.call('HGET', KEYS[plan.run], 'v') or '', plan.token, 1, true) then
  return unwritten(0)
end

for number, guard in ipairs(plan.guards) do
  local found = call(guard, 2)
  if type(found) == 'table' then found = #found end
  if type(guard[1]) == 'number' then -- An upper limit. Any other guard is text, which must be equal.
    if found > guard[1] then return unwritten(number) end
  else
    if type(found) == 'number' then found = string.format('%d', found) end
    if (found or '') ~= guard[1] then return unwritten(number) end
  end
end

for _, write in ipairs(plan.writes) do
  if write[1] == 'ENQUEUE' then -- lane, job, stream, lane's name. A lane with jobs has exactly one wake-up.
    if redis.call('RPUSH', KEYS[write[2]], write[3]) == 1 then
      redis.call('XADD', KEYS[write[4]], '*', 'lane', write[5], 'head', write[3])
    end
  elseif write[1] == 'RECORD' then -- audit inbox, lines, each flow's last revision
    local lines = string.gsub(write[3] .. '\n', '"flow":"(%x+)"}\n', function(flow)
      local revision = redis.call('HGET', KEYS[write[4]], flow)
      if revision and revision ~= '0' then return '"flow":"' .. flow .. '","revision":' .. revision .. '}\n' end
    end)
    local id = redis.call('XADD', KEYS[write[2]], '*', 'lines', string.sub(lines, 1, -2))
    if plan.run then
      redis.call('HSET', KEYS[plan.run], 'trail', (redis.call('HGET', KEYS[plan.run], 'trail') or '') .. id .. ' ')
    end
  elseif write[1] == 'RECHECK' then -- due runs, run, its flow. A replica of an earlier flow may have evaluated it.
    if redis.call('HGET', KEYS[1], 'flow') ~= write[4] then redis.call('ZADD', KEYS[write[2]], 0, write[3]) end
  elseif write[1] == 'LEAVE' then -- a key's queue, entry, due runs, time. The next is due, in case nobody wakes it.
    local was_first = redis.call('LINDEX', KEYS[write[2]], 0) == write[3]
    redis.call('LREM', KEYS[write[2]], 1, write[3])
    local first = was_first and redis.call('LINDEX', KEYS[write[2]], 0)
    if first then redis.call('ZADD', KEYS[tonumber(write[4])], 'LT', write[5], string.match(first, '%S+')) end
  elseif write[1] == 'HREPLACE' then -- hash, field, value
    if redis.call('HEXISTS', KEYS[write[2]], write[3]) == 1 then redis.call('HSET', KEYS[write[2]], write[3], write[4]) end
  elseif write[1] == 'DISMISS' then -- stream, consumer
    redis.call('XGROUP', 'DELCONSUMER', KEYS[write[2]], 'workers', write[3])
  else
    call(write, 1)
  end
end
return 0
