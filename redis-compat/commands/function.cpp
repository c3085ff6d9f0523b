// FUNCTION, which manages libraries.
#include <bit>

#include "redis-compat/arguments/flush_mode.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/glob.h"
#include "redis-compat/rdb/payload.h"
#include "redis-compat/scripting/scripting.h"
#include "redis-compat/scripting/source.h"
#include "redis-compat/scripting/stored_libraries.h"

namespace shmdis::compat {
namespace {

using scripting::Library;

scripting::LibraryStore& libraries(const Call& call) { return call.engine.scripting().libraries; }

// Libraries are outside maxmemory, so storing one would never run into it.
void require_memory(const Call& call) {
  if (call.caller == Call::Caller::client && Engine::over_limit(call.session)) fail(kOutOfMemory);
}

void function_load(Call& call) {
  require_memory(call);
  const Words options = call.words.subspan(2, call.size() - 3);
  for (const std::string_view option : options) {
    if (!is_word(option, "replace")) fail("ERR Unknown option given: {}", excerpt(option));
  }
  call.reply.bulk(libraries(call).load(call.words.back(), !options.empty()));
}

void function_delete(Call& call) {
  if (!libraries(call).remove(call[2])) fail("ERR Library not found");
  call.reply.ok();
}

void function_flush(Call& call) {
  if (call.size() > 3) call.fail_subcommand_syntax();
  check_flush_mode(call.options(2), "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
  libraries(call).clear();
  call.reply.ok();
}

void describe(resp::Writer& reply, const Library::Function& function) {
  reply.map(3);
  reply.field("name", function.name);
  reply.bulk("description");
  function.description ? reply.bulk(*function.description) : reply.null();
  reply.bulk("flags");
  reply.set(static_cast<size_t>(std::popcount(function.flags)));
  for (const std::string_view name : scripting::kFlagNames) {
    if ((function.flags & *scripting::flag_named(name)) != 0) reply.simple(name);
  }
}

void function_list(Call& call) {
  bool with_code = false;
  std::optional<std::string_view> pattern;
  for (Options options = call.options(2); options;) {
    if (!with_code && options.take("withcode")) {
      with_code = true;
    } else if (!pattern && options.take("libraryname")) {
      if (!options) fail("ERR library name argument was not given");
      pattern = options.next();
    } else {
      fail("ERR Unknown argument {}", excerpt(options.next()));
    }
  }
  resp::Writer& reply = call.reply;
  const auto start = reply.defer();
  size_t count = 0;
  const auto wanted = [&](std::string_view name) { return !pattern || glob_match(*pattern, name, true); };
  libraries(call).for_each(wanted, [&](std::string_view name, std::string_view text, const Library& library) {
    ++count;
    reply.map(with_code ? 4 : 3);
    reply.field("library_name", name);
    reply.field("engine", "LUA");
    reply.bulk("functions");
    reply.array(library.functions().size());
    for (const auto& [key, function] : library.functions()) describe(reply, function);
    if (with_code) reply.field("library_code", text);
  });
  reply.finish_array(start, count);
}

void function_stats(Call& call) {
  resp::Writer& reply = call.reply;
  reply.map(2);
  reply.bulk("running_script");
  if (const auto running = scripting::find_running_function(call.engine)) {
    reply.map(3);
    reply.field("name", running->request[1]);
    reply.bulk("command");
    reply.array(running->request.size());
    for (const std::string& word : running->request) reply.bulk(word);
    reply.field("duration_ms", running->duration_ms);
  } else {
    reply.null();
  }
  if (scripting::busy_error(call.engine).empty()) libraries(call).index_restored();
  const scripting::SharedScripts& shared = call.engine.state().scripts;
  reply.bulk("engines");
  reply.map(1);
  reply.bulk("LUA");
  reply.map(2);
  reply.field("libraries_count", static_cast<int64_t>(shm::peek(shared.library_count)));
  reply.field("functions_count", static_cast<int64_t>(shm::peek(shared.function_count)));
}

void function_kill(Call& call) {
  scripting::kill_long_runs(call.engine, scripting::PeerScripts::kFunction);
  call.reply.ok();
}

void function_dump(Call& call) {
  rdb::Writer writer;
  for (const std::string& text : scripting::library_texts(call.keyspace)) {
    writer.tag(rdb::Tag::function);
    writer.string(text);
  }
  call.reply.bulk(rdb::seal_payload(writer));
}

std::vector<std::string> libraries_in(std::string_view dump) {
  auto payload = rdb::open_payload(dump);
  if (!payload) fail("ERR DUMP payload version or checksum are wrong");
  std::vector<std::string> texts;
  try {
    while (!payload->records.at_end()) {
      const rdb::Tag tag = payload->records.tag();
      if (tag == rdb::Tag::early_function) fail("ERR Pre-GA function format not supported");
      if (tag != rdb::Tag::function) fail("ERR given type is not a function");
      texts.push_back(payload->records.string());
    }
  } catch (const rdb::FormatError&) {
    fail("ERR Failed loading library payload");
  }
  return texts;
}

void function_restore(Call& call) {
  require_memory(call);
  if (call.size() > 4) call.fail_subcommand_syntax();
  const std::string_view policy = call.size() == 4 ? call[3] : "append";
  if (!is_word(policy, "append") && !is_word(policy, "replace") && !is_word(policy, "flush")) {
    fail("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
  }
  const std::vector<std::string> texts = libraries_in(call[2]);
  if (is_word(policy, "flush")) libraries(call).clear();
  libraries(call).load_all(texts, is_word(policy, "replace"));
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kFunctionRows[] = {
    {"function|load", function_load, -3, kWrite | kDenyOom | kNoScript, {},
     "[REPLACE] function-code", "Adds a library of Lua functions."},
    {"function|delete", function_delete, 3, kWrite | kNoScript, {},
     "library-name", "Deletes a library."},
    {"function|flush", function_flush, -2, kWrite | kNoScript, {},
     "[ASYNC | SYNC]", "Deletes every library."},
    {"function|list", function_list, -2, kNoScript, {},
     "[LIBRARYNAME library-name-pattern] [WITHCODE]", "Describes the libraries and their functions."},
    {"function|stats", function_stats, 2, kNoScript | kAllowBusy, {},
     "", "Shows a function that has been running for long, and counts the libraries."},
    {"function|kill", function_kill, 2, kNoScript | kAllowBusy, {},
     "", "Stops a long-running function that has not written."},
    {"function|dump", function_dump, 2, kNoScript, {},
     "", "Returns every library in the form that FUNCTION RESTORE takes."},
    {"function|restore", function_restore, -3, kWrite | kDenyOom | kNoScript, {},
     "serialized-value [FLUSH | APPEND | REPLACE]", "Adds the libraries of a FUNCTION DUMP."},
};
// clang-format on

}  // namespace

Family function_commands() { return {Group::scripting, kFunctionRows}; }

}  // namespace shmdis::compat
