-- The nginx caller, which runs in a worker. callers.py gives its arguments, and what it is asked.
local CHUNK, ROUND_SECONDS = 240, 0.1

-- What stands for a command among the methods of ngx.shared.DICT, by its name and number of words.
local METHODS = {
  GET2 = "dict:get(key)", SET3 = "dict:set(key, value)", SET6 = "dict:add(key, value, 5)", DEL2 = "dict:delete(key)",
  INCR2 = "dict:incr(key, 1, 0)", RPUSH3 = "dict:rpush(key, value)", LPOP2 = "dict:lpop(key)",
}

local function words_of(request)
  local words = {}
  for word in request:gmatch("\n%$%d+\r\n([^\r]*)") do words[#words + 1] = word end
  return words
end

-- The requests are `period` patterns that take turns. All but the first few are split only if `whole`.
local function read_trace(path, period, whole)
  local text, start = assert(io.open(path)):read("*a"), 1
  local trace = { period = period, keys = {}, requests = {}, size = 0 }
  while start < #text do
    local finish = text:find("\n\n", start, true)
    trace.size = trace.size + 1
    trace.keys[trace.size] = text:match("^%*%d+\r\n%$%d+\r\n%S+\r\n%$%d+\r\n(%S+)", start) or ""
    if whole or trace.size <= period then trace.requests[trace.size] = words_of(text:sub(start, finish)) end
    start = finish + 2
  end
  return trace
end

local function general_call(words)
  local arguments = {}
  for index in ipairs(words) do arguments[index] = ("words[%d]"):format(index) end
  return ("local words = requests[at] local _, fault = dict:call(%s)"):format(table.concat(arguments, ", "))
end

local function method_call(words)
  local method = METHODS[words[1] .. #words]
  return method and ("local key, value = keys[at], %q local _, fault = %s"):format(words[3] or "", method)
end

-- Each client gets a loop of its own, so that they share no compiled code. Nil if it cannot make some request.
local function make_loop(dict, trace, source_of)
  local steps = {}
  for index = 1, trace.period do
    local call = source_of(trace.requests[index])
    if not call then return nil end
    steps[index] = ("do local at = turn + %d %s if fault and fault ~= 'exists' then error(fault) end end")
      :format(index, call)
  end
  return assert(loadstring(([[
    local dict, keys, requests = ...
    return function(first, count) for turn = first, first + count - 1, %d do %s end end
  ]]):format(trace.period, table.concat(steps, "\n"))))(dict, trace.keys, trace.requests)
end

return function(trace_path, period, fill_path, ...)
  local ours, real = ngx.shared.bench, ngx.shared.real
  local ways = { call = { ours, general_call }, methods = { ours, method_call }, nginx = { real, method_call } }
  local trace, loops, position = read_trace(trace_path, tonumber(period), ... == "call"), {}, 0
  for _, name in ipairs({ ... }) do loops[name] = make_loop(ways[name][1], trace, ways[name][2]) end
  if loops.nginx then
    local fill = read_trace(fill_path, 1)
    if fill.size > 0 then make_loop(real, fill, method_call)(0, fill.size) end
  end
  for _, loop in pairs(loops) do loop(0, trace.size) end
  io.write("ready\n")
  io.flush()
  for name in io.lines() do
    local loop, start, count = loops[name], os.clock(), 0
    while loop and os.clock() - start < ROUND_SECONDS do
      loop(position, CHUNK)
      position, count = (position + CHUNK) % trace.size, count + CHUNK
    end
    io.write(loop and (os.clock() - start) / count * 1e6 or "nan", "\n")
    io.flush()
  end
end
