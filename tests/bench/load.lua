-- For wrk: POSTs the bodies in a file in turn, and ends with one line of JSON. Each follows a line with its length.
local requests, at, threads = {}, 0, 0

function setup(thread)
  thread:set("number", threads)
  threads = threads + 1
end

function init(args)
  local file = io.open(args[1], "rb")
  for length in file:lines() do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = args[2]}, file:read(tonumber(length)))
  end
  at = number * 61
end

function request()
  at = at % #requests + 1
  return requests[at]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"rate": %f, "median_us": %d, "p99_us": %d, "most_us": %d, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99), latency.max,
    e.connect + e.read + e.write + e.status + e.timeout))
end
