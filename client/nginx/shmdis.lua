-- ngx.shared.DICT on a shmdis store:
--
--   init_by_lua_block { require("shmdis").install("/dev/shm/shmdis-6379", "cache", "locks") }
local ffi = require("ffi")

local error, select, tonumber, tostring, type = error, select, tonumber, tostring, type
local ffi_string, now = ffi.string, ngx.now

-- See methods.h and dictionary.cpp.
ffi.cdef([[
typedef struct {
  const char* bytes;
  size_t size;
  double now_seconds;
  double result;
  double number;
  double initial;
  double ttl_ms;
  int32_t kind;
  int32_t flags;
  int32_t condition;
  bool has_initial;
  bool is_safe;
  bool is_stale;
} shmdis_dict;

typedef struct {
  const char* bytes;
  size_t size;
  double number;
} shmdis_argument;

void* shmdis_open(const char* dir);
void shmdis_close(void* handle);
const char* shmdis_error(void);
shmdis_dict* shmdis_dict_open(void* handle, const char* name);
void shmdis_dict_close(shmdis_dict*);
int shmdis_dict_get(shmdis_dict*, const char* key, size_t key_size, bool takes_stale);
int shmdis_dict_store(shmdis_dict*, const char* key, size_t key_size, const char* bytes, size_t size);
int shmdis_dict_delete(shmdis_dict*, const char* key, size_t key_size);
int shmdis_dict_incr(shmdis_dict*, const char* key, size_t key_size);
int shmdis_dict_ttl(shmdis_dict*, const char* key, size_t key_size);
int shmdis_dict_expire(shmdis_dict*, const char* key, size_t key_size);
int shmdis_dict_push(shmdis_dict*, const char* key, size_t key_size, const char* bytes, size_t size, bool left);
int shmdis_dict_pop(shmdis_dict*, const char* key, size_t key_size, bool left);
int shmdis_dict_call(shmdis_dict*, const shmdis_argument* arguments, size_t count);
char shmdis_dict_read(shmdis_dict*);
]])

local library = ffi.load(package.searchpath("libshmdis", package.cpath) or "libshmdis.so.0")

local DONE, DONE_BY_EVICTING, NOT_FOUND = 0, 1, 2
local MESSAGES = {
  [NOT_FOUND] = "not found", [3] = "exists", [4] = "no memory", [5] = "not a number", [6] = "value is a list",
  [7] = "value not a list",
}
local BOOLEAN, NUMBER, STRING = 0, 1, 2
local ALWAYS, IF_MISSING, IF_PRESENT = 0, 1, 2
local MOST_KEY_BYTES = 65535
local DEFAULT_KEY_COUNT = 1024

local last_logged

-- Code that was written for nginx's own dictionaries often takes any nil for a miss, so a failure is logged as well.
local function message(outcome)
  if MESSAGES[outcome] then return MESSAGES[outcome] end
  local text = ffi_string(library.shmdis_error())
  if text ~= last_logged then ngx.log(ngx.ERR, "shmdis: ", text) end
  last_logged = text
  return text
end

local function native(self)
  local dict = type(self) == "table" and self.native
  if not dict then error('bad "zone" argument', 3) end
  dict.now_seconds = now()
  return dict
end

local function to_key(key)
  if key == nil then return nil, "nil key" end
  if type(key) ~= "string" then key = tostring(key) end
  if #key == 0 then return nil, "empty key" end
  if #key > MOST_KEY_BYTES then return nil, "key too long" end
  return key
end

local function result(dict)
  local kind = dict.kind
  if kind == STRING then return ffi_string(dict.bytes, dict.size) end
  if kind == NUMBER then return dict.result end
  return dict.result ~= 0
end

-- With its metatable hidden, resty.core cannot take it for nginx's own and replace its methods.
local Dict = { __metatable = false }
Dict.__index = Dict

function Dict:get(given_key)
  local dict = native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local outcome = library.shmdis_dict_get(dict, key, #key, false)
  if outcome == NOT_FOUND then return nil end
  if outcome ~= DONE then return nil, message(outcome) end
  if dict.flags ~= 0 then return result(dict), dict.flags end
  return (result(dict))
end

function Dict:get_stale(given_key)
  local dict = native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local outcome = library.shmdis_dict_get(dict, key, #key, true)
  if outcome == NOT_FOUND then return nil end
  if outcome ~= DONE then return nil, message(outcome) end
  return result(dict), dict.flags ~= 0 and dict.flags or nil, dict.is_stale
end

local function store(self, condition, is_safe, given_key, value, exptime, flags)
  local dict = native(self)
  if exptime and exptime < 0 then error('bad "exptime" argument', 2) end
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local kind, bytes = type(value), ""
  if kind == "string" then
    dict.kind, bytes = STRING, value
  elseif kind == "number" then
    dict.kind, dict.number = NUMBER, value
  elseif kind == "boolean" then
    dict.kind, dict.number = BOOLEAN, value and 1 or 0
  elseif value ~= nil then
    return nil, "bad value type"
  elseif condition ~= ALWAYS then
    return false, "attempt to add or replace nil values", false
  end
  dict.condition, dict.is_safe, dict.ttl_ms, dict.flags = condition, is_safe, (exptime or 0) * 1000, flags or 0
  local outcome = value == nil and library.shmdis_dict_delete(dict, key, #key)
    or library.shmdis_dict_store(dict, key, #key, bytes, #bytes)
  if outcome == DONE or outcome == DONE_BY_EVICTING then return true, nil, outcome == DONE_BY_EVICTING end
  return false, message(outcome), false
end

function Dict:set(key, value, exptime, flags) return store(self, ALWAYS, false, key, value, exptime, flags) end
function Dict:safe_set(key, value, exptime, flags) return store(self, ALWAYS, true, key, value, exptime, flags) end
function Dict:add(key, value, exptime, flags) return store(self, IF_MISSING, false, key, value, exptime, flags) end
function Dict:safe_add(key, value, exptime, flags) return store(self, IF_MISSING, true, key, value, exptime, flags) end
function Dict:replace(key, value, exptime, flags) return store(self, IF_PRESENT, false, key, value, exptime, flags) end
function Dict:delete(key) return store(self, ALWAYS, false, key) end

local function to_number(value, name)
  return tonumber(value) or error("bad " .. name .. " arg: number expected, got " .. type(value), 3)
end

function Dict:incr(given_key, increment, init, init_ttl)
  local dict = native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  dict.number = to_number(increment, "value")
  dict.has_initial, dict.initial, dict.ttl_ms = not not init, init and to_number(init, "init") or 0, 0
  if init_ttl ~= nil then
    dict.ttl_ms = to_number(init_ttl, "init_ttl") * 1000
    if dict.ttl_ms < 0 then error('bad "init_ttl" argument', 2) end
    if not init then error('must provide "init" when providing "init_ttl"', 2) end
  end
  local outcome = library.shmdis_dict_incr(dict, key, #key)
  if outcome ~= DONE and outcome ~= DONE_BY_EVICTING then return nil, message(outcome) end
  if not init then return dict.result end
  return dict.result, nil, outcome == DONE_BY_EVICTING
end

function Dict:ttl(given_key)
  local dict = native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local outcome = library.shmdis_dict_ttl(dict, key, #key)
  if outcome ~= DONE then return nil, message(outcome) end
  return dict.result / 1000
end

function Dict:expire(given_key, exptime)
  local dict = native(self)
  if not exptime then error('bad "exptime" argument', 2) end
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  dict.ttl_ms = exptime * 1000
  local outcome = library.shmdis_dict_expire(dict, key, #key)
  if outcome ~= DONE and outcome ~= DONE_BY_EVICTING then return nil, message(outcome) end
  return true
end

local function push(self, left, given_key, value)
  local dict = native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local bytes = ""
  if type(value) == "string" then
    dict.kind, bytes = STRING, value
  elseif type(value) == "number" then
    dict.kind, dict.number = NUMBER, value
  else
    return nil, "bad value type"
  end
  local outcome = library.shmdis_dict_push(dict, key, #key, bytes, #bytes, left)
  if outcome ~= DONE and outcome ~= DONE_BY_EVICTING then return nil, message(outcome) end
  return dict.result
end

local function pop(self, left, given_key)
  local dict = native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local outcome = library.shmdis_dict_pop(dict, key, #key, left)
  if outcome == NOT_FOUND then return nil end
  if outcome ~= DONE then return nil, message(outcome) end
  return (result(dict))
end

function Dict:lpush(key, value) return push(self, true, key, value) end
function Dict:rpush(key, value) return push(self, false, key, value) end
function Dict:lpop(key) return pop(self, true, key) end
function Dict:rpop(key) return pop(self, false, key) end

local ERROR, INTEGER, ARRAY = ("-:*"):byte(1, 3)

-- Returns the next value of the reply, or nil and an error.
local function read_reply(dict)
  local kind = library.shmdis_dict_read(dict)
  if kind == INTEGER then return dict.result end
  if kind == ERROR then return nil, ffi_string(dict.bytes, dict.size) end
  if dict.result < 0 then return ngx.null end
  if kind ~= ARRAY then return (ffi_string(dict.bytes, dict.size)) end
  local elements = {}
  for index = 1, dict.result do
    local value, fault = read_reply(dict)
    elements[index] = value or { false, fault }
  end
  return elements
end

local arguments, most_arguments = nil, 0

local function call(self, words, count)
  local dict = native(self)
  if count == 0 then error("a command needs at least one word", 2) end
  if count > most_arguments then arguments, most_arguments = ffi.new("shmdis_argument[?]", count), count end
  self.words = words  -- A pointer does not keep its string from being collected.
  for index = 1, count do
    local word, argument = words[index], arguments[index - 1]
    if type(word) == "string" then
      argument.bytes, argument.size = word, #word
    elseif type(word) == "number" then
      argument.bytes, argument.number = nil, word
    else
      error("bad argument #" .. index .. ": string or number expected, got " .. type(word), 2)
    end
  end
  local outcome = library.shmdis_dict_call(dict, arguments, count)
  self.words = false
  if outcome ~= DONE then return nil, message(outcome) end
  return read_reply(dict)
end

-- Runs any Redis command in this dictionary. Replies take the forms that lua-resty-redis gives them.
function Dict:call(...) return call(self, { ... }, select("#", ...)) end
-- Compiled, a table of more than three varargs fails a guard every time, and a call takes twenty times as long.
jit.off(Dict.call)

function Dict:llen(given_key)
  native(self)
  local key, fault = to_key(given_key)
  if not key then return nil, fault end
  local length, refusal = self:call("llen", key)
  if length then return length end
  return nil, refusal:find("^WRONGTYPE") and "value not a list" or refusal
end

-- For the methods that have no way to return an error.
local function must_call(self, ...)
  native(self)
  local value, fault = self:call(...)
  return value or error(fault, 0)
end

function Dict:get_keys(most)
  most = most == nil and DEFAULT_KEY_COUNT or to_number(most, "max_count")
  if most <= 0 then most = math.huge end
  local keys, seen, cursor = {}, {}, "0"
  repeat
    local page = must_call(self, "scan", cursor, "count", DEFAULT_KEY_COUNT)
    for _, key in ipairs(page[2]) do
      if #keys < most and not seen[key] then keys[#keys + 1], seen[key] = key, true end
    end
    cursor = page[1]
  until cursor == "0" or #keys >= most
  return keys
end

function Dict:flush_all() must_call(self, "flushdb") end

function Dict:flush_expired(most)
  return must_call(self, "dict.sweep", self.name, math.max(math.floor(to_number(most or 0, "max_count")), 0))
end

local function figure(self, name)
  local info = must_call(self, "dict.info", self.name)
  for index = 1, #info, 2 do
    if info[index] == name then return info[index + 1] end
  end
end

function Dict:capacity() return figure(self, "capacity") end
function Dict:free_space() return figure(self, "free") end

local shmdis = {}
local handles = {}  -- by directory

local function opened(pointer, close)
  if pointer == nil then error("shmdis: " .. ffi_string(library.shmdis_error()), 3) end
  return ffi.gc(pointer, close)
end

-- Returns one of the store's named dictionaries. Raises an error if there is none.
function shmdis.open(dir, name)
  if type(dir) ~= "string" or type(name) ~= "string" then error("shmdis: expected a directory and a name", 2) end
  handles[dir] = handles[dir] or opened(library.shmdis_open(dir), library.shmdis_close)
  local dict = opened(library.shmdis_dict_open(handles[dir], name), library.shmdis_dict_close)
  return setmetatable({ native = dict, name = name, handle = handles[dir] }, Dict)
end

-- Makes each of the named dictionaries ngx.shared.NAME.
function shmdis.install(dir, ...)
  for _, name in ipairs({ ... }) do ngx.shared[name] = shmdis.open(dir, name) end
end

return shmdis
