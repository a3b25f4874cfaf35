-- Sends requests in turn, and counts each answer that is not the right one.
-- Arguments: a file of requests (header lines, an empty line, a body; "---" between them),
-- and a text that a right answer has. In a body, @N@ becomes a number that is never used twice.

local threads, requests, sent, marker = {}, {}, 0, nil
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  marker = arguments[2]
  for head, body in io.open(arguments[1]):read("*a"):gmatch("(.-)\n\n(.-)\n%-%-%-\n") do
    local headers = {}
    for name, value in head:gmatch("([^:\n]+): ([^\n]*)") do
      headers[name] = value
    end
    local fixed = not body:find("@N@", 1, true) and wrk.format("POST", nil, headers, body)
    table.insert(requests, { headers = headers, body = body, fixed = fixed })
  end
end

function request()
  sent = sent + 1
  local next = requests[sent % #requests + 1]
  return next.fixed or wrk.format("POST", nil, next.headers, (next.body:gsub("@N@", sent)))
end

function response(status, _, body)
  if status ~= 200 or not body:find(marker, 1, true) or body:find('"isError":true', 1, true) then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("wrong")
  end
  print(string.format("%d %d %d %d %d %d", summary.requests, failed, summary.duration,
    latency:percentile(50), latency:percentile(99), latency.max))
end
