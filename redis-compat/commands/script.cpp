// EVAL and SCRIPT, and the commands that call functions.
#include "redis-compat/arguments/flush_mode.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/scripting/digest.h"
#include "redis-compat/scripting/scripting.h"

namespace shmdis::compat {
namespace {

void eval(Call& call) {
  scripting::Scripting& scripting = call.engine.scripting();
  scripting.scripts.run_text(call, scripting.buffers);
}

void evalsha(Call& call) {
  scripting::Scripting& scripting = call.engine.scripting();
  scripting.scripts.run_digest(call, scripting.buffers);
}

void fcall(Call& call) {
  scripting::Scripting& scripting = call.engine.scripting();
  scripting.libraries.call(call, scripting.buffers);
}

scripting::ScriptStore& scripts(const Call& call) { return call.engine.scripting().scripts; }

void script_load(Call& call) { call.reply.bulk(scripting::text_of(scripts(call).load(call, call[2]))); }

void script_exists(Call& call) {
  call.reply.array(call.size() - 2);
  for (const std::string_view digest : call.words.subspan(2))
    call.reply.integer(scripts(call).find_text(digest) ? 1 : 0);
}

void script_show(Call& call) {
  const auto text = scripts(call).find_text(call[2]);
  if (!text) fail("NOSCRIPT No matching script.");
  call.reply.bulk(*text);
}

void script_flush(Call& call) {
  check_flush_mode(call.options(2), "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
  scripts(call).clear();
  call.reply.ok();
}

void script_kill(Call& call) {
  scripting::kill_long_runs(call.engine, scripting::PeerScripts::kScript);
  call.reply.ok();
}

void script_debug(Call& call) {
  if (is_word(call[2], "yes") || is_word(call[2], "sync")) fail("ERR shmdis has no Lua debugger");
  if (!is_word(call[2], "no")) fail("ERR Use SCRIPT DEBUG YES/SYNC/NO");
  call.reply.ok();
}

constexpr uint32_t kRuns = kNoScript | kStale | kSkipMonitor | kNoMandatoryKeys | kRunsOthers;
constexpr KeySpec kWrittenKeys = keys_counted_at(2, kRW | kAccess | kUpdate);
constexpr KeySpec kScriptReadKeys = keys_counted_at(2, kRO | kAccess);

// clang-format off
constexpr CommandRow kScriptRows[] = {
    {"eval", eval, -3, kRuns | kMayWrite, {kWrittenKeys},
     "script numkeys [key [key ...]] [arg [arg ...]]", "Runs a Lua script atomically."},
    {"eval_ro", eval, -3, kRuns | kReadOnly, {kScriptReadKeys},
     "script numkeys [key [key ...]] [arg [arg ...]]", "Runs a Lua script that may not write."},
    {"evalsha", evalsha, -3, kRuns | kMayWrite, {kWrittenKeys},
     "sha1 numkeys [key [key ...]] [arg [arg ...]]", "Runs a known script by its digest."},
    {"evalsha_ro", evalsha, -3, kRuns | kReadOnly, {kScriptReadKeys},
     "sha1 numkeys [key [key ...]] [arg [arg ...]]", "Runs a known script, which may not write, by its digest."},
    {"fcall", fcall, -3, kRuns | kMayWrite, {kWrittenKeys},
     "function numkeys [key [key ...]] [arg [arg ...]]", "Runs a library's function atomically."},
    {"fcall_ro", fcall, -3, kRuns | kReadOnly, {kScriptReadKeys},
     "function numkeys [key [key ...]] [arg [arg ...]]", "Runs a function that has the no-writes flag."},
    {"script|load", script_load, 3, kNoScript | kStale, {},
     "script", "Keeps a script until the next SCRIPT FLUSH, and returns its digest."},
    {"script|exists", script_exists, -3, kNoScript, {},
     "sha1 [sha1 ...]", "Says which of the scripts are known."},
    {"script|show", script_show, 3, kNoScript, {},
     "sha1", "Returns a script's text."},
    {"script|flush", script_flush, -2, kNoScript, {},
     "[ASYNC | SYNC]", "Forgets every script."},
    {"script|kill", script_kill, 2, kNoScript | kAllowBusy, {},
     "", "Stops a long-running script that has not written."},
    {"script|debug", script_debug, 3, kNoScript, {},
     "<YES | SYNC | NO>", "Accepts only NO: there is no debugger."},
};
// clang-format on

}  // namespace

Family script_commands() { return {Group::scripting, kScriptRows}; }

}  // namespace shmdis::compat
