-- Times shmdis's dictionary beside nginx's own, in one nginx worker. See nginx.sh.
local ffi = require("ffi")

local CALLS = 500000
local VALUE = ("v"):rep(32)
local CALL_SOURCES = { get = "dict:get(key)", set = "dict:set(key, value)", incr = "dict:incr(key, 1)" }

-- Each dictionary gets a loop of its own, so that they share no compiled trace.
local function make_loop(method)
  return assert(loadstring(([[
    local dict, keys, value, calls = ...
    for call = 1, calls do
      local key = keys[call %% #keys + 1]
      if not %s then error("a call failed") end
    end]]):format(CALL_SOURCES[method])))
end

local function median(figures)
  table.sort(figures)
  return figures[math.ceil(#figures / 2)]
end

local function measure(method, keys, dicts)
  local loops, times = {}, {}
  for index in ipairs(dicts) do loops[index], times[index] = make_loop(method), {} end
  for round = 1, #keys < CALLS and 21 or 3 do
    for index, dict in ipairs(dicts) do
      local start = os.clock()
      loops[index](dict, keys, VALUE, math.max(CALLS, #keys))
      times[index][round] = (os.clock() - start) / math.max(CALLS, #keys) * 1e9
    end
  end
  local ours, real = median(times[1]), median(times[2])
  io.write(("%7d  %-6s  %9.0f  %8.0f  %5.2f\n"):format(#keys, method, ours, real, real / ours))
end

local function fill(dicts, keys, value)
  for _, dict in ipairs(dicts) do
    for number = 1, #keys do assert(dict:safe_set(("key:%08d"):format(number), value)) end
  end
end

return function()
  local dicts = { ngx.shared.bench, ngx.shared.real }
  io.write("   keys  method  shmdis ns  nginx ns  ratio\n")
  for _, count in ipairs({ 1000, 1000000 }) do
    -- The order is random, but the strings are made in it, so that reading them costs little.
    local numbers, keys = ffi.new("int[?]", count + 1), {}
    for index = 1, count do
      local other = math.random(index)
      numbers[index] = numbers[other]
      numbers[other] = index
    end
    for index = 1, count do keys[index] = ("key:%08d"):format(numbers[index]) end
    fill(dicts, keys, VALUE)
    measure("get", keys, dicts)
    measure("set", keys, dicts)
    fill(dicts, keys, 0)
    measure("incr", keys, dicts)
  end
  dicts[1]:flush_all()
end
