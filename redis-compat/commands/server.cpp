// Commands about the server as a whole.
#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/info.h"
#include "redis-compat/saving.h"
#include "redis-compat/version.h"

namespace shmdis::compat {
namespace {

void info(Call& call) { call.reply.verbatim(Info(call).text(call.words.subspan(1))); }

void time(Call& call) {
  using std::chrono::microseconds;
  const int64_t now_us = duration_cast<microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
  call.reply.array(2);
  call.reply.bulk_integer(now_us / 1'000'000);
  call.reply.bulk_integer(now_us % 1'000'000);
}

void shutdown(Call& call) {
  bool save = false;
  bool no_save = false;
  bool abort = false;
  bool force = false;
  bool hurried = false;
  for (Options options = call.options(1); options;) {
    if (options.take("save")) {
      save = true;
    } else if (options.take("nosave")) {
      no_save = true;
    } else if (options.take("abort")) {
      abort = true;
    } else if (options.take("force")) {
      force = hurried = true;
    } else if (options.take("now")) {
      hurried = true;
    } else {
      fail(kSyntaxError);
    }
  }
  if ((save && no_save) || (abort && (save || no_save || hurried))) fail(kSyntaxError);
  // A shutdown has no replicas to wait for, so there is never one to abort.
  if (abort) fail("ERR No shutdown in progress.");
  shut_down(call, {.save = save || (!no_save && !call.settings().save_rules.empty()), .force = force});
}

void lolwut(Call& call) {
  if (Options options = call.options(1); options.take("version", 1)) to_integer(options.next());
  call.reply.verbatim(fmt::format("shmdis {}, Redis ver. {}\n", SHMDIS_VERSION, kRedisVersion));
}

void debug(Call& /*call*/) { fail("ERR DEBUG command not allowed. shmdis does not have it."); }

void module_list(Call& call) { call.reply.array(0); }

// clang-format off
constexpr CommandRow kServerRows[] = {
    {"info", info, -1, kLoading | kStale | kDangerous, {},
     "[section [section ...]]", "Reports on the server, with figures summed over its workers."},
    {"time", time, 1, kLoading | kStale | kFast, {},
     "", "Returns the time, as seconds and microseconds."},
    {"shutdown", shutdown, -1, kAdmin | kAnyTime | kNoMulti | kAllowBusy, {},
     "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server, saving first if it has `save` rules."},
    {"lolwut", lolwut, -1, kReadOnly | kFast, {},
     "[VERSION version]", "Shows the server's version."},
    {"debug", debug, -2, kAdmin | kAnyTime, {},
     "subcommand [arg [arg ...]]", "Is always refused, as Redis refuses it by default."},
    {"module|list", module_list, 2, kAdmin | kNoScript, {},
     "", "Lists the loaded modules, of which there are none."},
};
// clang-format on

}  // namespace

Family server_commands() { return {Group::server, kServerRows}; }

}  // namespace shmdis::compat
