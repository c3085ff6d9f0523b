#include "redis-compat/scripting/interpreter.h"

#include "redis-compat/engine/engine.h"
#include "redis-compat/scripting/lua_libraries.h"
#include "redis-compat/scripting/read_only.h"
#include "redis-compat/scripting/replies.h"

// The build renames Lua's references to the standard streams to these. No function that uses one is ever reachable.
extern "C" {
FILE* shmdis_lua_stdin = nullptr;
FILE* shmdis_lua_stdout = nullptr;
FILE* shmdis_lua_stderr = nullptr;
}

namespace shmdis::compat::scripting {
namespace {

constexpr int kInstructionsPerCheck = 10000;
constexpr unsigned kResumptionsPerCheck = 64;
// Checking a longer table costs more than making one.
constexpr size_t kMostReusedWords = 4;
constexpr size_t kSmallHeapBytes = 1024 * 1024;
constexpr int kSmallHeapPausePercent = 300;
constexpr size_t kMostIdleGarbageBytes = 16 * 1024 * 1024;

// Lua catches it as an error with no value, and calls no handler.
struct Unwinding {};

// Both concern the value on top of the stack. The first may leave others above it if it returns false.
bool is_plain_list(lua_State* lua, size_t size) {
  if (!lua_istable(lua, -1) || lua_getmetatable(lua, -1) != 0) return false;
  size_t count = 0;
  for (lua_pushnil(lua); lua_next(lua, -2) != 0; lua_pop(lua, 1)) {
    if (lua_type(lua, -2) != LUA_TNUMBER || lua_tonumber(lua, -2) != static_cast<double>(++count)) return false;
  }
  return count == size;
}

void fill_list(lua_State* lua, Words words) {
  int index = 0;
  for (const std::string_view word : words) {
    push(lua, word);
    lua_rawseti(lua, -2, ++index);
  }
}

uint64_t memory_limit_bytes(const Engine& engine) {
  return std::min(engine.settings().lua_memory_limit_bytes, engine.host().spare_bytes());
}

}  // namespace

Interpreter::Interpreter(Engine& engine, Kind kind)
    : lua_(lua_newstate(
          [](void* self, void* block, size_t old_bytes, size_t new_bytes) {
            return static_cast<Interpreter*>(self)->heap_.resize(block, old_bytes, new_bytes);
          },
          this)),
      engine_(engine),
      published_bytes_(kind == Kind::scripts ? engine.peer().scripts.script_memory_bytes
                                             : engine.peer().scripts.function_memory_bytes),
      traces_{engine.keyspace().random().next()} {
  if (lua_ == nullptr) throw std::bad_alloc();
  // Outside `call` there is no limit, and nothing else can fail.
  lua_atpanic(lua_, [](lua_State*) -> int { throw std::bad_alloc(); });
  lua_pushcfunction(lua_, [](lua_State* thread) {
    of(thread).note_place(thread);
    return 1;
  });
  open_sandbox(lua_, kind);
  for (const char* name : {"KEYS", "ARGV", "err", "ok", "double", "big_number", "verbatim_string", "map", "set"}) {
    lua_pushstring(lua_, name);
  }
  lua_gc(lua_, LUA_GCCOLLECT, 0);
  lua_sethook(
      lua_, [](lua_State* thread, lua_Debug*) { of(thread).check(thread); }, LUA_MASKCOUNT, kInstructionsPerCheck);
}

Interpreter::~Interpreter() { lua_close(lua_); }

Interpreter::Traces& Interpreter::change_traces() {
  if (!std::exchange(traces_saved_, true)) engine_.effects().set(traces_, traces_);
  return traces_;
}

void Interpreter::tidy() {
  lua_settop(lua_, kLastFixture);
  tidy_bytes_ = std::min(tidy_bytes_, heap_.used_bytes());
  // What earlier scripts leave counts against the next one's limit.
  const size_t most_garbage_bytes = std::min(kMostIdleGarbageBytes, memory_limit_bytes(engine_) / 8);
  if (heap_.used_bytes() > tidy_bytes_ + tidy_bytes_ / 2 + most_garbage_bytes) collect_garbage();
  shm::poke(published_bytes_, heap_.used_bytes());
}

void Interpreter::collect_garbage() {
  for (const int name : {kKeysName, kArgumentsName}) {
    lua_pushvalue(lua_, name);
    lua_pushnil(lua_);
    lua_rawset(lua_, kGlobals);
  }
  // Each collection only halves the string table and the buffer for concatenation.
  for (size_t before = SIZE_MAX; heap_.used_bytes() < before;) {
    before = heap_.used_bytes();
    lua_gc(lua_, LUA_GCCOLLECT, 0);
  }
  tidy_bytes_ = heap_.used_bytes();
}

void Interpreter::push_list(Words words) const {
  lua_createtable(lua_, static_cast<int>(words.size()), 0);
  fill_list(lua_, words);
}

// Nothing of a script outlives it, so the last one's tables can be used again if they have the right shape.
void Interpreter::set_keys_and_arguments(Words keys, Words arguments) const {
  for (const auto& [name, words] : {std::pair(kKeysName, keys), std::pair(kArgumentsName, arguments)}) {
    lua_pushvalue(lua_, name);
    lua_rawget(lua_, kGlobals);
    const int list = lua_gettop(lua_);
    if (words.size() <= kMostReusedWords && is_plain_list(lua_, words.size())) {
      fill_list(lua_, words);
    } else {
      lua_pushvalue(lua_, name);
      push_list(words);
      lua_rawset(lua_, kGlobals);
    }
    lua_settop(lua_, list - 1);
  }
}

void Interpreter::show_loading_globals(bool loading) const {
  loading ? push_loading_globals(lua_) : lua_pushvalue(lua_, kGlobals);
  retarget_view(lua_, LUA_GLOBALSINDEX);
}

std::optional<Failure> Interpreter::call(int argument_count, Overseer& overseer) {
  overseer_ = &overseer;
  traces_saved_ = false;
  place_.clear();
  heap_.set_limit(memory_limit_bytes(engine_));
  const int status = lua_pcall(lua_, argument_count, 1, kErrorHandler);
  heap_.set_limit(SIZE_MAX);
  if (status == 0) [[likely]] {
    return std::nullopt;
  }
  return failure_for(status);
}

Failure Interpreter::failure_for(int status) {
  if (interruption_) {
    try {
      std::rethrow_exception(std::exchange(interruption_, nullptr));
    } catch (const Termination& termination) {
      return {std::string(termination.error), place_};
    }
  }
  if (status == LUA_ERRMEM || status < 0) {
    collect_garbage();
    return {"ERR not enough memory: the script passed 'lua-memory-limit', or what the server can spare"};
  }
  switch (lua_type(lua_, -1)) {
    case LUA_TTABLE: {
      const bool counted = is_counted_error(lua_);
      push_field_name(Field::err);
      lua_rawget(lua_, -2);
      return {std::string(lua_isstring(lua_, -1) != 0 ? text_at(lua_, -1) : "ERR unknown error"), place_, counted};
    }
    case LUA_TBOOLEAN:
      return {fmt::format("ERR {}", lua_toboolean(lua_, -1) != 0), place_};
    default:
      return {fmt::format("ERR {}", lua_isstring(lua_, -1) != 0 ? text_at(lua_, -1) : luaL_typename(lua_, -1)), place_};
  }
}

void Interpreter::note_place(lua_State* thread) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(thread, level, &frame) != 0; ++level) {
    lua_getinfo(thread, "Sl", &frame);
    if (frame.currentline < 0) continue;
    place_ = fmt::format("{}:{}", frame.source, frame.currentline);
    return;
  }
}

void Interpreter::check(lua_State* thread) {
  // Each cycle marks all the libraries again, which in a small heap is most of the collector's work.
  // With much longer pauses, though, the garbage no longer fits in the cache.
  lua_gc(thread, LUA_GCSETPAUSE, heap_.used_bytes() < kSmallHeapBytes ? kSmallHeapPausePercent : LUAI_GCPAUSE);
  try {
    overseer_->check();
  } catch (...) {
    note_place(thread);
    interrupt(thread);
  }
}

void Interpreter::count_resumption(lua_State* thread) {
  if (++resumptions_ % kResumptionsPerCheck == 0) check(thread);
}

void Interpreter::interrupt(lua_State* thread) {
  interruption_ = std::current_exception();
  unwind(thread);
}

void Interpreter::unwind(lua_State* thread) {
  // A coroutine takes whatever is just above its stack for the error's value.
  lua_pushnil(thread);
  lua_pop(thread, 1);
  throw Unwinding{};
}

}  // namespace shmdis::compat::scripting
