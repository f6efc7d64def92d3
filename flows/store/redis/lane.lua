-- What the holder of a lane can do with it. Returns the lane's next job, or nothing once it is not theirs.
local stream, lane, timers, aside = unpack(KEYS)
local consumer, entry, action, nonce, job, due, timer = unpack(ARGV)

if #redis.call('XPENDING', stream, 'workers', entry, entry, 1, consumer) == 0 then return false end

if action == 'keep' then
  redis.call('XCLAIM', stream, 'workers', consumer, 0, entry, 'JUSTID')
  return 'kept'
end

local head = redis.call('LINDEX', lane, 0)
if head and nonce ~= '' and string.sub(head, 1, #nonce) == nonce then -- Not so if this is a resend.
  if action == 'aside' then
    redis.call('LPUSH', aside, job)
    redis.call('LTRIM', aside, 0, 999)
  end
  if action == 'done' or action == 'aside' then redis.call('LPOP', lane) else redis.call('LSET', lane, 0, job) end
  head = redis.call('LINDEX', lane, 0)
end

if head and action ~= 'defer' then return head end
if head then redis.call('ZADD', timers, due, timer) end
redis.call('XACK', stream, 'workers', entry)
redis.call('XDEL', stream, entry)
return false
