-- What nginx_test.cpp has nginx do. `ngx.shared.ours` is shmdis's, and `ngx.shared.real` is nginx's own.
local checks = {}

local function show(...)
  local texts = {}
  for index = 1, select("#", ...) do
    local value = select(index, ...)
    if type(value) == "table" then
      table.sort(value)
      texts[index] = "{" .. show(unpack(value)) .. "}"
    elseif type(value) == "number" then
      texts[index] = ("%.17g"):format(value)
    else
      texts[index] = type(value) == "string" and ("%q"):format(value) or tostring(value)
    end
  end
  return table.concat(texts, " ")
end

local function outcome(dict, method, ...)
  local function describe(succeeded, first, ...)
    if not succeeded then return "raised " .. first:gsub("^.-:%d+: ", "") end
    if method == "ttl" and first then first = math.floor(first / 500 + 0.5) end
    return show(first, ...) .. (first == nil and "" or " of " .. select("#", ...))
  end
  return describe(pcall(dict[method], dict, ...))
end

local function compare(method, ...)
  local ours, real = outcome(ngx.shared.ours, method, ...), outcome(ngx.shared.real, method, ...)
  if ours ~= real then error(("%s(%s) gave %s, and nginx's %s"):format(method, show(...):sub(1, 200), ours, real), 0) end
end

local function choices(...)
  local list, count = { ... }, select("#", ...)
  return function() return list[math.random(count)] end
end

function checks.random_calls()
  local key = choices("a", "b", "c", "d", "a", "b", "\0\r\n", 7, ("k"):rep(300), ("k"):rep(65536), "", nil)
  local value = choices("text", "", "12", "-0", "1.5", "true", "false", '"12"', '""3""', "+inf", "nan", "1e+300", "007",
    ("v"):rep(20000), "\0", 0, 12, -7, 1.5, 0.1, 1e-9, 2 ^ 53, 2 ^ 53 + 2, -2 ^ 63, 1e300, 5e-324, math.huge, -1 / math.huge,
    true, false, nil, print)
  local exptime = choices(nil, nil, 0, 0.0001, 1000, 2000.5, -1)
  local flags = choices(nil, nil, 0, 1, -5, 2 ^ 31 - 1)
  local amount = choices(1, -3, 0.1, 1e15, "2")
  local init = choices(nil, 0, 0, 10.5, "4", "bad")
  local store = choices("set", "safe_set", "add", "safe_add", "replace")
  local keyed = choices("get", "get", "get_stale", "ttl", "delete", "lpop", "rpop", "llen")
  local push = choices("lpush", "rpush")
  math.randomseed(1)
  for _ = 1, 8000 do
    compare(store(), key(), value(), exptime(), flags())
    compare("incr", key(), amount(), init(), exptime())
    compare("expire", key(), exptime())
    for _ = 1, 3 do compare(push(), key(), value()) end
    for _ = 1, 6 do compare(keyed(), key()) end
    compare("get_keys")
  end
end

-- nginx counts a sleep from when it last read its clock, which may be long ago.
local function sleep(seconds)
  ngx.update_time()
  ngx.sleep(seconds)
end

function checks.expiry()
  compare("set", "oldest", 1)  -- nginx frees only the expired keys that are the least recently used
  for _, key in ipairs({ "a", "b", "c", "d", "e", "f" }) do compare("set", key, 5, 0.02, 9) end
  compare("incr", "counter", 1, 0, 0.02)
  compare("rpush", "list", 1)
  compare("expire", "list", 0.02)
  sleep(0.25)  -- the server's housekeeping comes by
  compare("get", "a")
  compare("get_stale", "a")
  compare("get_keys", 0)
  assert(ngx.shared.ours:ttl("a") < 0 and ngx.shared.real:ttl("a") < 0)
  compare("add", "b", "new")
  compare("incr", "c", 1, 100)
  compare("expire", "d", 1000)
  compare("rpush", "list", 2)
  for _, key in ipairs({ "b", "c", "d" }) do compare("get", key) end
  compare("flush_expired", 1)
  compare("flush_expired")
  compare("get_stale", "a")
  compare("replace", "a", 1)
  compare("incr", "counter", 1)
  compare("flush_all")
  compare("get", "b")
  compare("get_keys")
end

function checks.fullness()
  for _, dict in ipairs({ ngx.shared.real, ngx.shared.ours }) do
    assert(dict:capacity() == 2 ^ 20 and dict:free_space() > 2 ^ 19)
    local value, count = ("v"):rep(200), 0
    while dict:safe_add(count, value) do count = count + 1 end
    assert(show(dict:safe_set(count, value)) == 'false "no memory" false')
    assert(#dict:get_keys(0) == count and #dict:get_keys() == 1024 and #dict:get_keys(3) == 3)
    assert(dict:free_space() < 2 ^ 16)
    for key = 0, count - 1 do dict:expire(key, 0.001) end
    sleep(0.02)
    assert(dict:safe_set("after expiry", value))
    local forced = false
    for key = 1, 3 * count do
      local stored, _, forcible = dict:set(key, value)
      assert(stored and not (forcible and key < count / 2))
      forced = forced or forcible
    end
    assert(forced)
    assert(select(2, dict:set("huge", ("v"):rep(2 ^ 21))) == "no memory")
  end
end

-- Every worker runs this at once. The read and the write of `guarded` are safe only under the lock.
function checks.contend()
  local dict = ngx.shared.ours
  for _ = 1, 2000 do
    assert(dict:incr("count", 0.5, 0))
    while not dict:add("lock", true, 100) do ngx.sleep(0.001) end
    assert(dict:set("guarded", (dict:get("guarded") or 0) + 1))
    assert(dict:delete("lock"))
  end
  dict:rpush("finished", ngx.worker.id())
end

-- The query is Lua to run. The response is its results, as one RESP string.
function checks.serve()
  local function describe(succeeded, ...) return succeeded and show(...) or ... end
  local code = "local checks, dict = ... " .. ngx.unescape_uri(ngx.var.args)
  local text = describe(pcall(assert(loadstring(code)), checks, ngx.shared.ours))
  ngx.print("$", #text, "\r\n", text, "\r\n")
end

return checks
