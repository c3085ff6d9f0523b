// The `redis` table, which scripts also know as `server`.
#include <cmath>

#include "redis-compat/engine/engine.h"
#include "redis-compat/scripting/digest.h"
#include "redis-compat/scripting/library.h"
#include "redis-compat/scripting/lua_libraries.h"
#include "redis-compat/scripting/read_only.h"
#include "redis-compat/scripting/replies.h"
#include "redis-compat/scripting/run.h"
#include "redis-compat/version.h"
#include "resp/reals.h"

namespace shmdis::compat::scripting {
namespace {

constexpr int kReplicateToAll = 3;
constexpr size_t kLogLineOverheadBytes = 64;

// Lua would keep only 14 digits.
void push_exact_text(lua_State* lua, double number) {
  char text[resp::kMostDoubleChars];
  const int64_t integer = to_int64(number);
  const bool whole = static_cast<double>(integer) == number && std::abs(number) <= 0x1p62;
  if (std::isnan(number)) return push(lua, std::signbit(number) ? "-nan" : "nan");
  push(lua, {text, whole ? write_integer(text, integer) : resp::write_double(text, number)});
}

// Returns an error, or nothing.
std::string_view gather_words(lua_State* lua, std::vector<std::string_view>& words) {
  const int count = lua_gettop(lua);
  if (count == 0) return "ERR Please specify at least one argument for this redis lib call";
  words.clear();
  for (int index = 1; index <= count; ++index) {
    if (const int type = lua_type(lua, index); type == LUA_TNUMBER) {
      push_exact_text(lua, lua_tonumber(lua, index));
      lua_replace(lua, index);
    } else if (type != LUA_TSTRING) {
      return "ERR Lua redis lib command arguments must be strings or integers";
    }
    words.push_back(text_at(lua, index));
  }
  return {};
}

// Pushes the reply, and returns false if it is an error.
bool run_command(lua_State* lua) {
  Run& run = Run::of(lua);
  if (const std::string_view error = gather_words(lua, run.words()); !error.empty()) {
    push_tagged(lua, "err", error);
    return false;
  }
  std::string_view reply;
  try {
    reply = run.run_command();
  } catch (...) {
    Interpreter::of(lua).interrupt(lua);
  }
  lua_settop(lua, 0);
  push_reply(lua, reply);
  return reply[0] != '-';
}

int call(lua_State* lua) {
  if (!run_command(lua)) raise_top(lua);
  return 1;
}

int protected_call(lua_State* lua) {
  run_command(lua);
  return 1;
}

int acl_check_cmd(lua_State* lua) {
  const Run& run = Run::of(lua);
  if (const std::string_view error = gather_words(lua, run.words()); !error.empty()) raise_error_reply(lua, error);
  const Command* command = run.call().engine.commands().resolve(run.words());
  if (command == nullptr) raise_error_reply(lua, "ERR Invalid command passed to redis.acl_check_cmd()");
  if (!command->accepts_word_count(run.words().size())) {
    raise_error_reply(lua, "ERR Wrong number of args for redis.acl_check_cmd()");
  }
  lua_pushboolean(lua, is_permitted(run.call().session, *command, run.words()) ? 1 : 0);
  return 1;
}

int sha1hex(lua_State* lua) {
  if (lua_gettop(lua) != 1) raise_error_reply(lua, "ERR wrong number of arguments");
  push(lua, text_of(sha1_of(text_at(lua, 1))));
  return 1;
}

// Pushes an error if there is not.
bool has_one_string(lua_State* lua) {
  if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING) return true;
  push_tagged(lua, "err", "ERR wrong number or type of arguments");
  return false;
}

int status_reply(lua_State* lua) {
  if (has_one_string(lua)) push_tagged(lua, "ok", text_at(lua, 1));
  return 1;
}

// The first word is the error's code, unless it is the only one.
int error_reply(lua_State* lua) {
  if (!has_one_string(lua)) return 1;
  std::string_view text = excerpt(text_at(lua, 1));
  text.remove_prefix(text.starts_with('-') ? 1 : 0);
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  push_tagged(lua, "err", fmt::format("{}{}", text.find(' ') == std::string_view::npos ? "ERR " : "", text));
  return 1;
}

int log(lua_State* lua) {
  const int count = lua_gettop(lua);
  if (count < 2) raise_error_reply(lua, "ERR redis.log() requires two arguments or more.");
  if (lua_isnumber(lua, 1) == 0) raise_error_reply(lua, "ERR First argument must be a number (log level).");
  const int64_t number = to_int64(lua_tonumber(lua, 1));
  if (number < 0 || number > static_cast<int>(LogLevel::warning)) raise_error_reply(lua, "ERR Invalid log level.");
  const auto level = static_cast<LogLevel>(number);
  Engine& engine = Interpreter::of(lua).engine();
  size_t& bytes_left = Interpreter::of(lua).overseer().log_bytes_left;
  if (level < engine.settings().loglevel || bytes_left == 0) return 0;

  std::string line;
  for (int index = 2; index <= count && line.size() < bytes_left; ++index) {
    if (lua_isstring(lua, index) == 0) continue;
    line.append(index > 2 ? " " : "").append(text_at(lua, index).substr(0, bytes_left));
  }
  bytes_left -= std::min(bytes_left, line.size() + kLogLineOverheadBytes);
  if (bytes_left == 0) line += " (this script has logged too much; the rest is dropped)";
  engine.effects().after_commit([&engine, level, line = std::move(line)] { engine.host().log(level, line); });
  return 0;
}

int setresp(lua_State* lua) {
  if (lua_gettop(lua) != 1) raise_error_reply(lua, "ERR redis.setresp() requires one argument.");
  const int64_t version = to_int64(lua_tonumber(lua, 1));
  if (version != 2 && version != 3) raise_error_reply(lua, "ERR RESP version must be 2 or 3.");
  Run::of(lua).set_resp3(version == 3);
  return 0;
}

// There is no replication stream for the choice to affect.
int set_repl(lua_State* lua) {
  if (lua_gettop(lua) != 1) raise_error_reply(lua, "ERR redis.set_repl() requires one argument.");
  if ((to_int64(lua_tonumber(lua, 1)) & ~kReplicateToAll) != 0) {
    raise_error_reply(lua, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
  }
  return 0;
}

template <int kAnswer>
int answer(lua_State* lua) {
  lua_pushboolean(lua, kAnswer);
  return 1;
}

constexpr luaL_Reg kRunningFunctions[] = {
    {"call", call},       {"pcall", protected_call},      {"acl_check_cmd", acl_check_cmd},
    {"sha1hex", sha1hex}, {"status_reply", status_reply}, {"error_reply", error_reply},
    {"setresp", setresp}, {"set_repl", set_repl},
};
// What these do in Redis outside its debugger.
constexpr luaL_Reg kScriptFunctions[] = {
    {"replicate_commands", answer<1>}, {"breakpoint", answer<0>}, {"debug", [](lua_State*) { return 0; }}};

void set_numbers(lua_State* lua, std::initializer_list<const char*> names_from_zero) {
  int number = 0;
  for (const char* name : names_from_zero) set_number(lua, name, number++);
}

// "8.8.0" is 0x080800.
int version_number(std::string_view version) {
  int number = 0;
  for (size_t start = 0; start < version.size();) {
    const std::string_view part = version.substr(start, version.find('.', start) - start);
    number = number << 8 | static_cast<int>(parse_integer(part).value_or(0));
    start += part.size() + 1;
  }
  return number;
}

// What is there both while a library loads and while a script runs.
void push_common_part(lua_State* lua) {
  lua_newtable(lua);
  constexpr luaL_Reg kLog[] = {{"log", log}};
  set_functions(lua, kLog);
  set_numbers(lua, {"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"});
  set_text(lua, "REDIS_VERSION", kRedisVersion);
  set_number(lua, "REDIS_VERSION_NUM", version_number(kRedisVersion));
}

}  // namespace

void open_redis(lua_State* lua, Interpreter::Kind kind) {
  push_common_part(lua);
  set_functions(lua, kRunningFunctions);
  if (kind == Interpreter::Kind::scripts) set_functions(lua, kScriptFunctions);
  set_numbers(lua, {"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"});
  set_number(lua, "REPL_SLAVE", 2);
}

void push_loading_globals(lua_State* lua) {
  lua_newtable(lua);
  for (const char* name : {"redis", "server"}) {
    push_common_part(lua);
    lua_pushstring(lua, name);
    lua_pushcclosure(lua, register_function, 1);
    lua_setfield(lua, -2, "register_function");
    forbid_unknown_names(lua);
    make_view(lua);
    lua_setfield(lua, -2, name);
  }
  forbid_unknown_names(lua);
}

}  // namespace shmdis::compat::scripting
