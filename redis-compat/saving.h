// Asking for snapshots. The host's supervisor has them written, by a process of its own.
#pragma once

#include <functional>

#include "redis-compat/call.h"
#include "redis-compat/save_state.h"

namespace shmdis::compat {

class Info;

inline constexpr std::string_view kSaveFailedError =
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to disk. Commands that "
    "may modify the data set are disabled, because this instance is configured to report errors during writes if RDB "
    "snapshotting fails (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB "
    "error.";

// Between transactions. Returns the number of a save whose instant will be later than now.
uint64_t request_save(Engine& engine, bool in_background);
// Makes the client wait while a save follows the commit. `then` is called until it returns true, and ends the wait.
void wait_for_save(const Call& call, std::function<bool(bool saved)> then);
// Starts a save if one of the `save` rules calls for it. One thread should call this every second.
void apply_save_rules(Engine& engine);

// For FLUSHALL, in place of its reply: the file must not bring the keys back.
void save_after_flush(const Call& call);
// For SHUTDOWN. The client waits, and gets a reply only if the server stays up.
void shut_down(const Call& call, ExitPlan plan);

// Tells the supervisor what the settings ask of it.
void publish_exit_plans(const SaveState& state, const Settings& settings);
bool refuses_writes(const SaveState& state, const Settings& settings);

void write_saving_info(Info& info);

}  // namespace shmdis::compat
