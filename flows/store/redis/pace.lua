-- Sliding windows. Counts one event in every key and returns 0, or returns the milliseconds to wait.
-- ARGV: the event's name, then for each key a JSON list of [most, milliseconds], the longest window last.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
if redis.call('ZSCORE', KEYS[1], ARGV[1]) then return 0 end

local wait, longest = 0, {}
for index, key in ipairs(KEYS) do
  for _, window in ipairs(cjson.decode(ARGV[index + 1])) do
    local nth = string.format('%d', -window[1])
    local oldest = redis.call('ZRANGE', key, nth, nth, 'WITHSCORES')
    if oldest[2] then wait = math.max(wait, oldest[2] + window[2] - now) end
    longest[index] = window[2]
  end
end
if wait > 0 then return math.ceil(wait) end

for index, key in ipairs(KEYS) do
  redis.call('ZADD', key, string.format('%d', now), ARGV[1])
  redis.call('ZREMRANGEBYSCORE', key, 0, string.format('%d', now - longest[index]))
  redis.call('PEXPIRE', key, string.format('%d', longest[index]))
end
return 0
